"""Lists the products of a source: an image, a directory or S3 prefix of images, or a feed."""

import mimetypes
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from cgl.catalog.feed_files import FEED_SUFFIXES, is_hidden, open_feed_file, open_feed_url
from cgl.catalog.feeds import Feed
from cgl.catalog.image_uris import ImageUriResolver
from cgl.core.ad_names import ADS_TABLE, WIREFRAMES_TABLE, is_ad_name, is_content_addressed
from cgl.core.product import Product
from cgl.errors import CglError, ImageError, UsageError
from cgl.storage import ListedFile, Location, PathLike
from cgl.storage.fetching import is_http_url
from cgl.storage.redaction import redact

# The last two cannot be decoded, but are photos: they must become error rows, not skipped files.
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif"}
    | {".tif", ".tiff", ".gif", ".bmp", ".heic", ".heif", ".jp2", ".jxl"}
)
_NON_IMAGE_SUFFIXES = {
    suffix
    for suffix, media_type in mimetypes.MimeTypes().types_map[True].items()
    if media_type != "application/octet-stream" and suffix not in PHOTO_SUFFIXES
} | {*FEED_SUFFIXES, ".db", ".ini", ".md", ".toml", ".xmp", ".psd"}


def format_source_name(source: PathLike) -> str:
    """Return `source` for messages and manifests: absolute, and without a URL's credentials."""
    if isinstance(source, str) and is_http_url(source):
        return redact(source)
    return str(Location.parse(source))


def get_source_bucket(source: PathLike) -> str:
    """Return the S3 bucket of `source`, or an empty string for a local path or a URL."""
    return "" if isinstance(source, str) and is_http_url(source) else Location.parse(source).bucket


class Source:
    """The products at a path, an S3 URI or a feed's URL. An unreadable source raises at once.

    Args:
        source: An image, a directory of images, or a feed.
        id_column: The feed's id column, if its dialect is unknown.
        image_column: The feed's image column, if its dialect is unknown.
        excluded: The job's output directory, which may be inside a directory of images.
        encoding: The feed's text encoding, if it is not UTF-8 and has no byte-order mark.
        allowed_hosts: Private hosts from which a feed may be downloaded.
        image_root: The directory or URL from which relative image paths start, if not the feed's.

    Attributes:
        name: The result of `format_source_name`.
        location: None for a URL.
        products: Every product; it can be consumed once.
        position_unit: What `Product.position` counts.
        column_names: The fields that a brief can use; complete once `products` is consumed.
        skipped_file_count: Files that are not images; complete once `products` is consumed.
    """

    def __init__(
        self,
        source: PathLike,
        id_column: str | None = None,
        image_column: str | None = None,
        excluded: Location | None = None,
        *,
        encoding: str | None = None,
        allowed_hosts: Sequence[str] = (),
        image_root: str | None = None,
    ) -> None:
        self.name, self.skipped_file_count = format_source_name(source), 0
        self.location: Location | None = None
        overrides = {k: v for k, v in (("id", id_column), ("image", image_column)) if v}
        base, feed = _parse_image_root(image_root) if image_root else None, None
        if isinstance(source, str) and is_http_url(source):
            file_context = open_feed_url(source, allowed_hosts, encoding)
            feed = Feed(self.name, file_context, ImageUriResolver(base or self.name), overrides)
        else:
            self.location = location = Location.parse(source)
            if location.suffix in FEED_SUFFIXES and location.is_file():
                file_context = open_feed_file(location, encoding)
                feed = Feed(
                    self.name, file_context, ImageUriResolver(base or location.parent), overrides
                )
        products = feed.iterate_products() if feed else self._iterate_images(location, excluded)
        if (first_product := next(products, None)) is None:
            raise self.make_empty_error()
        self.products: Iterator[Product] = chain([first_product], products)
        self.position_unit = feed.position_unit if feed else "file"
        self.column_names = feed.column_names if feed else {"id", "name"}

    def make_empty_error(self) -> CglError:
        if self.location and not self.location.exists():
            return CglError(f"{self.name} does not exist")
        return CglError(
            f"no photos at {self.name}: SOURCE is an image, a directory of images, or a feed "
            f"({', '.join(FEED_SUFFIXES)})"
        )

    def _iterate_images(self, root: Location, excluded: Location | None) -> Iterator[Product]:
        has_ads_table = lru_cache(maxsize=1024)(_has_ads_table)
        excluded = excluded if excluded and excluded.is_within(root) else None
        for file in root.walk_files():
            if excluded and file.location.is_within(excluded):
                continue
            path = file.location.get_relative_path(root)
            # An output directory may be among the photos. A killed job has written no table yet.
            name = file.location.name
            is_ad = (
                "/" in path
                and is_ad_name(name)
                and (is_content_addressed(name) or has_ads_table(file.location.parent))
            )
            if is_ad or is_hidden(path) or file.location.suffix in _NON_IMAGE_SUFFIXES:
                self.skipped_file_count += 1
            else:
                yield _build_image_product(file, path, is_only_file=file.location == root)


def _parse_image_root(image_root: str) -> Location | str:
    if not is_http_url(image_root):
        return Location.parse(image_root)
    if redact(image_root) != image_root:
        raise UsageError(f"--image-root {redact(image_root)} cannot have a password or a query")
    return image_root.rstrip("/") + "/"


def _has_ads_table(directory: Location) -> bool:
    return any((directory / table).is_file() for table in (ADS_TABLE, WIREFRAMES_TABLE))


def _build_image_product(file: ListedFile, path: str, is_only_file: bool) -> Product:
    image_id, uri = (
        name.encode(errors="surrogateescape").decode(errors="backslashreplace")
        for name in (path, str(file.location))
    )
    words = re.sub(r"[\s_-]+", " ", posixpath.splitext(posixpath.basename(image_id))[0]).strip()
    is_utf8 = uri == str(file.location)
    return Product(
        image_id,
        uri,
        file.version,
        fields={"id": image_id, "name": words[:1].upper() + words[1:]},
        error=None if is_utf8 else ImageError("bad_name", "the file name is not UTF-8; rename it"),
        skip_if_not_image=not is_only_file and file.location.suffix not in PHOTO_SUFFIXES,
    )


def list_photos(location: Location) -> dict[str, Location]:
    """Return the photos at `location` by id, for the commands that run on one machine."""
    return {
        product.image_id: Location.parse(product.image_uri)
        for product in Source(location).products
        if not (product.skip_if_not_image or product.error)
    }
