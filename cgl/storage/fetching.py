"""Fetching a photo's bytes from a local path, S3 or HTTP. A failure becomes an ImageError."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from cgl.errors import ImageError, UsageError
from cgl.storage.access import BlockedError, check_bucket_access
from cgl.storage.backend import MissingBucketError
from cgl.storage.digest import matches_version
from cgl.storage.exhaustion import check_file_descriptors
from cgl.storage.location import S3_SCHEME, Location, PathLike
from cgl.storage.prefetch import map_with_prefetch
from cgl.storage.redaction import redact

MAX_FILE_BYTES = 500_000_000
_MAX_CONCURRENT_FETCHES = 12
_ERROR_REASONS = (
    ((FileNotFoundError, MissingBucketError), "missing"),
    (PermissionError, "forbidden"),
    (BlockedError, "blocked"),
    (OSError, "unreachable"),
)


class FetchedFile(NamedTuple):
    """`version` changes with the content. It is "" for a local file."""

    content: bytes
    version: str


def is_http_url(uri: str) -> bool:
    return bool(re.match("https?://", uri, re.IGNORECASE))


def read_photo_file(path: PathLike) -> FetchedFile:
    """Read a local or S3 file that the user named, without access checks. Raises ImageError."""
    location = Location.parse(path)
    with _translate_errors():
        if location.on_s3:
            from cgl.storage import s3

            return _check_file_size(*s3.get_object(location.path, MAX_FILE_BYTES))
        status = os.stat(location.path)
        if not stat.S_ISREG(status.st_mode):
            raise ImageError("not_an_image", redact(f"{location} is not a file"))
        is_within_limit = status.st_size <= MAX_FILE_BYTES
        return _check_file_size(location.read_bytes() if is_within_limit else None, "")


class Fetcher:
    """Fetches the image URIs of a catalog, which may come from a third party.

    Args:
        allowed_hosts: `HOST` or `HOST:PORT` entries that may resolve to private addresses.
        allowed_buckets: The only buckets that may be read. Include the source's own bucket.
    """

    def __init__(
        self, allowed_hosts: Collection[str] = (), allowed_buckets: Collection[str] = ()
    ) -> None:
        self._allowed_hosts, self._allowed_buckets = allowed_hosts, allowed_buckets
        self._hosts_without_head: set[str | None] = set()
        self._prefetched: dict[tuple[str, ...], Iterator[FetchedFile | ImageError]] = {}

    def fetch_file(self, uri: str) -> FetchedFile:
        """Return the content and version at `uri`. Raises ImageError."""
        with _translate_errors():
            if is_http_url(uri):
                from cgl.storage.http import download_url

                return _check_file_size(*download_url(uri, self._allowed_hosts, MAX_FILE_BYTES))
            location = self._parse_allowed_location(uri)
        if location.on_s3:
            from cgl.storage import s3

            s3.enable_outage_retries()
        return read_photo_file(location)

    def has_changed(
        self,
        uri: str,
        version: str | int,
        is_same_content: Callable[[bytes], bool] | None = None,
    ) -> bool:
        """Return whether the file at `uri` differs from `version`. It is thread-safe.

        An unchanged file costs one request without a body, unless its server sends no validator.

        Args:
            uri: An HTTP(S) or s3:// URI.
            version: An earlier `FetchedFile.version`, which allows a conditional request, or its
                `compute_digest`, as in a run's `link_version`, which is compared by HEAD.
            is_same_content: Decides from the downloaded content when `version` is a content
                length that still matches. cgl 0.1.0 stored those for servers without validators.
                Without it, such a file counts as changed.

        Raises:
            ImageError: If the current version cannot be determined.
        """
        with _translate_errors():
            if is_http_url(uri):
                from cgl.storage.http_versions import ChangeDetector

                detector = ChangeDetector(
                    self._allowed_hosts, MAX_FILE_BYTES, self._hosts_without_head
                )
                return detector.has_changed(uri, version, is_same_content)
            return not matches_version(self._parse_allowed_location(uri).get_version(), version)

    def check_s3_access(self, uris: Sequence[str]) -> None:
        """Fail early if a job's first `uris` are all on S3 and none of them can be read.

        Raises:
            UsageError: If none is in an allowed bucket.
            OSError: If the credentials are invalid or the store is unreachable.
        """
        if not uris or not all(uri.startswith(S3_SCHEME) for uri in uris):
            return None
        from cgl.storage import s3

        errors = []
        for uri in uris:
            try:
                return s3.check_store_access(self._parse_allowed_location(uri).bucket)
            except BlockedError as error:
                errors.append(redact(str(error)))
        raise UsageError(f"the source's s3:// images are blocked: {errors[0]}")

    def prefetch_files(self, uris: Sequence[str]) -> None:
        """Start the first downloads of a later `fetch_all` call with the same `uris`."""
        self._prefetched[tuple(uris)] = self._start_fetches(uris)

    def fetch_all(self, uris: Sequence[str]) -> Iterator[FetchedFile | ImageError]:
        """Yield a result for each of `uris` in order, while later ones download."""
        return self._prefetched.pop(tuple(uris), None) or self._start_fetches(uris)

    def _start_fetches(self, uris: Sequence[str]) -> Iterator[FetchedFile | ImageError]:
        if all(uri.startswith("/") for uri in uris):
            return map(self._try_fetch, uris)
        return map_with_prefetch(self._try_fetch, uris, _MAX_CONCURRENT_FETCHES)

    def _try_fetch(self, uri: str) -> FetchedFile | ImageError:
        try:
            return self.fetch_file(uri)
        except ImageError as error:
            return error

    def _parse_allowed_location(self, uri: str) -> Location:
        try:
            location = Location.parse(uri)
        except UsageError as error:
            raise BlockedError(str(error)) from None
        if location.on_s3:
            check_bucket_access(location, self._allowed_buckets)
        return location


def _check_file_size(content: bytes | None, version: str) -> FetchedFile:
    if content is None:
        raise ImageError("too_large", f"the file has over {MAX_FILE_BYTES:,} bytes")
    return FetchedFile(content, version)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ImageError("out_of_memory", "out of memory while reading the file") from None
    except OSError as error:
        check_file_descriptors(error)
        reason = next(reason for kinds, reason in _ERROR_REASONS if isinstance(error, kinds))
        cause = "does not exist" if reason == "missing" else f"cannot be read: {error.strerror}"
        message = f"{error.filename} {cause}" if error.filename else str(error)
        # A malformed signed URL is treated as a path or key, which `error` quotes unredacted.
        raise ImageError(reason, redact(message)) from None
