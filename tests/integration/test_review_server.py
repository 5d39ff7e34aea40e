"""The review server and the report file, without a browser."""

import json
import re
import shutil
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import boto3
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import cgl
from cgl.report import partial_review, review_index, session, snapshot
from tests.support.helpers import ROOT
from tests.support.review import create_shop, serve_run
from tests.support.servers import start_s3_server
from tests.support.shop import Shop

JSON_TYPE = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def shop(catalog, tmp_path_factory):
    return create_shop(tmp_path_factory.mktemp("review-server"), catalog)


@pytest.fixture(scope="module")
def url(shop):
    with serve_run(shop.run) as url:
        yield url


def send_request(url, path, body=None, headers=None):
    """Return the status and the body. `path` is sent without normalization."""
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("POST" if body else "GET", path, body, headers or {})
    with connection.getresponse() as response:
        return response.status, response.read()


def get_json(url, path):
    status, body = send_request(url, path)
    assert status == 200, body
    return json.loads(body)


def build_rejection(url):
    key = get_json(url, "/api/products")["items"][0]["key"]
    return json.dumps({"product": key, "change": {"action": "reject"}})


def read_snapshot(file):
    return json.loads(re.search('application/json">(.*?)</script>', file.read_text())[1])


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Origin": "https://shop.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "shop.example", "Origin": "http://shop.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": "2000000"}, 400),
    ],
)
def test_server_refuses_a_write(url, shop, headers, expected_status):
    status, _ = send_request(url, "/api/decision", build_rejection(url), JSON_TYPE | headers)
    assert status == expected_status
    assert not (shop.run / "overrides.json").exists()


@pytest.mark.parametrize("path", ["/", "/api/products"])
def test_server_answers_only_a_loopback_host(url, path):
    hosts = {"localhost:9000": 200, "localhost.shop.example": 403, "a@localhost": 403, "": 403}
    assert {host: send_request(url, path, headers={"Host": host})[0] for host in hosts} == hosts


@pytest.mark.parametrize(
    ("path", "expected_status"),
    [
        ("/run.json", 404),
        ("/../feed.csv", 404),
        ("/api/%2e%2e/%2e%2e/feed.csv", 404),
        ("/api/image?product=../0.jpg&candidate=a", 400),
        (f"/api/product?product={10**30}", 400),
        ("/api/product?product=1", 409),
        ("/api/products?size=1x1", 400),
        ("/api/products?page=-1", 400),
        ("/api/coverage?where=occlusion>1", 400),
        ("/api/coverage?where=subject_shift<=1", 400),
    ],
)
def test_server_refuses_an_invalid_path(url, path, expected_status):
    status, body = send_request(url, path)
    assert (status, list(json.loads(body))) == (expected_status, ["error"])


@pytest.mark.parametrize(
    "body", ["[]", "{", '{"product": 1, "change": {"action": "reject", "x": 1}}']
)
def test_server_refuses_an_invalid_body(url, body):
    assert send_request(url, "/api/decision", body, JSON_TYPE)[0] == 400


@pytest.fixture
def large_run(shop, tmp_path, monkeypatch):
    """A run with a part for each product, which is indexed only once a request needs that."""
    for module in (session, review_index):
        monkeypatch.setattr(module, "MIN_LARGE_RUN_ROWS", 0)
    monkeypatch.setattr(session, "_INDEXING_PAUSE_SECONDS", 3600)
    monkeypatch.setattr(partial_review, "PRODUCTS_PER_PAGE", 1)
    table = pq.read_table(shop.run / "candidates")
    run = shutil.copytree(
        shop.run, tmp_path / "run", ignore=lambda d, names: names * d.endswith("candidates")
    )
    for index in range(3):
        rows = table.filter(pc.field("image_id") == f"p{index}")
        pq.write_table(rows, run / "candidates" / f"part-{index:06}.parquet")
    return run


def test_server_lists_and_searches_a_large_run_before_indexing_it(url, large_run):
    with serve_run(large_run) as large_url:
        first_page = get_json(large_url, "/api/products")
        assert (first_page["total"], first_page["items"][0]["title"]) == (None, "Mug 0")
        [heading] = get_json(large_url, "/api/products?search=mug+2")["items"]
        path = f"/api/product?product={heading['key']}"
        assert get_json(large_url, path) == get_json(url, path)
        assert not get_json(large_url, "/api/progress")["isComplete"]


def test_server_caches_the_index_until_a_part_changes(url, large_run, monkeypatch):
    def get_coverage():
        with serve_run(large_run) as large_url:
            return send_request(large_url, "/api/coverage?where=elements>=3")

    expected = send_request(url, "/api/coverage?where=elements>=3")
    assert get_coverage() == expected
    with monkeypatch.context() as patch:
        patch.delattr(review_index, "_index_parts")
        assert get_coverage() == expected
    (large_run / "candidates" / "part-000002.parquet").unlink()
    assert b"but run.json counts" in get_coverage()[1]


def test_review_command_saves_to_the_named_file(shop, tmp_path):
    file = tmp_path / "decisions.json"
    command = [sys.executable, "-m", "cgl", "review", shop.run, "--port", "0", "--overrides", file]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            assert send_request(url, "/api/decision", build_rejection(url), JSON_TYPE)[0] == 200
        finally:
            process.send_signal(signal.SIGTERM)
    assert cgl.render(shop.run, tmp_path / "ads", overrides=file).photos == 2


@pytest.mark.s3
def test_server_saves_a_decision_in_a_run_on_s3(catalog, tmp_path):
    shop = Shop(tmp_path / "feed", catalog / "mug.jpg", product_count=2)
    shop.write_feed()
    arguments = (shop.feed, "s3://shop/run", shop.out)
    with start_s3_server(tmp_path):
        boto3.resource("s3").create_bucket(Bucket="shop")
        cgl.publish(*arguments, **shop.get_options())
        with serve_run("s3://shop/run") as url:
            assert send_request(url, "/api/decision", build_rejection(url), JSON_TYPE)[0] == 200
        assert cgl.publish(*arguments, **shop.get_options()).removed == 1


def test_report_has_no_credentials_or_private_columns(shop, tmp_path):
    cgl.report(shop.run, tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text()
    assert '"id":"https://shop.example/bowl"' in html
    assert [text for text in ("hunter2", "f00dfeed", '"3.1415"') if text in html] == []


def test_report_of_a_large_run_has_the_worst_product_and_whole_counts(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "_MAX_CANVASES", 1)
    monkeypatch.setattr(snapshot, "_WORST_CASE_COUNT", 1)
    cgl.report(shop.run, tmp_path / "page.html")
    data = read_snapshot(tmp_path / "page.html")
    worst_id = min(shop.first_choices, key=lambda row: row["score"])["image_id"]
    assert worst_id in [product["id"] for product in data["products"]]
    assert len(data["products"]) < data["coverage"]["products"] == 30
