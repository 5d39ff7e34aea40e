"""The Arrow schemas of a run's tables, and conversions from their rows."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.core.box import BOX_COLUMNS, BOX_TYPE, Box, convert_to_edges
from cgl.core.candidate import CONTENT_TYPE, Candidate, Content, Origin, Treatment
from cgl.core.layout import ELEMENT_TYPE, KINDS, Element, LayoutBatch
from cgl.core.metric_table import METRIC_NAMES, MODEL_BASED_METRIC_NAMES
from cgl.runs.document_schema import DOCUMENT_TYPE, read_document
from cgl.storage.parquet import migrate_table
from cgl.storage.redaction import redact

Row = dict[str, Any]
"""A row of an Arrow table, by column name."""

_MAY_HAVE_SECRET = re.compile("[@?#]")
_KEY_FIELDS = [
    ("image_id", pa.string()),
    ("source", pa.string()),
    ("width", pa.int32()),
    ("height", pa.int32()),
]

CANDIDATE_SCHEMA = pa.schema(
    [
        *_KEY_FIELDS,
        ("photo", BOX_TYPE),
        ("window", BOX_TYPE),
        ("rank", pa.int32()),
        ("score", pa.float64()),
        ("elements", pa.list_(ELEMENT_TYPE)),
        ("contents", pa.list_(CONTENT_TYPE)),
        *((name, pa.float64()) for name in (*METRIC_NAMES, *MODEL_BASED_METRIC_NAMES)),
        ("category", pa.string()),
        ("likeness", pa.string()),
        ("fingerprint", pa.int64()),
        ("link_version", pa.int64()),
        ("photo_version", pa.string()),
        ("treatment", pa.string()),
        ("document", DOCUMENT_TYPE),
        ("origin", pa.string()),
    ]
)

ERROR_SCHEMA = pa.schema([*_KEY_FIELDS, ("reason", pa.string()), ("message", pa.string())])

AD_FILE_SCHEMA = pa.schema({"image_id": pa.string(), "identity": pa.uint64(), "name": pa.string()})
"""The file in the output directory that shows a candidate."""

RESULT_SCHEMA = pa.schema(
    [
        ("candidates", pa.list_(pa.struct(CANDIDATE_SCHEMA))),
        ("errors", pa.list_(pa.struct(ERROR_SCHEMA))),
        ("ad_files", pa.list_(pa.struct(AD_FILE_SCHEMA))),
    ]
)
"""One row for each product, so that its results are stored together.

A file that is not an image has neither candidates nor errors.
"""


def migrate_candidates(candidates: pa.Table) -> pa.Table:
    """Return the rows of any release in CANDIDATE_SCHEMA. Fields that it lacked are null."""
    return migrate_table(candidates, CANDIDATE_SCHEMA)


def redact_sources(table: pa.Table) -> pa.Table:
    """Return `table` without the passwords and signatures of the URLs in `source`."""
    encoded = pc.dictionary_encode(table["source"].combine_chunks())
    uris = [
        redact(uri) if _MAY_HAVE_SECRET.search(uri) else uri
        for uri in encoded.dictionary.to_pylist()
    ]
    sources = pa.array(uris, pa.string()).take(encoded.indices)
    return table.set_column(table.schema.get_field_index("source"), "source", sources)


def group_by_product(candidates: pa.Table) -> pa.ListArray:
    """Return a list of row structs for each product of a non-empty table."""
    products = compute_product_indices(candidates)
    offsets = np.searchsorted(products, np.arange(products[-1] + 2)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, candidates.to_struct_array().combine_chunks())


def compute_canvas_indices(candidates: pa.Table) -> np.ndarray:
    """Return the index of each row's canvas within the table."""
    return np.asarray(np.cumsum(candidates["rank"].to_numpy() == 0) - 1)


def compute_product_indices(candidates: pa.Table) -> np.ndarray:
    """Return the index of each row's product within the table."""
    ids = candidates["image_id"]
    return np.cumulative_sum(pc.not_equal(ids[1:], ids[:-1]).to_numpy(), include_initial=True)


def read_layouts(candidates: pa.Table) -> LayoutBatch:
    elements = candidates["elements"].combine_chunks()
    flat = elements.flatten()
    boxes = np.column_stack([flat.field(name).to_numpy() for name in BOX_COLUMNS])
    kinds = pc.index_in(flat.field("kind"), pa.array(map(str, KINDS))).to_numpy()
    sizes = np.column_stack([candidates[name].to_numpy() for name in ("width", "height")])
    counts = elements.value_lengths().to_numpy()
    return LayoutBatch.from_flat(counts, kinds, convert_to_edges(boxes), sizes)


def candidate_from_row(row: Row) -> Candidate:
    """Return the candidate that a row of `CANDIDATE_SCHEMA` holds. It may omit `document`."""
    document = row.get("document")
    contents = row["contents"] and tuple(map(Content.from_row, row["contents"]))
    return Candidate(
        row["width"],
        row["height"],
        Box.from_row(row["photo"]),
        Box.from_row(row["window"]),
        row["rank"],
        row["score"],
        tuple(map(Element.from_row, row["elements"])),
        contents,
        {name: row[name] for name in METRIC_NAMES},
        row["treatment"] and Treatment(row["treatment"]),
        document and read_document(document),
        Origin(origin) if (origin := row.get("origin")) else None,
    )


def candidate_to_row(candidate: Candidate) -> Row:
    """Return the columns of `CANDIDATE_SCHEMA` that describe `candidate`."""
    return {
        "width": candidate.width,
        "height": candidate.height,
        "photo": candidate.photo.to_row(),
        "window": candidate.window.to_row(),
        "rank": candidate.rank,
        "score": candidate.score,
        "elements": [element.to_row() for element in candidate.elements],
        "contents": candidate.contents and [content.to_row() for content in candidate.contents],
        **candidate.metrics,
        "treatment": candidate.treatment,
        "document": candidate.document,
        "origin": candidate.origin,
    }
