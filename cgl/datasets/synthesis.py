"""The work of `cgl synth` on one photo: random canvases with the search's layouts."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from cgl.config.training import SynthSpec
from cgl.core.canvas import Canvas
from cgl.core.layout import Layout
from cgl.core.size import WORKING_PIXELS, Size
from cgl.datasets.ad_sampling import sample_ads
from cgl.datasets.canvas_augmentation import sample_canvas
from cgl.datasets.layout_sampling import sample_layouts
from cgl.datasets.poster_store import SCHEMA, build_poster_row
from cgl.datasets.saliency_data import decode_masked_photo
from cgl.errors import ImageError
from cgl.imaging.decoding import Photo, load_photo
from cgl.inference.saliency_stage import SaliencyStage
from cgl.model_io.model_store import StoredSaliency

_DRAWN_PIXELS = 500_000
OUTPUT_SCHEMA = pa.schema(
    [("first_index", pa.int64()), ("error", pa.string()), ("rows", pa.list_(pa.struct(SCHEMA)))]
)


class SynthTask(NamedTuple):
    """Consecutive canvases of one photo.

    Attributes:
        photo: The file's location, or the encoded image if there is a `mask`.
        first_index: That of the first canvas. With the seed, an index decides every random choice.
    """

    photo_id: str
    photo: bytes
    mask: bytes | None
    first_index: int = 0
    canvas_count: int = 0


class SynthStage:
    """Maps a block of `SynthTask` rows to a row of `OUTPUT_SCHEMA` for each."""

    def __init__(self, spec: SynthSpec, saliency: StoredSaliency) -> None:
        self._spec, self._saliency = spec, SaliencyStage(saliency)

    def __call__(self, block: pa.Table) -> pa.Table:
        outputs = [self._run_task(SynthTask(**row)) for row in block.to_pylist()]
        return pa.Table.from_pylist(outputs, OUTPUT_SCHEMA)

    def build_error_output(self, block: pa.Table, error: ImageError) -> pa.Table:
        row = {"first_index": block["first_index"][0].as_py(), "error": error.message}
        return pa.Table.from_pylist([row], OUTPUT_SCHEMA)

    def iterate_canvases(
        self, task: SynthTask
    ) -> Iterator[tuple[Photo, Canvas, list[Layout], np.random.Generator]]:
        """Yield each augmented photo with its canvas and layouts. Raises ImageError first."""
        spec = self._spec
        if task.mask is None:
            pixel_count = _DRAWN_PIXELS if spec.draw else WORKING_PIXELS
            photo = load_photo(os.fsdecode(task.photo), pixel_count)
            [saliency] = self._saliency([photo], [Size.from_array(photo.pixels)])
        else:
            masked = decode_masked_photo(task.photo, task.mask)
            photo = Photo(Size.from_array(masked.pixels), masked.pixels)
            saliency = masked.mask / np.float32(255)
        for index in range(task.first_index, task.first_index + task.canvas_count):
            rng = np.random.default_rng([spec.seed, index])
            augmented, canvas = sample_canvas(photo, saliency, rng)
            yield (
                augmented,
                canvas,
                sample_layouts(canvas, 1 if spec.draw else spec.layouts, rng),
                rng,
            )

    def _run_task(self, task: SynthTask) -> dict[str, Any]:
        try:
            rows = [
                build_poster_row(
                    task.photo_id, canvas, layouts, sample_ads(canvas, self._spec.ads, rng)
                )
                for _, canvas, layouts, rng in self.iterate_canvases(task)
            ]
        except ImageError as error:
            return {"first_index": task.first_index, "error": error.message}
        return {"first_index": task.first_index, "rows": rows}
