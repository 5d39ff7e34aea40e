"""`Gan.train_step` with tiny networks on the CPU."""

import numpy as np
import pytest
import torch

import cgl
from tests.support.helpers import TINY, TINY_TRAINING
from tests.support.host_sync import HostSyncCounter
from tests.support.networks import create_tiny_gan

PENALTY_KEYS = ["overlap", "containment", "alignment", "occlusion"]


def test_train_step_overfits_one_batch():
    weights = dict.fromkeys([*PENALTY_KEYS, "adversarial"], 0)
    gan, batch = create_tiny_gan(
        layouts_per_image=1, loss=weights, schedule={"generator_rate": 3e-3}
    )
    losses = [gan.train_step(batch, (step + 1) / 200)["reconstruction"] for step in range(200)]
    assert losses[-1] < 0.1 * losses[0]


def test_train_step_returns_the_stored_loss_keys():
    gan, batch = create_tiny_gan()
    keys = ["reconstruction", "divergence", "flow", *PENALTY_KEYS, "discriminator", "adversarial"]
    assert list(gan.train_step(batch, 0.9)) == keys


@pytest.mark.parametrize("latent", [0, 4])
def test_train_step_updates_both_networks_by_the_adversarial_loss_alone(latent):
    weights = dict.fromkeys(["kind", "box", "giou", "latent", *PENALTY_KEYS], 0)
    generator = TINY_TRAINING["generator"] | {"latent": latent}
    gan, batch = create_tiny_gan(loss=weights, generator=generator)
    heads = (gan.generator.kind_head, gan.generator.box_head, gan.discriminator.head)
    pairs = [(head.weight, head.weight.clone()) for head in heads]
    assert "discriminator" not in gan.train_step(batch, 0.1)
    assert all(torch.equal(*pair) for pair in pairs)
    assert gan.train_step(batch, 0.9)["discriminator"] > 0
    assert not any(torch.equal(*pair) for pair in pairs)


def test_train_step_raises_before_a_non_finite_update():
    gan, batch = create_tiny_gan()
    with pytest.raises(cgl.CglError, match="not finite"):
        gan.train_step(batch._replace(log_aspects=batch.log_aspects * np.nan), 0.5)
    assert all(parameter.isfinite().all() for parameter in gan.generator.parameters())


def test_train_step_preserves_frozen_backbones():
    schedule = {"generator_backbone_rate": 0, "discriminator_backbone_rate": 0}
    gan, batch = create_tiny_gan(schedule=schedule)
    backbones = torch.nn.ModuleList(n.encoder.backbone for n in (gan.generator, gan.discriminator))
    expected = {key: tensor.clone() for key, tensor in backbones.state_dict().items()}
    gan.train_step(batch, 0.9)
    gan.train_step(batch, 0.9)
    torch.testing.assert_close(dict(backbones.state_dict()), expected, rtol=0, atol=0)


def test_train_step_in_bf16_is_close_to_fp32():
    def run_step(precision):
        gan, batch = create_tiny_gan(precision=precision)
        return gan.train_step(batch, 0.9)

    actual, expected = run_step("bf16"), run_step("fp32")
    assert actual != expected
    assert actual["reconstruction"] == pytest.approx(expected["reconstruction"], rel=0.03)


def test_train_step_supports_the_single_scale_ablation():
    gan, batch = create_tiny_gan(
        generator=TINY_TRAINING["generator"] | {"multi_scale": False},
        discriminator=TINY | {"multi_scale": False},
    )
    assert not any("fusion.fine" in key for key in gan.generator.state_dict())
    assert np.isfinite(gan.train_step(batch, 0.9)["reconstruction"])


def test_train_step_host_syncs_do_not_grow_with_the_layout_count():
    counts = []
    for layout_count in (1, 4):
        gan, batch = create_tiny_gan(layouts_per_image=layout_count)
        with HostSyncCounter() as counter:
            gan.train_step(batch, 0.9)
        counts.append(counter.count)
    assert counts[0] == counts[1] > 0


def test_train_step_compiles_without_graph_breaks():
    losses = []
    for use_compile in (False, True):
        gan, batch = create_tiny_gan()
        for module in (gan.generator.encoder, *gan.generator.decoder) if use_compile else ():
            module.compile(dynamic=False, fullgraph=True, backend="eager")
        torch.manual_seed(0)
        losses.append(gan.train_step(batch, 0.9))
    assert losses[1] == pytest.approx(losses[0], abs=1e-4)
