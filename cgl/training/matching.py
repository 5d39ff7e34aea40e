"""Bipartite matching of predicted slots to target slots (Carion et al., 2020)."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from cgl.config.training import LossSpec
from cgl.core.layout import EMPTY
from cgl.models.box_ops import compute_generalized_iou
from cgl.models.constraints import KIND
from cgl.models.generator import LayoutTargets, Prediction

_FORBIDDEN_MATCH_COST = 1e4


def compute_box_distance(first: Tensor, second: Tensor, weights: LossSpec) -> Tensor:
    """Return the weighted L1 + GIoU loss [...] of boxes [..., 4] as center and size."""
    giou = compute_generalized_iou(first, second)
    return weights.box * (first - second).abs().sum(-1) + weights.giou * (1 - giou)


@torch.no_grad()
def match_slots(
    prediction: Prediction, targets: LayoutTargets, constraints: Tensor, weights: LossSpec
) -> LayoutTargets:
    """Return `targets` with each layout's slots permuted to minimize the matching cost.

    Args:
        prediction: Logits [B, N, S, CLASSES] and boxes [B, N, S, 4].
        targets: Kinds [B, N, S] and boxes [B, N, S, 4].
        constraints: [B, N, S, FEATURES]. A slot with a fixed kind keeps its target.
        weights: The weights of the cost's terms.
    """
    slot_count = targets.kinds.shape[-1]
    # [..., i, j] describes predicted slot i matched to target slot j.
    target_kinds = targets.kinds[..., None, :].expand(*targets.kinds.shape, slot_count)
    is_other_slot = 1 - torch.eye(slot_count, device=constraints.device)
    distance = compute_box_distance(
        prediction.boxes[..., None, :], targets.boxes[..., None, :, :], weights
    )
    cost = -weights.kind * prediction.logits.softmax(-1).gather(-1, target_kinds)
    cost += (distance + weights.slot_mismatch * is_other_slot) * (target_kinds != EMPTY)
    cost += _FORBIDDEN_MATCH_COST * is_other_slot * constraints[..., KIND].sum(-1, keepdim=True)
    # The solver raises on NaN. The gradient check reports it later, with a clearer message.
    matrices = cost.flatten(0, 1).nan_to_num().cpu().numpy()
    columns = np.stack([linear_sum_assignment(matrix)[1] for matrix in matrices])
    order = torch.from_numpy(columns).to(constraints.device).view_as(targets.kinds)
    return LayoutTargets(
        targets.kinds.gather(2, order), targets.boxes.take_along_dim(order[..., None], dim=2)
    )
