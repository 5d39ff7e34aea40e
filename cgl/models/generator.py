"""The composition-aware layout generator (paper 4.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cgl.config.networks import GeneratorSpec
from cgl.core.layout import CLASSES
from cgl.models.constraints import BOX, BOX_KNOWN, FEATURES, KIND
from cgl.models.feedback import BoxFeedback, compute_guide_maps
from cgl.models.image_encoder import ImageEncoder
from cgl.models.latent import Latent, LatentLosses
from cgl.models.transformer import DecoderLayer, disable_autocast

_FIXED_KIND_LOGIT = 30.0
_INITIAL_BOX_LOGITS = (0.0, 0.0, -0.7, -2.2)


class Prediction(NamedTuple):
    logits: Tensor  # [B, N, S, CLASSES]
    boxes: Tensor  # [B, N, S, 4]: center x, center y, width, height in 0..1

    def select_layouts(self, indices: slice) -> "Prediction":
        return Prediction(self.logits[:, indices], self.boxes[:, indices])


class LayoutTargets(NamedTuple):
    kinds: Tensor  # [B, N, S]
    boxes: Tensor  # [B, N, S, 4], zero in empty slots


class GeneratorOutput(NamedTuple):
    layer_outputs: list[Prediction]
    """One per decoder layer, after an initial one if box feedback is on. The last is the result."""
    latent_losses: LatentLosses | None


class Generator(nn.Module):
    def __init__(self, spec: GeneratorSpec, pretrained: bool = False) -> None:
        super().__init__()
        self.spec = spec
        self.encoder = ImageEncoder(spec, spec.input_size, pretrained)
        self.slot_positions = nn.Parameter(0.5 * torch.randn(spec.slots, spec.width))
        self.constraint_embedding = nn.Linear(FEATURES, spec.width)
        self.latent = Latent(spec) if spec.latent else None
        self.feedback = BoxFeedback(spec.width) if spec.box_feedback else None
        self.decoder = nn.ModuleList(DecoderLayer(spec) for _ in range(spec.decoder_layers))
        self.norm = nn.LayerNorm(spec.width)
        self.kind_head = nn.Linear(spec.width, CLASSES)
        self.box_head = nn.Linear(spec.width, 4)
        with torch.no_grad():
            self.box_head.weight.mul_(0.1)
            self.box_head.bias.copy_(torch.tensor(_INITIAL_BOX_LOGITS))

    def forward(
        self,
        images: Tensor,
        log_aspects: Tensor,
        constraints: Tensor,
        noise: Tensor,
        targets: LayoutTargets | None = None,
    ) -> GeneratorOutput:
        """Encode each image once, and decode all its N layouts as one batch.

        Args:
            images: uint8 [B, H, W, 4], from `build_generator_input`.
            log_aspects: [B], the logarithm of each canvas's width / height.
            constraints: [B, N, S, FEATURES].
            noise: [B, P, noise_width]. The last P layouts are sampled from the prior.
            targets: In training, the N - P layouts that the first outputs reconstruct.
        """
        memory = self.encoder(images, log_aspects)
        guides = compute_guide_maps(images)
        slots = self.slot_positions + self.constraint_embedding(constraints)
        latent_losses = None
        if self.latent is not None:
            with disable_autocast(memory):
                context = self.latent.encode_context(
                    memory.float(), guides[:, :1], log_aspects, constraints
                )
                target_count = 0 if targets is None else targets.kinds.shape[1]
                latents = self.latent.sample_prior(context[:, target_count:], noise)
                if targets is not None:
                    posterior_latents, latent_losses = self.latent.sample_posterior(
                        context[:, :target_count], *targets
                    )
                    latents = torch.cat([posterior_latents, latents], dim=1)
                slots = slots + self.latent.build_queries(context, latents)

        outputs = [] if self.feedback is None else [self._apply_heads(slots, constraints)]
        for layer in self.decoder:
            if self.feedback is not None:
                slots = slots + self.feedback(outputs[-1].boxes.detach(), guides)
            slots = layer(slots, memory)
            outputs.append(self._apply_heads(slots, constraints))
        return GeneratorOutput(outputs, latent_losses)

    def _apply_heads(self, slots_bnsd: Tensor, constraints: Tensor) -> Prediction:
        """Predict kinds and boxes. The values that `constraints` fixes are copied exactly."""
        features = self.norm(slots_bnsd.float())
        fixed_kind, box_known = constraints[..., KIND], constraints[..., BOX_KNOWN]
        with disable_autocast(slots_bnsd):
            free_logits = self.kind_head(features) * (1 - fixed_kind.sum(-1, keepdim=True))
            logits = free_logits + _FIXED_KIND_LOGIT * fixed_kind
            boxes = self.box_head(features).sigmoid() * (1 - box_known) + constraints[..., BOX]
        return Prediction(logits, boxes)


class Sampler(nn.Module):
    """The generator for inference and export: it returns the last layer's logits and boxes."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(
        self, images: Tensor, log_aspects: Tensor, constraints: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the last layer's logits and boxes. The arguments are `Generator.forward`'s."""
        logits, boxes = self.generator(images, log_aspects, constraints, noise).layer_outputs[-1]
        return logits, boxes
