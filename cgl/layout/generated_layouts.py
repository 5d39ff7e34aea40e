"""The content generator's samples as scored layouts: repaired, each with its photo fitted."""

import math
from collections.abc import Sequence

from cgl.core.candidate import Treatment
from cgl.core.size import Size
from cgl.layout.content_conditioning import Conditioning, ContentSample
from cgl.layout.regions import derive_arrangement
from cgl.layout.repair import repair_sample
from cgl.layout.scoring import AdLayout, LayoutScorer

SAMPLES_PER_CANDIDATE = 1.5
# Divided among the treatments. Each after the one with the highest prior gets a fraction less.
_MIN_SAMPLES, _SAMPLE_DECREMENT = 12, 0.25
# A fixed photo cannot move, so more samples must search for its free space.
_MIN_FIXED_PHOTO_SAMPLES = 32
# The score of one nat. With a fixed photo no fitting tells plans apart, so the prior counts more.
_PRIOR_WEIGHT, _FIXED_PHOTO_PRIOR_WEIGHT = 0.07, 0.25
_REPAIR_WEIGHT = 1.5
# A plan this many nats below the likeliest is repaired only to fill the requested count.
_MAX_LOG_ODDS, _FIXED_PHOTO_MAX_LOG_ODDS, _UNLIKELY_PENALTY = 3.0, 5.0, 1.0


def allocate_samples(scorer: LayoutScorer, candidate_count: int) -> dict[Treatment | None, int]:
    """Return the sample count of each treatment. The only key is None if the photo is fixed."""
    min_total = SAMPLES_PER_CANDIDATE * candidate_count
    if scorer.has_fixed_photo:
        return {None: max(_MIN_FIXED_PHOTO_SAMPLES, math.ceil(min_total))}
    ranked = sorted(scorer.list_treatments(), key=scorer.get_treatment_prior, reverse=True)
    return {
        treatment: math.ceil(
            max(_MIN_SAMPLES * (1 - _SAMPLE_DECREMENT * rank), min_total) / len(ranked)
        )
        for rank, treatment in enumerate(ranked)
    }


def score_samples(
    samples: Sequence[ContentSample], conditioning: Conditioning, scorer: LayoutScorer, count: int
) -> list[AdLayout]:
    """Return a layout for each sample that can be repaired and that its treatment applies to."""
    scene = scorer.scene
    left, top, right, bottom = (scene.subject_edges * scene.size.edge_scale).tolist()
    subject = Size(max(1, round(right - left)), max(1, round(bottom - top)))
    max_log_odds = _FIXED_PHOTO_MAX_LOG_ODDS if scorer.has_fixed_photo else _MAX_LOG_ODDS
    threshold = max(sample.log_probability for sample in samples) - max_log_odds
    layouts: list[AdLayout] = []
    for treatment, decisions, log_probability in sorted(samples, key=lambda s: -s.log_probability):
        if log_probability < threshold and len(layouts) >= count:
            break
        if not (repaired := repair_sample(conditioning, decisions)):
            continue
        prior_weight = _PRIOR_WEIGHT if treatment else _FIXED_PHOTO_PRIOR_WEIGHT
        arrangement = derive_arrangement(repaired.parts, conditioning.fitter, subject)._replace(
            prior=prior_weight * log_probability
            - _REPAIR_WEIGHT * (1 - repaired.compute_mean_iou(repaired.parts))
            - _UNLIKELY_PENALTY * (log_probability < threshold),
            dropped=repaired.dropped,
        )
        layouts += (
            layout._replace(repaired=repaired)
            for layout in scorer.score_arrangement(arrangement, [treatment] if treatment else [])
        )
    return layouts
