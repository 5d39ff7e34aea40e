"""A larger saliency network, for photos on which the primary one is uncertain."""

from typing import Any

import timm
from torch import Tensor, nn
from torch.nn import functional

from cgl.models.saliency import (
    BACKBONE,
    PyramidBlock,
    SaliencyModelBase,
    SelfAttentionBlock,
    build_conv_block,
    upsample_2x,
)

TRANSFORMER = "vit_small_patch14_dinov2.lvd142m"
# DINOv2's last four blocks take a third of its time, and do not improve the segmentation.
_BLOCK_COUNT, _TRAINED_BLOCK_COUNT = 8, 4
_TRANSFORMER_SIDE = 140


class SaliencyRefiner(SaliencyModelBase):
    """DINOv2 locates the subject at low resolution, and MobileNetV3's first stages add edges."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__(timm.create_model(BACKBONE, pretrained))
        transformer: Any = timm.create_model(TRANSFORMER, pretrained, img_size=_TRANSFORMER_SIDE)
        del transformer.blocks[_BLOCK_COUNT:]
        # With this few patches, plain matrix products are faster than the fused kernel.
        for block in transformer.blocks:
            block.attn.fused_attn = False
        for embedding in transformer.parameters(recurse=False):
            embedding.requires_grad_(False)
        self.transformer = transformer
        self.context = nn.Sequential(
            build_conv_block(transformer.embed_dim, 128, 1),
            SelfAttentionBlock(128),
            nn.Conv2d(128, 4 * 48, 1),
            nn.PixelShuffle(2),
        )
        self.merge8 = PyramidBlock(48, 40, 32)
        self.merge4 = PyramidBlock(32, 24, 16)
        self.coarse_head = nn.Conv2d(48, 1, 1)
        self.head = nn.Conv2d(16, 1, 3, padding=1)

    def list_backbone_modules(self) -> list[nn.Module]:
        return [self.transformer.blocks[-_TRAINED_BLOCK_COUNT:], self.transformer.norm]

    def list_frozen_modules(self) -> list[nn.Module]:
        embedding = self.transformer.patch_embed
        return [
            self.stride4,
            self.stride8,
            embedding,
            self.transformer.blocks[:-_TRAINED_BLOCK_COUNT],
        ]

    def compute_logits(self, photos_bhwc: Tensor) -> tuple[Tensor, Tensor]:
        photos = self.normalize_pixels(photos_bhwc)
        features4 = self.stride4(photos)
        tokens = self.transformer.forward_features(
            functional.interpolate(photos, (_TRANSFORMER_SIDE, _TRANSFORMER_SIDE), mode="bilinear")
        )
        patches = tokens[:, self.transformer.num_prefix_tokens :]
        grid = patches.unflatten(1, self.transformer.patch_embed.grid_size).permute(0, 3, 1, 2)
        coarse = self.context(grid)
        fine = self.merge4(self.merge8(coarse, self.stride8(features4)), features4)
        return upsample_2x(self.head(fine)), self.coarse_head(coarse)
