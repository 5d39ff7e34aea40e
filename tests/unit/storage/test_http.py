import gzip

import pytest

from cgl.storage.access import BlockedError
from cgl.storage.http import download_to_file
from tests.support.http_server import ALLOWED_HOSTS

FEED = b"id,image\n" + b"1,a.jpg\n" * 50_000
UNFRAMED = {"Content-Length": None, "Connection": "close"}
GZIP_ENCODING = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        ("/a/my%20feed.csv?key=1", {}, ("", "my feed.csv", None)),
        ("/", {"Content-Type": "Text/CSV; charset=UTF-16"}, ("text/csv", "", "utf-16")),
        ("/x", {"Content-Disposition": 'attachment; filename="../a.xml"'}, ("", "a.xml", None)),
        ("/x", {"Content-Disposition": "inline; filename*=UTF-8''%C3%A9.tsv"}, ("", "é.tsv", None)),
    ],
)
def test_download_to_file_describes_the_format(server, tmp_path, path, headers, expected):
    server.handler = lambda _: (200, headers, FEED)
    assert download_to_file(server.url + path, ALLOWED_HOSTS, tmp_path / "feed") == expected
    assert (tmp_path / "feed").read_bytes() == FEED


def test_download_to_file_returns_the_name_after_redirects(server, tmp_path):
    server.handler = lambda request: (
        (302, {"Location": "/b.xml"}, b"") if request.path == "/" else (200, {}, FEED)
    )
    assert download_to_file(server.url, ALLOWED_HOSTS, tmp_path / "feed").file_name == "b.xml"


@pytest.mark.parametrize(
    ("headers", "file_name", "prefix"),
    [({}, "a.csv.gz", b"\x1f\x8b"), (GZIP_ENCODING, "a.csv", FEED)],
    ids=["stored", "content-encoding"],
)
def test_download_to_file_keeps_gz_suffix_only_for_compressed_files(
    server, tmp_path, headers, file_name, prefix
):
    server.handler = lambda _: (200, headers, gzip.compress(FEED))
    download = download_to_file(f"{server.url}/a.csv.gz", ALLOWED_HOSTS, tmp_path / "feed")
    assert download.file_name == file_name
    assert (tmp_path / "feed").read_bytes().startswith(prefix)


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        (UNFRAMED | {"Content-Length": len(FEED) + 1}, FEED),
        (UNFRAMED | {"Transfer-Encoding": "chunked"}, b"3\r\nid\n\r\n"),
        (UNFRAMED | GZIP_ENCODING, gzip.compress(FEED)[:-20]),
    ],
    ids=["content-length", "chunked", "gzip"],
)
def test_download_to_file_rejects_truncated_bodies(server, tmp_path, headers, body):
    server.handler = lambda _: (200, headers, body)
    with pytest.raises(OSError, match="truncated"):
        download_to_file(server.url, ALLOWED_HOSTS, tmp_path / "feed")
    assert not list(tmp_path.iterdir())


def test_download_to_file_discards_a_truncated_attempt(server, tmp_path):
    responses = iter([(200, UNFRAMED | {"Content-Length": 99}, b"partial"), (200, {}, b"id")])
    server.handler = lambda _: next(responses)
    download_to_file(server.url, ALLOWED_HOSTS, tmp_path / "feed")
    assert (tmp_path / "feed").read_bytes() == b"id"


def test_download_to_file_limits_the_decompressed_size(server, tmp_path, monkeypatch):
    monkeypatch.setattr("cgl.storage.http.MAX_FEED_BYTES", 10_000)
    server.handler = lambda _: (200, GZIP_ENCODING, gzip.compress(FEED))
    with pytest.raises(OSError, match="over 10,000 bytes"):
        download_to_file(server.url, ALLOWED_HOSTS, tmp_path / "feed")


def test_download_to_file_blocks_private_hosts(server, tmp_path):
    with pytest.raises(BlockedError, match="--allow-host"):
        download_to_file(server.url, (), tmp_path / "feed")
    assert not server.requests
