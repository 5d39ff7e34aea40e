"""The relevance of each image patch to a text, from attention and its gradient.

The method is that of Chefer et al. (2021), "Generic Attention-model Explainability for Interpreting
Bi-Modal and Encoder-Decoder Transformers". Each function takes a model of the transformers library,
a normalized `image` [1, 3, H, W] and a `text_embedding` [D], and returns [patches] in row order.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def compute_clip_relevance(model: Any, image: Tensor, text_embedding: Tensor) -> Tensor:
    """Propagate relevance through every layer (rule 6), and return the class token's row."""
    output = model.vision_model(image.requires_grad_(), output_attentions=True)
    logit = _compute_logit(model, model.visual_projection(output.pooler_output[0]), text_embedding)
    gradients = torch.autograd.grad(logit, output.attentions)
    relevance = torch.eye(gradients[0].shape[-1], device=image.device)
    for attention, gradient in zip(output.attentions, gradients, strict=True):
        relevance = relevance + _average_heads(attention[0], gradient[0]) @ relevance
    return relevance[0, 1:]


def compute_siglip_relevance(model: Any, image: Tensor, text_embedding: Tensor) -> Tensor:
    """Return the relevance of the pooling head, whose one query attends to the patches."""
    head = model.vision_model.head
    pooling = head.attention
    with torch.no_grad():
        patches = model.vision_model(image).last_hidden_state[0]
    # nn.MultiheadAttention returns a view of its attention, which the output does not depend on.
    query, keys, values = (
        functional.linear(tokens, weight, bias).unflatten(1, (pooling.num_heads, -1)).swapaxes(0, 1)
        for tokens, weight, bias in zip(
            (head.probe[0], patches, patches),
            pooling.in_proj_weight.chunk(3),
            pooling.in_proj_bias.chunk(3),
            strict=True,
        )
    )
    attention = (query @ keys.mT / pooling.head_dim**0.5).softmax(-1).requires_grad_()
    pooled = pooling.out_proj((attention @ values).flatten())
    logit = _compute_logit(model, pooled + head.mlp(head.layernorm(pooled)), text_embedding)
    return _average_heads(attention, torch.autograd.grad(logit, attention)[0])[0]


def _compute_logit(model: Any, image_embedding: Tensor, text_embedding: Tensor) -> Tensor:
    return model.logit_scale.exp() * torch.cosine_similarity(image_embedding, text_embedding, 0)


def _average_heads(attention: Tensor, gradient: Tensor) -> Tensor:
    """Rule 5: reduce [heads, queries, keys] to the mean positive contribution [queries, keys]."""
    return (gradient * attention.detach()).relu().mean(0)
