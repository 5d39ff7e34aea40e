"""Transformer layers in which many layouts attend to one encoded image."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.config.networks import ContentSpec, NetworkSpec


def disable_autocast(tensor: Tensor) -> AbstractContextManager[Any]:
    """Return a context that computes in float32 on the device of `tensor`.

    bfloat16 quantizes box coordinates to 0.4% of the canvas, and its error accumulates in the flow.
    """
    device_type = tensor.device.type
    is_enabled = torch.is_autocast_enabled(device_type)
    return torch.autocast(device_type, enabled=False) if is_enabled else nullcontext()


def build_mlp(input_width: int, hidden_width: int, output_width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_width, hidden_width), nn.ReLU(), nn.Linear(hidden_width, output_width)
    )


def compute_attention(
    query: Tensor, key: Tensor, value: Tensor, head_count: int, bias: Tensor | None = None
) -> Tensor:
    """Return multi-head attention [B, T, D] for `query` [B, T, D], `key` and `value` [B, M, D]."""
    query, key, value = (
        tensor.unflatten(2, (head_count, -1)).transpose(1, 2) for tensor in (query, key, value)
    )
    if bias is None:
        attended = functional.scaled_dot_product_attention(query, key, value)
    else:
        # With a mask and a dynamic length, the fused operator cannot be exported.
        attended = (query @ key.mT / query.shape[-1] ** 0.5 + bias).softmax(-1) @ value
    return attended.transpose(1, 2).flatten(2)


class Attention(nn.Module):
    def __init__(self, spec: NetworkSpec | ContentSpec) -> None:
        super().__init__()
        self.head_count = spec.heads
        self.norm = nn.LayerNorm(spec.width)
        self.query = nn.Linear(spec.width, spec.width)
        self.key = nn.Linear(spec.width, spec.width)
        self.value = nn.Linear(spec.width, spec.width)
        self.output_projection = nn.Linear(spec.width, spec.width)
        self.dropout = nn.Dropout(spec.dropout)

    def forward(
        self, tokens_btd: Tensor, memory_bmd: Tensor | None = None, bias: Tensor | None = None
    ) -> Tensor:
        """Return the updated tokens [B, T, D]. Without `memory_bmd`, this is self-attention.

        `bias` [B, 1, 1, M] is added to the attention logits.
        """
        normalized = self.norm(tokens_btd)
        source = normalized if memory_bmd is None else memory_bmd
        attended = compute_attention(
            self.query(normalized), self.key(source), self.value(source), self.head_count, bias
        )
        return tokens_btd + self.dropout(self.output_projection(attended))


class FeedForward(nn.Module):
    def __init__(self, spec: NetworkSpec | ContentSpec) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(spec.width)
        self.layers = build_mlp(spec.width, spec.feed_forward, spec.width)
        self.dropout = nn.Dropout(spec.dropout)

    def forward(self, tokens_btd: Tensor) -> Tensor:
        return tokens_btd + self.dropout(self.layers(self.norm(tokens_btd)))


class PostNorm(nn.Module):
    """Moves a residual block's normalization from its input to its output."""

    def __init__(self, block: Attention | FeedForward) -> None:
        super().__init__()
        self.block, self.norm = block, block.norm
        block.add_module("norm", nn.Identity())

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.norm(self.block(*inputs))


def build_block(block_class: type[Attention | FeedForward], spec: NetworkSpec) -> nn.Module:
    return block_class(spec) if spec.pre_norm else PostNorm(block_class(spec))


class DecoderLayer(nn.Module):
    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.self_attention = build_block(Attention, spec)
        self.cross_attention = build_block(Attention, spec)
        self.feed_forward = build_block(FeedForward, spec)

    def forward(self, slots_bnsd: Tensor, memory_bmd: Tensor) -> Tensor:
        """Return the updated slots [B, N, S, D]. Self-attention stays within each layout."""
        batch_size, _, slot_count, width = slots_bnsd.shape
        tokens = self.self_attention(slots_bnsd.reshape(-1, slot_count, width))
        # All layouts of an image query it together, so its keys and values are computed once.
        tokens = self.cross_attention(tokens.reshape(batch_size, -1, width), memory_bmd)
        return self.feed_forward(tokens).reshape(batch_size, -1, slot_count, width)
