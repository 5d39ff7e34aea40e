"""Feeds at a URL, and prices from the feed to the stored ad."""

import gzip
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow.parquet as pq
import pytest

import cgl
from tests.support.feeds import read_feed

CSV = b"id,image,price\n1,mug.jpg,9.5\n"
JSON = b'[{"id": 1, "image": "mug.jpg", "price": 9.5}]'
XML = b"<rss><item><id>1</id><image>mug.jpg</image><price>9.5</price></item></rss>"
BRIEF = {"element": [{"kind": "text", "role": "price", "text": "${price}"}]}


class FileHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.files.get(self.path.partition("?")[0])
        self.send_response_only(404 if content is None else 200)
        self.send_header("Content-Length", len(content or b""))
        self.end_headers()
        self.wfile.write(content or b"")


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), FileHandler) as server:
        server.files, server.host = {}, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def read_prices(run):
    rows = pq.read_table(run / "candidates").to_pylist()
    return {row["image_id"]: row["contents"][0]["text"] for row in rows}


@pytest.mark.parametrize(
    "content",
    [CSV, CSV.decode().encode("utf-16"), JSON, XML, gzip.compress(XML)],
    ids=["csv", "utf-16", "json", "xml", "gzip"],
)
def test_feed_url_without_a_suffix_is_read_by_its_content(server, content):
    server.files["/export"] = content
    result = read_feed(f"http://{server.host}/export?key=1", allowed_hosts=[server.host])
    assert result.texts == {"1": "9.50"}


def test_feed_url_on_a_private_address_needs_allow_host(server):
    server.files["/feed.csv"] = CSV
    with pytest.raises(OSError, match="--allow-host"):
        read_feed(f"http://{server.host}/feed.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"<!DOCTYPE html><p>Log in", "is a web page"), (b"a,b\n", "no header"), (None, "export")],
)
def test_feed_url_error_has_no_secret(server, content, message):
    server.files["/export"] = content
    with pytest.raises((cgl.CglError, OSError), match=message) as error:
        read_feed(f"http://me:secret@{server.host}/export?key=secret", allowed_hosts=[server.host])
    assert "secret" not in str(error.value)


@pytest.mark.usefixtures("without_ray")
def test_generate_from_a_feed_url_stores_no_secret(server, catalog, tmp_path):
    server.files |= {"/feed.csv": CSV, "/mug.jpg": (catalog / "mug.jpg").read_bytes()}
    url = f"http://me:secret@{server.host}/feed.csv?key=secret"
    cgl.generate(url, tmp_path, candidates=1, allow_host=[server.host])
    sources = pq.read_table(tmp_path / "candidates")["source"].to_pylist()
    assert sources == [f"http://{server.host}/mug.jpg"]
    assert "secret" not in (tmp_path / "run.json").read_text()


@pytest.mark.usefixtures("without_ray")
def test_generate_replaces_a_changed_price_and_withdraws_a_sold_out_product(catalog, tmp_path):
    shutil.copy(catalog / "mug.jpg", tmp_path)
    (tmp_path / "brief.toml").write_text('[[element]]\nkind = "text"\ntext = "${price}"\n')

    def generate_from_rows(*rows):
        feed = tmp_path / "feed.csv"
        feed.write_text("\n".join(["id,image,price,sale_price,availability", *rows, ""]))
        options = {"brief": tmp_path / "brief.toml", "size": ["300x250"], "candidates": 1}
        return cgl.generate(feed, tmp_path / "run", **options)

    generate_from_rows("same,mug.jpg,9.5,,", "sale,mug.jpg,9.5,,", "gone,mug.jpg,9.5,,")
    summary = generate_from_rows(
        "same,mug.jpg,9.50,,", "sale,mug.jpg,9.5,7.5,", "gone,mug.jpg,9.5,,out of stock"
    )
    assert read_prices(tmp_path / "run") == {"same": "$9.50", "sale": "$7.50"}
    assert (summary.images, summary.reused, summary.unsellable) == (2, 1, 1)


def test_designer_draws_the_sale_price(designer, catalog):
    fields = {"Price": 49, "Sale price": 29.9}
    [best] = designer.design(catalog / "mug.jpg", "300x250", 1, brief=BRIEF, fields=fields)
    assert [content.text for content in best.contents if content.text] == ["$29.90"]
