"""Applies the decisions of a review to a run's candidates."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.content.brief import Brief
from cgl.content.resolution import resolve_content
from cgl.core.size import Size
from cgl.errors import ImageError
from cgl.imaging.decoding import are_hashes_similar
from cgl.runs.overrides import (
    ORIGINAL_SIZE,
    Correction,
    Decision,
    Overrides,
    Pick,
    ProductDecisions,
    Rejection,
    format_size_name,
)
from cgl.runs.overrides_copy import apply_corrections, find_correction_error
from cgl.runs.overrides_layout import (
    MAX_PICK_DISTANCE,
    SAME_LAYOUT_DISTANCE,
    find_nearest_candidate,
)
from cgl.runs.product_table import ProductFields, locate_product_table, read_product_fields
from cgl.runs.run_directory import Run
from cgl.runs.schema import CANDIDATE_SCHEMA, Row
from cgl.runs.selection import select_candidates
from cgl.runs.thresholds import Threshold

logger = logging.getLogger("cgl")

REJECTED, UNCORRECTED = "a rejection", "a correction that could not be applied"
_PICK_POOL_SIZE = 48
_MAX_LOGGED_FLAGS = 10


class RedesignRequest(NamedTuple):
    """One canvas to design again. `purpose` names its cache entry among those of its product.

    Attributes:
        row: Any stored row of the product, without `document`.
        brief: The result of `apply_corrections`.
        size: None in a run without sizes.
    """

    purpose: str
    row: Row
    brief: Brief
    size: Size | None
    candidate_count: int


Redesign = Callable[[RedesignRequest], pa.Table]
"""Returns rows of CANDIDATE_SCHEMA, or raises ImageError."""


@dataclass
class ResolvedAd:
    """One product in one size.

    Attributes:
        candidates: In rank order, with the corrected copy.
        pick_index: The row that the reviewer picked, if the pick applies.
        exclusion: REJECTED or UNCORRECTED if no candidate may be published.
        error_message: Why the ad is UNCORRECTED.
    """

    candidates: pa.Table
    pick_index: int | None = None
    exclusion: str | None = None
    error_message: str = ""


@dataclass
class ResolvedProduct:
    """One product under its decisions.

    Attributes:
        ads: By size name.
        flags: Why a decision needs another review, by its key.
        lapsed_keys: Those of the flagged decisions that have no effect.
    """

    ads: dict[str, ResolvedAd]
    flags: dict[str, str] = field(default_factory=dict)
    lapsed_keys: set[str] = field(default_factory=set)

    def add_flag(self, decision: Decision, message: str, has_lapsed: bool) -> None:
        self.flags.setdefault(decision.key, message)
        if has_lapsed:
            self.lapsed_keys.add(decision.key)


class OverriddenTable(NamedTuple):
    """Candidates with each pick at rank 0, and boolean masks over them."""

    candidates: pa.Table
    exclusions: dict[str, np.ndarray]
    is_picked: np.ndarray


class OverrideResolver:
    """Threads may share one.

    Args:
        run: A generated or filtered run.
        overrides: The decisions.
        redesign: Called only for a corrected product, and for a pick that matches no stored row.

    Attributes:
        flags: For each product that `apply_overrides` has seen, why it needs another review.
    """

    def __init__(self, run: Run, overrides: Overrides, redesign: Redesign) -> None:
        self._run, self.overrides, self._redesign = run, overrides, redesign
        self._size_names = run.manifest["settings"]["size"]
        self._decided_ids = pa.array(list(overrides), pa.string())
        self.flags: dict[str, str] = {}

    def select_top(self, top: int, stored: pa.Table) -> pa.Table:
        """Return the first `top` candidates of each canvas that is not excluded."""
        candidates, exclusions, _ = self.apply_overrides(stored)
        masks = [candidates["rank"].to_numpy() >= top, *exclusions.values()]
        return candidates.filter(~np.any(masks, axis=0))

    def select_passing(
        self, thresholds: Sequence[Threshold], top: int, stored: pa.Table
    ) -> pa.Table:
        """Return the first `top` candidates of each canvas that pass `thresholds` or are picked."""
        candidates, exclusions, is_picked = self.apply_overrides(stored)
        return select_candidates(candidates, thresholds, top, exclusions, is_picked).candidates

    def apply_overrides(self, stored: pa.Table) -> OverriddenTable:
        """Apply the decisions to `stored`, which has whole products in stored order."""
        is_decided = pc.is_in(stored["image_id"], self._decided_ids).to_numpy()
        if not is_decided.any():
            return OverriddenTable(stored, {}, is_decided)
        runs = pc.run_end_encode(stored["image_id"].combine_chunks())
        bounds = np.insert(runs.run_ends.to_numpy(), 0, 0)
        segments, position = [], 0
        for index in np.flatnonzero(is_decided[bounds[:-1]]):
            start, end = bounds[index : index + 2].tolist()
            image_id = runs.values[index].as_py()
            product = self.resolve_product(
                stored[start:end], self.overrides[image_id], self._fields.get(image_id)
            )
            segments += [ResolvedAd(stored[position:start]), *product.ads.values()]
            position = end
            # A product that has left the source gets no ad, so it needs no review.
            if product.flags and (image_id in self._fields or not self._has_product_table):
                self.flags[image_id] = " ".join(dict.fromkeys(product.flags.values()))
        segments.append(ResolvedAd(stored[position:]))
        lengths = [len(segment.candidates) for segment in segments]
        table = pa.concat_tables(map(_move_pick_first, segments)).combine_chunks()
        exclusions = {
            reason: np.repeat([segment.exclusion == reason for segment in segments], lengths)
            for reason in (REJECTED, UNCORRECTED)
        }
        has_pick = np.repeat([segment.pick_index is not None for segment in segments], lengths)
        return OverriddenTable(table, exclusions, has_pick & (table["rank"].to_numpy() == 0))

    def resolve_product(
        self, stored: pa.Table, decisions: ProductDecisions, product_fields: ProductFields | None
    ) -> ResolvedProduct:
        """Apply `decisions` to the `stored` rows of one product, given its stored fields."""
        row = stored.drop_columns("document")[:1].to_pylist()[0]
        is_current = product_fields and product_fields.fingerprint == row["fingerprint"]
        fields = product_fields.fields if product_fields and is_current else None
        product = ResolvedProduct(self._split_by_size(stored))
        rejected_sizes = {d.size for d in decisions.values() if isinstance(d, Rejection)}
        for size_name, ad in product.ads.items():
            ad.exclusion = REJECTED if rejected_sizes & {None, size_name} else None
        corrections = self._check_corrections(product, decisions, fields)
        if corrections and None not in rejected_sizes and not self._has_corrections(row, decisions):
            self._correct_ads(product, row, fields, corrections, rejected_sizes)
        for decision in decisions.values():
            if _has_photo_changed(decision, row):
                message = "The photo has changed since the review."
                product.add_flag(decision, message, has_lapsed=isinstance(decision, Pick))
            elif isinstance(decision, Pick) and decision.size in product.ads:
                ad = product.ads[decision.size]
                if not self._apply_pick(ad, decision, row, fields, corrections):
                    message = f"The layout picked for {decision.size} is no longer available."
                    product.add_flag(decision, message, has_lapsed=True)
        return product

    def list_correction_digests(self) -> dict[str, str]:
        """Return the `corrections` of the manifest of a run that is filtered from this one."""
        digests = {key: _digest_corrections(value) for key, value in self.overrides.items()}
        return self._run.manifest.get("corrections", {}) | {k: d for k, d in digests.items() if d}

    def log_flags(self) -> None:
        if self.flags:
            logger.warning("Products to review again with `cgl review`: %d.", len(self.flags))
        for image_id, message in islice(sorted(self.flags.items()), _MAX_LOGGED_FLAGS):
            logger.warning("%r: %s", image_id, message)

    @cached_property
    def _fields(self) -> dict[str, ProductFields]:
        return read_product_fields(self._run.find_origin(), self.overrides)

    @cached_property
    def _has_product_table(self) -> bool:
        return locate_product_table(self._run.find_origin()).is_file()

    @cached_property
    def _brief(self) -> Brief:
        return self._run.load_brief()

    def _split_by_size(self, stored: pa.Table) -> dict[str, ResolvedAd]:
        starts = np.flatnonzero(stored["rank"].to_numpy() == 0).tolist()
        tables = (stored[start:end] for start, end in pairwise([*starts, len(stored)]))
        has_sizes = bool(self._size_names)
        return {format_size_name(*_get_size(t), has_sizes): ResolvedAd(t) for t in tables}

    def _has_corrections(self, row: Row, decisions: ProductDecisions) -> bool:
        """Return whether `filter` has stored the corrected rows of the product in this run."""
        stored_digest = self._run.manifest.get("corrections", {}).get(row["image_id"])
        return stored_digest == _digest_corrections(decisions)

    def _check_corrections(
        self, product: ResolvedProduct, decisions: ProductDecisions, fields: dict[str, str] | None
    ) -> list[Correction]:
        """Return the corrections that apply, and flag the others."""
        corrections = [d for d in decisions.values() if isinstance(d, Correction)]
        for correction in corrections if fields is not None else ():
            if error := find_correction_error(correction, self._brief, fields or {}):
                message = f"A correction no longer applies: {error}."
                product.add_flag(correction, message, has_lapsed=True)
        return [correction for correction in corrections if correction.key not in product.flags]

    def _correct_ads(
        self,
        product: ResolvedProduct,
        row: Row,
        fields: dict[str, str] | None,
        corrections: list[Correction],
        rejected_sizes: set[str | None],
    ) -> None:
        """A generated run also gains a size that had failed, since shorter copy may fit."""
        is_filtered = bool(self._run.manifest.get("filters"))
        candidate_count = self._run.manifest["settings"]["candidates"]
        for size_name in list(product.ads if is_filtered else self._size_names or [ORIGINAL_SIZE]):
            exclusion = REJECTED if size_name in rejected_sizes else None
            size = Size.parse(size_name) if self._size_names else None
            try:
                if fields is None:
                    raise ImageError("no_fields", "run `generate` to store the feed's text")
                canvas_size = size or Size(row["width"], row["height"])
                brief = apply_corrections(self._brief, fields, canvas_size, corrections)
                request = RedesignRequest(f"correct {size_name}", row, brief, size, candidate_count)
                product.ads[size_name] = ResolvedAd(self._redesign(request), exclusion=exclusion)
            except ImageError as error:
                if size_name in product.ads and not exclusion:
                    message = f"The corrected copy cannot be laid out: {error.message}."
                    stored = product.ads[size_name].candidates
                    product.ads[size_name] = ResolvedAd(stored, None, UNCORRECTED, message)
                    product.add_flag(corrections[0], message, has_lapsed=False)

    def _apply_pick(
        self,
        ad: ResolvedAd,
        pick: Pick,
        row: Row,
        fields: dict[str, str] | None,
        corrections: list[Correction],
    ) -> bool:
        """Set `ad.pick_index`. Return False if no candidate is near enough to `pick`."""
        if ad.exclusion == UNCORRECTED:
            return True
        index, distance = find_nearest_candidate(ad.candidates, pick.layout)
        if distance > SAME_LAYOUT_DISTANCE and fields is not None:
            # Regeneration keeps only the best few layouts, so the picked one may be among the rest.
            pool = self._design_pool(pick, row, _get_size(ad.candidates), fields, corrections)
            if len(pool):
                pool_index, pool_distance = find_nearest_candidate(pool, pick.layout)
                if pool_distance < min(distance, MAX_PICK_DISTANCE):
                    index, distance = len(ad.candidates), pool_distance
                    ad.candidates = pa.concat_tables([ad.candidates, pool.slice(pool_index, 1)])
        ad.pick_index = index if distance <= MAX_PICK_DISTANCE else None
        return ad.pick_index is not None

    def _design_pool(
        self,
        pick: Pick,
        row: Row,
        size: Size,
        fields: dict[str, str],
        corrections: list[Correction],
    ) -> pa.Table:
        """Return many candidates in the treatment of `pick`, or none if the brief forbids it."""
        try:
            brief = apply_corrections(self._brief, fields, size, corrections)
            if treatment := pick.layout.treatment:
                if treatment not in resolve_content(brief, size, {}).treatments:
                    return CANDIDATE_SCHEMA.empty_table()
                spec = brief.spec.model_copy(update={"treatments": (treatment,)})
                brief = Brief(spec, brief.assets)
            requested_size = size if self._size_names else None
            return self._redesign(
                RedesignRequest(pick.key, row, brief, requested_size, _PICK_POOL_SIZE)
            )
        except ImageError:
            return CANDIDATE_SCHEMA.empty_table()


def _get_size(candidates: pa.Table) -> Size:
    return Size(candidates["width"][0].as_py(), candidates["height"][0].as_py())


def _has_photo_changed(decision: Decision, row: Row) -> bool:
    stored_hash = row["likeness"]
    return bool(
        decision.photo and stored_hash and not are_hashes_similar(decision.photo, stored_hash)
    )


def _digest_corrections(decisions: ProductDecisions) -> str | None:
    texts = sorted(
        (d.key, d.original, d.text) for d in decisions.values() if isinstance(d, Correction)
    )
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16] if texts else None


def _move_pick_first(ad: ResolvedAd) -> pa.Table:
    if ad.pick_index is None:
        return ad.candidates
    ranks = np.arange(len(ad.candidates), dtype=np.int32)
    table = ad.candidates.take(np.argsort(ranks != ad.pick_index, kind="stable"))
    return table.set_column(table.schema.get_field_index("rank"), "rank", pa.array(ranks))
