"""The values by which candidates can be filtered: metrics, the score and element counts."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.core.box import BOX_COLUMNS
from cgl.core.layout import KINDS, compute_validity_mask
from cgl.core.metric_table import METRIC_NAMES, MODEL_BASED_METRIC_NAMES

COUNTS = {"elements": None, **{f"{kind}s": kind for kind in KINDS}}
FILTER_NAMES = (*METRIC_NAMES, *MODEL_BASED_METRIC_NAMES, "score", *COUNTS)
_BOX_COLUMNS = ("width", "height", *(f"elements.list.element.{name}" for name in BOX_COLUMNS))


class FilterColumns:
    """Maps each of FILTER_NAMES to an array of shape [rows], with NaN where it does not apply."""

    def __init__(self, candidates: pa.Table) -> None:
        self._table = candidates

    @staticmethod
    def list_stored_columns(name: str) -> list[str]:
        """Return the Parquet columns from which `name` is computed."""
        return [*_BOX_COLUMNS, "elements.list.element.kind"] if name in COUNTS else [name]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in COUNTS:
            return np.asarray(self._table[name].to_numpy())
        is_counted = self._is_valid
        if kind := COUNTS[name]:
            is_counted = is_counted & np.asarray(
                pc.equal(self._elements.flatten().field("kind"), str(kind))
            )
        totals = np.cumulative_sum(is_counted, dtype=np.int32, include_initial=True)
        return np.diff(totals[np.cumulative_sum(self.box_counts, include_initial=True)])

    @cached_property
    def box_counts(self) -> np.ndarray:
        """The number of boxes in each layout, valid or not."""
        return np.asarray(self._elements.value_lengths())

    @cached_property
    def _elements(self) -> pa.ListArray:
        return self._table["elements"].combine_chunks()

    @cached_property
    def _is_valid(self) -> np.ndarray:
        """Whether each box of the flattened `elements` column is valid."""
        flat = self._elements.flatten()
        left, top, width, height = (flat.field(name).to_numpy() for name in BOX_COLUMNS)
        # Each coordinate stays contiguous, which the array forms read fastest.
        edges = np.stack([left, top, left + width, top + height])
        canvas_edges = np.zeros_like(edges)
        canvas_edges[2] = np.repeat(self._table["width"].to_numpy(), self.box_counts)
        canvas_edges[3] = np.repeat(self._table["height"].to_numpy(), self.box_counts)
        return compute_validity_mask(edges.T, canvas_edges.T)
