"""The HTTP server of `cgl review`: loopback only, and closed to other sites in the browser."""

import json
import logging
import re
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from cgl.errors import CglError, ImageError, UsageError
from cgl.report.api import GET_ROUTES, POST_ROUTES, Parameters, Response, build_json_response
from cgl.report.decisions import ConflictError
from cgl.report.page import build_page
from cgl.report.session import ReviewSession
from cgl.storage.redaction import redact

logger = logging.getLogger("cgl")

# A site that rebinds its DNS name to loopback still sends that name. A tunnel changes the port.
_LOOPBACK_HOST = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\])(?::\d{1,5})?", re.IGNORECASE)
_MAX_BODY_BYTES = 1 << 20
_SECURITY_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATUS_BY_ERROR = (
    (UsageError, HTTPStatus.BAD_REQUEST),
    (ConflictError, HTTPStatus.CONFLICT),
    (ImageError, HTTPStatus.UNPROCESSABLE_ENTITY),
    (CglError | OSError, HTTPStatus.SERVICE_UNAVAILABLE),
)


class _RequestError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class ReviewServer(ThreadingHTTPServer):
    """Listens on `port` of 127.0.0.1 from its construction on. Port 0 selects a free one."""

    request_queue_size = 64

    def __init__(self, session: ReviewSession, port: int) -> None:
        self.session = session
        self.page = Response("text/html; charset=utf-8", build_page("server"))
        super().__init__(("127.0.0.1", port), _RequestHandler)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"

    def handle_error(self, request: object, client_address: object) -> None:
        # A browser closes the connection of an image that it no longer needs.
        if not isinstance(sys.exception(), ConnectionError):
            logger.exception("A response failed")


class _RequestHandler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 60

    def do_GET(self) -> None:
        self._handle_request()

    def do_POST(self) -> None:
        self._handle_request()

    def log_message(self, format: str, *args: object) -> None:
        logger.debug("%r", format % args)

    def _handle_request(self) -> None:
        try:
            status, response = HTTPStatus.OK, self._route_request()
        except Exception as error:
            status = _get_status(error)
            response = build_json_response({"error": redact(str(error))})
        self.send_response(status)
        caching = "private, max-age=3600" if response.is_immutable else "no-store"
        headers = {"Content-Type": response.content_type, "Cache-Control": caching}
        if isinstance(response.body, bytes):
            headers["Content-Length"] = str(len(response.body))
        for name, value in (headers | _SECURITY_HEADERS).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines(
            [response.body] if isinstance(response.body, bytes) else response.body
        )

    def _route_request(self) -> Response:
        path, _, query = self.path.partition("?")
        host = self.headers.get("Host", "")
        if not _LOOPBACK_HOST.fullmatch(host):
            raise _RequestError(HTTPStatus.FORBIDDEN, "Host must be localhost or 127.0.0.1")
        if (self.command, path) == ("GET", "/"):
            return self.server.page
        is_same_origin = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        fetch_site = self.headers.get("Sec-Fetch-Site", "none")
        if not is_same_origin or fetch_site not in ("same-origin", "none"):
            raise _RequestError(HTTPStatus.FORBIDDEN, "requests from other origins are forbidden")
        if not (route := (GET_ROUTES if self.command == "GET" else POST_ROUTES).get(path)):
            raise _RequestError(HTTPStatus.NOT_FOUND, "no such route")
        parameters = _parse_query(query) if self.command == "GET" else self._read_json_body()
        return route(self.server.session.get_version(), parameters)

    def _read_json_body(self) -> Parameters:
        # A form of another site cannot send this type.
        if self.headers.get_content_type() != "application/json":
            raise _RequestError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "expected application/json")
        try:
            if not 0 <= (length := int(self.headers.get("Content-Length", ""))) <= _MAX_BODY_BYTES:
                raise ValueError(f"Content-Length must be at most {_MAX_BODY_BYTES}")
            return json.loads(self.rfile.read(length))
        except (ValueError, RecursionError) as error:
            raise UsageError(f"invalid request body: {error}") from error


def _parse_query(query: str) -> Parameters:
    """Only `where` may be repeated."""
    return {key: v if key == "where" else v[-1] for key, v in parse_qs(query).items()}


def _get_status(error: Exception) -> HTTPStatus:
    if isinstance(error, _RequestError):
        return error.status
    for error_type, status in _STATUS_BY_ERROR:
        if isinstance(error, error_type):
            return status
    logger.error("A request failed", exc_info=error)
    return HTTPStatus.INTERNAL_SERVER_ERROR
