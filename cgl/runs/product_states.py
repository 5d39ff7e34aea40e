"""What the source listed for each product when a run was last generated.

Candidates can outlive their product: a run keeps those that left the source, a filtered run is a
copy, and a sale ends by the clock. These states decide which candidates may still be advertised.
"""

import io
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cgl.core.ad_names import NO_PRICE
from cgl.runs.source_index import SourceIndex
from cgl.storage import Location
from cgl.storage.digest import compute_digest
from cgl.storage.parquet import read_part

STATE_DIRECTORY = "cgl-state"
_FILE_NAME = "products-v1.parquet"
# The stored names of the fields of `ProductStates`, in order.
_COLUMNS = ("keys", "statuses", "fingerprints", "price_digests", "expiry_times")


class ProductStatus(IntEnum):
    """The values are stored."""

    VALID = 0
    UNSELLABLE = 1
    INVALID = 2
    REMOVED = 3


class ProductStates(NamedTuple):
    """Arrays of shape [products]. Those of a run are sorted by key."""

    keys: np.ndarray
    statuses: np.ndarray
    fingerprints: np.ndarray
    price_digests: np.ndarray
    expiry_times: np.ndarray
    """The Unix time at which a sale starts or ends, or infinity."""

    @classmethod
    def from_source(cls, source: SourceIndex) -> "ProductStates":
        indices = np.flatnonzero(source.is_first)
        indices = indices[np.argsort(source.keys[indices])]
        statuses = np.full(len(source.keys), ProductStatus.INVALID, np.int8)
        statuses[source.is_valid] = ProductStatus.VALID
        statuses[source.is_unsellable] = ProductStatus.UNSELLABLE
        columns = (source.fingerprints, source.price_digests, source.expiry_times)
        return cls(*(column[indices] for column in (source.keys, statuses, *columns)))

    @classmethod
    def read(cls, run_directory: Location) -> "ProductStates | None":
        """Return None for a run of the first release, which stored no states."""
        file = run_directory / STATE_DIRECTORY / _FILE_NAME
        if not file.is_file():
            return None
        return cls(*(column.to_numpy() for column in read_part(file, _COLUMNS).columns))

    def look_up(self, image_ids: pa.ChunkedArray) -> "ProductStates":
        """Return the state of each id. One that the source did not list has the status REMOVED."""
        encoded = pc.dictionary_encode(image_ids.combine_chunks())
        keys = compute_keys(encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]
        return self.look_up_keys(keys)

    def look_up_keys(self, keys: np.ndarray) -> "ProductStates":
        """Like `look_up`, for the results of `compute_keys`."""
        indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_listed = self.keys[indices] == keys
        defaults = (ProductStatus.REMOVED, 0, NO_PRICE, np.inf)
        columns = zip(self[1:], defaults, strict=True)
        return ProductStates(keys, *(np.where(is_listed, c[indices], d) for c, d in columns))


def compute_keys(image_ids: Iterable[str]) -> np.ndarray:
    """Return the int64 digest of each id."""
    return np.fromiter(map(compute_digest, image_ids), np.int64)


def write_states(run_directory: Location, states: ProductStates | None) -> None:
    """Replace the states of a run atomically, or delete them if `states` is None."""
    file = run_directory / STATE_DIRECTORY / _FILE_NAME
    if states is None:
        file.delete()
        return
    buffer = io.BytesIO()
    pq.write_table(pa.table(list(states), names=list(_COLUMNS)), buffer)
    file.write_bytes(buffer.getvalue())


class Freshness(NamedTuple):
    """For each row of a table: its product's state, and boolean masks that exclude each other."""

    is_unlisted: np.ndarray
    """The product has left the source, is not sellable, or has an invalid row."""
    is_changed: np.ndarray
    is_expired: np.ndarray
    price_digests: np.ndarray
    expiry_times: np.ndarray

    @classmethod
    def from_states(cls, states: ProductStates | None, rows: pa.Table, now: float) -> "Freshness":
        """Compare `rows` with `states`. Without states, every row is current.

        Args:
            states: Those of the generated run.
            rows: Any table with the columns `image_id` and `fingerprint`.
            now: The Unix time to compare with the expiry times.
        """
        if states is None:
            none = np.zeros(len(rows), bool)
            return cls(none, none, none, np.full(len(rows), NO_PRICE), np.full(len(rows), np.inf))
        found = states.look_up(rows["image_id"])
        is_valid = found.statuses == ProductStatus.VALID
        is_same = found.fingerprints == rows["fingerprint"].to_numpy()
        is_expired = is_valid & is_same & (found.expiry_times <= now)
        return cls(
            ~is_valid, is_valid & ~is_same, is_expired, found.price_digests, found.expiry_times
        )

    @property
    def is_current(self) -> np.ndarray:
        return np.asarray(~(self.is_unlisted | self.is_changed | self.is_expired))
