"""Designs and draws the first products of a source in this process, as one contact sheet."""

import copy
import math
import os
import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image

from cgl.catalog.sources import Source, get_source_bucket
from cgl.config.generation import DesignSpec, PreviewSpec
from cgl.content.brief import Brief
from cgl.content.fields import FieldResolver
from cgl.core.candidate import Candidate
from cgl.errors import CglError, ImageError
from cgl.imaging.decoding import Photo, PhotoDecoder
from cgl.inference.designer import Designer, get_design_pixels
from cgl.inference.product_planner import ProductPhoto
from cgl.layout.assets import BrandAssets
from cgl.layout.copy_fitting import check_brief
from cgl.rendering.contact_sheet import arrange_thumbnails
from cgl.rendering.drawing import draw_ad, draw_backdrop
from cgl.rendering.wireframe import draw_wireframe
from cgl.runs.schema import Row
from cgl.runs.source_index import SourceIndex
from cgl.storage import Location, PathLike
from cgl.storage.fetching import Fetcher
from cgl.storage.redaction import redact

_MAX_SOURCE_ROWS = 10_000
_THUMBNAIL_PIXELS, _MAX_THUMBNAIL_SIDE = 480**2, 970
_SHEET_WIDTH = 1970
_MAX_THREAD_COUNT = 8


class Sheet(NamedTuple):
    """`failures` has a message for each product of which an ad is missing."""

    image: Image.Image
    ad_count: int
    failures: dict[str, str]


class _Analysis(NamedTuple):
    """What no brief changes. `drawn_photo` has enough pixels for a thumbnail."""

    product: ProductPhoto
    drawn_photo: Photo


class SheetRenderer:
    """Reads `source` once, and keeps each photo and its saliency map for the next brief.

    Args:
        source: A photo, a directory of photos, or a feed.
        sheet_file: The output, which is not a product.
        spec: The options.
    """

    def __init__(self, source: PathLike, sheet_file: Location, spec: PreviewSpec) -> None:
        self._spec = spec
        self._design_spec = DesignSpec(size=spec.size, candidates=1, seed=spec.seed)
        self._source = Source(
            source,
            spec.id_column,
            spec.image_column,
            encoding=spec.encoding,
            image_root=spec.image_root,
            allowed_hosts=spec.allow_host,
        )
        products = islice(self._source.products, _MAX_SOURCE_ROWS)
        self._products = [p for p in products if p.image_uri != str(sheet_file)]
        if not self._products:
            raise self._source.make_empty_error()
        buckets = list(filter(None, (*spec.allow_bucket, get_source_bucket(source))))
        self._fetcher, self._designer = Fetcher(spec.allow_host, buckets), Designer(spec.model)
        self._analyses: dict[tuple[str, int], _Analysis] = {}

    def draw_sheet(self, brief: Brief) -> Sheet:
        """Raise UsageError if `brief` is invalid, and CglError if no product gets an ad."""
        assets = BrandAssets(brief)
        check_brief(assets, self._spec.size)
        rows, failures = self._select_rows(brief)
        thread_count = min(os.process_cpu_count() or 1, _MAX_THREAD_COUNT)
        with ThreadPoolExecutor(thread_count) as pool:
            results = list(pool.map(partial(self._draw_product, assets), rows))
        thumbnails = []
        for results_of_size in zip(*results, strict=True):
            for row, result in zip(rows, results_of_size, strict=True):
                if isinstance(result, ImageError):
                    failures.setdefault(redact(row["image_id"]), result.message)
                else:
                    thumbnails.append(result)
        if not thumbnails:
            causes = (f"{image_id!r}: {message}" for image_id, message in failures.items())
            cause = next(causes, "none is sellable; --include-unsellable includes them")
            raise CglError(f"no product of {self._source.name} has an ad. {cause}")
        return Sheet(arrange_thumbnails(thumbnails, _SHEET_WIDTH), len(thumbnails), failures)

    def _select_rows(self, brief: Brief) -> tuple[list[Row], dict[str, str]]:
        """Return the first `count` valid rows, and the messages of as many invalid ones."""
        resolver, count = FieldResolver(brief), self._spec.count
        if not set(resolver.columns) <= set(self._source.column_names):
            # In a JSON feed, a field may first occur after _MAX_SOURCE_ROWS.
            deque(self._source.products, maxlen=0)
        source = copy.copy(self._source)
        source.products = iter(self._products)
        with tempfile.TemporaryFile() as spool:
            index = SourceIndex(source, resolver, spool, self._spec.include_unsellable)
            rows = list(islice(index.iterate_rows(index.is_valid), count))
            errors = islice(index.iterate_errors(), count)
            return rows, {redact(row["image_id"]): row["message"] for row in errors}

    def _draw_product(self, assets: BrandAssets, row: Row) -> list[Image.Image | ImageError]:
        """Return a thumbnail or an error for each size."""
        try:
            analysis = self._analyze_photo(
                row["source"], get_design_pixels(assets.brief, self._design_spec)
            )
        except ImageError as error:
            return [error] * len(self._spec.size)
        fields = dict(zip(assets.brief.columns, row["field_values"], strict=True))
        product = replace(analysis.product, fields=fields)
        [designs] = self._designer.design_products([product], self._design_spec, assets)
        return [
            design
            if isinstance(design, ImageError)
            else _draw_thumbnail(design[0], analysis.drawn_photo, assets)
            for design in designs
        ]

    def _analyze_photo(self, uri: str, min_pixels: int) -> _Analysis:
        if (key := (uri, min_pixels)) not in self._analyses:
            [file] = self._fetcher.fetch_all([uri])
            if isinstance(file, ImageError):
                raise file
            decoder = PhotoDecoder(file.content)
            photo = decoder.load_photo(min_pixels)
            product = ProductPhoto(photo, saliency=self._designer.compute_saliency_maps([photo])[0])
            drawn_photo = decoder.load_photo(max(min_pixels, _THUMBNAIL_PIXELS))
            self._analyses[key] = _Analysis(product, drawn_photo)
        return self._analyses[key]


def _draw_thumbnail(candidate: Candidate, photo: Photo, assets: BrandAssets) -> Image.Image:
    """Return the ad, or its wireframe if it has no copy."""
    size = candidate.size
    scale = min(1, math.sqrt(_THUMBNAIL_PIXELS / math.prod(size)), _MAX_THUMBNAIL_SIDE / max(size))
    if candidate.contents:
        return draw_ad(candidate, photo, assets, size.scaled(scale))
    backdrop = draw_backdrop(candidate, photo, assets, size.scaled(scale))
    return draw_wireframe(np.asarray(backdrop), candidate.elements, size)
