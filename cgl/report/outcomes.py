"""What becomes of each product and size under the thresholds and the review's decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from cgl.report.metric_scales import Limit, MetricScales
from cgl.report.products import ReviewedProduct
from cgl.report.review_index import NO_TREATMENT, ReviewIndex, encode_treatments
from cgl.runs.filter_columns import FilterColumns
from cgl.runs.overrides_resolver import REJECTED


class Outcome(IntEnum):
    MISSING = 0
    """The size has failed, or an earlier `filter` has removed it."""
    SERVED = 1
    REJECTED = 2
    REMOVED = 3
    """No candidate passes the thresholds."""


class _DecidedAd(NamedTuple):
    """`values` and `treatments` are those of the pick alone, if there is one."""

    values: dict[str, np.ndarray]
    treatments: np.ndarray
    is_picked: bool
    exclusion: str | None


class DecidedProduct(NamedTuple):
    """The little that queries need of a product with decisions. `ads` are by size name."""

    statuses: frozenset[str]
    ads: dict[str, _DecidedAd]

    @classmethod
    def summarize(cls, product: ReviewedProduct, metric_names: Sequence[str]) -> DecidedProduct:
        ads = {}
        for size_name, ad in product.resolved.ads.items():
            is_picked = ad.pick_index is not None
            rows = ad.candidates.slice(ad.pick_index, 1) if is_picked else ad.candidates
            columns = FilterColumns(rows)
            values = {name: columns[name].astype(float) for name in metric_names}
            treatments = encode_treatments(rows["treatment"])
            ads[size_name] = _DecidedAd(values, treatments, is_picked, ad.exclusion)
        statuses: set[str] = {decision.action for decision in product.decisions.values()}
        return cls(frozenset(statuses | ({"flagged"} if product.resolved.flags else set())), ads)


@dataclass(frozen=True)
class Outcomes:
    """Arrays of shape [products, sizes].

    Attributes:
        outcomes: Values of `Outcome`.
        treatments: That of the published candidate, or else of the first.
        removed_masks: For each limit, the canvases that it alone leaves without an ad.
    """

    outcomes: np.ndarray
    treatments: np.ndarray
    removed_masks: list[np.ndarray]

    def copy_with_decisions(
        self, decided: Mapping[int, DecidedProduct], size_names: list[str], limits: Sequence[Limit]
    ) -> Outcomes:
        """Return the outcomes with those of the products in `decided` replaced."""
        outcomes, treatments = self.outcomes.copy(), self.treatments.copy()
        removed_masks = [mask.copy() for mask in self.removed_masks]
        for product_index, product in decided.items():
            for size_name, ad in product.ads.items():
                cell = (product_index, size_names.index(size_name))
                is_exempt = ad.is_picked or bool(ad.exclusion)
                passes = np.ones(len(ad.treatments), bool)
                for limit, removed_mask in zip(limits, removed_masks, strict=True):
                    mask = limit.compute_pass_mask(ad.values[limit.name]) | is_exempt
                    removed_mask[cell], passes = not mask.any(), passes & mask
                treatments[cell] = ad.treatments[passes.argmax()]
                if ad.exclusion:
                    outcomes[cell] = (
                        Outcome.REJECTED if ad.exclusion == REJECTED else Outcome.MISSING
                    )
                else:
                    outcomes[cell] = Outcome.SERVED if passes.any() else Outcome.REMOVED
        return Outcomes(outcomes, treatments, removed_masks)

    def describe_coverage(self, index: ReviewIndex) -> dict[str, Any]:
        """Count the listed products. A product is `complete` if every size has an ad."""
        outcomes = self.outcomes[index.is_listed]
        masks = {outcome.name.lower(): outcomes == outcome for outcome in Outcome}
        return {
            "products": len(outcomes),
            "complete": int(masks["served"].all(axis=1).sum()),
            "removed": int(masks["removed"].any(axis=1).sum()),
            "bySize": {name: mask.sum(axis=0).tolist() for name, mask in masks.items()},
            "byLimit": [mask[index.is_listed].sum(axis=0).tolist() for mask in self.removed_masks],
        }


def compute_outcomes(index: ReviewIndex, scales: MetricScales, limits: Sequence[Limit]) -> Outcomes:
    """Return the outcomes of the stored candidates, without any decision."""
    starts, has_rows = index.compute_canvas_starts(), index.counts > 0
    outcomes = np.where(has_rows, np.uint8(Outcome.SERVED), np.uint8(Outcome.MISSING))
    passes_all, removed_masks = np.ones(len(index.treatments), bool), []
    for limit in limits:
        passes = scales.compute_pass_mask(limit)
        removed_masks.append(has_rows & (_find_first_passing(passes, starts, index.counts) < 0))
        passes_all &= passes
    if limits:
        ranks = _find_first_passing(passes_all, starts, index.counts)
        outcomes[has_rows & (ranks < 0)] = Outcome.REMOVED
        starts += ranks.clip(min=0)
    treatments = np.full(outcomes.shape, NO_TREATMENT, np.uint8)
    treatments[has_rows] = index.treatments[starts[has_rows]]
    return Outcomes(outcomes, treatments, removed_masks)


def _find_first_passing(passes: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the rank of each canvas's first row in the mask `passes`, or -1."""
    ranks = np.full(counts.shape, -1, np.int16)
    # One size at a time keeps the index arrays small.
    for size_ranks, size_starts, size_counts in zip(ranks.T, starts.T, counts.T, strict=True):
        pending, rank = np.flatnonzero(size_counts), 0
        while len(pending):
            is_passing = passes[size_starts[pending] + rank]
            size_ranks[pending[is_passing]] = rank
            rank += 1
            pending = pending[~is_passing & (size_counts[pending] > rank)]
    return ranks
