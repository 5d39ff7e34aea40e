from dataclasses import dataclass

import pytest

from cgl.errors import ImageError
from cgl.storage.digest import compute_digest
from cgl.storage.fetching import Fetcher
from tests.support.http_server import ALLOWED_HOSTS

DATES = {b"old": "Mon, 02 Jan 2023 10:00:00 GMT", b"new": "Tue, 03 Jan 2023 10:00:00 GMT"}


@dataclass
class PhotoHandler:
    validator: str | None
    head_status: int = 200
    content: bytes = b"old"

    def __call__(self, request):
        if request.method == "HEAD" and self.head_status != 200:
            return self.head_status, {}, b""
        values = {"ETag": f'"{self.content.decode()}"', "Last-Modified": DATES[self.content]}
        value = values.get(self.validator)
        conditions = [request.headers.get(name) for name in ("If-None-Match", "If-Modified-Since")]
        if value and value in conditions:
            return 304, {}, b""
        return 200, {self.validator: value}, self.content


@pytest.fixture
def fetcher():
    return Fetcher(ALLOWED_HOSTS)


@pytest.mark.parametrize("store", [str, compute_digest])
@pytest.mark.parametrize("head_status", [200, 403, 500, 501])
@pytest.mark.parametrize("validator", ["ETag", "Last-Modified", None])
def test_has_changed_detects_same_length_replacement(
    server, fetcher, validator, head_status, store
):
    server.handler = PhotoHandler(validator, head_status)
    version = store(fetcher.fetch_file(server.url).version)
    assert not fetcher.has_changed(server.url, version)
    server.handler.content = b"new"
    assert fetcher.has_changed(server.url, version)


@pytest.mark.parametrize(
    ("validator", "head_status", "version", "methods", "condition"),
    [
        ("ETag", 200, '"old"', ["GET"] * 3, "If-None-Match"),
        ("ETag", 200, compute_digest('"old"'), ["HEAD"] * 3, None),
        ("ETag", 501, compute_digest('"old"'), ["HEAD", "GET", "GET", "GET"], None),
        ("Last-Modified", 200, DATES[b"old"], ["HEAD"] * 3, None),
        ("Last-Modified", 501, DATES[b"old"], ["HEAD", "GET", "GET", "GET"], "If-Modified-Since"),
    ],
)
def test_has_changed_sends_one_request_per_url_on_one_connection(
    server, fetcher, validator, head_status, version, methods, condition
):
    server.handler = PhotoHandler(validator, head_status)
    assert not any(fetcher.has_changed(f"{server.url}/{index}", version) for index in range(3))
    assert [request.method for request in server.requests] == methods
    assert len({request.client_port for request in server.requests}) == 1
    conditions = [name for name in server.requests[-1].headers if name.startswith("If-")]
    assert conditions == ([condition] if condition else [])


def test_has_changed_detects_replacement_by_an_older_file(server, fetcher):
    server.handler = lambda request: (
        (304, {}, b"")
        if "If-Modified-Since" in request.headers
        else (200, {"Last-Modified": DATES[b"old"]}, b"old")
    )
    assert fetcher.has_changed(server.url, DATES[b"new"])


def test_has_changed_detects_replacement_within_the_second_of_last_modified(server, fetcher):
    headers = dict.fromkeys(("Last-Modified", "Date"), DATES[b"old"])
    server.handler = lambda _: (200, headers, b"old")
    version = compute_digest(fetcher.fetch_file(server.url).version)
    assert not fetcher.has_changed(server.url, version)
    server.handler = lambda _: (200, headers, b"new")
    assert fetcher.has_changed(server.url, version)


@pytest.mark.parametrize(("content", "expected"), [(b"old", False), (b"new", True)])
def test_has_changed_compares_content_for_a_stored_length(server, fetcher, content, expected):
    server.handler = PhotoHandler(None, content=content)
    assert fetcher.has_changed(server.url, compute_digest("3"), b"old".__eq__) == expected


@pytest.mark.parametrize(("status", "reason"), [(404, "missing"), (503, "unreachable")])
def test_has_changed_reports_failures(server, fetcher, status, reason):
    server.handler = lambda _: (status, {}, b"")
    with pytest.raises(ImageError) as raised:
        fetcher.has_changed(server.url, 1)
    assert raised.value.reason == reason
