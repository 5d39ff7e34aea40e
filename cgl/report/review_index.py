"""A compact index of a run's products: where their rows are, and what to sort them by."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cgl.core.candidate import Treatment
from cgl.core.progress import ProgressCallback, noop
from cgl.core.size import Size
from cgl.errors import CglError
from cgl.runs.overrides import ORIGINAL_SIZE
from cgl.runs.product_states import STATE_DIRECTORY, ProductStates, ProductStatus, compute_keys
from cgl.runs.run_directory import Run
from cgl.runs.schema import ERROR_SCHEMA, compute_product_indices
from cgl.storage import Location
from cgl.storage.parquet import list_parts, read_part
from cgl.storage.prefetch import map_with_prefetch

SORT_SIGNS = {"score": -1, "occlusion": 1, "complexity": 1}
"""Multiplied by its sign, a metric is highest for the worst ad."""
TREATMENTS = [str(treatment) for treatment in Treatment]
NO_TREATMENT = 255
READ_THREAD_COUNT = 2
MIN_LARGE_RUN_ROWS = 100_000
"""From this many candidates on, the index takes long enough to be worth caching."""

_STORED_COLUMNS = ("image_id", "fingerprint", "rank", "width", "height", "treatment", *SORT_SIGNS)
_ERROR_COLUMNS = ["image_id", "width", "height", "reason", "message"]
_DIGEST_KEY = b"parts"


class ReviewIndex:
    """P products in stored order, then those that have only errors, in S sizes.

    Args:
        run: The run.
        parts: The parts of its candidates that `products` covers.
        products: The rows of `_index_part`.
        errors: The run's error rows.

    Attributes:
        image_ids: [P].
        keys: [P], the digest of each id.
        is_listed: [P], false for a product that `render` omits because its source has changed.
        part_indices, row_starts: [P], the position of each product's first row.
        counts: [P, S], the candidates of each canvas.
        offsets: [P, S], the first row of each canvas, relative to that of its product.
        sort_values: [P, S] for each of SORT_SIGNS: the value at rank 0, or NaN.
        treatments: [rows of the run], indices in TREATMENTS.
        error_products: The product index of each row of `errors`.
    """

    def __init__(
        self, run: Run, parts: Sequence[Location], products: pa.Table, errors: pa.Table
    ) -> None:
        self.parts, self.errors = parts, errors
        self.size_names = list_size_names(run)
        stored_ids, error_ids = products["image_id"], pc.unique(errors["image_id"])
        has_both = stored_ids.filter(pc.is_in(stored_ids, error_ids)).combine_chunks()
        failed_ids = error_ids.filter(pc.invert(pc.is_in(error_ids, has_both)))
        self.image_ids = pa.concat_arrays([*stored_ids.chunks, failed_ids])

        def read_column(name: str, fill_value: float = 0) -> np.ndarray:
            """Append `fill_value` for each product that has only errors."""
            chunks = [_convert_to_array(chunk) for chunk in products[name].chunks]
            padding = np.full((len(failed_ids), *chunks[0].shape[1:]), fill_value, chunks[0].dtype)
            return np.concatenate([*chunks, padding])

        self.keys = np.concatenate([products["key"], compute_keys(failed_ids.to_pylist())])
        self.part_indices, self.row_starts = read_column("part_index"), read_column("row_start")
        self.counts, self.offsets = read_column("counts"), read_column("offsets")
        self.sort_values = {name: read_column(name, np.nan) for name in SORT_SIGNS}
        self.treatments = pc.list_flatten(products["treatments"]).to_numpy()
        self.is_listed = np.ones(len(self.keys), bool)
        if (states := run.read_states()) is not None:
            self.is_listed[: len(products)] = _find_current_products(products, states)
        self._key_order = np.argsort(self.keys)
        self.error_products = self.find_products(compute_keys(errors["image_id"].to_pylist()))

    @classmethod
    def build_partial(
        cls, run: Run, parts: Sequence[Location], min_product_count: int
    ) -> ReviewIndex:
        """Index only as many of `parts` as hold `min_product_count` products, and no errors."""
        tables = list[pa.Table]()
        while sum(map(len, tables)) < min_product_count and len(tables) < len(parts):
            tables.append(_index_part(list_size_names(run), (len(tables), parts[len(tables)])))
        errors = ERROR_SCHEMA.empty_table().select(_ERROR_COLUMNS)
        return cls(run, parts[: len(tables)], pa.concat_tables(tables), errors)

    @classmethod
    def build(cls, run: Run, progress: ProgressCallback = noop) -> ReviewIndex:
        """Index the whole run. `progress` counts parts. A large run caches the result."""
        parts = list_parts(run.directory / "candidates")
        tables = [ERROR_SCHEMA.empty_table(), *run.read_errors()]
        errors = pa.concat_tables(table.select(_ERROR_COLUMNS) for table in tables)
        return cls(run, parts, _load_products(run, parts, progress), _sort_errors(errors))

    def find_product(self, key: int) -> int | None:
        index = int(self.find_products(np.array([key]))[0])
        return None if index < 0 else index

    def find_products(self, keys: np.ndarray) -> np.ndarray:
        """Return the index of the product with each of `keys`, or -1."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        positions = np.searchsorted(self.keys, keys, sorter=self._key_order)
        indices = self._key_order[positions.clip(max=len(self.keys) - 1)]
        return np.where(self.keys[indices] == keys, indices, -1)

    def compute_canvas_starts(self) -> np.ndarray:
        """Return [P, S]: the first row of each canvas, among all rows of the run."""
        dtype = np.int32 if len(self.treatments) < 2**31 else np.int64
        row_counts = self.counts.sum(axis=1, dtype=dtype)
        return np.asarray((np.cumsum(row_counts, dtype=dtype) - row_counts)[:, None] + self.offsets)


def list_size_names(run: Run) -> list[str]:
    return run.manifest["settings"]["size"] or [ORIGINAL_SIZE]


def encode_treatments(names: pa.ChunkedArray) -> np.ndarray:
    """Return the uint8 index of each name in TREATMENTS, or NO_TREATMENT."""
    indices = pc.index_in(names, pa.array(TREATMENTS)).fill_null(NO_TREATMENT)
    return np.asarray(indices.to_numpy(), np.uint8)


def _sort_errors(errors: pa.Table) -> pa.Table:
    """Group the rows by reason, most frequent first."""
    reasons = pc.value_counts(errors["reason"]).sort("descending", by="counts").field("values")
    return errors.take(pc.sort_indices(pc.index_in(errors["reason"], reasons)))


def _convert_to_array(column: pa.Array) -> np.ndarray:
    if pa.types.is_fixed_size_list(column.type):
        return np.asarray(column.flatten().to_numpy().reshape(-1, column.type.list_size))
    return np.asarray(column.to_numpy())


def _find_current_products(products: pa.Table, states: ProductStates) -> np.ndarray:
    found = states.look_up_keys(products["key"].to_numpy())
    is_same = found.fingerprints == products["fingerprint"].to_numpy()
    return np.asarray(is_same & (found.statuses == ProductStatus.VALID))


def _load_products(run: Run, parts: Sequence[Location], progress: ProgressCallback) -> pa.Table:
    if run.manifest["counts"]["candidates"] < MIN_LARGE_RUN_ROWS:
        return pa.concat_tables(_index_parts(run, parts, progress))
    file = run.directory / STATE_DIRECTORY / "review-index-v1.parquet"
    versions = [(f.location.name, f.version) for f in (run.directory / "candidates").walk_files()]
    digest = hashlib.sha256(repr(versions).encode()).hexdigest().encode()
    with suppress(CglError, FileNotFoundError):
        cached = read_part(file)
        if (cached.schema.metadata or {}).get(_DIGEST_KEY) == digest:
            return cached
        del cached
    products = pa.concat_tables(_index_parts(run, parts, progress))
    # A read-only run can still be reviewed.
    with suppress(OSError), file.open_atomic() as temp_file:
        annotated = products.replace_schema_metadata({_DIGEST_KEY: digest})
        pq.write_table(annotated, temp_file, row_group_size=1 << 16, use_dictionary=False)
    return products


def _index_parts(
    run: Run, parts: Sequence[Location], progress: ProgressCallback
) -> Iterator[pa.Table]:
    index_part, row_count = partial(_index_part, list_size_names(run)), 0
    tables = map_with_prefetch(index_part, list(enumerate(parts)), READ_THREAD_COUNT)
    for done_count, table in enumerate(tables, 1):
        progress(done_count, len(parts))
        row_count += len(pc.list_flatten(table["treatments"]))
        yield table
    run.check_row_count("candidates", row_count)


def _index_part(size_names: list[str], numbered_part: tuple[int, Location]) -> pa.Table:
    """Return one row for each product of a part."""
    part_index, file = numbered_part
    rows = read_part(file, _STORED_COLUMNS)
    canvas_starts = np.flatnonzero(rows["rank"].to_numpy() == 0)
    canvases = rows.take(canvas_starts)
    product_indices = compute_product_indices(canvases)[: len(canvases)]
    first_canvases = np.flatnonzero(np.diff(product_indices, prepend=-1))
    row_starts = canvas_starts[first_canvases]
    size_indices = np.zeros(len(canvases), int)
    widths, heights = (canvases[name].to_numpy() for name in ("width", "height"))
    for size_index, size in enumerate(map(Size.parse, size_names[1:]), 1):
        size_indices[(widths == size.width) & (heights == size.height)] = size_index

    def build_matrix(values: np.ndarray, fill_value: np.generic) -> pa.Array:
        matrix = np.full((len(row_starts), len(size_names)), fill_value)
        matrix[product_indices, size_indices] = values
        return pa.FixedSizeListArray.from_arrays(matrix.ravel(), len(size_names))

    # Format version 1 has no treatment.
    has_treatments = "treatment" in rows.column_names
    names = (
        rows["treatment"] if has_treatments else pa.chunked_array([pa.nulls(len(rows), "string")])
    )
    image_ids = canvases["image_id"].take(first_canvases)
    row_bounds = np.append(row_starts, len(rows)).astype(np.int32)
    return pa.table(
        {
            "image_id": image_ids.combine_chunks(),
            "key": compute_keys(image_ids.to_pylist()),
            "fingerprint": canvases["fingerprint"].fill_null(0).to_numpy()[first_canvases],
            "part_index": np.full(len(row_starts), part_index, np.int32),
            "row_start": row_bounds[:-1],
            "counts": build_matrix(np.diff(canvas_starts, append=len(rows)), np.uint16(0)),
            "offsets": build_matrix(canvas_starts - row_starts[product_indices], np.uint16(0)),
            **{n: build_matrix(canvases[n].to_numpy(), np.float32("nan")) for n in SORT_SIGNS},
            "treatments": pa.ListArray.from_arrays(row_bounds, encode_treatments(names)),
        }
    )
