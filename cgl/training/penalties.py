"""Differentiable design rules for samples from the prior, which have no target layout."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cgl.core.layout import EMPTY, LOGO, TEXT, UNDERLAY
from cgl.models.box_ops import compute_area, compute_intersection_area, convert_to_edges
from cgl.models.generator import Prediction

# A margin, as a fraction of the canvas, so that a rule still holds after rounding to pixels.
_CLEARANCE = 0.004
_MAX_ALIGNMENT_GAP = 0.03
_PROBES_PER_AXIS = 6


class Penalties(NamedTuple):
    overlap: Tensor
    containment: Tensor
    alignment: Tensor
    occlusion: Tensor


def compute_design_penalties(prediction: Prediction, saliency: Tensor) -> Penalties:
    """Return each penalty's mean over the layouts.

    Only underlays get gradients on their size, since other boxes would shrink to zero.

    Args:
        prediction: Logits [B, N, S, CLASSES] and boxes [B, N, S, 4].
        saliency: [B, 1, H, W] in 0..1.
    """
    kinds, boxes = prediction.logits.argmax(-1), prediction.boxes
    is_present, is_underlay = kinds != EMPTY, kinds == UNDERLAY
    is_content = (kinds == TEXT) | (kinds == LOGO)
    is_foreground = is_present & ~is_underlay
    is_other_slot = ~torch.eye(kinds.shape[-1], dtype=torch.bool, device=kinds.device)
    areas = compute_area(boxes[..., 2:]).detach() + 1e-4
    sizes = torch.where(is_underlay[..., None], boxes[..., 2:], boxes[..., 2:].detach())
    edges = convert_to_edges(torch.cat([boxes[..., :2], sizes], dim=-1))
    # (-1, -1, 1, 1), computed on the device: a copy from the host would synchronize.
    outward_signs = (torch.arange(4, device=edges.device) - 1.5).sign()
    padded_edges = edges + _CLEARANCE * outward_signs

    # [..., i, j] is the fraction of element j that lies on element i.
    intersections = compute_intersection_area(edges[..., :, None, :], padded_edges[..., None, :, :])
    coverage = intersections / areas[..., None, :]
    overlap = (coverage * _mask_pairs(is_foreground, is_foreground) * is_other_slot).sum((-1, -2))

    edge_offsets = padded_edges[..., None, :, :] - edges[..., :, None, :]
    overhang = (edge_offsets * outward_signs).relu().sum(-1)
    is_underlay_pair = _mask_pairs(is_underlay, is_content)
    min_overhang = overhang.masked_fill(~is_underlay_pair, 1).amin(-1)
    empty_underlay_cost = 10 * min_overhang.clamp(max=0.3) * is_underlay
    # An element that crosses an underlay's edge moves in or out, whichever costs less.
    crossing_cost = (10 * overhang).minimum(coverage) * is_underlay_pair
    containment = empty_underlay_cost.sum(-1) + crossing_cost.sum((-1, -2))

    axes = torch.cat([edges, boxes[..., :2]], dim=-1)
    gaps = (axes[..., :, None, :] - axes[..., None, :, :]).abs().amin(-1)
    min_gap = gaps.masked_fill(~(_mask_pairs(is_content, is_content) & is_other_slot), 1).amin(-1)
    off_canvas = ((-edges).relu() + (edges - 1).relu()).sum(-1) * is_present
    alignment = (min_gap.clamp(max=_MAX_ALIGNMENT_GAP) * (min_gap < 1) + off_canvas).sum(-1)

    weights = areas * is_present
    occlusion = (_sample_box_means(boxes, saliency) * weights).sum(-1) / (weights.sum(-1) + 1e-4)
    return Penalties(overlap.mean(), containment.mean(), alignment.mean(), occlusion.mean())


def _mask_pairs(first: Tensor, second: Tensor) -> Tensor:
    return first[..., :, None] & second[..., None, :]


def _sample_box_means(boxes_bns4: Tensor, image_b1hw: Tensor) -> Tensor:
    """Return [B, N, S]: the mean of the image on a grid of points in each box."""
    steps = torch.arange(_PROBES_PER_AXIS, device=boxes_bns4.device)
    steps = (steps + 0.5) / _PROBES_PER_AXIS - 0.5
    boxes = boxes_bns4.flatten(1, 2)[:, :, None]
    points = boxes[..., :2] + boxes[..., 2:].detach() * torch.cartesian_prod(steps, steps)
    # A NaN coordinate crashes the process in the backward pass, before it can be reported.
    points = points.nan_to_num()
    values = functional.grid_sample(
        image_b1hw, 2 * points - 1, padding_mode="border", align_corners=False
    )
    return values.mean(-1).view(boxes_bns4.shape[:-1])
