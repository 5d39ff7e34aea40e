"""Extracts the URI from a feed's image cell, and checks where it leads."""

import os
import re
from functools import lru_cache
from urllib.parse import unquote, urljoin

from cgl.errors import ImageError
from cgl.storage import Location
from cgl.storage.fetching import is_http_url
from cgl.storage.location import S3_SCHEME

_IMAGE_SUFFIX = r"(\.(?:jpe?g|png|webp|avif|hei[cf]|gif|tiff?|bmp))"
# Commas are common inside URLs too, as in a CDN's `w_600,ar_1.5,c_fill`.
_TAIL_AFTER_IMAGE = re.compile(rf"{_IMAGE_SUFFIX},(?:\s|\w+://).*", re.IGNORECASE | re.DOTALL)
_TAIL_AFTER_ANY_URI = re.compile(
    rf"(?:{_IMAGE_SUFFIX},|(?<!\\),(?:\s|\w+://)).*", re.IGNORECASE | re.DOTALL
)
_FILE_SCHEME = re.compile(r"file://(?:localhost(?=/))?", re.IGNORECASE)
_URL_WITHOUT_SCHEME = re.compile(r"https?:|[^/]+(?:\.[a-z]{2,}|:\d+)/", re.IGNORECASE)


def extract_first_uri(cell: str, is_list: bool) -> str:
    """Return the first URI in `cell`. In a list, a backslash escapes a comma (WooCommerce)."""
    if "," not in cell:
        return cell
    if is_list:
        return _TAIL_AFTER_ANY_URI.sub(r"\1", cell).replace("\\,", ",")
    return _TAIL_AFTER_IMAGE.sub(r"\1", cell)


class ImageUriResolver:
    """Resolves the image URIs of one feed.

    Args:
        base: The directory, or the URL without credentials, from which relative URIs start.
    """

    def __init__(self, base: Location | str) -> None:
        self._base = base
        self._check_directory = lru_cache(maxsize=1024)(_check_directory)

    def resolve_uri(self, uri: str) -> tuple[str, str | None]:
        """Return the absolute URI, and the image's version if that requires no request.

        Raises:
            ImageError: `uri` is empty, or leads where a feed may not read.
        """
        if not uri:
            raise ImageError("no_image", "the image cell is empty")
        if is_http_url(uri):
            return uri.replace("&amp;", "&"), None
        if uri.lower().startswith(S3_SCHEME):
            return S3_SCHEME + uri[len(S3_SCHEME) :], None
        if uri.startswith("//"):
            return f"https:{uri}", None
        if isinstance(self._base, str):
            return _resolve_relative_url(self._base, uri), None
        scheme = _FILE_SCHEME.match(uri)
        path = unquote(uri[scheme.end() :]) if scheme else uri.replace("\\", "/")
        file = self._resolve_file(self._base, path)
        version = None if file.on_s3 else file.get_version()
        if version == "" and _URL_WITHOUT_SCHEME.match(uri):
            raise ImageError(
                "missing", "no such file is in the feed's directory; a URL starts with https://"
            )
        return str(file), version

    def _resolve_file(self, directory: Location, path: str) -> Location:
        if "://" in path or "\0" in path:
            raise ImageError("blocked", "an image URI is http, https, s3 or a relative path")
        prefix, separator, name = path.rpartition("/")
        if name in ("", ".", ".."):
            prefix, separator, name = path, "", ""
        # The images of a feed are in few directories, so each of those is checked once.
        parent, is_allowed = self._check_directory(directory, prefix + separator)
        file = parent / name if name else parent
        if not name or (not file.on_s3 and os.path.islink(file.path)):
            is_allowed = file.resolve_symlinks().is_within(directory.resolve_symlinks())
        if not is_allowed:
            raise ImageError("blocked", "the image path leads outside the feed's directory")
        return file


def _check_directory(base: Location, path: str) -> tuple[Location, bool]:
    """Return the directory at `path`, and whether its files are within `base`."""
    directory = base.resolve(path)
    return directory, (directory.resolve_symlinks() / "file").is_within(base.resolve_symlinks())


def _resolve_relative_url(feed_url: str, uri: str) -> str:
    try:
        url = urljoin(feed_url, uri)
    except ValueError:
        url = ""
    if not is_http_url(url):
        raise ImageError("blocked", "a downloaded feed cannot refer to local files")
    return url
