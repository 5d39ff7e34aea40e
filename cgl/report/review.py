"""The queries of the review page, over one version of a run."""

import shlex
import threading
import time
from collections.abc import Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow.compute as pc
from pydantic import Field, NonNegativeInt

from cgl.config.base import Spec
from cgl.errors import UsageError
from cgl.report.failures import describe_failures, describe_reasons
from cgl.report.feed_text import FeedTable
from cgl.report.images import AdRenderer
from cgl.report.metric_scales import Limit, MetricScales, list_metric_names
from cgl.report.outcomes import DecidedProduct, Outcome, Outcomes, compute_outcomes
from cgl.report.products import ProductReader, ReviewedProduct
from cgl.report.review_index import SORT_SIGNS, TREATMENTS, ReviewIndex
from cgl.runs.overrides import OVERRIDES_NAME, Overrides, ProductDecisions, read_overrides
from cgl.runs.product_states import ProductStatus, compute_keys
from cgl.runs.run_directory import Run
from cgl.storage import Location

PRODUCTS_PER_PAGE, FAILURES_PER_PAGE = 24, 200


class Query(Spec):
    """The page's filters. An empty value selects everything.

    Attributes:
        status: "failed", "removed", "flagged" or the `action` of a decision.
        reason: That of an error row.
        sort: The metric by which the worst product comes first.
        where: Thresholds, as `filter` takes them.
    """

    search: Annotated[str, Field(max_length=500)] = ""
    size: str = ""
    treatment: str = ""
    column: str = ""
    value: str = ""
    status: Literal["", "failed", "removed", "flagged", "pick", "reject", "correct"] = ""
    reason: str = ""
    sort: Literal["", "score", "occlusion", "complexity"] = ""
    where: Annotated[tuple[str, ...], Field(max_length=16)] = ()
    page: NonNegativeInt = 0


class Review:
    """Threads may share one. It reads `overrides_file` again whenever that changes."""

    def __init__(
        self, run: Run, index: ReviewIndex, feed_table: FeedTable, overrides_file: Location
    ) -> None:
        self.run, self.index, self.overrides_file = run, index, overrides_file
        self.products, self.images = ProductReader(run, index, feed_table), AdRenderer(run)
        self._get_overrides = lru_cache(maxsize=1)(lambda _: read_overrides(overrides_file))
        self._get_stored_outcomes = lru_cache(maxsize=2)(
            lambda limits: compute_outcomes(index, self._scales, limits)
        )
        self._decided: dict[int, tuple[ProductDecisions, DecidedProduct]] = {}
        # One query at a time bounds the memory of their temporary arrays.
        self._query_lock = threading.Lock()

    def read_overrides(self) -> Overrides:
        file = self.overrides_file
        return self._get_overrides(file.get_version() if file.is_file() else "")

    def invalidate_overrides(self) -> None:
        """Two quick writes may leave a file with the same size and modification time."""
        self._get_overrides.cache_clear()

    def read_product(self, index: int) -> ReviewedProduct:
        decisions = self.read_overrides().get(self.index.image_ids[index].as_py(), {})
        return self.products.read_product(index, decisions)

    def describe_run(self) -> dict[str, Any]:
        """Return what the page needs to build its controls."""
        counts, states = self.run.manifest["counts"], self.run.read_states()
        expired_count = 0
        if states is not None:
            is_valid = states.statuses == ProductStatus.VALID
            expired_count = int((is_valid & (states.expiry_times <= time.time())).sum())
        is_default_file = self.overrides_file == self.run.find_origin() / OVERRIDES_NAME
        overrides_option = [] if is_default_file else ["--overrides", str(self.overrides_file)]
        return {
            "run": str(self.run.directory),
            "quotedRun": shlex.quote(str(self.run.directory)),
            "overridesOption": shlex.join(overrides_option),
            "products": counts.get("images"),
            "failed": counts.get("failed_images", 0),
            "expired": expired_count,
            "sizes": self.index.size_names,
            "hasCopy": bool(self.products.brief.elements),
            "baseLimits": self._base_limits,
            "pageSizes": {"products": PRODUCTS_PER_PAGE, "failures": FAILURES_PER_PAGE},
        }

    def describe_facets(self) -> dict[str, Any]:
        """Return the values of the filters, which need the index of the whole run."""
        counts = [np.count_nonzero(self.index.treatments == i) for i in range(len(TREATMENTS))]
        return {
            "treatments": [name for name, count in zip(TREATMENTS, counts, strict=True) if count],
            "columns": self.products.feed_text.table.list_columns(),
            "reasons": describe_reasons(self.index.errors),
            "metrics": self._scales.describe_scales(),
        }

    def describe_coverage(self, query: Query) -> dict[str, Any]:
        """Count the whole run's outcomes under the thresholds of `query`."""
        with self._query_lock:
            decided = self._summarize_decisions()
            coverage = self._compute_outcomes(query.where, decided).describe_coverage(self.index)
        statuses = [status for product in decided.values() for status in product.statuses]
        return coverage | {status: statuses.count(status) for status in set(statuses)}

    def list_products(self, query: Query) -> dict[str, Any]:
        """Return the count of the products that match `query`, and the headings of one page."""
        with self._query_lock:
            indices = self.select_products(query)
        page = indices[query.page * PRODUCTS_PER_PAGE :][:PRODUCTS_PER_PAGE]
        return {"total": len(indices), "items": self.products.describe_headings(page)}

    def list_failures(self, query: Query) -> dict[str, Any]:
        """Return the count of the error rows that match `query`, and one page of them."""
        index, feed_text = self.index, self.products.feed_text
        mask = feed_text.search_products(query.search)[index.error_products]
        rows = np.flatnonzero(mask & self._match_reason(query.reason))
        page = rows[query.page * FAILURES_PER_PAGE :][:FAILURES_PER_PAGE]
        return {"total": len(rows), "items": describe_failures(index, feed_text, page)}

    def select_products(self, query: Query) -> np.ndarray:
        """Return the indices of the products that match `query`, in its order."""
        index, feed_text = self.index, self.products.feed_text
        mask = index.is_listed & feed_text.search_products(query.search)
        if query.column and query.value:
            mask &= feed_text.match_cells(query.column, query.value)
        sizes = slice(None)
        if query.size:
            size_index = _find_option(index.size_names, query.size, "size")
            sizes = slice(size_index, size_index + 1)
        if query.status == "failed" or query.reason:
            mask &= self._match_failures(query)
        if query.treatment or query.status not in ("", "failed"):
            mask &= self._match_outcomes(query, sizes)
        indices = np.flatnonzero(mask)
        if query.sort:
            badness = np.fmax.reduce(self._compute_badness(query.sort)[indices, sizes], axis=1)
            indices = indices[np.argsort(-badness, kind="stable")]
        return indices

    @cached_property
    def _scales(self) -> MetricScales:
        return MetricScales(self.run, self.index)

    @property
    def _base_limits(self) -> list[str]:
        """An empty layout, which only `--raw` stores, never passes."""
        return ["elements>=1"] if self.run.manifest["settings"]["raw"] else []

    def _match_reason(self, reason: str) -> np.ndarray:
        reasons = self.index.errors["reason"]
        return np.asarray(pc.equal(reasons, reason)) if reason else np.ones(len(reasons), bool)

    def _match_failures(self, query: Query) -> np.ndarray:
        errors, rows = self.index.errors, self._match_reason(query.reason)
        if query.size:
            sides = (errors[name].cast("string") for name in ("width", "height"))
            sizes = pc.binary_join_element_wise(*sides, "x").fill_null(query.size)
            rows = rows & np.asarray(pc.equal(sizes, query.size))
        mask = np.zeros(len(self.index.keys), bool)
        mask[self.index.error_products[rows]] = True
        return mask

    def _match_outcomes(self, query: Query, sizes: slice) -> np.ndarray:
        decided = self._summarize_decisions()
        outcomes = self._compute_outcomes(query.where, decided)
        matches = np.ones_like(outcomes.outcomes[:, sizes], bool)
        if query.treatment:
            treatment_index = _find_option(TREATMENTS, query.treatment, "treatment")
            matches &= outcomes.treatments[:, sizes] == treatment_index
        if query.status == "removed":
            matches &= outcomes.outcomes[:, sizes] == Outcome.REMOVED
        elif query.status not in ("", "failed"):
            has_status = np.zeros(len(matches), bool)
            has_status[[i for i, p in decided.items() if query.status in p.statuses]] = True
            matches &= has_status[:, None]
        return np.asarray(matches.any(axis=1))

    def _compute_badness(self, metric_name: str) -> np.ndarray:
        """Return [products, sizes], highest for the worst first choice or pick."""
        values = self.index.sort_values[metric_name].copy()
        for product_index, product in self._summarize_decisions().items():
            for size_name, ad in product.ads.items():
                size_index = self.index.size_names.index(size_name)
                values[product_index, size_index] = ad.values[metric_name][0]
        return np.asarray(SORT_SIGNS[metric_name] * values)

    def _compute_outcomes(
        self, where: Sequence[str], decided: dict[int, DecidedProduct]
    ) -> Outcomes:
        limits = tuple(map(Limit.parse, [*where, *self._base_limits]))
        stored = self._get_stored_outcomes(limits)
        return stored.copy_with_decisions(decided, self.index.size_names, limits)

    def _summarize_decisions(self) -> dict[int, DecidedProduct]:
        """Read only the products whose decisions have changed since the last call."""
        overrides, metric_names = self.read_overrides(), list_metric_names(self.run)
        indices = self.index.find_products(compute_keys(overrides)).tolist()
        previous, self._decided = self._decided, {}
        # In stored order, neighbors share a read.
        for index, decisions in sorted(
            zip(indices, overrides.values(), strict=True), key=itemgetter(0)
        ):
            if index < 0 or not self.index.is_listed[index]:
                continue
            if index in previous and previous[index][0] == decisions:
                self._decided[index] = previous[index]
            else:
                product = self.products.read_product(index, decisions)
                self._decided[index] = decisions, DecidedProduct.summarize(product, metric_names)
        return {index: summary for index, (_, summary) in self._decided.items()}


def _find_option(options: list[str], value: str, name: str) -> int:
    if value not in options:
        raise UsageError(f"{name} is {value!r}; expected one of {', '.join(options)}")
    return options.index(value)
