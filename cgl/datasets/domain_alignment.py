"""The domain alignment module (paper 4.1): from a poster to a canvas that looks like a photo."""

import math
from typing import Any

import cv2
import numpy as np

from cgl.config.networks import GeneratorSpec
from cgl.config.training import PrepareSpec
from cgl.core.canvas import Canvas, Pixels
from cgl.core.layout import Layout
from cgl.core.size import WORKING_PIXELS, Size
from cgl.datasets import inpainting
from cgl.datasets.annotations.hub import read_embedded_image
from cgl.datasets.annotations.records import KEPT, PAPER_SIZE, SKIPPED_POSTER, Poster
from cgl.datasets.poster_ads import convert_poster
from cgl.datasets.poster_store import build_poster_row
from cgl.errors import ImageError
from cgl.imaging.decoding import Photo, load_photo
from cgl.imaging.resizing import resize_image
from cgl.inference.saliency_stage import SaliencyStage
from cgl.layout.framing import build_native_canvas
from cgl.model_io.model_store import StoredSaliency
from cgl.storage import Location

# Glows and shadows reach beyond a box: 16 pixels on the paper's canvas.
_MASK_MARGIN = 16 / math.sqrt(PAPER_SIZE.width * PAPER_SIZE.height)
_OPENCV_DECOYS = 2
_DECOY_ATTEMPTS = 6
_DEFAULT_SLOT_COUNT = GeneratorSpec.model_fields["slots"].default


class AlignmentStage:
    """Removes a poster's elements by inpainting, and computes the saliency of the result.

    Args:
        spec: Supplies the inpainting method and the decoy count.
        saliency: The saliency model.
        lama: The serialized ONNX graph of LaMa, if it is the inpainting method.
    """

    def __init__(self, spec: PrepareSpec, saliency: StoredSaliency, lama: bytes | None) -> None:
        self._saliency = SaliencyStage(saliency)
        self._inpaint = inpainting.create_inpainter(spec.inpaint, lama)
        self._always_inpaint = spec.inpaint == inpainting.WHITE
        default_decoy_count = _OPENCV_DECOYS if spec.inpaint == inpainting.OPENCV else 0
        self._decoy_count = default_decoy_count if spec.decoys is None else spec.decoys
        self._pixel_count = math.prod(inpainting.LAMA_SIZE) if lama else WORKING_PIXELS

    def __call__(self, poster: Poster) -> dict[str, Any]:
        """Return a row of `poster_store.SCHEMA`, with only `problems` if `poster` is unusable."""
        row = {}
        try:
            photo = self.load_poster_image(poster)
            labels = poster.build_labeled_layout(photo.size)
            ad = convert_poster(photo.size, labels) if any(map(any, labels.values())) else None
            if layout := tuple(labels):
                canvas = self.build_canvas(photo, layout, poster)
                row = build_poster_row(poster.name, canvas, [layout], [ad] if ad else None)
            if len(layout) > _DEFAULT_SLOT_COUNT and not ad:
                message = (
                    f"{len(layout)} elements: `train` skips it unless generator.slots is as large"
                )
                poster.add_issue(KEPT, "many_elements", message)
        except ImageError as error:
            poster.add_issue(SKIPPED_POSTER, error.reason, error.message)
        return row | {"problems": [issue.to_row() for issue in poster.issues]}

    def load_poster_image(self, poster: Poster) -> Photo:
        """Decode the image, and update `poster.inpainted` for an embedded one."""
        if poster.row is None:
            return load_photo(poster.image, self._pixel_count)
        content, inpainted = read_embedded_image(Location.parse(poster.image), poster.row)
        poster.inpainted |= inpainted
        return load_photo(content, self._pixel_count)

    def build_canvas(self, photo: Photo, layout: Layout, poster: Poster) -> Canvas:
        """Return the canvas of `photo` with `layout` inpainted, unless `poster` already is."""
        if (poster.inpainted and not self._always_inpaint) or self._inpaint is None:
            return build_native_canvas(photo, self._saliency([photo])[0])
        mask_size = photo.size.working_size.scaled(math.sqrt(self._pixel_count / WORKING_PIXELS))
        mask = build_element_mask(layout, photo.size, mask_size)
        inpainted_photo = Photo(
            photo.size, self._inpaint(resize_image(photo.pixels, mask_size), mask)
        )
        [saliency] = self._saliency([inpainted_photo])
        if self._decoy_count:
            rng = np.random.default_rng([abs(edge) for box in layout for edge in box.edges])
            decoys = build_decoy_mask(
                mask, resize_image(saliency, mask_size), self._decoy_count, rng
            )
            inpainted_photo = Photo(photo.size, self._inpaint(inpainted_photo.pixels, decoys))
        return build_native_canvas(inpainted_photo, saliency)


def build_element_mask(layout: Layout, size: Size, mask_size: Size) -> Pixels:
    """Return a uint8 mask of `mask_size` that is 255 around `layout` on a canvas of `size`."""
    mask = np.zeros(mask_size.array_shape, np.uint8)
    margin = _MASK_MARGIN * math.sqrt(size.width * size.height) * np.array([-1, -1, 1, 1])
    for element in layout:
        edges = (element.edges + margin) * np.divide(mask_size.edge_scale, size.edge_scale)
        left, top, right, bottom = np.rint(edges).clip(0).astype(int)
        mask[top:bottom, left:right] = 255
    return mask


def build_decoy_mask(
    mask: Pixels, saliency: np.ndarray, count: int, rng: np.random.Generator
) -> Pixels:
    """Return mirrored and shifted copies of `mask`, so inpainting artifacts do not leak the boxes.

    Like a real layout, each copy avoids the subject where possible.

    Args:
        mask: The elements' mask, uint8 [H, W].
        saliency: float32 [H, W].
        count: The number of copies.
        rng: The source of their positions.
    """
    cost, decoys = saliency + 0.5 * (mask > 0), np.zeros_like(mask)
    left, top, width, height = cv2.boundingRect(mask)
    shape = mask[top : top + height, left : left + width] > 0
    for _ in range(count):
        options = []
        for _ in range(_DECOY_ATTEMPTS):
            # Like real layouts, this distribution is concentrated near the edges.
            y, x = np.rint(rng.beta(0.4, 0.4, 2) * np.subtract(mask.shape, shape.shape)).astype(int)
            flipped = shape[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
            options.append(((slice(y, y + height), slice(x, x + width)), flipped))
        region, flipped = min(options, key=lambda option: cost[option[0]][option[1]].sum())
        decoys[region][flipped] = 255
        cost[region] += 0.5 * flipped
    return decoys
