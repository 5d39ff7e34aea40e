"""The generator's decoder for an ad with known content: roles, measured text, pins and treatment.

It decides in three steps, each conditioned on the exact result of the previous one, so that no
output is an average of two designs: a plan, then each element's wrap and size, then positions.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cgl.config.networks import ContentSpec
from cgl.models import content_encoding as columns
from cgl.models.content_encoding import ALIGNMENTS, MAX_SAMPLES, PLAN_COUNT, PLAN_SHAPE, WRAP_COUNT
from cgl.models.feedback import BoxFeedback, compute_guide_maps
from cgl.models.image_encoder import ImageEncoder
from cgl.models.transformer import Attention, FeedForward, build_mlp

_MASKED_LOGIT = -1e4
_PRIOR_WIDTH = 48
_GUIDE_GRID = 8
_SHAPE_FEATURES = 19
_SIZE_OUTPUTS = (1, WRAP_COUNT, WRAP_COUNT, len(ALIGNMENTS), columns.NEIGHBOR_CLASSES)


class Ads(NamedTuple):
    """A of them for each of B images."""

    slots: Tensor  # [B, A, S, SLOT_WIDTH]
    contexts: Tensor  # [B, A, CONTEXT_WIDTH]


class EncodedAds(NamedTuple):
    ads: Ads
    tokens: Tensor  # [B, A, 1 + S, D]; the first is the context's
    memory: Tensor  # [B, M, D]
    guides: Tensor  # [B, 2, h, w]
    plan_logits: Tensor  # [B, A, PLAN_COUNT]

    def select_ads(self, indices: Tensor) -> "EncodedAds":
        """Return the ads at `indices` [N] of each image."""
        ads = Ads(*(tensor.index_select(1, indices) for tensor in self.ads))
        return self._replace(ads=ads, tokens=self.tokens.index_select(1, indices))


class SizePrediction(NamedTuple):
    keep_logits: Tensor  # [B, A, S, 1]
    wrap_logits: Tensor  # [B, A, S, WRAP_COUNT]
    log_scales: Tensor  # [B, A, S, WRAP_COUNT], one for each wrap
    alignment_logits: Tensor  # [B, A, S, 3]
    neighbor_logits: Tensor  # [B, A, S, NEIGHBOR_CLASSES]


class ContentOutput(NamedTuple):
    plan_logits: Tensor  # [B, A, PLAN_COUNT]
    sizes: SizePrediction
    anchors: Tensor  # [L, B, A, S, 2], from each position layer
    samples: Tensor | None  # [B, N, S, DECISION_WIDTH]


class SlotLayer(nn.Module):
    """A decoder layer over a variable number of slots. It may leave out attention to the image."""

    def __init__(self, spec: ContentSpec, sees_image: bool) -> None:
        super().__init__()
        self.self_attention = Attention(spec)
        self.cross_attention = Attention(spec) if sees_image else None
        self.feed_forward = FeedForward(spec)

    def forward(self, tokens: Tensor, is_present: Tensor, memory: Tensor) -> Tensor:
        """Update `tokens` [B, A, 1 + S, D]. None attends to a slot whose `is_present` is 0."""
        shape = tokens.shape
        bias = _MASKED_LOGIT * functional.pad(1 - is_present, (1, 0)).flatten(0, 1)
        tokens = self.self_attention(tokens.flatten(0, 1), bias=bias[:, None, None])
        if self.cross_attention is not None:
            tokens = self.cross_attention(tokens.reshape(shape[0], -1, shape[-1]), memory)
        return self.feed_forward(tokens).reshape(shape)


class ContentGenerator(nn.Module):
    plan_features: Tensor

    def __init__(self, spec: ContentSpec, memory_width: int) -> None:
        """`memory_width` is that of the image encoder's tokens."""
        super().__init__()
        self.spec, width = spec, spec.width
        self.memory_projection = nn.Linear(memory_width, width)
        self.slot_embedding = nn.Linear(columns.EXTENTS.stop + 2 * WRAP_COUNT, width)
        self.context_embedding = build_mlp(columns.CONTEXT_WIDTH + 1, width, width)
        self.guide_embedding = nn.Linear(2 * _GUIDE_GRID**2, width)
        self.plan_layer = SlotLayer(spec, sees_image=True)
        self.prior = nn.Sequential(nn.LayerNorm(width), build_mlp(width, width, _PRIOR_WIDTH))
        # Plans that share factors share parameters, so a new style needs few examples.
        self.plan_keys = build_mlp(sum(PLAN_SHAPE), width, _PRIOR_WIDTH)
        self.plan_embedding = build_mlp(sum(PLAN_SHAPE), width, width)
        self.size_layers = nn.ModuleList(SlotLayer(spec, False) for _ in range(spec.size_layers))
        self.size_head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, sum(_SIZE_OUTPUTS)))
        relation_width = len(ALIGNMENTS) + columns.NEIGHBOR_CLASSES
        self.relation_embedding = nn.Linear(relation_width, width)
        self.wrap_head = build_mlp(width, width // 2, 2 * WRAP_COUNT)
        for parameter in self.wrap_head[-1].parameters():
            nn.init.zeros_(parameter)
        self.shape_embedding = build_mlp(_SHAPE_FEATURES, width, width)
        self.feedback = BoxFeedback(width)
        self.position_layers = nn.ModuleList(
            SlotLayer(spec, sees_image=index == 0) for index in range(spec.position_layers)
        )
        self.position_norm = nn.LayerNorm(width)
        self.position_head = nn.Linear(width, 2)
        nn.init.zeros_(self.position_head.weight)
        features = torch.from_numpy(columns.build_plan_features())
        self.register_buffer("plan_features", features, persistent=False)

    def forward(
        self,
        memory: Tensor,
        guides: Tensor,
        ads: Ads,
        plans: Tensor,
        targets: Tensor,
        sample_count: int = 0,
    ) -> ContentOutput:
        """Run each step on the targets of the previous one, for training.

        Args:
            memory: The image encoder's tokens [B, M, memory_width].
            guides: From `compute_guide_maps`.
            ads: Their conditioning.
            plans: The target plans [B, A].
            targets: The target decisions [B, A, S, DECISION_WIDTH].
            sample_count: For this many ads of each image, also run on the network's own sizes.
        """
        encoded = self.encode_ads(memory, guides, ads)
        tokens, sizes = self.predict_sizes(encoded, plans, targets)
        samples = None
        if sample_count:
            samples = self.complete_decisions(
                encoded.select_ads(torch.arange(sample_count, device=plans.device)),
                tokens[:, :sample_count],
                SizePrediction(*(tensor[:, :sample_count] for tensor in sizes)),
            )
        anchors = self.predict_anchors(encoded, tokens, targets)
        return ContentOutput(encoded.plan_logits, sizes, anchors, samples)

    def encode_ads(self, memory: Tensor, guides: Tensor, ads: Ads) -> EncodedAds:
        slots, is_present = ads.slots, ads.slots[..., columns.IS_PRESENT]
        extents = slots[..., columns.EXTENTS]
        features = [
            slots[..., : columns.EXTENTS.start],
            2 * extents.clamp(max=2),
            (extents + 0.01).log() / 2 + 1,
        ]
        counts = is_present.sum(-1, keepdim=True) / 4
        context = self.context_embedding(torch.cat([2 * ads.contexts, counts], dim=-1))[:, :, None]
        summary = functional.interpolate(
            functional.avg_pool2d(guides, 4), (_GUIDE_GRID, _GUIDE_GRID), mode="bilinear"
        )
        image = self.guide_embedding(summary.flatten(1))[:, None, None]
        tokens = torch.cat(
            [context + image, context + self.slot_embedding(torch.cat(features, dim=-1))], dim=2
        )
        memory = self.memory_projection(memory)
        tokens = self.plan_layer(tokens, is_present, memory)
        logits = self.prior(tokens[:, :, 0]) @ self.plan_keys(self.plan_features.float()).T
        return EncodedAds(ads, tokens, memory, guides, logits)

    def predict_sizes(
        self, encoded: EncodedAds, plans: Tensor, targets: Tensor | None = None
    ) -> tuple[Tensor, SizePrediction]:
        """Return the tokens and outputs of the size step for `plans` [B, A].

        A wrap depends on the element's alignment and neighbors: those of `targets`, if it is set.
        """
        slots = encoded.ads.slots
        tokens = encoded.tokens + self.plan_embedding(self.plan_features[plans].float())[:, :, None]
        for layer in self.size_layers:
            tokens = layer(tokens, slots[..., columns.IS_PRESENT], encoded.memory)
        sizes = SizePrediction(*self.size_head(tokens[:, :, 1:]).split(_SIZE_OUTPUTS, dim=-1))
        is_missing = _get_extents(slots)[..., 0] == 0
        fixed = slots[..., columns.FIXED_ALIGNMENT]
        alignment_logits = sizes.alignment_logits + _MASKED_LOGIT * (
            fixed.sum(-1, keepdim=True) - fixed
        )
        relations = [
            _encode_one_hot(
                logits.argmax(-1, keepdim=True) if targets is None else targets[..., column, None],
                logits.shape[-1],
            )
            for logits, column in (
                (alignment_logits, columns.ALIGNMENT),
                (sizes.neighbor_logits, columns.NEIGHBORS),
            )
        ]
        relation = self.relation_embedding(torch.cat(relations, dim=-1))
        wrap_changes, scale_changes = self.wrap_head(
            self.size_head[0](tokens[:, :, 1:]) + 4 * relation
        ).chunk(2, dim=-1)
        return tokens, sizes._replace(
            wrap_logits=sizes.wrap_logits + 4 * wrap_changes + _MASKED_LOGIT * is_missing,
            log_scales=(sizes.log_scales + scale_changes / 4) / 2,
            alignment_logits=alignment_logits,
        )

    def predict_anchors(self, encoded: EncodedAds, tokens: Tensor, decisions: Tensor) -> Tensor:
        """Return each layer's anchors [L, B, A, S, 2], given the other columns of `decisions`."""
        slots, contexts = encoded.ads
        is_kept = decisions[..., columns.IS_KEPT]
        is_pinned = slots[..., columns.IS_PINNED, None]
        origin, extent = contexts[:, :, None, columns.BOUNDS].chunk(2, dim=-1)
        shape_features = _compute_shape_features(slots, decisions)
        tokens = tokens + functional.pad(self.shape_embedding(shape_features), (0, 0, 1, 0))
        anchors, outputs = torch.full_like(slots[..., :2], 0.5), list[Tensor]()
        for layer in self.position_layers:
            if outputs:
                centers, sizes = compute_boxes(slots, decisions, anchors).detach().chunk(2, dim=-1)
                boxes = torch.cat([origin + centers * extent, sizes * extent], dim=-1)
                tokens = tokens + functional.pad(self.feedback(boxes, encoded.guides), (0, 0, 1, 0))
            tokens = layer(tokens, is_kept, encoded.memory)
            # Later layers make ever finer corrections.
            step = self.position_head(self.position_norm(tokens[:, :, 1:])) / 3 ** (
                len(outputs) + 1
            )
            anchors = (anchors + step) * (1 - is_pinned) + slots[..., columns.PIN_CENTER]
            outputs.append(anchors)
        return torch.stack(outputs)

    def complete_decisions(
        self, encoded: EncodedAds, tokens: Tensor, sizes: SizePrediction
    ) -> Tensor:
        """Return the decisions [B, A, S, DECISION_WIDTH] that follow from `predict_sizes`."""
        slots = encoded.ads.slots
        is_optional = slots[..., columns.IS_OPTIONAL]
        # The network decides how many elements drop, and their priorities decide which.
        drop_count = ((sizes.keep_logits[..., 0] < 0) * is_optional).sum(-1, keepdim=True)
        is_dropped = is_optional * (slots[..., columns.DROP_RANK] < drop_count)
        wraps = sizes.wrap_logits.argmax(-1, keepdim=True)
        extents = (_get_extents(slots) * _encode_one_hot(wraps, WRAP_COUNT)[..., None]).sum(-2)
        log_scales = (
            sizes.log_scales.gather(-1, wraps)[..., 0]
            .minimum(-extents.amax(-1).clamp(min=1e-3).log())
            .minimum(slots[..., columns.MAX_LOG_SCALE])
            .maximum(slots[..., columns.MIN_LOG_SCALE])
        )
        values = (
            slots[..., columns.IS_PRESENT] - is_dropped,
            wraps[..., 0].float(),
            log_scales,
            sizes.alignment_logits.argmax(-1).float(),
            sizes.neighbor_logits.argmax(-1).float() * (1 - slots[..., columns.IS_PINNED]),
        )
        decisions = torch.stack(values, dim=-1)
        return torch.cat([decisions, self.predict_anchors(encoded, tokens, decisions)[-1]], dim=-1)


class ContentSampler(nn.Module):
    """The image encoder with the content generator, for inference and export."""

    def __init__(self, encoder: ImageEncoder, content: ContentGenerator) -> None:
        super().__init__()
        # The encoder's weights have the same keys as in the generator's file, which stores them.
        self.generator = nn.ModuleDict({"encoder": encoder})
        self.content = content

    def forward(
        self,
        images: Tensor,
        log_aspects: Tensor,
        slots: Tensor,
        contexts: Tensor,
        plan_biases: Tensor,
        requests: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return N samples' decisions [1, N, S, DECISION_WIDTH] and log-probabilities [1, N].

        Args:
            images: uint8 [1, H, W, 4], from `build_generator_input`.
            log_aspects: [1], the logarithm of the photo's width / height.
            slots: [1, A, S, SLOT_WIDTH].
            contexts: [1, A, CONTEXT_WIDTH].
            plan_biases: [1, A, PLAN_COUNT], added to the log-probabilities to order the plans.
            requests: int64 [1, N, 2]: each sample's ad, and its plan's position in that order.
        """
        memory = self.generator["encoder"](images, log_aspects)
        encoded = self.content.encode_ads(memory, compute_guide_maps(images), Ads(slots, contexts))
        log_probabilities = encoded.plan_logits.log_softmax(-1)
        ad_indices, positions = requests[0].unbind(-1)
        order = (log_probabilities + plan_biases).topk(MAX_SAMPLES).indices
        plans = order.flatten().index_select(0, ad_indices * MAX_SAMPLES + positions)
        encoded = encoded.select_ads(ad_indices)
        tokens, sizes = self.content.predict_sizes(encoded, plans[None])
        return (
            self.content.complete_decisions(encoded, tokens, sizes),
            log_probabilities.flatten().index_select(0, ad_indices * PLAN_COUNT + plans)[None],
        )


def compute_boxes(slots: Tensor, decisions: Tensor, anchors: Tensor | None = None) -> Tensor:
    """Return [..., S, 4]: center x, center y, width and height. `anchors` replaces the decided."""
    anchors = decisions[..., columns.ANCHOR] if anchors is None else anchors
    sizes = _compute_sizes(slots, decisions)
    offsets = (1 - decisions[..., columns.ALIGNMENT, None]) * sizes[..., :1] / 2
    return torch.cat([anchors + functional.pad(offsets, (0, 1)), sizes], dim=-1)


def _get_extents(slots: Tensor) -> Tensor:
    return slots[..., columns.EXTENTS].unflatten(-1, (WRAP_COUNT, 2))


def _encode_one_hot(indices: Tensor, count: int) -> Tensor:
    """Convert `indices` [..., 1] of any dtype to [..., count]."""
    return (indices == torch.arange(count, device=indices.device, dtype=indices.dtype)).float()


def _compute_sizes(slots: Tensor, decisions: Tensor) -> Tensor:
    wraps = _encode_one_hot(decisions[..., columns.WRAP, None], WRAP_COUNT)
    extents = (_get_extents(slots) * wraps[..., None]).sum(-2)
    return extents * decisions[..., columns.LOG_SCALE, None].exp()


def _compute_shape_features(slots: Tensor, decisions: Tensor) -> Tensor:
    """Return [..., S, _SHAPE_FEATURES]. With running sums, a stack's positions are near linear."""
    sizes = _compute_sizes(slots, decisions)
    neighbors = _encode_one_hot(decisions[..., columns.NEIGHBORS, None], columns.NEIGHBOR_CLASSES)
    shares_row = neighbors[..., 1::2].sum(-1, keepdim=True)
    is_floating = slots[..., columns.IS_PINNED, None] + slots[..., columns.IS_STICKER, None]
    stacked = sizes * decisions[..., columns.IS_KEPT, None] * (1 - is_floating)
    heights = stacked[..., 1:] * (1 - shares_row)
    totals = torch.cat([heights.sum(-2, keepdim=True), stacked[..., :1].amax(-2, keepdim=True)], -1)
    features = [
        4 * sizes,
        (sizes + 0.01).log() / 2 + 1,
        4 * heights.cumsum(-2) - 1,
        4 * totals.expand_as(sizes) - 2,
        4 * functional.pad(stacked, (0, 0, 1, 0))[..., :-1, :],
        2 * decisions[..., columns.LOG_SCALE, None],
        decisions[..., columns.WRAP, None] / 2,
        _encode_one_hot(decisions[..., columns.ALIGNMENT, None], len(ALIGNMENTS)),
        neighbors,
        decisions[..., columns.IS_KEPT, None],
    ]
    return torch.cat(features, dim=-1)
