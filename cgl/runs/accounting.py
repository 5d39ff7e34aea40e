"""Storing the errors of a job, and counting that each product and size is stored exactly once."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from cgl.errors import CglError
from cgl.runs.run_directory import RunWriter
from cgl.runs.schema import ERROR_SCHEMA, Row, redact_sources

# The attributes that `run.json` has under `counts`. The names are part of the stored format.
_STORED_COUNTS = (
    *("images", "reused", "regenerated", "failed_images", "skipped_files", "repeated_rows"),
    *("unsellable", "departed", "pruned", "unchecked_links"),
    *("candidates", "errors", "error_reasons"),
)


@dataclass
class GenerateSummary:
    """The counts of one `generate`.

    Attributes:
        images: The sellable products of the source.
        reused: Those that an earlier call finished.
        failed_images: Those with an error row.
        skipped_files: Files of a source directory that are not photos.
        repeated_rows: Feed rows that repeat an id.
        unsellable: Draft, archived and out-of-stock products, which were skipped.
        departed: Stored products that are no longer in the source.
        pruned: Those of them whose rows were deleted.
        unchecked_links: Reused products whose server did not say whether the photo has changed.
        candidates: The rows in `candidates/`.
        errors: The rows in `errors/`.
        regenerated: Products whose rows were obsolete, for `regeneration_reason`.
    """

    images: int = 0
    reused: int = 0
    failed_images: int = 0
    skipped_files: int = 0
    repeated_rows: int = 0
    unsellable: int = 0
    unsellable_reasons: Counter[str] = field(default_factory=Counter)
    departed: int = 0
    pruned: int = 0
    unchecked_links: int = 0
    candidates: int = 0
    errors: int = 0
    error_reasons: Counter[str] = field(default_factory=Counter)
    seconds: float = 0.0
    regenerated: int = 0
    regeneration_reason: str | None = None


class ResultRecorder:
    """Writes error rows through `writer`, and adds all results to `summary`.

    Args:
        writer: A writer whose run has begun.
        summary: The counts so far, which include the reused products.
        size_count: The canvases of each product.
    """

    def __init__(self, writer: RunWriter, summary: GenerateSummary, size_count: int) -> None:
        self._writer, self._summary, self._size_count = writer, summary, size_count
        self._designed_canvas_count = summary.reused * size_count
        self._failed_canvas_count = 0

    def add_receipt(self, receipt: Row) -> None:
        """Count a shard, given its row of RECEIPT_SCHEMA, and store what its worker has not."""
        if content := receipt["unwritten_part"]:
            self._writer.write_candidate_part(receipt["part_index"], content)
        if receipt["errors"]:
            self.add_errors(pa.Table.from_pylist(receipt["errors"], ERROR_SCHEMA))
        self._summary.candidates += receipt["candidate_count"]
        self._designed_canvas_count += receipt["canvas_count"]
        self._summary.images -= receipt["non_image_count"]
        self._summary.skipped_files += receipt["non_image_count"]

    def add_errors(self, errors: pa.Table) -> None:
        """Store a table of ERROR_SCHEMA. A row without a size stands for all sizes."""
        self._writer.errors.append_table(redact_sources(errors))
        self._summary.errors += len(errors)
        self._summary.failed_images += pc.count_distinct(errors["image_id"]).as_py()
        self._summary.error_reasons.update(errors["reason"].to_pylist())
        unsized_count = errors["width"].null_count
        self._failed_canvas_count += len(errors) + unsized_count * (self._size_count - 1)

    def end_run(self, is_complete: bool, timings: dict[str, float]) -> None:
        """Write the manifest. Raise CglError if a complete job has too many or too few rows."""
        expected_count = self._summary.images * self._size_count
        counts_match = self._designed_canvas_count + self._failed_canvas_count == expected_count
        self._writer.end_run(
            finished=is_complete and counts_match,
            timings=timings,
            counts={name: getattr(self._summary, name) for name in _STORED_COUNTS},
            books={
                "canvases": expected_count,
                "in_candidates": self._designed_canvas_count,
                "in_errors": self._failed_canvas_count,
                "balanced": counts_match,
            },
        )
        if is_complete and not counts_match:
            raise CglError(
                f"row count mismatch in {self._writer.directory}: expected {expected_count} "
                f"(product, size) pairs, found {self._designed_canvas_count} in candidates/ and "
                f"{self._failed_canvas_count} in errors/. Run the same command to resume"
            )
