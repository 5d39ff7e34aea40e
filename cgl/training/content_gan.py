"""One training step of the content generator and its discriminator."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.config.training import TrainSpec
from cgl.models import content_encoding as columns
from cgl.models.box_ops import compute_area, compute_intersection_area, convert_to_edges
from cgl.models.content_discriminator import ContentDiscriminator
from cgl.models.content_generator import Ads, ContentGenerator, ContentOutput, compute_boxes
from cgl.models.feedback import compute_guide_maps
from cgl.models.image_encoder import ImageEncoder
from cgl.training.losses import compute_discriminator_hinge, compute_generator_hinge
from cgl.training.optimization import clip_gradients, create_gan_optimizers, step_optimizers
from cgl.training.schedule import compute_lr_scale, compute_ramp

_LOSS_WEIGHTS = {"plan": 0.15, "choices": 0.5, "scale": 5.0, "anchor": 8.0, "offset": 30.0}
# A sticker follows the subject, which moves after the generator has run.
_STICKER_WEIGHT = 0.15
# Elements nearer than this, as a fraction of the bounds' height, are seen as a group.
_GROUP_DISTANCE, _NEIGHBOR_WEIGHT = 0.15, 3.0


class ContentBatch(NamedTuple):
    """`ContentExample`'s arrays as tensors on a device."""

    slots: Tensor
    decisions: Tensor
    contexts: Tensor
    plans: Tensor

    @property
    def ads(self) -> Ads:
        return Ads(self.slots, self.contexts)


class ContentGan:
    """Both content networks with their optimizers. They read `encoder`, and do not train it.

    The networks compute in float32, since bfloat16 is coarser than the gaps between elements.
    """

    def __init__(
        self,
        spec: TrainSpec,
        encoder: ImageEncoder,
        generator: ContentGenerator,
        discriminator: ContentDiscriminator,
        wrap_network: Callable[[nn.Module], nn.Module] = lambda network: network,
    ) -> None:
        self._spec, self._encoder = spec, encoder
        self._generator, self._discriminator = generator, discriminator
        self._wrapped_generator = wrap_network(generator)
        self._wrapped_discriminator = wrap_network(discriminator)
        schedule = spec.schedule
        self.optimizers = [
            *create_gan_optimizers(generator, schedule.content_lr, 0, schedule.optimizer == "muon"),
            *create_gan_optimizers(discriminator, schedule.discriminator_lr, 0, use_muon=False),
        ]

    def train_step(
        self, images: Tensor, log_aspects: Tensor, batch: ContentBatch, progress: float
    ) -> dict[str, float]:
        """Update both networks, and return the losses. The arguments are those of `Batch`."""
        spec, schedule = self._spec, self._spec.schedule
        self._generator.train().zero_grad()
        self._discriminator.zero_grad()
        with torch.no_grad():
            memory = self._encoder.eval()(images, log_aspects)
        adversarial_weight = spec.loss.adversarial * compute_ramp(
            progress, schedule.adversarial_from, schedule.adversarial_full
        )
        sample_count = min(spec.samples_per_image, spec.ads_per_image) * (adversarial_weight > 0)
        output: ContentOutput = self._wrapped_generator(
            memory,
            compute_guide_maps(images),
            batch.ads,
            batch.plans,
            batch.decisions,
            sample_count,
        )
        losses = compute_content_losses(output, batch)
        total = torch.stack([_LOSS_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()
        loss_scale = len(images) * spec.workers / spec.batch_size
        if output.samples is not None:
            ads = Ads(*(tensor[:, :sample_count] for tensor in batch.ads))
            decisions = torch.cat([batch.decisions[:, :sample_count], output.samples.detach()], 1)
            paired_ads = Ads(*(torch.cat([tensor, tensor], dim=1) for tensor in ads))
            scores = self._wrapped_discriminator(memory, paired_ads, decisions)
            losses["discriminator"] = compute_discriminator_hinge(*scores.chunk(2, dim=1))
            (loss_scale * losses["discriminator"]).backward()
            self._discriminator.requires_grad_(False)
            scores = self._discriminator(memory, ads, output.samples)
            self._discriminator.requires_grad_(True)
            losses["adversarial"] = compute_generator_hinge(scores)
            total = total + adversarial_weight * losses["adversarial"]
        (loss_scale * total).backward()

        networks = {
            "content generator": self._generator,
            "content discriminator": self._discriminator,
        }
        clip_gradients(networks, schedule.gradient_clip, progress)
        step_optimizers(self.optimizers, compute_lr_scale(schedule, progress))
        values = torch.stack(list(losses.values())).tolist()
        return {f"content_{name}": value for name, value in zip(losses, values, strict=True)}

    @torch.no_grad()
    def compute_mean_iou(self, images: Tensor, log_aspects: Tensor, batch: ContentBatch) -> float:
        """Return the mean IoU of generated and target elements, given only the targets' plans."""
        generator, memory = self._generator.eval(), self._encoder.eval()(images, log_aspects)
        encoded = generator.encode_ads(memory, compute_guide_maps(images), batch.ads)
        samples = generator.complete_decisions(
            encoded, *generator.predict_sizes(encoded, batch.plans)
        )
        actual, expected = (compute_boxes(batch.slots, d) for d in (samples, batch.decisions))
        overlap = compute_intersection_area(convert_to_edges(actual), convert_to_edges(expected))
        union = compute_area(actual[..., 2:]) + compute_area(expected[..., 2:]) - overlap
        return float(_compute_mean(overlap / union.clamp(min=1e-9), _get_target_mask(batch)))


def compute_content_losses(output: ContentOutput, batch: ContentBatch) -> dict[str, Tensor]:
    """Return the unweighted reconstruction losses, by the keys of `_LOSS_WEIGHTS`."""
    slots, targets, sizes = batch.slots, batch.decisions, output.sizes
    is_target, wraps = _get_target_mask(batch), targets[..., columns.WRAP].long()

    def compute_choice_loss(logits: Tensor, column: int, mask: Tensor) -> Tensor:
        logits = logits if logits.shape[-1] > 1 else functional.pad(logits, (1, 0))
        chosen = logits.log_softmax(-1).gather(-1, targets[..., column, None].long())
        return _compute_mean(-chosen[..., 0], mask)

    plan_losses = functional.cross_entropy(
        output.plan_logits.transpose(1, 2), batch.plans, reduction="none"
    )
    log_scales = sizes.log_scales.gather(-1, wraps[..., None])[..., 0]
    weights = is_target * (1 - (1 - _STICKER_WEIGHT) * slots[..., columns.IS_STICKER])
    anchors = targets[..., columns.ANCHOR]
    errors = output.anchors - anchors
    # The eye sees an uneven gap sooner than a shifted group.
    distances = (anchors[..., :, None, 1] - anchors[..., None, :, 1]).abs()
    pair_weights = weights[..., None] * weights[..., None, :] / (1 + distances / _GROUP_DISTANCE)
    # Neighbors in reading order, such as a price and its old price, count most.
    indices = torch.arange(slots.shape[2], device=slots.device)
    pair_weights = pair_weights * (1 + _NEIGHBOR_WEIGHT * ((indices[:, None] - indices).abs() == 1))
    offsets = (errors[-1, ..., None, :] - errors[-1, ..., None, :, :]).abs().sum(-1)
    return {
        "plan": _compute_mean(plan_losses, is_target.amax(-1)),
        "choices": compute_choice_loss(sizes.wrap_logits, columns.WRAP, is_target)
        + compute_choice_loss(sizes.alignment_logits, columns.ALIGNMENT, is_target)
        + compute_choice_loss(sizes.neighbor_logits, columns.NEIGHBORS, is_target)
        + compute_choice_loss(sizes.keep_logits, columns.IS_KEPT, slots[..., columns.IS_OPTIONAL]),
        "scale": _compute_mean((log_scales - targets[..., columns.LOG_SCALE]).abs(), is_target),
        "anchor": _compute_mean(
            (errors[:-1].abs().mean(0) / 3 + errors[-1].abs()).sum(-1), weights
        ),
        "offset": _compute_mean(offsets, pair_weights),
    }


def _get_target_mask(batch: ContentBatch) -> Tensor:
    return batch.decisions[..., columns.IS_KEPT] * (1 - batch.slots[..., columns.IS_PINNED])


def _compute_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1e-6)
