"""A scriptable HTTP server on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

ALLOWED_HOSTS = ("127.0.0.1",)


class RecordedRequest(NamedTuple):
    method: str
    path: str
    headers: dict
    client_port: int


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        request = RecordedRequest(
            self.command, self.path, dict(self.headers), self.client_address[1]
        )
        self.server.requests.append(request)
        status, headers, body = self.server.handler(request)
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


@contextmanager
def start_http_server():
    """Yield a server with `url`, `requests` and a replaceable `handler`.

    `handler(request)` returns the status, headers and body. A header of None is omitted.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.requests, server.handler = [], lambda _: (200, {}, b"photo")
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.handle_error = lambda *_: None
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
