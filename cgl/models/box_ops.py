"""Differentiable box arithmetic that broadcasts over any leading axes.

torchvision.ops has no public intersection area, and its GIoU loss indexes by boolean mask, which
synchronizes the host with the GPU.
"""

import torch
from torch import Tensor

_EPSILON = 1e-7


def convert_to_edges(boxes: Tensor) -> Tensor:
    """Convert [..., 4] center x, center y, width, height to left, top, right, bottom."""
    centers, sizes = boxes[..., :2], boxes[..., 2:]
    return torch.cat([centers - sizes / 2, centers + sizes / 2], dim=-1)


def compute_area(sizes: Tensor) -> Tensor:
    """Return the areas [...] of widths and heights [..., 2]."""
    return sizes[..., 0] * sizes[..., 1]


def compute_intersection_area(first_edges: Tensor, second_edges: Tensor) -> Tensor:
    """Return the intersection areas [...] of boxes [..., 4] as left, top, right, bottom."""
    bottom_right = first_edges[..., 2:].minimum(second_edges[..., 2:])
    top_left = first_edges[..., :2].maximum(second_edges[..., :2])
    return compute_area((bottom_right - top_left).clamp(min=0))


def compute_generalized_iou(first_boxes: Tensor, second_boxes: Tensor) -> Tensor:
    """Return the GIoU [...] in -1..1 of boxes [..., 4] as center x, center y, width, height."""
    first, second = convert_to_edges(first_boxes), convert_to_edges(second_boxes)
    intersection = compute_intersection_area(first, second)
    area_sum = compute_area(first_boxes[..., 2:]) + compute_area(second_boxes[..., 2:])
    union = area_sum - intersection + _EPSILON
    hull_size = first[..., 2:].maximum(second[..., 2:]) - first[..., :2].minimum(second[..., :2])
    hull = compute_area(hull_size) + _EPSILON
    return intersection / union - (hull - union) / hull
