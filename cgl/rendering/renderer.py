"""The stage that draws candidates and writes them as image files."""

import hashlib
import json
from importlib.metadata import version

import numpy as np
import pyarrow as pa

from cgl.config.generation import RenderSpec
from cgl.content.brief import Brief
from cgl.core.ad_names import build_ad_name
from cgl.core.box import Box
from cgl.core.candidate import Candidate
from cgl.core.size import ALL_DISPLAY_SIZES
from cgl.errors import ImageError
from cgl.imaging.decoding import PhotoDecoder
from cgl.imaging.encoding import encode_image
from cgl.layout.algorithm import LAYOUT_ALGORITHM_VERSION
from cgl.layout.assets import BrandAssets
from cgl.rendering.drawing import draw_ad, draw_backdrop
from cgl.rendering.raster import rasterize_document
from cgl.rendering.svg import encode_svg
from cgl.rendering.wireframe import draw_wireframe
from cgl.runs.schema import AD_FILE_SCHEMA, Row, candidate_from_row
from cgl.storage import Location
from cgl.storage.fetching import FetchedFile, Fetcher

RENDERER_VERSION = 3
"""Increment it with any change that draws a stored candidate differently."""

RENDER_RESULT_SCHEMA = pa.schema(
    [*AD_FILE_SCHEMA, ("reason", pa.string()), ("message", pa.string())]
)
"""One row for each candidate, with its file's `name` or with an error."""

_MAX_WIREFRAME_SIDE = 2400
_DISPLAY_MAX_KILOBYTES = 150


def compute_settings_digest(spec: RenderSpec, brief: Brief) -> str:
    """Return a digest of all that determines a file's bytes, apart from its candidate's row."""
    settings = {
        "versions": [version("cgl"), LAYOUT_ALGORITHM_VERSION, RENDERER_VERSION],
        "encoder": [spec.format, spec.max_kb, spec.wireframe],
        "brief": {name: hashlib.sha256(data).hexdigest() for name, data in brief.files().items()},
    }
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


class Renderer:
    """An input row has one product's `candidates`, each with its `identity` and `price_digest`.

    Threads cannot share a renderer, because of its fonts.
    """

    def __init__(self, spec: RenderSpec, brief: Brief, directory: Location) -> None:
        self._spec, self._directory = spec, directory
        self._fetcher = Fetcher(spec.allow_host, spec.allow_bucket)
        self._assets = BrandAssets(brief)

    def __call__(self, block: pa.Table) -> pa.Table:
        products = block["candidates"].to_pylist()
        files = self._fetcher.fetch_all([rows[0]["source"] for rows in products])
        results: list[Row] = []
        for rows, file in zip(products, files, strict=True):
            decoder = open_photo(file, rows[0])
            if isinstance(decoder, ImageError):
                results += (_build_failure(row, decoder) for row in rows)
            else:
                results += (self.write_file(decoder, row) for row in rows)
        return pa.Table.from_pylist(results, RENDER_RESULT_SCHEMA)

    def build_error_output(self, block: pa.Table, error: ImageError) -> pa.Table:
        results = [_build_failure(row, error) for row in block["candidates"][0].as_py()]
        return pa.Table.from_pylist(results, RENDER_RESULT_SCHEMA)

    def write_file(self, decoder: PhotoDecoder, row: Row) -> Row:
        """Draw the candidate in `row`, and return its row of RENDER_RESULT_SCHEMA."""
        spec, candidate = self._spec, candidate_from_row(row)
        size, rank = candidate.size, candidate.rank
        try:
            content = self.encode_candidate(candidate, decoder)
        except ImageError as error:
            return _build_failure(row, ImageError(error.reason, f"{size}: {error.message}"))
        image_id, price_digest = row["image_id"], row["price_digest"]
        name = build_ad_name(
            image_id, price_digest, size, rank, content, spec.format, spec.wireframe
        )
        (self._directory / name).write_bytes(content)
        return {"image_id": image_id, "identity": row["identity"], "name": name}

    def encode_candidate(self, candidate: Candidate, decoder: PhotoDecoder) -> bytes:
        """Return the content of the candidate's file, or raise ImageError."""
        spec, size, photo = self._spec, candidate.size, decoder.decode_photo(candidate.photo.area)
        max_kb = spec.max_kb or (_DISPLAY_MAX_KILOBYTES if size in ALL_DISPLAY_SIZES else None)
        if spec.wireframe:
            output_size = size.scaled(min(1, _MAX_WIREFRAME_SIDE / max(size)))
            backdrop = draw_backdrop(candidate, photo, self._assets, output_size)
            image = draw_wireframe(np.asarray(backdrop), candidate.elements, size)
        elif spec.format == "svg" and candidate.document:
            return encode_svg(candidate.document, photo, self._assets, max_kb)
        elif spec.format == "svg" and candidate.contents:
            raise ImageError(
                "no_document", "rows of format version 1 have no SVG form; run `generate` again"
            )
        elif candidate.document:
            pixels = rasterize_document(candidate.document, photo, self._assets)
            return encode_image(pixels, spec.format, max_kb)
        else:
            image = draw_ad(candidate, photo, self._assets)
        return encode_image(image, spec.format, max_kb)


def open_photo(file: FetchedFile | ImageError, row: Row) -> PhotoDecoder | ImageError:
    """Return a decoder if `file` is the photo for which `row` was generated."""
    if isinstance(file, ImageError):
        return file
    try:
        decoder = PhotoDecoder(file.content)
        photo = decoder.decode_photo(Box.from_row(row["photo"]).area)
        if row["likeness"]:
            photo.verify_perceptual_hash(row["likeness"])
    except ImageError as error:
        return error
    return decoder


def _build_failure(row: Row, error: ImageError) -> Row:
    return {"image_id": row["image_id"], "reason": error.reason, "message": error.message}
