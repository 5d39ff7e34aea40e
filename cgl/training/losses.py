"""The GAN's reconstruction and hinge losses (paper 4.2 and 4.3), and the saliency mask loss."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from cgl.config.training import LossSpec
from cgl.core.layout import CLASSES, EMPTY
from cgl.models.generator import LayoutTargets, Prediction
from cgl.training.matching import compute_box_distance, match_slots


def compute_reconstruction_loss(
    layer_outputs: Sequence[Prediction],
    targets: LayoutTargets,
    constraints: Tensor,
    weights: LossSpec,
) -> Tensor:
    """Return the mean loss over decoder layers, all under the last layer's matching.

    Args:
        layer_outputs: Each has logits [B, N, S, CLASSES] and boxes [B, N, S, 4].
        targets: Kinds [B, N, S] and boxes [B, N, S, 4].
        constraints: [B, N, S, FEATURES].
        weights: The weights of the terms. Without `auxiliary`, only the last layer counts.
    """
    matched = match_slots(layer_outputs[-1], targets, constraints, weights)
    supervised = layer_outputs if weights.auxiliary else layer_outputs[-1:]
    logits, boxes = (torch.stack(tensors) for tensors in zip(*supervised, strict=True))
    kinds = matched.kinds.expand(logits.shape[:-1])
    is_present = kinds != EMPTY
    is_empty_class = torch.arange(CLASSES, device=logits.device) == EMPTY
    class_weights = torch.where(is_empty_class, weights.empty, 1.0)
    kind_loss = functional.cross_entropy(logits.flatten(0, -2), kinds.flatten(), class_weights)
    box_loss = (compute_box_distance(boxes, matched.boxes, weights) * is_present).sum()
    return weights.kind * kind_loss + box_loss / is_present.sum().clamp(min=1)


def compute_discriminator_hinge(real_scores: Tensor, fake_scores: Tensor) -> Tensor:
    return (1 - real_scores).relu().mean() + (1 + fake_scores).relu().mean()


def compute_generator_hinge(fake_scores: Tensor) -> Tensor:
    return -fake_scores.mean()


def compute_mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Return cross-entropy (for calibration) + IoU (for small subjects) + L1 (for sharp maps).

    Args:
        logits: [B, 1, h, w].
        masks: [B, 1, H, W] in 0..1. They are pooled to the size of `logits`.
    """
    targets = functional.adaptive_avg_pool2d(masks, (logits.shape[2], logits.shape[3]))
    probabilities = logits.sigmoid()
    intersection = (probabilities * targets).sum((1, 2, 3))
    union = (probabilities + targets).sum((1, 2, 3)) - intersection
    return (
        functional.binary_cross_entropy_with_logits(logits, targets)
        + (1 - (intersection + 1) / (union + 1)).mean()
        + functional.l1_loss(probabilities, targets)
    )
