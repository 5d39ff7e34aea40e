"""The composition-aware layout discriminator (paper 4.3)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.config.networks import NetworkSpec
from cgl.core.layout import CLASSES, EMPTY
from cgl.core.size import Size
from cgl.models.constraints import FEATURES
from cgl.models.generator import LayoutTargets, Prediction
from cgl.models.image_encoder import ImageEncoder
from cgl.models.transformer import DecoderLayer, build_mlp


def encode_targets(targets: LayoutTargets) -> Tensor:
    """Return the discriminator's input [B, N, S, CLASSES + 4]: one-hot kinds, then boxes."""
    return torch.cat([functional.one_hot(targets.kinds, CLASSES), targets.boxes], dim=-1)


def encode_prediction(prediction: Prediction) -> Tensor:
    """Like `encode_targets`, with a straight-through argmax and zero boxes in empty slots."""
    probabilities = prediction.logits.softmax(-1)
    kinds = probabilities.argmax(-1)
    one_hot = functional.one_hot(kinds, CLASSES) + (probabilities - probabilities.detach())
    return torch.cat([one_hot, prediction.boxes * (kinds != EMPTY)[..., None]], dim=-1)


class Discriminator(nn.Module):
    def __init__(self, spec: NetworkSpec, input_size: Size, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = ImageEncoder(spec, input_size, pretrained)
        # No slot positions: a layout is a set, so its score must not depend on the slot order.
        self.embed = build_mlp(FEATURES + CLASSES + 4, spec.width, spec.width)
        self.decoder = nn.ModuleList(DecoderLayer(spec) for _ in range(spec.decoder_layers))
        self.norm = nn.LayerNorm(spec.width)
        self.head = nn.Linear(spec.width, 1)

    def forward(
        self, images: Tensor, log_aspects: Tensor, constraints: Tensor, layouts: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return scores [B, N], and the encoded images [B, M, D] for `score_layouts` to reuse.

        Args:
            images: uint8 [B, H, W, 4], from `build_generator_input`.
            log_aspects: [B], the logarithm of each canvas's width / height.
            constraints: [B, N, S, FEATURES].
            layouts: [B, N, S, CLASSES + 4], from `encode_targets` or `encode_prediction`.
        """
        memory = self.encoder(images, log_aspects)
        return self.score_layouts(memory, constraints, layouts), memory

    def score_layouts(self, memory_bmd: Tensor, constraints: Tensor, layouts: Tensor) -> Tensor:
        """Return scores [B, N]. They are unbounded, as the hinge loss requires.

        Args:
            memory_bmd: The image encoder's tokens.
            constraints: [B, N, S, FEATURES].
            layouts: [B, N, S, CLASSES + 4].
        """
        slots = self.embed(4 * torch.cat([constraints, layouts], dim=-1))
        for layer in self.decoder:
            slots = layer(slots, memory_bmd)
        return self.head(self.norm(slots).mean(2))[..., 0]
