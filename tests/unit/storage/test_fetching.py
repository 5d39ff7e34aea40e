import base64
import os
import queue
import resource
import traceback
from contextlib import contextmanager

import pytest

from cgl.errors import CglError, ImageError, UsageError
from cgl.storage import Location
from cgl.storage.fetching import Fetcher
from tests.support.http_server import ALLOWED_HOSTS, start_http_server

SECRET = "hunter2"


def fetch_content(uri):
    return Fetcher(ALLOWED_HOSTS).fetch_file(uri).content


def get_fetch_error(uri, allowed_hosts=ALLOWED_HOSTS):
    with pytest.raises(ImageError) as raised:
        Fetcher(allowed_hosts, ["shop"]).fetch_file(uri)
    return raised.value


def redirect_to(target):
    return lambda request: (
        (302, {"Location": target}, b"moved") if request.path == "/old" else (200, {}, b"photo")
    )


def add_user_info(url, user_info):
    return url.replace("//", f"//{user_info}@")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_fetch_file_blocks_private_hosts(server, host):
    assert get_fetch_error(f"http://{host}:{server.server_port}/a.jpg", ()).reason == "blocked"
    assert not server.requests


def test_fetch_file_blocks_redirects_to_private_hosts(server):
    server.handler = redirect_to(f"http://localhost:{server.server_port}/a.jpg")
    assert get_fetch_error(f"{server.url}/old").reason == "blocked"
    assert [request.path for request in server.requests] == ["/old"]


def test_fetch_file_follows_redirects_with_unescaped_utf8(server):
    server.handler = redirect_to("/é%20.jpg".encode().decode("latin-1"))
    assert fetch_content(f"{server.url}/old") == b"photo"
    assert server.requests[-1].path == "/%C3%A9%20.jpg"


def test_fetch_file_limits_redirects(server):
    server.handler = redirect_to("/old")
    assert "more than 5 times" in get_fetch_error(f"{server.url}/old").message


@pytest.mark.parametrize(
    ("status", "headers", "reason", "request_count"),
    [
        (404, {}, "missing", 1),
        (403, {}, "forbidden", 1),
        (501, {}, "unreachable", 1),
        (503, {}, "unreachable", 4),
        (503, {"Retry-After": "soon"}, "unreachable", 4),
        (200, {"Content-Length": 9, "Connection": "close"}, "unreachable", 4),
    ],
)
def test_fetch_file_reports_failures_without_secrets(
    server, status, headers, reason, request_count
):
    server.handler = lambda _: (status, headers, b"photo")
    error = get_fetch_error(f"{add_user_info(server.url, f'user:{SECRET}')}/a?Signature={SECRET}")
    assert (error.reason, len(server.requests)) == (reason, request_count)
    assert SECRET not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    "template",
    [
        "http://user:{secret}/x@{host}/a.jpg",
        "http://user:{secret}?x@{host}/a.jpg",
        "http://user:{secret}#x@{host}/a.jpg",
        "ftp://user:{secret}@{host}/a.jpg",
        "s3://user:{secret}@shop/a.jpg",
        "s3://shop/a.jpg?X-Amz-Signature={secret}",
        "{directory}/a.jpg?Signature={secret}",
        "{directory}/user:{secret}@shop/a.jpg",
    ],
)
def test_fetch_file_hides_secrets_of_malformed_uris(server, tmp_path, template):
    host = f"127.0.0.1:{server.server_port}"
    error = get_fetch_error(template.format(secret=SECRET, host=host, directory=tmp_path))
    assert SECRET not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    ("user_info", "credentials"),
    [("me%40shop:p%40ss%2F%C3%A9", "me@shop:p@ss/é"), ("me:100% é", "me:100% é"), ("key", "key:")],
)
def test_fetch_file_sends_decoded_credentials(server, user_info, credentials):
    fetch_content(add_user_info(server.url, user_info))
    expected = f"Basic {base64.b64encode(credentials.encode()).decode()}"
    assert server.requests[0].headers["Authorization"] == expected


@pytest.mark.parametrize("target", ["/new", "{url}/new"])
def test_fetch_file_keeps_credentials_within_an_origin(server, target):
    server.handler = redirect_to(target.format(url=server.url))
    fetch_content(f"{add_user_info(server.url, 'a:b')}/old")
    assert server.requests[1].headers["Authorization"] == "Basic YTpi"


def test_fetch_file_drops_credentials_on_redirect_to_another_origin(server):
    with start_http_server() as other_server:
        server.handler = redirect_to(other_server.url)
        fetch_content(f"{add_user_info(server.url, 'a:b')}/old")
    assert "Authorization" not in other_server.requests[0].headers


@pytest.mark.parametrize("seconds", [1, 60, 600])
def test_fetch_file_honors_retry_after(server, clock, seconds):
    server.handler = lambda _: (
        (429, {"Retry-After": seconds}, b"") if clock.now < seconds else (200, {}, b"photo")
    )
    assert fetch_content(server.url) == b"photo"
    assert len(server.requests) == 2


def test_fetch_file_sends_no_request_during_a_retry_after_beyond_the_limit(server, clock):
    server.handler = lambda _: (429, {"Retry-After": 601}, b"")
    errors = [get_fetch_error(f"{server.url}/{index}") for index in range(2)]
    assert all("at most 600 s" in error.message for error in errors)
    assert len(server.requests) == 1
    assert clock.now < 1


def test_fetch_file_limits_the_total_wait_for_a_host(server, clock):
    server.handler = lambda _: (503, {"Retry-After": 60}, b"")
    for index in range(20):
        get_fetch_error(f"{server.url}/{index}")
    assert clock.now == pytest.approx(600, abs=5)


@pytest.mark.parametrize("headers", [{}, {"Content-Length": None, "Connection": "close"}])
def test_fetch_file_limits_the_file_size(server, monkeypatch, headers):
    monkeypatch.setattr("cgl.storage.fetching.MAX_FILE_BYTES", 4)
    server.handler = lambda _: (200, headers, b"photo")
    assert get_fetch_error(server.url).reason == "too_large"


@contextmanager
def exhaust_file_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize(
    "template", ["{file}", "http://127.0.0.1:{port}", "http://localhost:{port}"]
)
def test_fetch_file_reports_exhausted_file_descriptors(server, template):
    with start_http_server() as other_server:
        # Modules cannot be imported without a file descriptor.
        fetch_content(other_server.url)
    fetcher, uri = (
        Fetcher(["127.0.0.1", "localhost"]),
        template.format(file=os.path.abspath(__file__), port=server.server_port),
    )
    with pytest.raises(CglError, match="out of file descriptors"), exhaust_file_descriptors():
        fetcher.fetch_file(uri)


def test_fetch_file_reports_exhausted_memory(monkeypatch):
    monkeypatch.setattr(Location, "read_bytes", lambda _: bytes(1 << 62))
    assert get_fetch_error(__file__).reason == "out_of_memory"


@pytest.mark.parametrize(
    "path",
    ["other/a", "SHOP/a", "shop2/a", "shop/../other/a", "shop/a\\..\\..\\other", "/other/a", ".."],
)
def test_fetch_file_blocks_other_buckets(path):
    assert get_fetch_error(f"s3://{path}").reason == "blocked"


def test_has_changed_blocks_other_buckets():
    with pytest.raises(ImageError, match="--allow-bucket other "):
        Fetcher((), ["shop"]).has_changed("s3://other/a.jpg", 1)


def test_check_s3_access_names_the_missing_option():
    with pytest.raises(UsageError, match="--allow-bucket other "):
        Fetcher().check_s3_access(["s3://other/a.jpg", "s3://other/b.jpg"])


def test_prefetch_files_starts_a_bounded_number_of_downloads_once(monkeypatch):
    requested, fetcher = queue.Queue(), Fetcher()
    monkeypatch.setattr(fetcher, "fetch_file", lambda uri: requested.put(uri) or uri)
    uris = [f"s3://shop/{index}" for index in range(30)]
    fetcher.prefetch_files(uris)
    assert {requested.get(timeout=30) for _ in range(12)} == set(uris[:12])
    assert requested.empty()
    assert list(fetcher.fetch_all(uris)) == uris
    assert requested.qsize() == 18
