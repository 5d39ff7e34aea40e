"""The rows of a source as Arrow batches, built without keeping an object for each row.

Python's garbage collector would otherwise take a large part of the time of listing a feed.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MAX_CELL_LENGTH = 120
_SCALAR_FIELDS = [
    *((name, pa.string()) for name in ("image_id", "source", "category", "title")),
    *((name, pa.string()) for name in ("reason", "message", "unsellable_reason")),
    *((name, pa.bool_()) for name in ("is_remote", "skip_if_not_image")),
    *((name, pa.int64()) for name in ("key", "fingerprint", "price_digest", "flags", "position")),
    ("expiry_time", pa.float64()),
    *((name, pa.int64()) for name in ("image_hash", "title_hash", "price_hash", "copy_hash")),
]
SPOOL_SCHEMA = pa.schema(
    [
        *_SCALAR_FIELDS,
        ("field_values", pa.list_(pa.string())),
        ("cells", pa.map_(pa.string(), pa.string())),
    ]
)


class SpoolBatchBuilder:
    """Collects the rows of one batch of SPOOL_SCHEMA in flat lists."""

    def __init__(self) -> None:
        self._scalars: list[object] = []
        self._field_values: list[str] = []
        self._cell_names: list[str] = []
        self._cell_values: list[str] = []
        self._field_offsets, self._cell_offsets = [0], [0]

    def add_row(
        self, scalars: Sequence[object], field_values: Sequence[str], cells: Mapping[str, str]
    ) -> None:
        """`scalars` are the values of the columns before `field_values`."""
        self._scalars += scalars
        self._field_values += field_values
        self._cell_names += cells
        self._cell_values += cells.values()
        self._field_offsets.append(len(self._field_values))
        self._cell_offsets.append(len(self._cell_values))

    def build_batch(self) -> pa.RecordBatch:
        columns = [
            pa.array(self._scalars[index :: len(_SCALAR_FIELDS)], value_type)
            for index, (_, value_type) in enumerate(_SCALAR_FIELDS)
        ]
        field_values = pa.array(self._field_values, pa.string())
        columns += [
            pa.ListArray.from_arrays(self._field_offsets, field_values),
            self._build_cells(),
        ]
        return pa.record_batch(columns, schema=SPOOL_SCHEMA)

    def _build_cells(self) -> pa.MapArray:
        """The review page filters by the short cells. A URL may hold a secret."""
        names, values = (pa.array(t, pa.string()) for t in (self._cell_names, self._cell_values))
        lengths = pc.utf8_length(values).to_numpy()
        is_kept = (lengths > 0) & (lengths <= _MAX_CELL_LENGTH)
        is_kept &= ~np.asarray(pc.match_substring(values, "//"))
        offsets = np.cumulative_sum(is_kept, dtype=np.int32, include_initial=True)
        return pa.MapArray.from_arrays(
            offsets[self._cell_offsets], names.filter(is_kept), values.filter(is_kept)
        )
