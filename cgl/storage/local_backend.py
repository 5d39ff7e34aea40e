"""The `Backend` for the local file system."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from cgl.storage.atomic import stage_file


def is_file(path: str) -> bool:
    return os.path.isfile(path)


def path_exists(path: str) -> bool:
    return os.path.exists(path)


def walk_files(path: str, ancestors: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Symbolic links to directories are followed, unless they lead to one of `ancestors`."""
    if not os.path.isdir(path) or (real_path := os.path.realpath(path)) in ancestors:
        return
    for name in sorted(os.listdir(path)):
        if os.path.isdir(child := os.path.join(path, name)):
            yield from walk_files(child, (*ancestors, real_path))
        else:
            yield child, get_version(child)


def get_version(path: str) -> str:
    """Return the size and modification time, or "" if the file is inaccessible."""
    try:
        status = os.stat(path)
    except OSError:
        # Reading the file reports the cause.
        return ""
    return f"{status.st_size}-{status.st_mtime_ns}"


def open_file(path: str) -> BinaryIO:
    return Path(path).open("rb")


def read_bytes(path: str) -> bytes:
    return Path(path).read_bytes()


def write_bytes(path: str, content: bytes) -> None:
    with open_atomic(path) as temp_path:
        temp_path.write_bytes(content)


def open_atomic(path: str) -> AbstractContextManager[Path]:
    return stage_file(Path(path).parent, path, lambda temp_path: temp_path.replace(path))


def delete_file(path: str) -> None:
    Path(path).unlink(missing_ok=True)
