"""One path type for local paths and s3:// URIs."""

import gzip
import io
import json
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from cgl.errors import UsageError
from cgl.storage import local_backend
from cgl.storage.backend import Backend
from cgl.storage.redaction import redact

S3_SCHEME = "s3://"
_STREAM_BUFFER_BYTES = 4 << 20


@dataclass(frozen=True, slots=True)
class Location:
    """A file or directory. `path` is absolute or starts with the bucket, and is not URL-encoded."""

    path: str
    on_s3: bool = False

    @classmethod
    def parse(cls, path: "PathLike") -> "Location":
        """Parse a local path or an s3:// URI. Raises UsageError for any other URI."""
        if isinstance(path, Location):
            return path
        text = os.fspath(path)
        if re.match(r"s3://[^/]*:[^@]*@|s3://.*[?&](X-Amz-)?Signature=", text):
            raise UsageError(
                f"{redact(text)!r} contains credentials or a signature; an s3:// URI takes "
                "neither, and uses the AWS credential chain"
            )
        if text.startswith(S3_SCHEME):
            return cls(text.removeprefix(S3_SCHEME).rstrip("/"), on_s3=True)
        if re.match(r"\w+://", text) or not text:
            raise UsageError(f"{redact(text)!r} is neither a local path nor an s3:// URI")
        return cls(os.path.abspath(os.path.expanduser(text)))

    def __str__(self) -> str:
        return S3_SCHEME + self.path if self.on_s3 else self.path

    def __truediv__(self, name: str) -> "Location":
        return Location(posixpath.join(self.path, name), self.on_s3)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def suffix(self) -> str:
        """The extension in lower case, ignoring a trailing `.gz`."""
        return posixpath.splitext(self.name.lower().removesuffix(".gz"))[1]

    @property
    def parent(self) -> "Location":
        return Location(posixpath.dirname(self.path), self.on_s3)

    @property
    def bucket(self) -> str:
        """The bucket name, or "" for a local path."""
        return self.path.partition("/")[0] if self.on_s3 else ""

    def resolve(self, reference: str) -> "Location":
        """Resolve a relative path, absolute path or URI against this directory."""
        if "://" in reference or reference.startswith(("/", "~/")):
            return Location.parse(reference)
        return Location(posixpath.normpath(posixpath.join(self.path, reference)), self.on_s3)

    def get_relative_path(self, directory: "Location") -> str:
        """Return the path relative to `directory`, or the name if this is `directory` itself."""
        return self.path[len(directory.path) :].removeprefix("/") or self.name

    def is_within(self, directory: "Location") -> bool:
        prefix = directory.path.rstrip("/") + "/"
        return self.on_s3 == directory.on_s3 and self.path.startswith(prefix)

    def resolve_symlinks(self) -> "Location":
        return self if self.on_s3 else Location(os.path.realpath(self.path))

    def is_file(self) -> bool:
        return self._get_backend().is_file(self.path)

    def exists(self) -> bool:
        return self._get_backend().path_exists(self.path)

    def list_files(self, suffix: str = "") -> list["Location"]:
        """Return the locations from `walk_files` whose path ends with `suffix`."""
        return [file.location for file in self.walk_files() if file.location.path.endswith(suffix)]

    def walk_files(self) -> Iterator["ListedFile"]:
        """Yield every file below this directory, or this file itself, in a stable order."""
        if self.is_file():
            yield ListedFile(self, self.get_version())
            return
        for path, version in self._get_backend().walk_files(self.path):
            yield ListedFile(Location(path, self.on_s3), version)

    def get_version(self) -> str:
        """Return a string that changes when the file does, or "" for a missing local file."""
        return self._get_backend().get_version(self.path)

    def open(self) -> BinaryIO:
        """Open the file for random-access reading."""
        return self._get_backend().open_file(self.path)

    @contextmanager
    def open_stream(self) -> Iterator[BinaryIO]:
        """Open the file for sequential reading. A `.gz` file is decompressed."""
        with io.BufferedReader(cast(io.RawIOBase, self.open()), _STREAM_BUFFER_BYTES) as file:
            is_compressed = self.name.lower().endswith(".gz")
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file) if is_compressed else file)

    def read_bytes(self) -> bytes:
        return self._get_backend().read_bytes(self.path)

    def write_bytes(self, content: bytes) -> None:
        """Create or replace the file atomically."""
        self._get_backend().write_bytes(self.path, content)

    def write_json(self, content: Mapping[str, Any]) -> None:
        self.write_bytes(json.dumps(content, indent=2).encode() + b"\n")

    def open_atomic(self) -> AbstractContextManager[Path]:
        """Provide a temporary local path, which replaces this file when the block succeeds."""
        return self._get_backend().open_atomic(self.path)

    def delete(self) -> None:
        """Delete the file, if it exists."""
        self._get_backend().delete_file(self.path)

    def _get_backend(self) -> Backend:
        if not self.on_s3:
            return local_backend
        # boto3 is slow to import, and most calls are local.
        from cgl.storage import s3_backend

        return s3_backend


PathLike = str | os.PathLike[str] | Location


class ListedFile(NamedTuple):
    location: Location
    version: str
