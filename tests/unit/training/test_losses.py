"""Matching, the losses and the design penalties, on hand-worked layouts."""

import math

import pytest
import torch
from pytest import approx
from torch.nn.functional import one_hot

from cgl.config.training import LossSpec
from cgl.core.layout import CLASSES, EMPTY, LOGO, TEXT, UNDERLAY
from cgl.models.constraints import FEATURES
from cgl.models.generator import LayoutTargets, Prediction
from cgl.training.losses import (
    compute_discriminator_hinge,
    compute_generator_hinge,
    compute_mask_loss,
    compute_reconstruction_loss,
)
from cgl.training.matching import compute_box_distance, match_slots
from cgl.training.penalties import compute_design_penalties

WEIGHTS = LossSpec.load(home_slot=0)
HEADER, FOOTER, ZERO_BOX = [0.5, 0.1, 0.8, 0.1], [0.5, 0.9, 0.2, 0.1], [0.0] * 4
TARGETS = LayoutTargets(
    torch.tensor([[[TEXT, LOGO, EMPTY]]]), torch.tensor([[[HEADER, FOOTER, ZERO_BOX]]])
)
NO_CONSTRAINTS = torch.zeros(1, 1, 3, FEATURES)
VIOLATIONS = {
    "overlap": ([TEXT, TEXT], [HEADER, [0.5, 0.15, 0.4, 0.1]]),
    "containment": ([TEXT, UNDERLAY], [HEADER, [0.5, 0.15, 0.9, 0.15]]),
    "alignment": ([TEXT, TEXT], [HEADER, [0.51, 0.3, 0.4, 0.1]]),
    "occlusion": ([TEXT, EMPTY], [[0.5, 0.5, 0.4, 0.2], HEADER]),
}


def make_prediction(kinds, boxes, logit=30.0):
    logits = logit * one_hot(torch.tensor([[kinds]]), CLASSES)
    return Prediction(logits, torch.tensor([[boxes]], requires_grad=True))


def compute_nonzero_penalties(prediction):
    saliency = torch.zeros(1, 1, 16, 16)
    saliency[..., 8:, :] = 1
    penalties = compute_design_penalties(prediction, saliency)._asdict()
    return {name: value for name, value in penalties.items() if value > 1e-6}


def test_box_distance_sums_l1_and_giou():
    first, second = torch.tensor([0.1, 0.1, 0.2, 0.2]), torch.tensor([0.5, 0.1, 0.2, 0.2])
    expected = 5 * 0.4 + 2 * (1 + 1 / 3)
    assert compute_box_distance(first, second, WEIGHTS).item() == approx(expected, abs=1e-4)


def test_match_slots_permutes_targets_to_the_prediction():
    prediction = make_prediction([EMPTY, TEXT, LOGO], [[0.3] * 4, HEADER, FOOTER])
    matched = match_slots(prediction, TARGETS, NO_CONSTRAINTS, WEIGHTS)
    assert matched.kinds.tolist() == [[[EMPTY, TEXT, LOGO]]]


def test_match_slots_keeps_a_constrained_slot():
    constraints = NO_CONSTRAINTS.clone()
    constraints[..., 0, TEXT] = 1
    prediction = make_prediction([TEXT, TEXT, LOGO], [FOOTER, HEADER, FOOTER])
    matched = match_slots(prediction, TARGETS, constraints, WEIGHTS)
    assert matched.kinds.tolist() == [[[TEXT, EMPTY, LOGO]]]


def test_reconstruction_loss_ignores_order_and_empty_boxes():
    prediction = make_prediction([EMPTY, TEXT, LOGO], [[0.3] * 4, HEADER, FOOTER])
    loss = compute_reconstruction_loss([prediction], TARGETS, NO_CONSTRAINTS, WEIGHTS)
    assert loss.item() == approx(0, abs=1e-4)


def test_reconstruction_loss_of_uniform_logits_is_their_cross_entropy():
    prediction = make_prediction([TEXT, LOGO, EMPTY], [HEADER, FOOTER, [0.3] * 4], logit=0.0)
    loss = compute_reconstruction_loss([prediction], TARGETS, NO_CONSTRAINTS, WEIGHTS)
    assert loss.item() == approx(2 * math.log(5), abs=1e-4)


def test_discriminator_hinge_has_a_margin_of_one():
    assert compute_discriminator_hinge(torch.tensor([3.0, 0.5]), torch.tensor([-2.0, 1.0])) == 1.25


def test_generator_hinge_is_the_negative_mean_score():
    assert compute_generator_hinge(torch.tensor([1.0, 3.0])) == -2


def test_mask_loss_sums_cross_entropy_iou_and_l1():
    loss = compute_mask_loss(torch.zeros(1, 1, 2, 2), torch.ones(1, 1, 4, 4))
    assert loss.item() == approx(math.log(2) + (1 - 3 / 5) + 0.5)


def test_design_penalties_are_zero_for_a_valid_layout():
    prediction = make_prediction([TEXT, UNDERLAY], [HEADER, [0.5, 0.1, 0.9, 0.15]])
    assert compute_nonzero_penalties(prediction) == {}


@pytest.mark.parametrize("name", VIOLATIONS)
def test_design_penalty_moves_text_without_resizing_it(name):
    prediction = make_prediction(*VIOLATIONS[name])
    penalties = compute_nonzero_penalties(prediction)
    assert list(penalties) == [name]
    penalties[name].backward()
    assert prediction.boxes.grad[0, 0, 0, :2].any()
    assert not prediction.boxes.grad[0, 0, 0, 2:].any()


def test_reconstruction_loss_weights_empty_slots():
    # The two elements are certain and exact. The empty slot's distribution is uniform.
    prediction = make_prediction([TEXT, LOGO, EMPTY], [HEADER, FOOTER, HEADER])
    prediction.logits[..., 2, :] = 0
    weights = LossSpec.load(kind=1, empty=0.1)
    loss = compute_reconstruction_loss([prediction], TARGETS, NO_CONSTRAINTS, weights)
    assert loss.item() == approx(0.1 * math.log(CLASSES) / 2.1, abs=1e-3)


@pytest.mark.parametrize(("auxiliary", "expected"), [(True, 20.0), (False, 0.0)])
def test_reconstruction_loss_includes_earlier_layers_only_if_auxiliary(auxiliary, expected):
    # Two of six logit vectors are wrong by 30, at a weight of 2.
    boxes = [HEADER, FOOTER, HEADER]
    layers = [make_prediction(kinds, boxes) for kinds in ([LOGO, TEXT, EMPTY], [TEXT, LOGO, EMPTY])]
    weights = LossSpec.load(auxiliary=auxiliary)
    loss = compute_reconstruction_loss(layers, TARGETS, NO_CONSTRAINTS, weights)
    assert loss.item() == approx(expected, abs=1e-2)
