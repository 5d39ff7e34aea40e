"""The source of diversity: a latent with a posterior on the target and a prior on the image.

A photo's good layouts form separate modes (a header, a side column), and a Gaussian prior puts
many samples between them. So the noise first follows a learned flow that transports it to the
latents of target layouts (flow matching, Lipman et al., 2023).
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.config.networks import GeneratorSpec
from cgl.core.layout import CLASSES
from cgl.models.constraints import FEATURES
from cgl.models.image_encoder import compute_token_grid
from cgl.models.transformer import build_mlp

_CONTEXT_WIDTH = 256
_TOKEN_WIDTH = 4
_MIN_LOG_SCALE, _MAX_LOG_SCALE = -4.0, 1.0
_FLOW_WIDTH = 192
_FLOW_BLOCK_COUNT = 3
_FLOW_STEP_COUNT = 10
_FLOW_SAMPLES_PER_TARGET = 4


class LatentLosses(NamedTuple):
    kl_divergence: Tensor
    flow_matching: Tensor


class Flow(nn.Module):
    """A velocity field on the latent space, conditioned on a context vector."""

    def __init__(self, latent_width: int) -> None:
        super().__init__()
        self.context = nn.Linear(_CONTEXT_WIDTH, _FLOW_WIDTH)
        self.position = nn.Linear(latent_width, _FLOW_WIDTH)
        self.time = nn.Linear(4, _FLOW_WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(_FLOW_WIDTH), build_mlp(*[_FLOW_WIDTH] * 3))
            for _ in range(_FLOW_BLOCK_COUNT)
        )
        self.head = nn.Linear(_FLOW_WIDTH, latent_width)

    def forward(self, context: Tensor, points: Tensor) -> Tensor:
        """Transport `points` [..., Z] by Euler steps, under `context` [..., _CONTEXT_WIDTH]."""
        times = torch.arange(_FLOW_STEP_COUNT, device=points.device)[:, None] / _FLOW_STEP_COUNT
        condition = self.context(context)
        for time in self._embed_time(times):
            points = points + self._predict_velocity(condition + time, points) / _FLOW_STEP_COUNT
        return points

    def compute_loss(self, context: Tensor, targets: Tensor) -> Tensor:
        """Return the squared velocity error on straight paths from noise to `targets` [..., Z]."""
        noise = torch.randn(_FLOW_SAMPLES_PER_TARGET, *targets.shape, device=targets.device)
        time = torch.rand_like(noise[..., :1])
        points = noise + time * (targets - noise)
        velocity = self._predict_velocity(self.context(context) + self._embed_time(time), points)
        return (velocity - (targets - noise)).square().sum(-1).mean()

    def _embed_time(self, time: Tensor) -> Tensor:
        features = [4 * time - 2, (3 * time).cos(), (6 * time).sin(), (6 * time).cos()]
        return self.time(torch.cat(features, dim=-1))

    def _predict_velocity(self, condition: Tensor, points: Tensor) -> Tensor:
        hidden = condition + self.position(2 * points)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.head(hidden)


class Latent(nn.Module):
    """One latent of width Z per layout, and its projection to the decoder's slot queries."""

    def __init__(self, spec: GeneratorSpec) -> None:
        super().__init__()
        self.slot_count = spec.slots
        grid, width = compute_token_grid(spec.input_size), _CONTEXT_WIDTH
        self.token_projection = nn.Linear(spec.width, _TOKEN_WIDTH)
        self.image = nn.Linear(grid.width * grid.height * (_TOKEN_WIDTH + 4) + 1, width)
        self.saliency_shape = (2 * grid.height, 2 * grid.width)
        self.constraint_embedding = nn.Linear(spec.slots * FEATURES, width)
        self.mix = build_mlp(width, width, width)
        self.norm = nn.LayerNorm(width)
        self.prior = build_mlp(width, width, 2 * spec.latent)
        self.flow = Flow(spec.latent)
        self.layout = build_mlp(spec.slots * (CLASSES + 4), width, width)
        self.posterior = build_mlp(2 * width, width, 2 * spec.latent)
        self.expand = build_mlp(spec.latent, width, width)
        self.query_projection = build_mlp(2 * width, width, spec.slots * spec.width)

    def encode_context(
        self,
        memory_bmd: Tensor,
        saliency_b1hw: Tensor,
        log_aspects_b: Tensor,
        constraints_bnsf: Tensor,
    ) -> Tensor:
        """Return [B, N, _CONTEXT_WIDTH]: the image and the constraints of each layout."""
        saliency = functional.interpolate(saliency_b1hw, size=self.saliency_shape, mode="bilinear")
        parts = (self.token_projection(memory_bmd), 2 * saliency - 0.5, 4 * log_aspects_b[:, None])
        image = self.image(torch.cat([part.flatten(1) for part in parts], dim=1))
        context = image[:, None] + self.constraint_embedding(2 * constraints_bnsf.flatten(2))
        return self.norm(context + self.mix(context))

    def sample_prior(self, context: Tensor, noise_bnz: Tensor) -> Tensor:
        """Return latents [B, N, Z] without gradients, so that penalties cannot narrow the prior."""
        with torch.no_grad():
            mean, log_scale = _split_gaussian(self.prior(context))
            return mean + log_scale.exp() * self.flow(context, noise_bnz)

    def sample_posterior(
        self, context: Tensor, kinds_bns: Tensor, boxes_bns4: Tensor
    ) -> tuple[Tensor, LatentLosses]:
        """Return latents [B, N, Z] of target layouts, and the losses. The divergence is in nats."""
        layout = torch.cat([functional.one_hot(kinds_bns, CLASSES), 4 * boxes_bns4], dim=-1)
        features = torch.cat([context, 4 * self.layout(layout.flatten(2))], dim=-1)
        mean, log_scale = _split_gaussian(self.posterior(features))
        latents = mean + log_scale.exp() * torch.randn_like(mean)

        prior_mean, prior_log_scale = _split_gaussian(self.prior(context))
        offset, log_ratio = (mean - prior_mean) / prior_log_scale.exp(), log_scale - prior_log_scale
        divergence = 0.5 * (offset.square() + (2 * log_ratio).exp() - 1) - log_ratio
        standardized = ((latents - prior_mean) / prior_log_scale.exp()).detach()
        return latents, LatentLosses(
            divergence.sum(-1).mean(), self.flow.compute_loss(context, standardized)
        )

    def build_queries(self, context: Tensor, latents_bnz: Tensor) -> Tensor:
        """Return the latent's contribution [B, N, S, D] to the slot queries."""
        features = torch.cat([context, 4 * self.expand(latents_bnz)], dim=-1)
        return self.query_projection(features).unflatten(-1, (self.slot_count, -1))


def _split_gaussian(parameters: Tensor) -> tuple[Tensor, Tensor]:
    """Split [..., 2 * Z] into a mean and a bounded log scale."""
    mean, logit = parameters.float().chunk(2, dim=-1)
    return mean, _MIN_LOG_SCALE + (_MAX_LOG_SCALE - _MIN_LOG_SCALE) * logit.sigmoid()
