"""From an ad's image file to its elements."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgl.core.box import Box
from cgl.core.canvas import Pixels
from cgl.core.content import Role
from cgl.core.size import Size
from cgl.datasets.ad_analysis.blocks import TextBlock, group_lines
from cgl.datasets.ad_analysis.lines import measure_line
from cgl.datasets.ad_analysis.ocr import OcrEngine, OcrLine
from cgl.datasets.ad_analysis.roles import assign_roles
from cgl.datasets.ad_analysis.scene_text import remove_scene_text
from cgl.datasets.ad_analysis.underlays import find_underlays
from cgl.datasets.inpainting import inpaint_with_opencv
from cgl.errors import ImageError
from cgl.imaging.decoding import Photo, PhotoSource, load_photo
from cgl.imaging.resizing import resize_image
from cgl.inference.saliency_stage import SaliencyStage
from cgl.model_io.model_store import StoredSaliency

# OCR time is proportional to the pixel count. Small banners are enlarged for their small print.
_MIN_PIXELS, _MAX_PIXELS, _MAX_ENLARGEMENT = 250_000, 700_000, 2
_MIN_CONFIDENCE = 0.8
_MAX_ANGLE_DEGREES = 6
MAX_LINE_COUNT = 100


class AdText(NamedTuple):
    """A text block, in the pixels of the upright image.

    Attributes:
        box: From the first line's ascent to the last line's descent.
        ink: The bounds of the glyphs.
    """

    box: Box
    ink: Box
    role: Role
    text: str
    line_count: int
    font_size: float


class AnalyzedAd(NamedTuple):
    """`size` is that of the upright image."""

    size: Size
    texts: list[AdText]
    underlays: list[Box]


class AdAnalyzer:
    """Finds the texts and underlays of finished ads. It must not be shared among threads."""

    def __init__(self, saliency: StoredSaliency) -> None:
        self._ocr, self._saliency = OcrEngine(), SaliencyStage(saliency)

    def analyze_image(self, source: PhotoSource) -> AnalyzedAd:
        """Raise ImageError if `source` cannot be decoded, or has over `MAX_LINE_COUNT` lines."""
        photo = load_photo(source, _MAX_PIXELS)
        pixels = resize_image(photo.pixels, _choose_analysis_size(photo.size))
        size = Size.from_array(pixels)
        ocr_lines = list(filter(_is_copy_candidate, self._ocr.recognize_lines(pixels)))
        if len(ocr_lines) > MAX_LINE_COUNT:
            raise ImageError(
                "too_much_text", f"{len(ocr_lines)} lines of text; an ad has up to {MAX_LINE_COUNT}"
            )
        lines = [line for ocr_line in ocr_lines for line in measure_line(pixels, ocr_line)]
        if not lines:
            return AnalyzedAd(photo.size, [], [])
        blocks = group_lines(lines, find_underlays(pixels, lines))
        blocks = remove_scene_text(blocks, self._compute_saliency(pixels, blocks), size)

        def convert_box(box: Box) -> Box:
            return box.scaled(size, photo.size).clip_to(Box.from_size(photo.size))

        scale = photo.size.height / size.height
        texts = [
            AdText(
                convert_box(block.box),
                convert_box(block.ink),
                role,
                block.text,
                len(block.lines),
                round(block.font_size * scale, 1),
            )
            for block, role in zip(blocks, assign_roles(blocks, size), strict=True)
        ]
        underlays = dict.fromkeys(convert_box(b.underlay) for b in blocks if b.underlay)
        return AnalyzedAd(photo.size, texts, list(underlays))

    def _compute_saliency(self, pixels: Pixels, blocks: Sequence[TextBlock]) -> np.ndarray:
        """Return [h, w] for `pixels` with `blocks` inpainted, since large type is salient too."""
        size = Size.from_array(pixels)
        mask = np.zeros(size.working_size.array_shape, np.uint8)
        for block in blocks:
            mask[block.box.scaled(size, size.working_size).expand(2, 2).slices] = 255
        inpainted = inpaint_with_opencv(resize_image(pixels, size.working_size), mask)
        return self._saliency([Photo(size, inpainted)])[0]


def _choose_analysis_size(size: Size) -> Size:
    pixel_count = size.width * size.height
    factor = math.sqrt(min(max(pixel_count, _MIN_PIXELS), _MAX_PIXELS) / pixel_count)
    return size.scaled(min(factor, _MAX_ENLARGEMENT))


def _is_copy_candidate(line: OcrLine) -> bool:
    """A single character is usually an icon, and slanted text is usually part of the photo."""
    return (
        line.confidence >= _MIN_CONFIDENCE
        and line.angle_degrees <= _MAX_ANGLE_DEGREES
        and sum(character.isalnum() or character in "★⭐%$€£" for character in line.text) > 1
    )
