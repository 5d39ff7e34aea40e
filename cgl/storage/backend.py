"""The operations that `Location` delegates to the local file system or to S3."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO, Protocol


class MissingBucketError(OSError):
    """Not a FileNotFoundError, which callers interpret as a key that does not exist yet."""


class Backend(Protocol):
    """Implemented by the modules `local_backend` and `s3_backend`. `path` is `Location.path`."""

    def is_file(self, path: str) -> bool: ...

    def path_exists(self, path: str) -> bool: ...

    def walk_files(self, path: str) -> Iterator[tuple[str, str]]:
        """Yield the path and version of each file below a directory, in a stable order."""

    def get_version(self, path: str) -> str: ...

    def open_file(self, path: str) -> BinaryIO: ...

    def read_bytes(self, path: str) -> bytes: ...

    def write_bytes(self, path: str, content: bytes) -> None: ...

    def open_atomic(self, path: str) -> AbstractContextManager[Path]: ...

    def delete_file(self, path: str) -> None: ...
