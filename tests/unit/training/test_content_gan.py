import numpy as np
import torch

from tests.support.networks import create_content_gan


def test_content_gan_learns_posters_without_roles():
    gan, _, inputs = create_content_gan(schedule={"content_rate": 0.01})
    losses = [gan.train_step(*inputs, 0.3)["content_anchor"] for _ in range(25)]
    assert np.mean(losses[-5:]) < 0.6 * losses[0]


def test_content_gan_trains_the_discriminator_only_late():
    gan, (_, discriminator), inputs = create_content_gan()
    initial = discriminator.head[1].weight.clone()
    assert "content_adversarial" not in gan.train_step(*inputs, 0.5)
    assert torch.equal(discriminator.head[1].weight, initial)
    assert "content_adversarial" in gan.train_step(*inputs, 0.9)
    assert not torch.equal(discriminator.head[1].weight, initial)
