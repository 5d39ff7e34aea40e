"""Keeps a `Review` of the latest version of a run. A large run is indexed in the background."""

import threading
import time
from concurrent.futures import Future
from typing import Any

import pyarrow as pa

from cgl.report.decisions import ConflictError
from cgl.report.feed_text import FeedTable
from cgl.report.partial_review import PartialReview
from cgl.report.review import Query, Review
from cgl.report.review_index import MIN_LARGE_RUN_ROWS, ReviewIndex
from cgl.runs.manifest import MANIFEST_NAME
from cgl.runs.run_directory import Run
from cgl.storage import Location

# Indexing pauses for this long after each request, so that the page has the CPUs.
_INDEXING_PAUSE_SECONDS = 0.5


class RunVersion:
    """The run as it is now.

    Attributes:
        progress: The indexed fraction of the run.
    """

    def __init__(self, run: Run, overrides_file: Location) -> None:
        self._run, self._overrides_file = run, overrides_file
        self._feed_table = FeedTable(run.find_origin())
        self.progress, self._complete = 0.0, Future[Review]()
        self._is_index_needed = threading.Event()
        self._partial: PartialReview | None = None
        self._resume_time = 0.0
        if run.manifest["counts"]["candidates"] < MIN_LARGE_RUN_ROWS:
            self._complete.set_result(self._build_review())
        else:
            self._partial = PartialReview(run, self._feed_table, overrides_file)
            self._use_partial()
            threading.Thread(target=self._build_in_background, daemon=True).start()

    @property
    def is_complete(self) -> bool:
        return self._complete.done()

    def wait_for_review(self) -> Review:
        """Return the review of the whole run."""
        self._is_index_needed.set()
        return self._complete.result()

    def describe_run(self) -> dict[str, Any]:
        partial = self._use_partial()
        return (partial.first if partial else self.wait_for_review()).describe_run()

    def list_products(self, query: Query) -> dict[str, Any]:
        partial = self._use_partial()
        listing = partial.list_products(query) if partial else None
        return listing or self.wait_for_review().list_products(query)

    def find_product(self, key: int) -> tuple[Review, int]:
        """Return a review that has the product with `key`, and its index there."""
        partial = self._use_partial()
        review = (partial.find_review(key) if partial else None) or self.wait_for_review()
        if (index := review.index.find_product(key)) is None:
            raise ConflictError("this product is no longer in the run")
        return review, index

    def _use_partial(self) -> PartialReview | None:
        """Pause the indexing, and return the partial review, or None once the index is built."""
        self._resume_time = time.monotonic() + _INDEXING_PAUSE_SECONDS
        return self._partial

    def _wait_while_paused(self) -> None:
        while (seconds := self._resume_time - time.monotonic()) > 0:
            if self._is_index_needed.wait(seconds):
                return

    def _build_review(self) -> Review:
        def record_progress(done_count: int, total_count: int) -> None:
            self.progress = done_count / total_count
            self._wait_while_paused()

        index = ReviewIndex.build(self._run, record_progress)
        # The allocator would keep the index's temporary tables, on top of those that follow.
        pa.default_memory_pool().release_unused()
        return Review(self._run, index, self._feed_table, self._overrides_file)

    def _build_in_background(self) -> None:
        self._wait_while_paused()
        try:
            review = self._build_review()
            self._partial = None
            self._complete.set_result(review)
        except Exception as error:
            self._complete.set_exception(error)
        pa.default_memory_pool().release_unused()


class ReviewSession:
    """Threads may share one."""

    def __init__(self, run_directory: Location, overrides_file: Location) -> None:
        self._run_directory, self._overrides_file = run_directory, overrides_file
        self._lock, self._manifest_version = threading.Lock(), ""
        self._version: RunVersion | None = None

    def get_version(self) -> RunVersion:
        """Return the current version, or raise CglError while a job updates the run."""
        manifest_version = (self._run_directory / MANIFEST_NAME).get_version()
        with self._lock:
            if self._version is None or manifest_version != self._manifest_version:
                self._version = None
                self._version = RunVersion(Run.open(self._run_directory), self._overrides_file)
                self._manifest_version = manifest_version
            return self._version
