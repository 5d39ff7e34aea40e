"""The version of an HTTP resource, and detection of a change without a download where possible.

A version is the `ETag`, else the `Last-Modified` date, else a hash of the content.
"""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

from urllib3.util import parse_url

from cgl.storage.access import BlockedError
from cgl.storage.digest import matches_version
from cgl.storage.http_client import Request, Response, send_request
from cgl.storage.retries import TransientError

ContentPredicate = Callable[[bytes], bool]

_CONTENT_HASH_PREFIX = "sha256:"
# `Last-Modified` has a resolution of one second, and dynamic pages set it to the current time.
_MIN_AGE_SECONDS = 2


def get_response_version(response: Response, content: bytes) -> str:
    """Return the version of a complete `response` whose body is `content`."""
    headers = response.raw.headers
    modified_at, sent_at = (_parse_date(headers.get(name)) for name in ("Last-Modified", "Date"))
    is_recent = modified_at and sent_at and sent_at - modified_at < _MIN_AGE_SECONDS
    validator = headers.get("ETag") if is_recent else _get_validator(response)
    return validator or _hash_content(content)


def _parse_date(text: str | None) -> float | None:
    """Return the POSIX time of an HTTP date, or None for any other text."""
    try:
        return parsedate_to_datetime(text or "").timestamp()
    except (ValueError, OverflowError):
        return None


def _get_validator(response: Response) -> str | None:
    return response.raw.headers.get("ETag") or response.raw.headers.get("Last-Modified")


def _hash_content(content: bytes) -> str:
    return _CONTENT_HASH_PREFIX + hashlib.sha256(content).hexdigest()


def _build_conditional_headers(version: str | int) -> dict[str, str]:
    if isinstance(version, int) or version.startswith(_CONTENT_HASH_PREFIX):
        return {}
    return {"If-Modified-Since" if _parse_date(version) else "If-None-Match": version}


@dataclass(frozen=True)
class ChangeDetector:
    """Compares URLs with stored versions.

    Attributes:
        allowed_hosts: `HOST` or `HOST:PORT` entries that may resolve to private addresses.
        max_bytes: A body of more than this counts as changed.
        hosts_without_head: Hosts whose HEAD responses give no validator. It is updated.
    """

    allowed_hosts: Collection[str]
    max_bytes: int
    hosts_without_head: set[str | None]

    def has_changed(
        self, url: str, version: str | int, is_same_content: ContentPredicate | None
    ) -> bool:
        """See `Fetcher.has_changed`. Raises OSError."""
        headers = _build_conditional_headers(version)
        # A digest gives no conditional header. A date does, but `If-Modified-Since` misses a
        # replacement by an older file, which comparing the date from HEAD detects.
        prefers_head = isinstance(version, int) or "If-Modified-Since" in headers
        is_head_rejected = False
        if prefers_head and _get_host(url) not in self.hosts_without_head:
            request = Request(url, self.allowed_hosts, "HEAD", max_attempts=1)
            try:
                validator = send_request(request, _read_validator)
            except BlockedError:
                raise
            except OSError as error:
                # Signed URLs and some servers accept only GET, which also does the retries.
                is_head_rejected = not isinstance(error, TransientError)
            else:
                if validator and matches_version(validator, version):
                    return False
                is_head_rejected, headers = not validator, {}

        def compare_response(response: Response) -> bool:
            if is_head_rejected:
                self.hosts_without_head.add(_get_host(url))
            return self._compare_response(response, version, is_same_content)

        return send_request(Request(url, self.allowed_hosts, "GET", headers), compare_response)

    def _compare_response(
        self, response: Response, version: str | int, is_same_content: ContentPredicate | None
    ) -> bool:
        validator = _get_validator(response)
        if response.raw.status == 304:
            response.drain_small_body()
            modified_at = response.raw.headers.get("Last-Modified", version)
            return bool(_parse_date(str(version))) and modified_at != version
        if validator and matches_version(validator, version):
            response.drain_small_body()
            return False
        if (content := response.read_body(self.max_bytes)) is None:
            return True
        if matches_version(_hash_content(content), version):
            return False
        # Without a validator, cgl 0.1.0 stored `Content-Length`, which identifies no content.
        has_same_length = matches_version(response.raw.headers.get("Content-Length", ""), version)
        return not (has_same_length and is_same_content and is_same_content(content))


def _read_validator(response: Response) -> str | None:
    response.drain_small_body()
    return _get_validator(response)


def _get_host(url: str) -> str | None:
    try:
        return parse_url(url).netloc
    except ValueError:
        return None
