"""Drawing a candidate for the page, with the code and the default options of `render`."""

import io
import queue
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from PIL import Image

from cgl.config.generation import RenderSpec
from cgl.errors import ImageError
from cgl.imaging.decoding import Photo, load_photo
from cgl.imaging.encoding import encode_image
from cgl.layout.framing import rebuild_canvas
from cgl.rendering.renderer import Renderer, open_photo
from cgl.runs.run_directory import Run
from cgl.runs.schema import candidate_from_row
from cgl.storage.fetching import Fetcher

if TYPE_CHECKING:
    from cgl.inference.saliency_stage import SaliencyStage

DRAWING_THREAD_COUNT = 3
_CACHED_PHOTO_COUNT = 4
_THUMBNAIL_QUALITY = 76


class AdRenderer:
    """Threads may share one. Its methods take rows of one product, and raise ImageError.

    Args:
        run: The run of the rows.
        is_wireframe: Draw boxes. A run without copy always does.
    """

    def __init__(self, run: Run, is_wireframe: bool = False) -> None:
        self._run, self._brief = run, run.load_brief()
        self._spec = RenderSpec.load(wireframe=is_wireframe or not self._brief.elements)
        self._fetch_file = lru_cache(_CACHED_PHOTO_COUNT)(
            Fetcher(run.allowed_hosts, run.allowed_buckets).fetch_file
        )
        self._get_saliency = lru_cache(_CACHED_PHOTO_COUNT)(self._compute_saliency)
        self._renderers = queue.LifoQueue[Renderer | None]()
        for _ in range(DRAWING_THREAD_COUNT):
            self._renderers.put(None)

    def encode_ads(self, candidates: pa.Table) -> list[bytes]:
        """Return the JPEG file that `render` writes for each row."""
        rows = candidates.to_pylist()
        file = self._fetch_file(rows[0]["source"])
        with self._borrow_renderer() as renderer:
            if isinstance(decoder := open_photo(file, rows[0]), ImageError):
                raise decoder
            return [renderer.encode_candidate(candidate_from_row(row), decoder) for row in rows]

    def encode_saliency_maps(self, candidates: pa.Table) -> list[bytes]:
        """Return a JPEG file of the saliency map of each row's canvas."""
        rows = candidates.drop_columns("document").to_pylist()
        photo, saliency = self._get_saliency(rows[0]["source"])
        maps = (rebuild_canvas(photo, saliency, candidate_from_row(row)).saliency for row in rows)
        return [encode_image(Image.fromarray((255 * m).astype(np.uint8)), "jpeg") for m in maps]

    @contextmanager
    def _borrow_renderer(self) -> Iterator[Renderer]:
        renderer = self._renderers.get()
        try:
            renderer = renderer or Renderer(self._spec, self._brief, self._run.directory)
            yield renderer
        finally:
            self._renderers.put(renderer)

    @cached_property
    def _saliency_stage(self) -> SaliencyStage:
        # ONNX Runtime is slow to import, and the first page does not need it.
        from cgl.inference.saliency_stage import SaliencyStage
        from cgl.model_io.model_store import read_saliency

        return SaliencyStage(read_saliency(self._run.manifest["model"]))

    def _compute_saliency(self, uri: str) -> tuple[Photo, np.ndarray]:
        photo = load_photo(self._fetch_file(uri).content)
        return photo, self._saliency_stage([photo])[0]


def encode_thumbnail(content: bytes, max_pixel_count: int) -> bytes:
    """Return the image file `content` as a WebP file of at most `max_pixel_count` pixels."""
    image, file = Image.open(io.BytesIO(content)), io.BytesIO()
    scale = min(1, (max_pixel_count / (image.width * image.height)) ** 0.5)
    image.thumbnail((image.width * scale, image.height * scale), reducing_gap=1)
    image.save(file, "WEBP", quality=_THUMBNAIL_QUALITY, method=1)
    return file.getvalue()
