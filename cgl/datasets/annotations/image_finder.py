"""Finding a poster's image file by its base name, in a directory tree."""

import posixpath
import unicodedata
from collections import defaultdict
from urllib.parse import unquote

from cgl.catalog.feed_files import is_hidden
from cgl.catalog.sources import PHOTO_SUFFIXES
from cgl.errors import CglError, ImageError
from cgl.storage import ListedFile, Location

_CGL_INPAINTED = "_mask002"
_PKU_INPAINTED, _PKU_ORIGINAL = "inpainted_poster", "original_poster"


def is_inpainted_name(path: str) -> bool:
    """Return whether `path` follows CGL's or PKU's naming of inpainted posters."""
    *directories, name = _split_path(path)
    return (
        posixpath.splitext(name)[0].endswith(_CGL_INPAINTED) or _PKU_INPAINTED in directories[-1:]
    )


def _split_path(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")


def _get_base_stem(path: str) -> str:
    """Return the stem that a poster and its inpainted version have in common."""
    *directories, name = _split_path(path)
    stem = posixpath.splitext(name)[0].removesuffix(_CGL_INPAINTED)
    return stem.removesuffix("_mask") if _PKU_INPAINTED in directories[-1:] else stem


class ImageFinder:
    """An index of the images under `directory`."""

    def __init__(self, directory: Location) -> None:
        if not directory.exists():
            raise CglError(f"{directory} does not exist")
        self._directory = directory
        self._by_stem: dict[str, list[ListedFile]] = defaultdict(list)
        for file in directory.walk_files():
            path = file.location.get_relative_path(directory)
            if posixpath.splitext(path)[1].lower() in PHOTO_SUFFIXES and not is_hidden(path):
                self._by_stem[_get_base_stem(file.location.path)].append(file)

    def find_image(
        self, name: str, annotation_directory: Location, prefer_inpainted: bool
    ) -> ListedFile:
        """Return the file that best matches `name`. Raise ImageError if there is none, or a tie.

        Args:
            name: The image's path in the annotations.
            annotation_directory: Among equal matches, the file nearest to it is chosen.
            prefer_inpainted: Whether to choose the inpainted version over the original.
        """
        files = self._by_stem.get(_get_base_stem(name)) or self._by_stem.get(
            _get_base_stem(unquote(name))
        )
        if not files:
            raise ImageError("missing", f"no such image under {self._directory}; see --images")
        name_parts = _split_path(name)

        def score_match(file: ListedFile) -> tuple[int, ...]:
            parts = _split_path(file.location.path)
            return (
                is_inpainted_name(file.location.path) == prefer_inpainted,
                parts[-2] == _PKU_ORIGINAL,
                _count_common_prefix(parts[-2::-1], name_parts[-2::-1]),
                parts[-1] == name_parts[-1],
                _count_common_prefix(parts, _split_path(annotation_directory.path)),
                file.location == annotation_directory / name,
                file.location == self._directory / name,
            )

        best, *others = sorted(files, key=score_match, reverse=True)
        if others and score_match(others[0]) == score_match(best):
            raise ImageError("ambiguous", f"both {best.location} and {others[0].location} match")
        return best


def _count_common_prefix(first: list[str], second: list[str]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))
