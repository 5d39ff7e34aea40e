"""The discriminator of the content generator's layouts. It reads the generator's image tokens."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.config.networks import ContentSpec
from cgl.models import content_encoding as columns
from cgl.models.box_ops import convert_to_edges
from cgl.models.content_generator import Ads, SlotLayer, compute_boxes
from cgl.models.image_encoder import compute_sine_features
from cgl.models.transformer import build_mlp

_SPEC = ContentSpec(width=48, heads=2, feed_forward=96)
_FREQUENCY_COUNT = 4


class ContentDiscriminator(nn.Module):
    def __init__(self, memory_width: int) -> None:
        super().__init__()
        width = _SPEC.width
        self.memory_projection = nn.Linear(memory_width, width)
        self.context_embedding = nn.Linear(columns.CONTEXT_WIDTH, width)
        input_width = columns.FIXED_ALIGNMENT.start + 8 + 8 * _FREQUENCY_COUNT
        self.slot_embedding = build_mlp(input_width, width, width)
        self.layers = nn.ModuleList(SlotLayer(_SPEC, sees_image=index == 0) for index in range(2))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1))

    def forward(self, memory: Tensor, ads: Ads, decisions: Tensor) -> Tensor:
        """Return unbounded scores [B, A] for `decisions` [B, A, S, DECISION_WIDTH]."""
        boxes = compute_boxes(ads.slots, decisions)
        edges = convert_to_edges(boxes)
        features = [
            ads.slots[..., : columns.FIXED_ALIGNMENT.start],
            4 * boxes - 2,
            4 * edges - 2,
            compute_sine_features(edges, _FREQUENCY_COUNT, 16),
        ]
        tokens = functional.pad(self.slot_embedding(torch.cat(features, dim=-1)), (0, 0, 1, 0))
        tokens = tokens + self.context_embedding(ads.contexts)[:, :, None]
        memory = self.memory_projection(memory)
        for layer in self.layers:
            tokens = layer(tokens, decisions[..., columns.IS_KEPT], memory)
        return self.head(tokens[:, :, 0])[..., 0]
