"""An S3 server on loopback, and a proxy in front of it that injects faults."""

import http.client
import os
import random
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from cgl.storage import s3

CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "testsecret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
MINIO_ENVIRONMENT = {
    **dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off"),
    # Its scan of new objects would take CPU from whatever is timed after an upload.
    "MINIO_SCANNER_SPEED": "slowest",
    "MINIO_ROOT_USER": CREDENTIALS["AWS_ACCESS_KEY_ID"],
    "MINIO_ROOT_PASSWORD": CREDENTIALS["AWS_SECRET_ACCESS_KEY"],
}


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def use_s3_endpoint(port, host="127.0.0.1"):
    """Point this process, and the processes that it starts, at an S3 server."""
    with mock.patch.dict(os.environ, CREDENTIALS, AWS_ENDPOINT_URL=f"http://{host}:{port}"):
        s3.get_client.cache_clear()
        try:
            yield
        finally:
            s3.get_client.cache_clear()


@contextmanager
def start_s3_server(data_directory, host="127.0.0.1"):
    """Start MinIO if it is on the PATH, else moto. Yield the port, and use it as the endpoint."""
    port = find_free_port()
    command = [sys.executable, "-m", "moto.server", "-H", host, "-p", str(port)]
    if shutil.which("minio"):
        command = ["minio", "server", str(data_directory), "--address", f"{host}:{port}", "--quiet"]
    no_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen(command, env=os.environ | MINIO_ENVIRONMENT, **no_output) as server,
        use_s3_endpoint(port, host),
    ):
        try:
            s3.enable_outage_retries()
            s3.send_request("", lambda client, *_: client.list_buckets())
            yield port
        finally:
            server.terminate()


class _ProxyHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if time.monotonic() < proxy.down_until:
            self.close_connection = True
            return
        if proxy.random.random() < proxy.throttled_fraction:
            response = 503, {}, b""
        else:
            response = proxy.intercept(self) or self._forward_request(body)
        status, headers, content = response
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _forward_request(self, body):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream_port)
        connection.request(self.command, self.path, body, dict(self.headers))
        with connection.getresponse() as response:
            content = response.read()
        connection.close()
        headers = {name.title(): value for name, value in response.getheaders()}
        headers.pop("Transfer-Encoding", None)
        return response.status, headers, content


@contextmanager
def start_flaky_proxy(upstream_port, throttled=0.0):
    """Yield a proxy that answers the fraction `throttled` of the requests with status 503.

    It closes connections until the monotonic time `down_until`. `intercept(request)` may return a
    status, headers and body to send in place of the upstream response.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _ProxyHandler) as proxy:
        proxy.upstream_port, proxy.throttled_fraction = upstream_port, throttled
        proxy.down_until, proxy.intercept = 0, lambda _: None
        proxy.random, proxy.handle_error = random.Random(0), lambda *_: None
        proxy.socket.listen(128)
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
