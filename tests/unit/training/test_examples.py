import numpy as np
import pytest

from cgl.core.layout import EMPTY
from cgl.models.constraints import BOX, BOX_KNOWN, KIND, ON_UNDERLAY
from tests.support.networks import load_tiny_spec, make_examples


@pytest.fixture(scope="module")
def examples():
    return make_examples(load_tiny_spec(layouts_per_image=64))


def test_build_examples_derives_constraints_from_the_targets(examples):
    kinds, box_known = examples.constraints[..., KIND], examples.constraints[..., BOX_KNOWN]
    is_constrained = kinds.any(-1)
    assert np.array_equal(kinds.argmax(-1)[is_constrained], examples.kinds[is_constrained])
    assert np.array_equal(examples.constraints[..., BOX], examples.boxes * box_known)


def test_build_examples_samples_every_type_of_constraint(examples):
    kinds, box_known = examples.constraints[..., KIND], examples.constraints[..., BOX_KNOWN]
    assert set(box_known.sum(-1)[kinds.any(-1)].tolist()) == {0, 2, 4}
    assert kinds[..., EMPTY].any()
    assert examples.constraints[..., ON_UNDERLAY].any()


def test_build_examples_leaves_most_layouts_unconstrained(examples):
    assert 0.5 < (~examples.constraints.any(axis=(2, 3))).mean() < 0.9
