"""The primary saliency network, which segments a photo's subject."""

from abc import ABC, abstractmethod
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.models.transformer import compute_attention

BACKBONE = "mobilenetv3_large_100.ra_in1k"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def build_conv_block(in_channels: int, out_channels: int, kernel_size: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def upsample_2x(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


class SelfAttentionBlock(nn.Module):
    """Self-attention on the coarsest features [B, C, H, W], since saliency is a global property."""

    def __init__(self, width: int, head_count: int = 4) -> None:
        super().__init__()
        self.head_count = head_count
        self.position = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.norm = nn.LayerNorm(width)
        self.qkv_projection = nn.Linear(width, 3 * width)
        self.output_projection = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, features: Tensor) -> Tensor:
        tokens = (features + self.position(features)).flatten(2).transpose(1, 2)
        query, key, value = self.qkv_projection(self.norm(tokens)).chunk(3, dim=-1)
        attended = compute_attention(query, key, value, self.head_count)
        tokens = tokens + self.output_projection(attended)
        tokens = tokens + self.feed_forward(tokens)
        return tokens.transpose(1, 2).reshape(features.shape)


class PyramidBlock(nn.Module):
    """One feature pyramid level: upsamples the coarse features and adds the finer ones."""

    def __init__(self, coarse_channels: int, fine_channels: int, width: int) -> None:
        super().__init__()
        self.coarse = build_conv_block(coarse_channels, width, 1)
        self.fine = build_conv_block(fine_channels, width, 1)
        self.mix = build_conv_block(width, width, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        upsampled = functional.interpolate(self.coarse(coarse), fine.shape[2:], mode="bilinear")
        return self.mix(upsampled + self.fine(fine))


class SaliencyModelBase(nn.Module, ABC):
    """The base of both saliency networks: MobileNetV3's first stages, for edge detail."""

    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, mobilenet: Any) -> None:
        super().__init__()
        self.stride4 = nn.Sequential(mobilenet.conv_stem, mobilenet.bn1, *mobilenet.blocks[:2])
        self.stride8: nn.Module = mobilenet.blocks[2]
        for name, values in (("pixel_mean", IMAGENET_MEAN), ("pixel_std", IMAGENET_STD)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)

    @abstractmethod
    def compute_logits(self, photos_bhwc: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits [B, 1, H / 2, W / 2], and coarser ones for an auxiliary loss."""

    @abstractmethod
    def list_frozen_modules(self) -> list[nn.Module]:
        """Return the early stages, which are the slowest to train and gain the least from it."""

    @abstractmethod
    def list_backbone_modules(self) -> list[nn.Module]:
        """Return the pretrained modules that train at a reduced learning rate."""

    def normalize_pixels(self, photos_bhwc: Tensor) -> Tensor:
        return (photos_bhwc.permute(0, 3, 1, 2).float() - self.pixel_mean) / self.pixel_std

    def forward(self, photos_bhwc: Tensor) -> Tensor:
        """Return logits [B, H / 2, W / 2] for uint8 RGB [B, H, W, 3]."""
        return self.compute_logits(photos_bhwc)[0][:, 0]


class SaliencyNetwork(SaliencyModelBase):
    """MobileNetV3 under a feature pyramid. Input sides are multiples of 32."""

    def __init__(self, pretrained: bool = False) -> None:
        mobilenet: Any = timm.create_model(BACKBONE, pretrained)
        super().__init__(mobilenet)
        self.stride16 = nn.Sequential(*mobilenet.blocks[3:5])
        self.stride32: nn.Module = mobilenet.blocks[5]
        self.context = nn.Sequential(
            build_conv_block(160, 128, 1), SelfAttentionBlock(128), SelfAttentionBlock(128)
        )
        self.merge16 = PyramidBlock(128, 112, 64)
        self.merge8 = PyramidBlock(64, 40, 32)
        self.merge4 = PyramidBlock(32, 24, 16)
        self.coarse_head = nn.Conv2d(64, 1, 1)
        self.head = nn.Conv2d(16, 1, 3, padding=1)

    def list_frozen_modules(self) -> list[nn.Module]:
        return [self.stride4]

    def list_backbone_modules(self) -> list[nn.Module]:
        return [self.stride8, self.stride16, self.stride32]

    def compute_logits(self, photos_bhwc: Tensor) -> tuple[Tensor, Tensor]:
        features4 = self.stride4(self.normalize_pixels(photos_bhwc))
        features8 = self.stride8(features4)
        features16 = self.stride16(features8)
        coarse = self.merge16(self.context(self.stride32(features16)), features16)
        fine = self.merge4(self.merge8(coarse, features8), features4)
        return upsample_2x(self.head(fine)), self.coarse_head(coarse)
