"""The inputs that every part receives."""

import os
from pathlib import Path
from typing import NamedTuple

from cgl.catalog.sources import list_photos
from cgl.storage import Location

JOBS_DIRECTORY = Path(__file__).parents[1] / "jobs"


class BenchmarkContext(NamedTuple):
    """The command line's options, and an empty directory that is deleted after the part."""

    data_directory: Path
    scratch_directory: Path
    model: str
    scale: float

    def list_photos(self, subdirectory: str) -> list[Path]:
        """Return the photos under `subdirectory` of the data directory, at any depth."""
        photos = list_photos(Location.parse(self.data_directory / subdirectory))
        return [Path(photo.path) for photo in photos.values()]

    def sample_photos(self, subdirectory: str, fraction: float = 1) -> list[Path]:
        """Return `fraction` times `--scale` of the photos, evenly spaced and at most all."""
        photos = self.list_photos(subdirectory)
        count = min(len(photos), self.scale_count(round(len(photos) * fraction)))
        return [photos[index * len(photos) // count] for index in range(count)]

    def scale_count(self, count: int, min_count: int = 1) -> int:
        """Multiply an input size by `--scale`."""
        return max(min_count, round(count * self.scale))


def count_cores() -> int:
    return len(os.sched_getaffinity(0))
