"""Directories of images, and where a feed's image cells may lead."""

import os

import pytest

from cgl.catalog.image_uris import ImageUriResolver, extract_first_uri
from cgl.catalog.sources import Source
from cgl.errors import ImageError
from tests.support.feeds import read_feed, write_feed


def list_error_reasons(source):
    return [product.error and product.error.reason for product in Source(source).products]


def test_directory_skips_files_that_are_not_images(tmp_path):
    for name in ("a.JPG", "bare-key", "notes.txt", ".DS_Store", "Thumbs.db", "a.JPG~"):
        (tmp_path / name).touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    source = Source(tmp_path)
    products = [(product.image_id, product.skip_if_not_image) for product in source.products]
    assert products == [("a.JPG", False), ("bare-key", True)]
    assert source.skipped_file_count == 4


def test_directory_fails_a_file_name_that_is_not_utf8(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.jpg")).touch()
    [product] = Source(tmp_path).products
    assert (product.image_id, product.error.reason) == ("caf\\xe9.jpg", "bad_name")


def test_feed_blocks_paths_outside_its_directory(tmp_path):
    (shop := tmp_path / "shop").mkdir()
    (shop / "symlink").symlink_to(tmp_path)
    uris = ["../a.jpg", f"{tmp_path}/a.jpg", f"file://{tmp_path}/a.jpg", "symlink/a.jpg"]
    uris += ["..\\a.jpg", "../shop2/a.jpg", "ftp://shop.example/a.jpg", "sub/../a.jpg"]
    feed = write_feed(shop, "id,image_link", *(f"{index},{uri}" for index, uri in enumerate(uris)))
    assert list_error_reasons(feed) == [*["blocked"] * 7, None]


def test_feed_fails_a_row_without_an_id_or_an_image(tmp_path):
    feed = write_feed(tmp_path, "id,image_link", "1,", ",a.jpg")
    assert list_error_reasons(feed) == ["no_image", "no_id"]


def test_feed_tells_a_url_without_a_scheme_from_a_file(tmp_path):
    (tmp_path / "shop.example").mkdir()
    (tmp_path / "shop.example/a.jpg").touch()
    feed = write_feed(tmp_path, "id,image", "1,shop.example/a.jpg", "2,shop.example/b?s=secret")
    assert read_feed(feed, "{id}").errors == {
        "2": "missing: line 3: no such file is in the feed's directory; a URL starts with https://"
    }


@pytest.mark.parametrize(
    ("cell", "is_list", "expected"),
    [
        ("https://x/ar_1.333,c_fill/a.jpg", True, "https://x/ar_1.333,c_fill/a.jpg"),
        ("a.jpg,b.jpg", True, "a.jpg"),
        ("https://x/1,https://x/2", True, "https://x/1"),
        ("mug\\, red.png, b.jpg", True, "mug, red.png"),
        ("a.JPG, b.jpg", False, "a.JPG"),
        ("mug, red.jpg", False, "mug, red.jpg"),
    ],
)
def test_extract_first_uri_splits_only_between_uris(cell, is_list, expected):
    assert extract_first_uri(cell, is_list) == expected


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("a.jpg", "https://shop.example/feeds/a.jpg"),
        ("/etc/a.jpg", "https://shop.example/etc/a.jpg"),
        ("https://cdn.example/a?w=1&amp;h=2", "https://cdn.example/a?w=1&h=2"),
    ],
)
def test_downloaded_feed_resolves_paths_against_its_url(uri, expected):
    assert ImageUriResolver("https://shop.example/feeds/a.csv").resolve_uri(uri) == (expected, None)


def test_downloaded_feed_cannot_refer_to_a_local_file(tmp_path):
    with pytest.raises(ImageError, match="cannot refer to local files"):
        ImageUriResolver("https://shop.example/a.csv").resolve_uri(f"file://{tmp_path}/a.jpg")
