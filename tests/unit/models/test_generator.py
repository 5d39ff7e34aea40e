import numpy as np
import pytest
import torch

from cgl.core.layout import EMPTY, LOGO, TEXT
from cgl.models.constraints import encode_constraints
from cgl.models.generator import Generator
from tests.support.networks import load_tiny_spec, make_generator_inputs


@pytest.fixture(scope="module")
def predictions():
    """With and without constraints that fix slot 0's box, slot 1's size and slot 2's kind."""
    spec, slot = load_tiny_spec().generator, np.arange(10)
    images, log_aspects, empty, noise = make_generator_inputs(spec)
    constraints = encode_constraints(
        np.array([LOGO, TEXT] + [EMPTY] * 8),
        np.full((10, 4), 0.25),
        kind_known=slot < 3,
        size_known=slot < 2,
        center_known=slot < 1,
        on_underlay=slot < 0,
    )
    generator = Generator(spec).eval()
    return [
        generator(images, log_aspects, tensor, noise).layer_outputs[-1]
        for tensor in (empty + torch.from_numpy(constraints), empty)
    ]


def test_generator_copies_constrained_values_exactly(predictions):
    logits, boxes = predictions[0]
    assert (logits.argmax(-1)[..., :3] == torch.tensor([LOGO, TEXT, EMPTY])).all()
    assert (boxes[:, :, 0] == 0.25).all()
    assert (boxes[:, :, 1, 2:] == 0.25).all()
    assert (boxes[:, :, 1, :2] != 0.25).all()


def test_generator_conditions_free_slots_on_constrained_ones(predictions):
    constrained, unconstrained = predictions
    assert not torch.allclose(constrained.boxes[:, :, 5], unconstrained.boxes[:, :, 5])
