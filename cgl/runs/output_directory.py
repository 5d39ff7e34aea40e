"""The public directory of ads and their tables. It holds no state and no secret."""

import hashlib
import io
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cgl.core.ad_names import (
    ADS_TABLE,
    WIREFRAMES_TABLE,
    is_content_addressed,
    is_wireframe_name,
    matches_content,
)
from cgl.core.progress import noop
from cgl.errors import UsageError
from cgl.runs.ad_tables import (
    ADS_HEADER_START,
    GOOGLE_FEED,
    GOOGLE_HEADER,
    META_FEED,
    META_HEADER_START,
    AdRow,
    AdsTableWriter,
    GoogleFeedWriter,
    MetaFeedWriter,
    read_ad_rows,
)
from cgl.storage import Location
from cgl.storage.atomic import TEMP_FILE_PATTERN
from cgl.storage.lease import acquire_lease

# What `create_probe_files` leaves if its process is killed.
_PROBE_FILE_PATTERN = re.compile(r"\.cgl-\w{8}")


class OutputDirectory:
    """The ads of a directory, or its wireframes. Only one from `open_locked` may write.

    Args:
        location: The directory.
        is_wireframe: Selects the wireframes and their table.
        url_prefix: The URL at which the directory is served.
    """

    def __init__(self, location: Location, is_wireframe: bool, url_prefix: str | None) -> None:
        self.location, self._is_wireframe, self._url_prefix = location, is_wireframe, url_prefix
        self.table = location / (WIREFRAMES_TABLE if is_wireframe else ADS_TABLE)
        self._check_lease: Callable[[], None] = noop
        if location.is_file():
            raise UsageError(f"{location} is a file; the ads need a directory")
        headers = {self.table.name: ADS_HEADER_START}
        if not is_wireframe:
            headers |= {META_FEED: META_HEADER_START, GOOGLE_FEED: GOOGLE_HEADER}
        for name, header in headers.items():
            require_header(location / name, header)

    @contextmanager
    def open_locked(self) -> Iterator[None]:
        """Exclude other writers, and delete the temporary files that a killed one left."""
        with acquire_lease(self.location) as self._check_lease:
            # The temporary file of an upload is not on S3.
            for name in () if self.location.on_s3 else self._list_names():
                if TEMP_FILE_PATTERN.fullmatch(name) or _PROBE_FILE_PATTERN.fullmatch(name):
                    (self.location / name).delete()
            yield

    def list_images(self) -> Iterator[str]:
        """Yield the content-addressed file names, listed in the table or not."""
        for name in self._list_names():
            if is_content_addressed(name) and is_wireframe_name(name) == self._is_wireframe:
                yield name

    def read_rows(self) -> Iterator[AdRow]:
        """Yield the rows of the live table, if there is one."""
        if self.table.is_file():
            with (
                self.table.open_stream() as stream,
                io.TextIOWrapper(stream, "utf-8", newline="") as text,
            ):
                yield from read_ad_rows(text)

    def read_columns(self) -> list[str]:
        """Return the columns of the live table after `id`."""
        with self.table.open_stream() as stream:
            return stream.readline().decode().strip().split(",")[1:]

    def switch_tables(self, columns: Sequence[str], rows: Iterable[AdRow]) -> None:
        """Replace each table atomically, `ads.csv` last. One with the same content is not written.

        Args:
            columns: The table's columns after `id`.
            rows: Its rows, in order. Their files must exist.
        """
        feed_names = [] if self._is_wireframe else [META_FEED, GOOGLE_FEED]
        with tempfile.TemporaryDirectory() as scratch:
            self._write_tables(Path(scratch), columns, rows)
            for name in (*feed_names, self.table.name):
                self._check_lease()
                if (new_file := Path(scratch, name)).exists():
                    _replace_if_different(self.location / name, new_file)
                else:
                    # Without a URL prefix, an earlier feed would keep listing superseded ads.
                    (self.location / name).delete()

    def delete_image(self, name: str) -> bool:
        """Delete a file if it has the bytes that cgl wrote under `name`, and return whether."""
        file = self.location / name
        is_own_file = matches_content(name, file.read_bytes())
        if is_own_file:
            file.delete()
        return is_own_file

    def _write_tables(self, scratch: Path, columns: Sequence[str], rows: Iterable[AdRow]) -> None:
        with ExitStack() as stack:

            def open_file(name: str) -> io.TextIOWrapper:
                return stack.enter_context((scratch / name).open("w", encoding="utf-8", newline=""))

            prefix = self._url_prefix
            writers = [AdsTableWriter(open_file(self.table.name), columns, prefix).write_row]
            if prefix and not self._is_wireframe:
                writers.append(MetaFeedWriter(open_file(META_FEED), columns, prefix).write_row)
                writers.append(GoogleFeedWriter(open_file(GOOGLE_FEED), columns, prefix).write_row)
            for row in rows:
                for write_row in writers:
                    write_row(row)

    def _list_names(self) -> Iterator[str]:
        if self.location.on_s3:
            files = (file.location for file in self.location.walk_files())
            yield from (file.name for file in files if file.parent == self.location)
        elif self.location.exists():
            # `Location.walk_files` would descend into subdirectories, and stat every file.
            with os.scandir(self.location.path) as entries:
                yield from (entry.name for entry in entries)


def require_header(file: Location, expected_start: str) -> None:
    """Raise UsageError if `file` exists and does not start as cgl writes it."""
    if file.is_file():
        with file.open_stream() as stream:
            if stream.read(len(expected_start)) != expected_start.encode():
                raise UsageError(f"{file} was not written by cgl; give another OUT")


def _replace_if_different(file: Location, new_file: Path) -> None:
    if file.is_file():
        with file.open_stream() as old, new_file.open("rb") as new:
            digests = {hashlib.file_digest(s, "sha256").digest() for s in (old, new)}  # type: ignore[call-overload]
        if len(digests) == 1:
            return
    with file.open_atomic() as temp_file:
        shutil.copyfile(new_file, temp_file)
