"""The first page and searches of a large run, while its index is being built."""

from bisect import bisect_right
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow.compute as pc

from cgl.report.feed_text import FeedTable
from cgl.report.products import describe_heading
from cgl.report.review import PRODUCTS_PER_PAGE, Query, Review
from cgl.report.review_index import ReviewIndex
from cgl.runs.run_directory import Run
from cgl.storage import Location
from cgl.storage.parquet import list_parts, read_part

_CACHED_REVIEW_COUNT = 4


class PartialReview:
    """Each method returns None where only the whole index can answer.

    Attributes:
        first: The review of the parts that hold the first page.
    """

    def __init__(self, run: Run, feed_table: FeedTable, overrides_file: Location) -> None:
        self._run, self._feed_table, self._overrides_file = run, feed_table, overrides_file
        self._parts = list_parts(run.directory / "candidates")
        self._feed_rows_by_key: dict[int, int] = {}
        self._get_review = lru_cache(_CACHED_REVIEW_COUNT)(self._build_review)
        self._get_first_feed_row = lru_cache(None)(self._find_first_feed_row)
        self.first = self._build_review(0, PRODUCTS_PER_PAGE)

    def list_products(self, query: Query) -> dict[str, Any] | None:
        """The `total` of the first page is None."""
        if query == Query(where=query.where):
            return self.first.list_products(query) | {"total": None}
        table = self._feed_table
        # A filtered run has only some of the feed's products.
        has_whole_feed = len(table.image_ids) and not self._run.manifest.get("filters")
        if not has_whole_feed or query != Query(search=query.search, where=query.where):
            return None
        rows, items = np.flatnonzero(table.search_rows(query.search)), []
        for row in rows[:PRODUCTS_PER_PAGE].tolist():
            items.append(describe_heading(table.image_ids[row].as_py(), table.titles[row].as_py()))
            self._feed_rows_by_key[int(items[-1]["key"])] = row
        return {"total": len(rows), "items": items}

    def find_review(self, key: int) -> Review | None:
        """Return a review that has the product with `key`, of those that have been listed."""
        review = self.first
        if review.index.find_product(key) is None and key in self._feed_rows_by_key:
            # Parts follow the feed's order, except for those that an incremental job has written.
            row = self._feed_rows_by_key[key]
            end = bisect_right(self._parts, row, key=self._get_first_feed_row)
            review = self._get_review(max(0, end - 1), 1)
        return None if review.index.find_product(key) is None else review

    def _build_review(self, part_index: int, min_product_count: int) -> Review:
        index = ReviewIndex.build_partial(self._run, self._parts[part_index:], min_product_count)
        return Review(self._run, index, self._feed_table, self._overrides_file)

    def _find_first_feed_row(self, part: Location) -> int:
        image_ids = read_part(part, ["image_id"])[0]
        return pc.index(self._feed_table.image_ids, image_ids[0]).as_py() if len(image_ids) else -1
