"""Reading one product with the review's decisions applied, and describing it for the page."""

import hashlib
import json
import math
import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from cgl.core.box import Box
from cgl.inference.redesign import Redesigner
from cgl.report.failures import describe_failures, redact_image_id
from cgl.report.feed_text import FeedRow, FeedTable, FeedText
from cgl.report.metric_scales import list_metric_names
from cgl.report.review_index import ReviewIndex
from cgl.runs.filter_columns import FilterColumns
from cgl.runs.overrides import Correction, ProductDecisions, Rejection
from cgl.runs.overrides_copy import list_editable_texts
from cgl.runs.overrides_resolver import UNCORRECTED, OverrideResolver, ResolvedAd, ResolvedProduct
from cgl.runs.run_directory import Run
from cgl.runs.schema import migrate_candidates
from cgl.storage.digest import compute_digest
from cgl.storage.parquet import open_part

_BATCH_SIZE = 512
_CACHED_BATCH_COUNT, _CACHED_PRODUCT_COUNT = 4, 128
_IDENTITY_COLUMNS = [
    "image_id",
    "fingerprint",
    "likeness",
    "treatment",
    "photo",
    "elements",
    "contents",
    "score",
]


@dataclass(frozen=True)
class ReviewedProduct:
    """`resolved` has no ads if the product has failed in every size.

    Attributes:
        candidate_keys: By size name, a digest of each candidate that changes when its ad does.
    """

    index: int
    image_id: str
    feed_row: FeedRow
    decisions: ProductDecisions
    resolved: ResolvedProduct
    candidate_keys: dict[str, list[str]]

    def find_candidate(self, candidate_key: str) -> tuple[str, pa.Table] | None:
        """Return the size name and the row of a candidate, unless it no longer exists."""
        for size_name, keys in self.candidate_keys.items():
            if candidate_key in keys:
                candidates = self.resolved.ads[size_name].candidates
                return size_name, candidates.slice(keys.index(candidate_key), 1)
        return None

    def get_photo_hash(self) -> str | None:
        ad = next(iter(self.resolved.ads.values()), None)
        return ad.candidates["likeness"][0].as_py() if ad else None


def describe_heading(image_id: str, title: str) -> dict[str, Any]:
    """The page addresses a product by `key`, because its id may hold credentials."""
    return {"key": str(compute_digest(image_id)), "id": redact_image_id(image_id), "title": title}


class ProductReader:
    """Threads may share one."""

    def __init__(self, run: Run, index: ReviewIndex, feed_table: FeedTable) -> None:
        self._run, self._index, self.brief = run, index, run.load_brief()
        self.feed_text = FeedText(feed_table, index.image_ids)
        self._resolver = OverrideResolver(run, {}, Redesigner(run).design_canvas)
        self._get_batch = lru_cache(_CACHED_BATCH_COUNT)(self._read_batch)
        self._cache: dict[tuple[int, str], ReviewedProduct] = {}
        self._cache_lock, self._read_lock = threading.Lock(), threading.Lock()

    def read_product(self, index: int, decisions: ProductDecisions) -> ReviewedProduct:
        """Return the product at `index` as `render` would draw it under `decisions`."""
        cache_key = (index, repr(decisions))
        product = self._cache.get(cache_key) or self._build_product(index, decisions)
        with self._cache_lock:
            self._cache.pop(cache_key, None)
            self._cache[cache_key] = product
            if len(self._cache) > _CACHED_PRODUCT_COUNT:
                del self._cache[next(iter(self._cache))]
        return product

    def describe_product(self, product: ReviewedProduct) -> dict[str, Any]:
        """Return all that the page shows of `product`."""
        rejected_sizes = {d.size for d in product.decisions.values() if isinstance(d, Rejection)}
        error_rows = np.flatnonzero(self._index.error_products == product.index)
        failures = describe_failures(self._index, self.feed_text, error_rows)
        ads = product.resolved.ads
        return self.describe_headings(np.array([product.index]))[0] | {
            "cells": product.feed_row.cells,
            "isRejected": None in rejected_sizes,
            "flags": list(dict.fromkeys(product.resolved.flags.values())),
            "failures": [failure for failure in failures if failure["size"] not in ads],
            "texts": self._describe_texts(product),
            "ads": [
                self._describe_ad(ads[name], product.candidate_keys[name])
                | {"size": name, "isRejected": name in rejected_sizes}
                for name in self._index.size_names
                if name in ads
            ],
        }

    def describe_headings(self, indices: np.ndarray) -> list[dict[str, Any]]:
        image_ids = self._index.image_ids.take(indices).to_pylist()
        titles = self.feed_text.list_titles(indices)
        return list(map(describe_heading, image_ids, titles, strict=True))

    def _build_product(self, index: int, decisions: ProductDecisions) -> ReviewedProduct:
        # The requests for one page then read a batch once, and one at a time.
        with self._read_lock:
            feed_row = self.feed_text.read_row(index)
            stored = self._read_rows(index) if self._index.counts[index].any() else None
        resolved = ResolvedProduct({})
        if stored is not None:
            resolved = self._resolver.resolve_product(stored, decisions, feed_row.product_fields)
        settings = self._run.manifest["settings"]
        keys = {
            size_name: [
                hashlib.sha256(json.dumps([settings, size_name, row]).encode()).hexdigest()[:16]
                for row in ad.candidates.select(_IDENTITY_COLUMNS).to_pylist()
            ]
            for size_name, ad in resolved.ads.items()
        }
        image_id = self._index.image_ids[index].as_py()
        return ReviewedProduct(index, image_id, feed_row, decisions, resolved, keys)

    def _read_rows(self, index: int) -> pa.Table:
        part_index, start = int(self._index.part_indices[index]), int(self._index.row_starts[index])
        end = start + int(self._index.counts[index].sum())
        tables, position = [], start
        while position < end:
            batch = self._get_batch(part_index, position // _BATCH_SIZE)
            offset = position % _BATCH_SIZE
            # `take` copies, so that a cached product does not keep its batch in memory.
            tables.append(batch.take(np.arange(offset, min(_BATCH_SIZE, offset + end - position))))
            position += len(tables[-1])
        return migrate_candidates(pa.concat_tables(tables))

    def _read_batch(self, part_index: int, batch_index: int) -> pa.Table:
        """Return _BATCH_SIZE rows of a part, decoding only up to them within their row groups."""
        start, tables = batch_index * _BATCH_SIZE, list[pa.RecordBatch]()
        with open_part(self._index.parts[part_index]) as part:
            group_indices = list(range(part.num_row_groups))
            while start >= (row_count := part.metadata.row_group(group_indices[0]).num_rows):
                start, group_indices = start - row_count, group_indices[1:]
            batches = part.iter_batches(_BATCH_SIZE, group_indices, use_threads=False)
            for batch in batches:
                tables += [batch.slice(start)] if start < len(batch) else []
                start = max(0, start - len(batch))
                if sum(map(len, tables)) >= _BATCH_SIZE:
                    break
        return pa.Table.from_batches(tables)[:_BATCH_SIZE]

    def _describe_texts(self, product: ReviewedProduct) -> list[dict[str, Any]]:
        if not (product.feed_row.product_fields and product.resolved.ads):
            return []
        corrected_texts = {
            key: decision.text
            for key, decision in product.decisions.items()
            if isinstance(decision, Correction) and key not in product.resolved.lapsed_keys
        }
        editable_texts = list_editable_texts(self.brief, product.feed_row.product_fields.fields)
        return [
            {
                "key": key,
                "label": editable.label,
                "original": editable.original,
                "text": corrected_texts.get(key, editable.original),
            }
            for key, editable in editable_texts.items()
        ]

    def _describe_ad(self, ad: ResolvedAd, candidate_keys: list[str]) -> dict[str, Any]:
        rows = ad.candidates.select(["width", "height", "treatment", "elements"]).to_pylist()
        columns = FilterColumns(ad.candidates)
        values = {name: columns[name].tolist() for name in list_metric_names(self._run)}
        return {
            "width": rows[0]["width"],
            "height": rows[0]["height"],
            "pickIndex": ad.pick_index,
            "isWithheld": ad.exclusion == UNCORRECTED,
            "candidates": [
                {
                    "key": key,
                    "treatment": row["treatment"],
                    "values": {n: v[i] for n, v in values.items() if math.isfinite(v[i])},
                    "boxes": [[e["kind"], *Box.from_row(e)] for e in row["elements"]],
                }
                for i, (key, row) in enumerate(zip(candidate_keys, rows, strict=True))
            ],
        }
