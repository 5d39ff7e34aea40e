"""Random access to stored posters, and their split into training and validation."""

import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow.compute as pc

from cgl.datasets.poster_store import POSTERS, list_data_directories
from cgl.errors import CglError
from cgl.storage import Location
from cgl.storage.parquet import list_parts, open_part

_VALIDATION_STRIDE = 50
_MAX_VALIDATION_POSTERS = 256


@dataclass(frozen=True)
class PosterIndex:
    files: list[Location]
    row_locations: np.ndarray
    """[N, 3]: each poster's file, row group, and row within that group."""
    training_indices: np.ndarray
    validation_indices: np.ndarray
    oversized_ids: list[str]
    """The photo ids of the posters that have more elements than the generator has slots."""

    @classmethod
    def from_directory(cls, data_directory: Location, slot_count: int) -> Self:
        """Index every poster below `data_directory`, without reading its images.

        One with more than `slot_count` elements is skipped, unless it has roles.
        """
        files = [
            file
            for directory in list_data_directories(data_directory)
            for file in list_parts(directory / POSTERS)
        ]
        row_locations, photo_ids, element_counts = [], [], []
        for file_index, file in enumerate(files):
            with open_part(file) as part:
                for group in range(part.num_row_groups):
                    row_count = part.metadata.row_group(group).num_rows
                    row_locations += [(file_index, group, row) for row in range(row_count)]
                columns = ["layouts.list.element.list.element.pinned", "ads.list.element.width"]
                table = part.read(["photo_id", *columns])
            photo_ids += table["photo_id"].to_pylist()
            layouts = table["layouts"].combine_chunks()
            max_lengths = np.zeros(len(table), int)
            lengths = np.asarray(pc.list_value_length(layouts.flatten()))
            np.maximum.at(max_lengths, np.asarray(pc.list_parent_indices(layouts)), lengths)
            if "ads" in table.column_names:
                max_lengths[np.asarray(table["ads"].is_valid())] = 0
            element_counts += max_lengths.tolist()
        is_usable = np.array(element_counts) <= slot_count
        if not is_usable.any():
            raise CglError(
                f"{data_directory} has no poster of {slot_count} elements or fewer "
                "(generator.slots)"
            )
        return cls(
            files,
            np.array(row_locations, np.int32),
            *_split_posters(photo_ids, is_usable),
            [photo_ids[index] for index in np.flatnonzero(~is_usable)],
        )

    def read_rows(self, indices: np.ndarray) -> list[dict[str, Any]]:
        """Return the posters at `indices`, in that order. Each row group is read once."""
        rows_by_location = {}
        locations = np.unique(self.row_locations[indices], axis=0)
        for file in np.unique(locations[:, 0]):
            file_locations = locations[locations[:, 0] == file]
            with open_part(self.files[file]) as part:
                for group in np.unique(file_locations[:, 1]):
                    offsets = file_locations[file_locations[:, 1] == group, 2]
                    table = part.read_row_group(int(group), use_threads=False).take(offsets)
                    for offset, row in zip(offsets, table.to_pylist(), strict=True):
                        rows_by_location[file, group, offset] = row
        return [rows_by_location[tuple(location)] for location in self.row_locations[indices]]


def _split_posters(photo_ids: list[str], is_usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return training and validation indices. A hash keeps each photo in one split permanently."""
    hashes = np.array([zlib.crc32(photo_id.encode()) for photo_id in photo_ids])
    is_validation = hashes % _VALIDATION_STRIDE == 0
    training = np.flatnonzero(is_usable & ~is_validation)
    validation = np.flatnonzero(is_usable & is_validation)
    if not len(training) or not len(validation):
        # The data set is too small to split.
        training = validation = np.flatnonzero(is_usable)
    return training, np.random.default_rng(0).permutation(validation)[:_MAX_VALIDATION_POSTERS]
