"""Incremental `generate` runs over a feed whose photos are on an HTTP server."""

import pytest

import cgl
from tests.support.http_server import start_http_server


@pytest.fixture
def server():
    with start_http_server() as server:
        yield server


@pytest.fixture
def run_generate(server, tmp_path, without_ray):
    (tmp_path / "feed.csv").write_text(f"id,image_link\n1,{server.url}/a.jpg\n")

    def run_generate():
        options = {"allow_host": "127.0.0.1"}
        summary = cgl.generate(tmp_path / "feed.csv", tmp_path / "run", **options)
        return summary.reused, summary.unchecked_links, dict(summary.error_reasons)

    return run_generate


def serve_photo(server, path):
    server.handler = lambda _: (200, {"ETag": f'"{path.name}"'}, path.read_bytes())


def test_generate_redoes_only_replaced_photos(server, catalog, tmp_path, run_generate):
    serve_photo(server, catalog / "mug.jpg")
    assert [run_generate(), run_generate()] == [(0, 0, {}), (1, 0, {})]
    assert len(server.requests) == 2
    serve_photo(server, catalog / "camera.jpg")
    assert run_generate() == (0, 0, {})
    # Rendering verifies the photo, and needs the run's stored `allow_host`.
    assert cgl.render(tmp_path / "run", tmp_path / "out", wireframe=True).pictures == 1


def test_generate_distinguishes_missing_from_unchecked_photos(server, catalog, run_generate):
    serve_photo(server, catalog / "mug.jpg")
    run_generate()
    server.handler = lambda _: (403, {}, b"")
    assert run_generate() == (1, 1, {})
    server.handler = lambda _: (404, {}, b"")
    assert run_generate() == (0, 0, {"missing": 1})


@pytest.mark.parametrize(
    "option", [{"allow_host": "http://127.0.0.1:8000"}, {"allow_bucket": "s3://shop"}]
)
def test_generate_rejects_uris_in_allow_options(catalog, tmp_path, option):
    with pytest.raises(cgl.UsageError, match="without a scheme"):
        cgl.generate(catalog, tmp_path, **option)
