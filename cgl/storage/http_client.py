"""HTTP(S) requests for third-party URLs: address checks, redirects, retries and body limits."""

import base64
import socket
import string
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import quote, unquote_to_bytes, urljoin

import urllib3
from urllib3 import exceptions
from urllib3.util import Url, parse_url

from cgl.storage.access import BlockedError, is_public_address
from cgl.storage.exhaustion import check_file_descriptors
from cgl.storage.redaction import redact
from cgl.storage.retries import HostThrottle, TransientError, call_with_retries

CHUNK_BYTES = 1 << 18
_DEFAULT_PORTS = {"http": 80, "https": 443}
_CONNECT_TIMEOUT_SECONDS = 5
_DNS_CACHE_SECONDS = 60
_MAX_REDIRECTS = 5
_MAX_ADDRESSES = 3
# Their product bounds the idle sockets, below the usual limit of 1,024 file descriptors.
_MAX_POOLS, _MAX_POOL_CONNECTIONS = 16, 32
# Reading a body of this size costs less than a new connection.
_MAX_DRAINED_BYTES = 1 << 16
_FAILURE_DESCRIPTIONS = (
    (exceptions.SSLError, "TLS failed; the certificate may be expired or untrusted"),
    (exceptions.NewConnectionError, "the connection failed"),
    (exceptions.TimeoutError, "the request timed out"),
    (Exception, "the response is truncated or corrupt"),
)
_STATUS_ERRORS = {
    401: PermissionError,
    403: PermissionError,
    404: FileNotFoundError,
    410: FileNotFoundError,
}
_throttle = HostThrottle()


@dataclass(frozen=True)
class Request:
    """`timeout_seconds` limits one attempt; `read_timeout_seconds` limits one socket read."""

    url: str = field(repr=False)
    allowed_hosts: Collection[str]
    method: str = "GET"
    conditional_headers: Mapping[str, str] = field(default_factory=dict)
    timeout_seconds: float = 60
    read_timeout_seconds: float = 15
    max_attempts: int = 4


@dataclass(frozen=True)
class Response:
    """A response whose body is unread. `url` is the final one, after redirects."""

    raw: urllib3.BaseHTTPResponse
    url: Url = field(repr=False)
    deadline: float

    def iter_chunks(self) -> Iterator[bytes]:
        """Yield the decoded body. Raise OSError after `deadline`."""
        while chunk := self.raw.read1(CHUNK_BYTES, decode_content=True):
            self.check_deadline()
            yield chunk

    def check_deadline(self) -> None:
        if time.monotonic() > self.deadline:
            raise OSError(f"{redact(self.url.url)}: the download exceeded its time limit")

    def read_body(self, max_bytes: int) -> bytes | None:
        """Return the decoded body, or None if it has more than `max_bytes` bytes."""
        if (self.raw.length_remaining or 0) > max_bytes:
            return None
        content = bytearray()
        for chunk in self.iter_chunks():
            content += chunk
            if len(content) > max_bytes:
                return None
        return bytes(content)

    def release_connection(self) -> None:
        """Return the connection to its pool. One with unread data is closed first."""
        if not self.raw.isclosed():  # type: ignore[attr-defined]
            self.raw.close()
        self.raw.release_conn()

    def drain_small_body(self) -> None:
        """Discard a body of up to _MAX_DRAINED_BYTES, which keeps the connection reusable."""
        with suppress(OSError, exceptions.HTTPError):
            self.read_body(_MAX_DRAINED_BYTES)


def send_request[Result](request: Request, read_response: Callable[[Response], Result]) -> Result:
    """Send `request`, following redirects and retrying transient failures.

    Args:
        request: The request. Each redirect target passes the same address check as its URL.
        read_response: Called with a response of status 200, or 304 to a conditional request.
            It is called again if reading the body fails transiently.

    Raises:
        OSError: With a message that contains no password or signature.
    """

    def attempt_request() -> Result:
        # The causes are suppressed because their messages may quote the whole URL.
        try:
            return _follow_redirects(request, read_response)
        except ValueError:
            # Its password cannot be told from its host, so no part of the URL is shown.
            raise FileNotFoundError(
                "the URL is not valid, or has a bare / ? or # in its password"
            ) from None
        except socket.gaierror:
            # The resolver reports EMFILE as an unknown name. This call raises it undisguised.
            socket.socket().close()
            raise TransientError("the URL's host name cannot be resolved") from None
        except (exceptions.HTTPError, EOFError) as error:
            check_file_descriptors(error)
            cause = next(text for kind, text in _FAILURE_DESCRIPTIONS if isinstance(error, kind))
            raise TransientError(f"{redact(request.url)}: {cause}") from None

    return call_with_retries(attempt_request, max_attempts=request.max_attempts)


def _follow_redirects[Result](
    request: Request, read_response: Callable[[Response], Result]
) -> Result:
    url, remaining_seconds = parse_url(request.url), request.timeout_seconds
    for _ in range(_MAX_REDIRECTS + 1):
        # Time spent waiting for `Retry-After` does not count toward the timeout.
        _throttle.wait_for_host(url.netloc or "")
        deadline = time.monotonic() + remaining_seconds
        response = Response(_open_url(url, request), url, deadline)
        try:
            if not (target := response.raw.get_redirect_location()):
                _check_status(response, request)
                return read_response(response)
            response.drain_small_body()
        finally:
            response.release_connection()
        url, remaining_seconds = _resolve_redirect(url, target), deadline - time.monotonic()
    raise OSError(f"{redact(request.url)} redirects more than {_MAX_REDIRECTS} times")


def _resolve_redirect(url: Url, target: str) -> Url:
    """Credentials follow a redirect only within an origin, or from its HTTP to its HTTPS form."""
    # Headers are decoded as Latin-1, but servers send unescaped UTF-8 in `Location`.
    resolved = parse_url(
        urljoin(url._replace(auth=None).url, quote(target, string.punctuation, "latin-1"))
    )
    is_same_origin = resolved.netloc == url.netloc and resolved.scheme in (url.scheme, "https")
    return resolved._replace(auth=resolved.auth or (url.auth if is_same_origin else None))


def _open_url(url: Url, request: Request) -> urllib3.BaseHTTPResponse:
    if url.scheme not in _DEFAULT_PORTS or not url.host:
        raise BlockedError(f"{redact(url.url)} is not an HTTP(S) URL")
    host, port = url.host.strip("[]"), url.port or _DEFAULT_PORTS[url.scheme]
    addresses = _resolve_host(host, port, time.monotonic() // _DNS_CACHE_SECONDS)
    host_names = {host, url.host, f"{url.host}:{port}"}
    is_allowed = not host_names.isdisjoint(map(str.lower, request.allowed_hosts))
    if not is_allowed and not all(map(is_public_address, addresses)):
        raise BlockedError(f"{url.host} is not a public address; --allow-host {host} permits it")
    headers = {"User-Agent": "cgl", "Host": url.netloc or host, **request.conditional_headers}
    if url.auth:
        credentials = unquote_to_bytes(url.auth if ":" in url.auth else f"{url.auth}:")
        headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"

    def send_to_address(address: str) -> urllib3.BaseHTTPResponse:
        return _get_pool(url.scheme, host, address, port).urlopen(
            request.method,
            url.request_uri,
            headers=headers,
            retries=False,
            redirect=False,
            assert_same_host=False,
            timeout=urllib3.Timeout(
                connect=_CONNECT_TIMEOUT_SECONDS, read=request.read_timeout_seconds
            ),
            preload_content=False,
        )

    for address in addresses[:-1][: _MAX_ADDRESSES - 1]:
        with suppress(exceptions.ConnectTimeoutError):
            return send_to_address(address)
    return send_to_address(addresses[-1])


@lru_cache(maxsize=256)
def _resolve_host(host: str, port: int, cache_period: float) -> tuple[str, ...]:
    """`cache_period` is only a cache key, whose change expires the entry."""
    records = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return tuple(dict.fromkeys(str(record[4][0]) for record in records))


@lru_cache(maxsize=_MAX_POOLS)
def _get_pool(scheme: str, host: str, address: str, port: int) -> urllib3.HTTPConnectionPool:
    """The pool connects to the checked `address`, so DNS rebinding cannot bypass the check."""
    if scheme == "http":
        return urllib3.HTTPConnectionPool(address, port, maxsize=_MAX_POOL_CONNECTIONS)
    return urllib3.HTTPSConnectionPool(
        address, port, maxsize=_MAX_POOL_CONNECTIONS, server_hostname=host, assert_hostname=host
    )


def _check_status(response: Response, request: Request) -> None:
    status, host = response.raw.status, response.url.netloc or ""
    if status == 200 or (status == 304 and request.conditional_headers):
        _throttle.record_success(host)
        return
    message = f"{redact(response.url.url)} returned HTTP status {status}"
    # 501 means that the method is not implemented, which no retry changes.
    if status in (408, 429) or (status >= 500 and status != 501):
        _throttle.record_failure(host, response.raw.headers.get("Retry-After"))
        raise TransientError(message)
    response.drain_small_body()
    raise _STATUS_ERRORS.get(status, OSError)(message)
