"""The training steps of `Gan` and `ContentGan`, and a checkpoint, on CUDA."""

import numpy as np
import pytest
import torch

from cgl.storage import Location
from cgl.training.checkpoint import Checkpoint
from tests.support.helpers import TINY_TRAINING
from tests.support.networks import create_content_gan, create_tiny_gan


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("bf16", 0.05)])
def test_train_step_on_cuda_matches_the_cpu(device, precision, tolerance):
    # Without a latent, the step draws no random numbers, which differ between devices.
    generator = TINY_TRAINING["generator"] | {"latent": 0}
    cpu_gan, cpu_batch = create_tiny_gan(generator=generator, precision="fp32")
    gan, batch = create_tiny_gan(device, generator=generator, precision=precision)
    actual, expected = gan.train_step(batch, 0.9), cpu_gan.train_step(cpu_batch, 0.9)
    for key in ("reconstruction", "discriminator"):
        assert actual[key] == pytest.approx(expected[key], rel=tolerance)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_train_step_on_cuda_reduces_the_loss(device, precision, optimizer):
    schedule = {"optimizer": optimizer, "generator_rate": 3e-3}
    gan, batch = create_tiny_gan(device, precision=precision, schedule=schedule)
    losses = [gan.train_step(batch, (step + 1) / 60) for step in range(60)]
    assert np.isfinite(losses[-1]["discriminator"])
    assert losses[-1]["reconstruction"] < 0.7 * losses[0]["reconstruction"]


def test_content_train_step_on_cuda_matches_the_cpu(device):
    cpu_gan, _, cpu_inputs = create_content_gan()
    gan, _, inputs = create_content_gan(device)
    # The second step's losses depend on the first step's gradients and update.
    for _ in range(2):
        actual, expected = gan.train_step(*inputs, 0.9), cpu_gan.train_step(*cpu_inputs, 0.9)
        assert "content_adversarial" in expected
        assert actual == pytest.approx(expected, rel=0.01, abs=1e-3)


def test_checkpoint_restores_the_optimizer_state_on_cuda(device, tmp_path):
    checkpoint = Checkpoint(Location.parse(tmp_path / "checkpoint.safetensors"), {})
    (original, batch), (restored, _) = create_tiny_gan(device), create_tiny_gan(device)
    original.train_step(batch, 0.9)
    checkpoint.save_state([original.generator, original.discriminator], original.optimizers, {})
    checkpoint.restore_state([restored.generator, restored.discriminator], restored.optimizers)
    for actual, expected in zip(restored.optimizers, original.optimizers, strict=True):
        torch.testing.assert_close(
            actual.state_dict()["state"], expected.state_dict()["state"], rtol=0, atol=0
        )
    assert np.isfinite(restored.train_step(batch, 0.9)["reconstruction"])
