"""A run's error rows, each with its cause and remedy in a marketer's terms."""

import csv
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from cgl.catalog.spreadsheets import escape_formula
from cgl.core.size import Size
from cgl.report.feed_text import FeedText
from cgl.report.review_index import ReviewIndex
from cgl.storage.redaction import redact

CSV_COLUMNS = ("id", "title", "size", "reason", "cause", "message", "remedy")
_CSV_BATCH_SIZE = 4096


class Explanation(NamedTuple):
    cause: str
    remedy: str


_REPLACE_PHOTO = "Replace it with a JPEG, PNG or WebP file."
_CORRECT_ROW = "Correct the feed's row that the message names."
_EXPLANATIONS = {
    "missing": ("The photo does not exist", "Correct its URL or path in the feed."),
    "forbidden": ("Access to the photo was denied", "Check the credentials, or renew its URL."),
    "unreachable": ("The photo's server did not answer", "Run the job again later."),
    "blocked": (
        "The photo's location is not allowed",
        "Allow it with --allow-host, --allow-bucket or --image-root.",
    ),
    "broken": ("The photo is damaged", _REPLACE_PHOTO),
    "empty": ("The photo's file is empty", _REPLACE_PHOTO),
    "not_an_image": ("The file is not a supported image", _REPLACE_PHOTO),
    "too_large": ("The photo is too large", "Scale it down."),
    "too_small": ("The photo is too small", "Use a larger photo."),
    "too_narrow": ("The photo is too narrow", "Crop it, or use another photo."),
    "out_of_memory": ("A worker ran out of memory", "Use a smaller photo, or fewer --workers."),
    "bad_name": ("The file name is not UTF-8", "Rename the file."),
    "no_id": ("The row has no id", _CORRECT_ROW),
    "no_image": ("The row has no photo", "Add a photo to the feed's row."),
    "repeated_id": ("Two rows with this id disagree", "Give each product its own id."),
    "invalid_price": ("The price cannot be read", _CORRECT_ROW),
    "shifted_cells": ("The row has too many cells", "Quote each cell that contains a separator."),
    "missing_copy": (
        "A required text is empty",
        "Fill it in the feed, or make the element optional in the brief.",
    ),
    "missing_glyph": ("No font has one of the characters", "Set a font in the brief that has it."),
    "copy_too_long": ("The copy does not fit", "Shorten it, or set shorten = true in the brief."),
    "brief_not_met": (
        "The brief's elements do not fit together",
        "Make elements optional in the brief, or remove a pinned box or a keep-out zone.",
    ),
    "no_layout": ("No valid layout was found", "Try another --seed or size."),
    "crashed": ("The photo crashed its worker", "Save it again, at a smaller size."),
}
_INTERNAL_ERROR = ("cgl has a bug", "Report it with the run's logs/errors.log.")


def explain_reason(reason: str) -> Explanation:
    return Explanation(*_EXPLANATIONS.get(reason, _INTERNAL_ERROR))


def redact_image_id(image_id: str) -> str:
    """Remove the credentials from an id that is a URL. Other ids are returned unchanged."""
    return redact(image_id) if "//" in image_id else image_id


def describe_reasons(errors: pa.Table) -> list[dict[str, Any]]:
    """Return each reason with its count of products, most frequent first."""
    groups = errors.group_by("reason").aggregate([("image_id", "count_distinct")])
    groups = groups.sort_by([("image_id_count_distinct", "descending"), ("reason", "ascending")])
    return [
        {"reason": reason, "count": count, **explain_reason(reason)._asdict()}
        for reason, count in zip(*groups.to_pydict().values(), strict=True)
    ]


def describe_failures(
    index: ReviewIndex, feed_text: FeedText, row_indices: np.ndarray
) -> list[dict[str, str]]:
    """Return the CSV_COLUMNS of error rows. `size` is empty where all sizes have failed."""
    titles = feed_text.list_titles(index.error_products[row_indices])
    return [
        {
            "id": redact_image_id(row["image_id"]),
            "title": title,
            "size": str(Size(row["width"], row["height"])) if row["width"] else "",
            "reason": row["reason"],
            "message": redact(row["message"]),
            **explain_reason(row["reason"])._asdict(),
        }
        for row, title in zip(index.errors.take(row_indices).to_pylist(), titles, strict=True)
    ]


def iterate_csv_chunks(
    index: ReviewIndex, feed_text: FeedText, max_row_count: int | None = None
) -> Iterator[bytes]:
    """Yield the failures as CSV, with the byte-order mark by which Excel recognizes UTF-8."""
    yield ",".join(CSV_COLUMNS).encode("utf-8-sig") + b"\r\n"
    row_indices = np.arange(len(index.errors))[:max_row_count]
    for start in range(0, len(row_indices), _CSV_BATCH_SIZE):
        rows = describe_failures(index, feed_text, row_indices[start : start + _CSV_BATCH_SIZE])
        text = io.StringIO()
        csv.writer(text).writerows([escape_formula(row[c]) for c in CSV_COLUMNS] for row in rows)
        yield text.getvalue().encode()
