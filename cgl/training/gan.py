"""One training step of the generator and the discriminator."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cgl.config.training import TrainSpec
from cgl.model_io.accelerated import make_autocast_factory
from cgl.model_io.transfers import copy_to_device
from cgl.models.content_encoding import IS_PRESENT
from cgl.models.discriminator import Discriminator, encode_prediction, encode_targets
from cgl.models.feedback import compute_guide_maps
from cgl.models.generator import Generator, GeneratorOutput, LayoutTargets, Prediction
from cgl.training.content_gan import ContentBatch
from cgl.training.examples import Examples
from cgl.training.losses import (
    compute_discriminator_hinge,
    compute_generator_hinge,
    compute_reconstruction_loss,
)
from cgl.training.optimization import clip_gradients, create_gan_optimizers, step_optimizers
from cgl.training.penalties import compute_design_penalties
from cgl.training.schedule import compute_lr_scale, compute_ramp

# Fractions of the run. Early on, the latent losses would collapse the posterior, and the
# penalties would act on samples that are not yet layouts.
_LATENT_WARM_UP = (0.0, 0.05)
_PENALTY_WARM_UP = (0.1, 0.3)


class Batch(NamedTuple):
    """`Examples` as tensors on a device."""

    images: Tensor
    log_aspects: Tensor
    constraints: Tensor
    targets: LayoutTargets
    content: ContentBatch

    @classmethod
    def from_examples(cls, examples: Examples, device: torch.device) -> "Batch":
        slot_count = max(1, int(examples.ad_slots[..., IS_PRESENT].sum(-1).max()))
        trimmed = examples._replace(
            ad_slots=examples.ad_slots[:, :, :slot_count],
            ad_decisions=examples.ad_decisions[:, :, :slot_count],
        )
        images, log_aspects, constraints, kinds, boxes, *ads = copy_to_device(trimmed, device)
        targets = LayoutTargets(kinds, boxes)
        return cls(images, log_aspects, constraints, targets, ContentBatch(*ads))


class Gan:
    """Both networks with their optimizers.

    Args:
        spec: The training options.
        generator: Already on its device.
        discriminator: On the same device.
        wrap_network: Applies DDP. With the default, the step needs no process group.
    """

    def __init__(
        self,
        spec: TrainSpec,
        generator: Generator,
        discriminator: Discriminator,
        wrap_network: Callable[[nn.Module], nn.Module] = lambda network: network,
    ) -> None:
        self.spec = spec
        self.generator, self.discriminator = generator, discriminator
        schedule = spec.schedule
        self._frozen_backbones = [
            network.encoder.backbone.requires_grad_(False)
            for network, backbone_lr in (
                (generator, schedule.generator_backbone_lr),
                (discriminator, schedule.discriminator_backbone_lr),
            )
            if not backbone_lr
        ]
        self._wrapped_generator = wrap_network(generator)
        self._wrapped_discriminator = wrap_network(discriminator)
        self._autocast = make_autocast_factory(spec.precision, generator.slot_positions.device)
        self.optimizers = [
            *create_gan_optimizers(
                generator,
                schedule.generator_lr,
                schedule.generator_backbone_lr,
                use_muon=schedule.optimizer == "muon",
            ),
            *create_gan_optimizers(
                discriminator,
                schedule.discriminator_lr,
                schedule.discriminator_backbone_lr,
                use_muon=False,
            ),
        ]

    def train_step(self, batch: Batch, progress: float) -> dict[str, float]:
        """Update both networks, and return the losses under their keys in `training.json`.

        Args:
            batch: This worker's part of the global batch.
            progress: The fraction of the run that is complete after this step.
        """
        schedule = self.spec.schedule
        self.generator.train().zero_grad()
        self.discriminator.train().zero_grad()
        for backbone in self._frozen_backbones:
            backbone.eval()

        output, samples = self._run_generator(batch)
        total, losses = self._compute_generator_losses(batch, output, samples, progress)
        adversarial_weight = self.spec.loss.adversarial * compute_ramp(
            progress, schedule.adversarial_from, schedule.adversarial_full
        )
        if adversarial_weight:
            discriminator_loss, adversarial_loss = self.run_adversarial_step(batch, samples)
            losses |= {"discriminator": discriminator_loss, "adversarial": adversarial_loss}
            total = total + adversarial_weight * adversarial_loss
        (self._compute_loss_scale(batch) * total).backward()

        networks = {"generator": self.generator, "discriminator": self.discriminator}
        clip_gradients(networks, schedule.gradient_clip, progress)
        step_optimizers(self.optimizers, compute_lr_scale(schedule, progress))
        return dict(zip(losses, torch.stack(list(losses.values())).tolist(), strict=True))

    def run_adversarial_step(self, batch: Batch, samples: Prediction) -> tuple[Tensor, Tensor]:
        """Backpropagate the discriminator's loss. Return it and the generator's adversarial loss.

        The discriminator encodes the images once for both losses.
        """
        sample_count = samples.boxes.shape[1]
        constraints = batch.constraints[:, :sample_count]
        real, fake = encode_targets(batch.targets)[:, :sample_count], encode_prediction(samples)
        layouts = torch.cat([real, fake.detach()], dim=1)
        with self._autocast():
            scores, memory = self._wrapped_discriminator(
                batch.images, batch.log_aspects, constraints.repeat(1, 2, 1, 1), layouts
            )
        discriminator_loss = compute_discriminator_hinge(*scores.float().chunk(2, dim=1))
        (self._compute_loss_scale(batch) * discriminator_loss).backward()

        trainable_parameters = [p for p in self.discriminator.parameters() if p.requires_grad]
        self.discriminator.requires_grad_(False)
        with self._autocast():
            scores = self.discriminator.score_layouts(memory.detach(), constraints, fake)
        for parameter in trainable_parameters:
            parameter.requires_grad_(True)
        return discriminator_loss, compute_generator_hinge(scores.float())

    def _run_generator(self, batch: Batch) -> tuple[GeneratorOutput, Prediction]:
        """Return all outputs, and the prior's samples under the first targets' constraints."""
        spec = self.spec
        sample_count = min(spec.samples_per_image, spec.layouts_per_image)
        # Without a latent, the reconstructions are also the samples.
        prior_count = sample_count if spec.generator.latent else 0
        noise_shape = (len(batch.images), prior_count, spec.generator.noise_width)
        noise = torch.randn(noise_shape, device=batch.constraints.device)
        constraints = torch.cat([batch.constraints, batch.constraints[:, :prior_count]], dim=1)
        with self._autocast():
            output: GeneratorOutput = self._wrapped_generator(
                batch.images, batch.log_aspects, constraints, noise, batch.targets
            )
        sample_indices = slice(-prior_count, None) if prior_count else slice(sample_count)
        return output, output.layer_outputs[-1].select_layouts(sample_indices)

    def _compute_generator_losses(
        self, batch: Batch, output: GeneratorOutput, samples: Prediction, progress: float
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the weighted sum of the non-adversarial losses, and each by its stored key."""
        weights, target_indices = self.spec.loss, slice(self.spec.layouts_per_image)
        reconstructions = [layer.select_layouts(target_indices) for layer in output.layer_outputs]
        penalties = compute_design_penalties(samples, compute_guide_maps(batch.images)[:, :1])
        total = compute_reconstruction_loss(
            reconstructions, batch.targets, batch.constraints, weights
        )
        losses = {"reconstruction": total}
        if (latent := output.latent_losses) is not None:
            losses |= {"divergence": latent.kl_divergence, "flow": latent.flow_matching}
            latent_weight = weights.latent * compute_ramp(progress, *_LATENT_WARM_UP)
            total = total + latent_weight * (latent.kl_divergence + latent.flow_matching)
        weighted_penalties = {
            "overlap": (weights.overlap, penalties.overlap),
            "containment": (weights.containment, penalties.containment),
            "alignment": (weights.alignment, penalties.alignment),
            "occlusion": (weights.occlusion, penalties.occlusion),
        }
        losses |= {key: penalty for key, (_, penalty) in weighted_penalties.items()}
        penalty_sum = sum(weight * penalty for weight, penalty in weighted_penalties.values())
        return total + compute_ramp(progress, *_PENALTY_WARM_UP) * penalty_sum, losses

    def _compute_loss_scale(self, batch: Batch) -> float:
        """DDP averages over workers, so unequal local batch sizes need this correction."""
        return len(batch.images) * self.spec.workers / self.spec.batch_size
