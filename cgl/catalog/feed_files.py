"""Opens a feed: downloads and decompresses it, and decodes it to text in bounded memory."""

import codecs
import gzip
import io
import posixpath
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

import webencodings

from cgl.errors import CglError
from cgl.storage import Location
from cgl.storage.redaction import redact

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
XML_SUFFIXES = (".xml", ".rss", ".atom")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_TEXT_SUFFIXES = (*TABLE_SUFFIXES, *XML_SUFFIXES, *JSON_LINES_SUFFIXES, ".json")
FEED_SUFFIXES = (*_TEXT_SUFFIXES, ".parquet", ".xlsx", ".zip")

MAX_RECORD_LENGTH = 5_000_000
MAX_COMPRESSION_RATIO = 200
# The ratio is checked for this many decompressed bytes or more.
_RATIO_WINDOW_BYTES = 32 << 20
_MAX_WORKBOOK_METADATA_BYTES = 256 << 20
_CHUNK_BYTES = 1 << 18
_BUFFER_BYTES = 4 << 20
_GZIP_SIGNATURE = b"\x1f\x8b"
_SUFFIX_BY_SIGNATURE = {b"PK\x03\x04": ".zip", b"PAR1": ".parquet"}
_SUFFIX_BY_FIRST_CHARACTER = {"<": ".xml", "[": ".json", "{": ".json"}


@dataclass(frozen=True)
class FeedFile:
    """An open feed.

    Attributes:
        name: For messages; it holds no credentials.
        suffix: The file format.
        stream: The bytes, seekable, from the start.
        encoding: The text encoding, unless the file starts with a byte-order mark.
    """

    name: str
    suffix: str
    stream: IO[bytes]
    encoding: str | None = None

    def iterate_bytes(self) -> Iterator[bytes]:
        """Yield the content from its start in chunks, decompressed if it is gzip."""
        self.stream.seek(0)
        is_gzip = self.stream.read(2) == _GZIP_SIGNATURE
        self.stream.seek(0)
        if not is_gzip:
            yield from iter(partial(self.stream.read, _CHUNK_BYTES), b"")
            return
        decompressor, offset = gzip.GzipFile(fileobj=self.stream, mode="rb"), 0
        while window := decompressor.read(_RATIO_WINDOW_BYTES):
            _check_compression_ratio(self.name, len(window), self.stream.tell() - offset)
            offset = self.stream.tell()
            for start in range(0, len(window), _CHUNK_BYTES):
                yield window[start : start + _CHUNK_BYTES]

    def iterate_text(self, errors: str = "strict") -> Iterator[str]:
        """Yield the decoded content in chunks. `errors` is the codec's error handler."""
        codec = codecs.lookup(self.encoding or "utf-8")
        try:
            yield from webencodings.iter_decode(
                self.iterate_bytes(), webencodings.Encoding(codec.name, codec), errors
            )[0]
        except UnicodeError as error:
            raise CglError(
                f"{self.name} is not {codec.name.upper()}; save it as UTF-8, or name its encoding "
                "with --encoding (such as cp1252)"
            ) from error

    def iterate_lines(self) -> Iterator[str]:
        """Yield each line with its terminator."""
        line_count, pending = 0, ""
        for chunk in self.iterate_text():
            lines = io.StringIO(pending + chunk, newline="").readlines() or [""]
            self.check_record_length(len(lines[0]), f"line {line_count + 1}")
            pending = lines.pop()
            line_count += len(lines)
            yield from lines
        if pending:
            yield pending

    def check_record_length(self, length: int, position: str) -> None:
        """Raise CglError if the record at `position` exceeds `MAX_RECORD_LENGTH`."""
        if length > MAX_RECORD_LENGTH:
            raise CglError(
                f"{self.name}, {position} exceeds the limit of {MAX_RECORD_LENGTH:,} characters"
            )


def is_hidden(path: str) -> bool:
    """Return whether `path` is a hidden file, a backup, or an archive's or a NAS's thumbnail."""
    return path.endswith("~") or any(
        part.startswith(".") or part in ("__MACOSX", "@eaDir") for part in path.split("/")
    )


@contextmanager
def open_feed_file(file: Location, encoding: str | None = None) -> Iterator[FeedFile]:
    """Open a local or S3 file, or the one feed in it if it is a zip archive."""
    with (
        io.BufferedReader(cast(io.RawIOBase, file.open()), _BUFFER_BYTES) as stream,
        _open_member(FeedFile(str(file), file.suffix, stream, encoding)) as feed_file,
    ):
        yield feed_file


@contextmanager
def open_feed_url(
    url: str, allowed_hosts: Sequence[str], encoding: str | None = None
) -> Iterator[FeedFile]:
    """Download a feed to a temporary file, and open it as `open_feed_file` does."""
    from cgl.storage.http import download_to_file

    with tempfile.TemporaryDirectory(prefix="cgl-feed-") as directory:
        path = Path(directory, "feed")
        download = download_to_file(url, allowed_hosts, path)
        with path.open("rb") as stream:
            name, suffix = redact(url), Location(download.file_name).suffix
            if suffix not in FEED_SUFFIXES:
                suffix = _infer_suffix(FeedFile(name, "", stream, encoding))
            with _open_member(FeedFile(name, suffix, stream, encoding)) as feed_file:
                yield feed_file


def _infer_suffix(file: FeedFile) -> str:
    """Return the format of a feed whose URL names none, such as /export?format=csv."""
    if suffix := _SUFFIX_BY_SIGNATURE.get(file.stream.read(4)):
        return suffix
    head = next(file.iterate_text("replace"), "").lstrip()
    if head[:15].lower().startswith(("<!doctype html", "<html")):
        raise CglError(f"{file.name} is a web page, not a feed; it may require a login")
    return _SUFFIX_BY_FIRST_CHARACTER.get(head[:1], ".csv")


@contextmanager
def _open_member(file: FeedFile) -> Iterator[FeedFile]:
    """Validate a zip archive or workbook, and open an archive's feed. Other files pass through."""
    if file.suffix not in (".zip", ".xlsx"):
        yield file
        return
    with ExitStack() as stack:
        archive = stack.enter_context(zipfile.ZipFile(file.stream))
        members = archive.infolist()
        if file.suffix == ".xlsx" or "xl/workbook.xml" in archive.namelist():
            _check_members(file.name, members)
            _check_workbook_metadata(file.name, members)
            yield FeedFile(file.name, ".xlsx", file.stream)
            return
        member = _select_member(file.name, members)
        _check_members(file.name, [member])
        name, suffix = f"{file.name} ({member.filename})", _get_member_suffix(member)
        stream = stack.enter_context(archive.open(member))
        yield stack.enter_context(_open_member(FeedFile(name, suffix, stream, file.encoding)))


def _get_member_suffix(member: zipfile.ZipInfo) -> str:
    return posixpath.splitext(member.filename.lower())[1]


def _select_member(name: str, members: Iterable[zipfile.ZipInfo]) -> zipfile.ZipInfo:
    feeds = [
        member
        for member in members
        if _get_member_suffix(member) in (*_TEXT_SUFFIXES, ".xlsx")
        and not is_hidden(member.filename)
    ]
    # A .txt file beside another feed is a README.
    feeds = [member for member in feeds if _get_member_suffix(member) != ".txt"] or feeds
    if len(feeds) != 1:
        names = ", ".join(member.filename for member in feeds[:5]) or "none"
        raise CglError(f"{name} must contain exactly one feed file, but has: {names}")
    return feeds[0]


def _check_members(name: str, members: Sequence[zipfile.ZipInfo]) -> None:
    """Check the declared sizes, which zipfile enforces while it inflates."""
    for member in members:
        is_encrypted = member.flag_bits & 1
        if is_encrypted or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise CglError(f"{name}: {member.filename} is encrypted or not deflated; extract it")
        _check_compression_ratio(name, member.file_size, member.compress_size)


def _check_workbook_metadata(name: str, members: Sequence[zipfile.ZipInfo]) -> None:
    """Worksheets are streamed, but shared strings and styles are loaded into memory."""
    size = sum(
        member.file_size
        for member in members
        if not member.filename.startswith(("xl/worksheets/", "xl/media/"))
    )
    if size > _MAX_WORKBOOK_METADATA_BYTES:
        raise CglError(
            f"{name} has over {_MAX_WORKBOOK_METADATA_BYTES:,} bytes of text; save it as CSV"
        )


def _check_compression_ratio(name: str, size: int, compressed_size: int) -> None:
    if size >= _RATIO_WINDOW_BYTES and size > MAX_COMPRESSION_RATIO * compressed_size:
        raise CglError(
            f"{name} exceeds the compression ratio limit of {MAX_COMPRESSION_RATIO}:1; "
            "if it is a real feed, extract it first"
        )
