"""The image encoder: backbone, multi-scale fusion, transformer encoder."""

import math
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.config.networks import NetworkSpec
from cgl.core.size import Size
from cgl.errors import CglError, UsageError
from cgl.models.saliency import IMAGENET_MEAN, IMAGENET_STD
from cgl.models.transformer import Attention, FeedForward, build_block

STRIDE = 16


def compute_token_grid(input_size: Size) -> Size:
    return Size(*(math.ceil(side / STRIDE) for side in input_size))


class Fusion(nn.Module):
    """Equation 1 of the paper, on the backbone's last two blocks."""

    def __init__(self, fine_channels: int, coarse_channels: int, width: int) -> None:
        super().__init__()
        self.fine = nn.Conv2d(fine_channels, width, 1)
        self.coarse = nn.Conv2d(coarse_channels, width, 1)
        self.mix = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        upsampled = functional.interpolate(self.coarse(coarse), size=fine.shape[2:])
        return torch.cat([upsampled, self.mix(upsampled + self.fine(fine))], dim=1)


class LastScale(nn.Module):
    """The ablation of table 4: the last block alone, on the same grid of tokens."""

    def __init__(self, fine_channels: int, coarse_channels: int, width: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(coarse_channels, 2 * width, 1)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return functional.interpolate(self.coarse(coarse), size=fine.shape[2:])


class ImageEncoder(nn.Module):
    pixel_mean: Tensor
    pixel_std: Tensor
    positions: Tensor

    def __init__(self, spec: NetworkSpec, input_size: Size, pretrained: bool) -> None:
        super().__init__()
        if not timm.is_model(spec.backbone):
            raise UsageError(f"backbone {spec.backbone!r} is not a timm model")
        try:
            backbone: Any = timm.create_model(
                spec.backbone, pretrained, features_only=True, in_chans=4, out_indices=(3, 4)
            )
        except (OSError, RuntimeError) as error:
            raise CglError(
                f"cannot load the backbone {spec.backbone}: {error} Training from scratch "
                "downloads it; `--init starter` and `pretrained = false` need no download"
            ) from error
        fine, coarse = backbone.feature_info.channels()
        self.backbone = backbone
        fusion = Fusion if spec.multi_scale else LastScale
        self.fusion = fusion(fine, coarse, spec.fusion_width)
        self.project = nn.Linear(2 * spec.fusion_width, spec.width)
        self.aspect_embedding = nn.Linear(1, spec.width) if spec.aspect_embedding else None
        self.layers = nn.Sequential(
            *(
                nn.Sequential(build_block(Attention, spec), build_block(FeedForward, spec))
                for _ in range(spec.encoder_layers)
            )
        )
        self.norm = nn.LayerNorm(spec.width) if spec.pre_norm else nn.Identity()
        for name, values in (
            ("pixel_mean", (*IMAGENET_MEAN, 0.25)),
            ("pixel_std", (*IMAGENET_STD, 0.2)),
        ):
            self.register_buffer(name, 255 * torch.tensor(values).view(4, 1, 1), persistent=False)
        positions = _build_grid_positions(compute_token_grid(input_size), spec.width)
        self.register_buffer("positions", positions, persistent=False)

    def forward(self, images_bhwc: Tensor, log_aspects_b: Tensor) -> Tensor:
        """Return the image tokens [B, M, D].

        Args:
            images_bhwc: uint8 [B, H, W, 4], from `build_generator_input`.
            log_aspects_b: log(width / height) of each canvas, which resizing to H x W discards.
        """
        channels = images_bhwc.permute(0, 3, 1, 2).float()
        normalized = (channels - self.pixel_mean) / self.pixel_std
        features = self.fusion(*self.backbone(normalized)).flatten(2).transpose(1, 2)
        tokens = self.project(features) + self.positions
        if self.aspect_embedding is not None:
            tokens = tokens + self.aspect_embedding(log_aspects_b[:, None, None])
        return self.norm(self.layers(tokens))


def compute_sine_features(values: Tensor, frequency_count: int, max_frequency: float) -> Tensor:
    """Encode `values` [..., K] in 0..1 as [..., K * 2 * frequency_count].

    The frequencies are spaced geometrically from 1 to `max_frequency` half periods.
    """
    steps = torch.arange(frequency_count, device=values.device) / max(frequency_count - 1, 1)
    angles = (values[..., None] * (math.pi * max_frequency**steps)).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def _build_grid_positions(grid: Size, width: int) -> Tensor:
    rows, columns = ((torch.arange(count) + 0.5) / count for count in (grid.height, grid.width))
    return compute_sine_features(torch.cartesian_prod(rows, columns), width // 4, max(grid))
