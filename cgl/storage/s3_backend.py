"""The `Backend` for S3, where a directory is a key prefix."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

from cgl.storage import s3
from cgl.storage.atomic import stage_file
from cgl.storage.s3_upload import put_object, upload_file


def is_file(path: str) -> bool:
    try:
        return "/" in path and bool(s3.head_object(path))
    except FileNotFoundError:
        return False
    except PermissionError:
        # HEAD returns no error code. A listing either returns one, or shows if the key exists.
        first_entry = next(s3.list_objects(path, page_size=1), None)
        return first_entry is not None and first_entry.path == path


def path_exists(path: str) -> bool:
    return is_file(path) or next(s3.list_objects(f"{path}/", page_size=1), None) is not None


def walk_files(path: str) -> Iterator[tuple[str, str]]:
    # Consoles create a key that ends in a slash to represent an empty directory.
    return (entry for entry in s3.list_objects(f"{path}/") if not entry.path.endswith("/"))


def get_version(path: str) -> str:
    return s3.head_object(path).etag


def open_file(path: str) -> BinaryIO:
    return cast(BinaryIO, _ObjectReader(path))


def read_bytes(path: str) -> bytes:
    return s3.get_object(path)[0] or b""


def write_bytes(path: str, content: bytes) -> None:
    put_object(path, content)


def open_atomic(path: str) -> AbstractContextManager[Path]:
    return stage_file(Path(tempfile.gettempdir()), f"s3://{path}", partial(upload_file, path))


def delete_file(path: str) -> None:
    s3.call_operation("delete_object", path)


class _ObjectReader(io.RawIOBase):
    """An object as a seekable file. Reading fails if the object is replaced meanwhile."""

    def __init__(self, path: str) -> None:
        self._path, self._position = path, 0
        self._size, self._etag = s3.head_object(path)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        byte_range = f"bytes={self._position}-{end - 1}"
        content = s3.get_object(self._path, Range=byte_range, IfMatch=self._etag)[0] or b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
