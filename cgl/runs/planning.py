"""Which products a job must design, given its source and the rows that its run already has."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import partial
from itertools import batched, compress, groupby
from typing import Any

import numpy as np
import pyarrow.compute as pc

from cgl.errors import CglError, ImageError
from cgl.imaging.photo_loading import matches_perceptual_hash
from cgl.runs.product_states import compute_keys
from cgl.runs.source_index import SourceIndex
from cgl.storage import Location
from cgl.storage.fetching import Fetcher
from cgl.storage.parquet import PartWriter, get_part_index, list_parts, open_part, read_part

_CHECK_THREAD_COUNT, _CHECK_BATCH_SIZE = 32, 4096
_PART_THREAD_COUNT = 4
# Each job adds a few small parts. Beyond this count, they are merged.
_MAX_SMALL_PART_COUNT = 64
_SMALL_PART_ROW_COUNT, _MERGED_PART_ROW_COUNT = 1024, 16_384
_MAX_DELETED_FRACTION, _ALWAYS_DELETABLE_COUNT = 0.99, 2
_PHOTO_COLUMNS = ("source", "likeness", "link_version", "photo_version")


class _PhotoStatus(IntEnum):
    UNCHANGED = auto()
    CHANGED = auto()
    MISSING = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class RunIndex:
    """The products that have candidates in a run, in stored order.

    Each array is int64 of shape [products]. `photo_digests` is 0 for a local photo.
    """

    files: list[Location]
    file_indices: np.ndarray
    keys: np.ndarray
    fingerprints: np.ndarray
    photo_digests: np.ndarray
    canvas_counts: np.ndarray
    row_counts: np.ndarray

    @classmethod
    def read(cls, directory: Location | None) -> "RunIndex":
        """Index the parts in `directory`. None gives an empty index."""
        files = list_parts(directory) if directory else []
        with ThreadPoolExecutor(_PART_THREAD_COUNT) as pool:
            columns = list(pool.map(_index_part, range(len(files)), files))
        return cls(files, *np.concatenate([np.zeros((6, 0), np.int64), *columns], axis=1))

    def keep_products(self, mask: np.ndarray, writer: PartWriter) -> np.ndarray:
        """Delete the products that are not in `mask`, and merge small parts if there are many.

        Returns:
            The `get_part_index` of each part that still has rows.
        """

        def rewrite_parts(indices: list[int]) -> bool:
            products = np.concatenate([np.r_[self._get_span(index)] for index in indices])
            if len(indices) > 1 or not mask[products].all():
                row_mask = np.repeat(mask[products], self.row_counts[products])
                writer.keep_rows([self.files[index] for index in indices], row_mask)
            return bool(mask[products].any())

        groups = self._group_parts()
        with ThreadPoolExecutor(_PART_THREAD_COUNT) as pool:
            used_groups = list(compress(groups, pool.map(rewrite_parts, groups)))
        return np.array([get_part_index(self.files[group[0]]) for group in used_groups], np.int64)

    def _group_parts(self) -> list[list[int]]:
        """Return the indices in `files` of each group of parts that is to become one part."""
        row_counts = np.bincount(self.file_indices, self.row_counts, len(self.files))
        is_merged = row_counts < _SMALL_PART_ROW_COUNT
        is_merged &= is_merged.sum() > _MAX_SMALL_PART_COUNT
        group_indices = np.cumsum(row_counts * is_merged) // _MERGED_PART_ROW_COUNT
        merged_groups = groupby(np.flatnonzero(is_merged).tolist(), group_indices.__getitem__)
        single_groups = [[index] for index in np.flatnonzero(~is_merged).tolist()]
        return single_groups + [list(group) for _, group in merged_groups]

    def read_photo_rows(self, mask: np.ndarray) -> Iterator[dict[str, Any]]:
        """Yield the URI and the stored versions of the photo of each product in `mask`."""
        for index in np.unique(self.file_indices[mask]):
            span = self._get_span(index)
            starts = np.cumsum(self.row_counts[span]) - self.row_counts[span]
            with open_part(self.files[index]) as part:
                table = part.read([n for n in _PHOTO_COLUMNS if n in part.schema_arrow.names])
            yield from table.take(starts[mask[span]]).to_pylist()

    def _get_span(self, file_index: int) -> slice:
        return slice(*np.searchsorted(self.file_indices, [file_index, file_index + 1]))


def _index_part(file_index: int, file: Location) -> np.ndarray:
    """Return the arrays of `RunIndex` for one part, as int64 [6, products]."""
    try:
        table = read_part(file, ["image_id", "fingerprint", "link_version", "rank"])
    except CglError as error:
        raise CglError(f"{error} Delete it, and its products are regenerated.") from error
    if not len(table):
        return np.zeros((6, 0), np.int64)
    ids = pc.run_end_encode(table["image_id"].combine_chunks())
    ends = ids.run_ends.to_numpy()
    starts = np.insert(ends[:-1], 0, 0)
    columns = [
        np.full(len(starts), file_index),
        compute_keys(ids.values.to_pylist()),
        *(table[name].fill_null(0).to_numpy()[starts] for name in ("fingerprint", "link_version")),
        np.add.reduceat(table["rank"].to_numpy() == 0, starts, dtype=np.int64),
        ends - starts,
    ]
    return np.array(columns, np.int64)


@dataclass(frozen=True)
class Plan:
    """Boolean masks. `is_pending` is over the source's rows, the others over stored products.

    Attributes:
        is_pending: To be designed.
        is_reused: Finished and unchanged.
        is_removed: No longer in the source.
        is_failing: Known to become an error row.
        unchecked_count: Reused although their server did not say whether the photo has changed.
    """

    is_pending: np.ndarray
    is_reused: np.ndarray
    is_removed: np.ndarray
    is_failing: np.ndarray
    unchecked_count: int = 0

    def check_deletion_limit(self, prune: bool) -> None:
        """Raise CglError if over 99% of the stored products, and more than 2, would be deleted.

        This usually means an unmounted volume or the wrong feed. With `prune`, products that are
        no longer in the source count as deleted.
        """
        stored_count = len(self.is_reused)
        counts = {
            "have left the source": int(self.is_removed.sum()) * prune,
            "have lost their photo or have an invalid row": int(self.is_failing.sum()),
        }
        limit = max(_MAX_DELETED_FRACTION * stored_count, _ALWAYS_DELETABLE_COUNT)
        if sum(counts.values()) > limit:
            causes = " and ".join(f"{count:,} {cause}" for cause, count in counts.items() if count)
            raise CglError(
                f"of the run's {stored_count:,} products, {causes}, so it is left unchanged; "
                "fix the source, or restart with --overwrite"
            )


def build_plan(source: SourceIndex, stored: RunIndex, size_count: int, fetcher: Fetcher) -> Plan:
    """Compare a source with a run, and ask the store or server of each remote photo.

    Args:
        source: The products to have.
        stored: The products that have candidates.
        size_count: The canvases that a finished product has.
        fetcher: Checks remote photos for changes.
    """
    if not len(stored.keys):
        return Plan(source.is_valid, *np.zeros((3, 0), bool))
    source_indices = np.flatnonzero(source.is_first)
    source_indices = source_indices[np.argsort(source.keys[source_indices])]
    positions = np.searchsorted(source.keys[source_indices], stored.keys)
    matches = source_indices[positions.clip(max=len(source_indices) - 1)]
    is_listed = source.keys[matches] == stored.keys
    is_reused = (
        is_listed
        & source.is_valid[matches]
        # Rows that were stored twice are regenerated.
        & (np.bincount(matches[is_listed], minlength=len(source.keys))[matches] == 1)
        & (source.fingerprints[matches] == stored.fingerprints)
        & (stored.canvas_counts == size_count)
    )
    statuses = np.full(len(is_reused), _PhotoStatus.UNCHANGED, np.int8)
    is_remote = is_reused & (stored.photo_digests != 0)
    checks = _check_photos(stored.read_photo_rows(is_remote), fetcher)
    statuses[is_remote] = np.fromiter(checks, np.int8)
    is_reused &= np.isin(statuses, (_PhotoStatus.UNCHANGED, _PhotoStatus.UNKNOWN))
    is_pending = source.is_valid.copy()
    is_pending[matches[is_reused]] = False
    is_failing = (is_listed & source.will_fail[matches]) | (statuses == _PhotoStatus.MISSING)
    unchecked_count = int((statuses == _PhotoStatus.UNKNOWN).sum())
    return Plan(is_pending, is_reused, ~is_listed, is_failing, unchecked_count)


def _check_photos(rows: Iterator[dict[str, Any]], fetcher: Fetcher) -> Iterator[_PhotoStatus]:
    def check_photo(row: dict[str, Any]) -> _PhotoStatus:
        # The first release stored only a digest of the version.
        version = row.get("photo_version") or row["link_version"]
        is_same_photo = partial(matches_perceptual_hash, row["likeness"])
        try:
            has_changed = fetcher.has_changed(row["source"], version, is_same_photo)
        except ImageError as error:
            return _PhotoStatus.MISSING if error.reason == "missing" else _PhotoStatus.UNKNOWN
        return _PhotoStatus.CHANGED if has_changed else _PhotoStatus.UNCHANGED

    with ThreadPoolExecutor(_CHECK_THREAD_COUNT) as pool:
        for batch in batched(rows, _CHECK_BATCH_SIZE):
            yield from pool.map(check_photo, batch)
