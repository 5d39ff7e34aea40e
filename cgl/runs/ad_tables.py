"""The files that list ads: `ads.csv`, and the supplemental feeds for Meta and Google."""

import csv
import logging
import math
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TextIO
from urllib.parse import quote

from cgl.catalog.spreadsheets import FORMULA_STARTS, escape_formula
from cgl.core.size import Size

logger = logging.getLogger(__name__)

META_FEED, GOOGLE_FEED = "meta-supplemental.csv", "google-supplemental.tsv"
META_HEADER_START, GOOGLE_HEADER = "id,image_link,image[0].url", "id\tadditional_image_link"
ADS_HEADER_START = "id,ad"
_META_MIN_SIDE = 500
_META_MAX_IMAGES, _GOOGLE_MAX_IMAGES = 20, 10
_META_TAGS = {4 / 5: "ASPECT_RATIO_4_5_PREFERRED", 9 / 16: "ASPECT_RATIO_9_16_PREFERRED"}
_COLUMN_SIZE = re.compile(r"\d+x\d+")
# Google separates URLs by commas.
_SAFE_URL_CHARACTERS = string.punctuation.translate(str.maketrans("", "", ',"'))


class AdRow(NamedTuple):
    image_id: str
    names: Mapping[str, str]
    """File names by column."""


def build_column_name(size: str, rank: int) -> str:
    """`size` is empty in a run without sizes."""
    return "_".join(filter(None, ("ad", size, f"rank{rank}" if rank else None)))


def read_ad_rows(file: TextIO) -> Iterator[AdRow]:
    """Parse what `AdsTableWriter` wrote."""
    for row in csv.DictReader(file):
        image_id = row.pop("id")
        names = {column: cell.rpartition("/")[2] for column, cell in row.items() if column and cell}
        is_escaped = image_id.startswith("'") and image_id[1:].startswith(FORMULA_STARTS)
        yield AdRow(image_id[is_escaped:], names)


class AdsTableWriter:
    """One column for each size and rank. It is for people, so ids are safe in a spreadsheet."""

    def __init__(self, file: TextIO, columns: Sequence[str], url_prefix: str | None) -> None:
        self._writer = csv.DictWriter(file, ["id", *columns])
        self._prefix = f"{url_prefix.rstrip('/')}/" if url_prefix else ""
        self._writer.writeheader()

    def write_row(self, row: AdRow) -> None:
        cells = {column: escape_formula(self._prefix + name) for column, name in row.names.items()}
        self._writer.writerow({"id": escape_formula(row.image_id), **cells})


class _FeedImages:
    """A product's image URLs, with the size closest to a square first."""

    def __init__(self, columns: Sequence[str], url_prefix: str) -> None:
        self._prefix = quote(url_prefix.rstrip("/"), _SAFE_URL_CHARACTERS)
        self.columns = sorted(columns, key=lambda column: abs(math.log(_parse_aspect(column))))

    def list_urls(self, row: AdRow) -> list[tuple[str, str]]:
        """Return (column, URL) pairs."""
        return [(c, f"{self._prefix}/{row.names[c]}") for c in self.columns if c in row.names]


class MetaFeedWriter:
    """`image_link` is the default image. Meta selects among the others by their tags."""

    def __init__(self, file: TextIO, columns: Sequence[str], url_prefix: str) -> None:
        accepted = [c for c in columns if not (s := _parse_size(c)) or min(s) >= _META_MIN_SIDE]
        if not accepted:
            logger.warning(
                "Meta requires images of at least %d pixels a side, which no --size has.",
                _META_MIN_SIDE,
            )
        self._images = _FeedImages(accepted or columns, url_prefix)
        self._tags = {column: _choose_meta_tag(column) for column in columns}
        self._image_count = min(len(self._images.columns), _META_MAX_IMAGES)
        self._writer = csv.writer(file)
        header = [f"image[{n}].{k}" for n in range(self._image_count) for k in ("url", "tag[0]")]
        self._writer.writerow(["id", "image_link", *header])

    def write_row(self, row: AdRow) -> None:
        if urls := self._images.list_urls(row)[: self._image_count]:
            cells = [cell for column, url in urls for cell in (url, self._tags[column])]
            padding = [""] * (2 * self._image_count - len(cells))
            self._writer.writerow([row.image_id, urls[0][1], *cells, *padding])


class GoogleFeedWriter:
    """It never sets `image_link`, where Google forbids promotional overlays."""

    def __init__(self, file: TextIO, columns: Sequence[str], url_prefix: str) -> None:
        self._images = _FeedImages(columns, url_prefix)
        self._writer = csv.writer(file, delimiter="\t")
        self._writer.writerow(GOOGLE_HEADER.split("\t"))

    def write_row(self, row: AdRow) -> None:
        urls = [url for _, url in self._images.list_urls(row)[:_GOOGLE_MAX_IMAGES]]
        self._writer.writerow([row.image_id, ",".join(urls)])


def _parse_size(column: str) -> Size | None:
    match = _COLUMN_SIZE.search(column)
    return Size.parse(match[0]) if match else None


def _parse_aspect(column: str) -> float:
    size = _parse_size(column)
    return size.aspect if size else 1.0


def _choose_meta_tag(column: str) -> str:
    """A placement's tag for a best-ranked ad of its shape. Otherwise the column is a custom tag."""
    aspect = _parse_aspect(column)
    tags = (tag for ratio, tag in _META_TAGS.items() if math.isclose(ratio, aspect, rel_tol=0.01))
    return column if "rank" in column else next(tags, column)
