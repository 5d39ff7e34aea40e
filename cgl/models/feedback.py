"""Box feedback: between decoder layers, each slot receives its box and the image under it.

Without it, a small decoder must infer both from attention alone, which converges far more slowly.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.models.box_ops import convert_to_edges
from cgl.models.image_encoder import compute_sine_features
from cgl.models.transformer import disable_autocast

_FREQUENCY_COUNT = 5
# From the center, as fractions of the box's size: outside each edge, inside it, and the center.
_PROBE_OFFSETS = (-0.75, -0.42, 0.0, 0.42, 0.75)


def compute_guide_maps(images_bhwc: Tensor) -> Tensor:
    """Return saliency and texture [B, 2, H / 4, W / 4] of the generator's uint8 input."""
    channels = images_bhwc.permute(0, 3, 1, 2).float() / 255
    green = channels[:, 1:2]
    dx = green[..., 1:, 1:] - green[..., 1:, :-1]
    dy = green[..., 1:, 1:] - green[..., :-1, 1:]
    texture = functional.pad(8 * (dx.abs() + dy.abs()), (1, 0, 1, 0))
    return functional.avg_pool2d(torch.cat([channels[:, 3:], texture], dim=1), 4)


class BoxFeedback(nn.Module):
    probe_matrix: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        steps = torch.tensor(_PROBE_OFFSETS)
        offsets = torch.cartesian_prod(steps, steps).flatten()
        axes = torch.eye(2).repeat(1, len(steps) ** 2)
        # box @ probe_matrix gives the probe points. ONNX Runtime is slower with broadcasting.
        self.register_buffer("probe_matrix", torch.cat([axes, axes * offsets]), persistent=False)
        self.project = nn.Linear(8 + 4 * 2 * _FREQUENCY_COUNT + 2 * len(steps) ** 2, width)

    def forward(self, boxes_bns4: Tensor, guides_b2hw: Tensor) -> Tensor:
        """Return an embedding [B, N, S, D] of each box and of the guide maps at its probes."""
        batch_size, _, slot_count, _ = boxes_bns4.shape
        boxes = boxes_bns4.reshape(batch_size, -1, 4)
        with disable_autocast(boxes):
            points = (boxes @ self.probe_matrix).unflatten(2, (-1, 2))
        probe_values = functional.grid_sample(guides_b2hw, 2 * points - 1, align_corners=False)
        edges = convert_to_edges(boxes)
        features = [
            4 * boxes - 2,
            4 * edges - 2,
            compute_sine_features(edges, _FREQUENCY_COUNT, 16),
            probe_values.transpose(1, 2).flatten(2),
        ]
        return self.project(torch.cat(features, dim=-1)).unflatten(1, (-1, slot_count))
