"""Converts stored ads to the content generator's batches."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cgl.config.training import TrainSpec
from cgl.content.resolution import MAX_ELEMENTS
from cgl.core.size import Size
from cgl.datasets.ad_records import AdRecord
from cgl.datasets.annotations.records import Label
from cgl.datasets.poster_ads import convert_poster
from cgl.datasets.poster_augmentation import transfer_to_ad_size, vary_copy, vary_roles
from cgl.datasets.poster_store import decode_layout
from cgl.layout.content_conditioning import Conditioning
from cgl.layout.copy_fitting import CopyFitter
from cgl.models import content_encoding as columns


class ContentExample(NamedTuple):
    """One ad. In a batch, each field has the leading axes [B, A], and slots are padded."""

    slots: np.ndarray  # [S, SLOT_WIDTH]
    decisions: np.ndarray  # [S, DECISION_WIDTH]
    context: np.ndarray  # [CONTEXT_WIDTH]
    plan: np.ndarray  # []


# A poster without text gets an example without slots, which no loss counts.
_EMPTY_EXAMPLE = ContentExample(
    np.zeros((1, columns.SLOT_WIDTH), np.float32),
    np.zeros((1, columns.DECISION_WIDTH), np.float32),
    np.zeros(columns.CONTEXT_WIDTH, np.float32),
    np.array(0),
)


def build_content_examples(
    rows: Sequence[dict[str, Any]], spec: TrainSpec, rng: np.random.Generator
) -> ContentExample:
    """Return a batch of `spec.ads_per_image` ads for each of the posters `rows`."""
    if spec.decoders == "free":
        return stack_examples([[_EMPTY_EXAMPLE]] * len(rows))
    return stack_examples([sample_row_examples(row, spec, rng) for row in rows])


def stack_examples(examples: Sequence[Sequence[ContentExample]]) -> ContentExample:
    """Convert A examples for each of B images to a batch."""
    slots, decisions, contexts, plans = zip(*(e for row in examples for e in row), strict=True)
    arrays = (
        columns.pad_slots(slots, MAX_ELEMENTS),
        columns.pad_slots(decisions, MAX_ELEMENTS),
        np.stack(contexts),
        np.stack(plans),
    )
    return ContentExample(*(a.reshape(len(examples), -1, *a.shape[1:]) for a in arrays))


def sample_row_examples(
    row: dict[str, Any], spec: TrainSpec, rng: np.random.Generator
) -> list[ContentExample]:
    """Return `spec.ads_per_image` examples of a poster, or of the teacher's ads for a photo."""
    # `prepare` writes fingerprints, and `synth` does not.
    ads, is_poster = _decode_ads(row), row.get("fingerprint") is not None
    if is_poster or row.get("ads") is None:
        ads = [vary_copy(ad, rng) for ad in (ads * spec.ads_per_image)[: spec.ads_per_image]]
        ads = [_transfer_randomly(ad, spec.transfer_fraction, rng) for ad in ads]
    examples = [example for ad in ads for example in encode_ad(ad)] or [_EMPTY_EXAMPLE]
    indices = np.resize(rng.permutation(len(examples)), spec.ads_per_image)
    return [examples[index] for index in indices]


def encode_ad(ad: AdRecord) -> list[ContentExample]:
    """Return an example for each layout of `ad`; none if the generator cannot lay it out."""
    content, assets = ad.build_content()
    conditioning, examples = Conditioning(CopyFitter(content, assets)), []
    for treatment, placements in ad.layouts if conditioning.is_supported else ():
        by_element = {e: p for e, p in zip(content.elements, placements, strict=True) if p}
        plan, decisions = conditioning.encode_targets(by_element, treatment)
        context = conditioning.build_context(treatment)
        examples.append(ContentExample(conditioning.slots, decisions, context, np.array(plan)))
    return examples


def _transfer_randomly(ad: AdRecord, fraction: float, rng: np.random.Generator) -> AdRecord:
    """With a `fraction` of 0, the poster is learned as it is."""
    if rng.random() < fraction:
        return transfer_to_ad_size(ad, rng)
    return vary_roles(ad, rng) if fraction else ad


def _decode_ads(row: dict[str, Any]) -> list[AdRecord]:
    if row.get("ads") is not None:
        return [AdRecord.from_row(ad) for ad in row["ads"]]
    # Format 1, and posters without labels, have boxes only.
    size = Size(row["width"], row["height"])
    ads = (
        convert_poster(size, dict.fromkeys(decode_layout(layout), Label()))
        for layout in row["layouts"]
    )
    return [ad for ad in ads if ad]
