"""Measures the type of an OCR line from its pixels: the OCR box itself is too coarse."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
import regex

from cgl.core.box import Box
from cgl.core.canvas import Pixels
from cgl.datasets.ad_analysis.ocr import OcrLine
from cgl.datasets.ad_analysis.text_patterns import find_element_boundary, strip_arrows

# In em units, typical of text fonts.
_CAP_HEIGHT, _X_HEIGHT, _IDEOGRAPH_HEIGHT = 0.73, 0.54, 0.9
_ASCENT, _DESCENT = 0.97, 0.25
_MIN_STRIKE_WIDTH_FRACTION = 0.92
_IDEOGRAPHS = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_SHORT_LETTERS = regex.compile(r"[acegmnopqrsuvwxyz\p{P}\s]+")


class MeasuredLine(NamedTuple):
    """A line of text. Lengths are in pixels.

    Attributes:
        ink: The bounds of the glyphs.
        baseline: Its y coordinate.
        color: The glyphs' median RGB.
        is_struck: Whether a horizontal rule crosses the whole text.
    """

    text: str
    ink: Box
    baseline: float
    font_size: float
    color: tuple[float, ...]
    is_struck: bool = False

    @property
    def box(self) -> Box:
        """The line box, from the font's ascent to its descent, as a layout program reports it."""
        top = self.baseline - _ASCENT * self.font_size
        bottom = self.baseline + _DESCENT * self.font_size
        return Box.from_edges(self.ink.left, top, self.ink.right, bottom)


def measure_line(pixels: Pixels, line: OcrLine) -> list[MeasuredLine]:
    """Return one line, two if OCR joined two elements, or none if there are no glyphs.

    Args:
        pixels: The RGB image [H, W, 3] in which `line` was recognized.
    """
    crop = pixels[line.box.slices]
    ink, text = _segment_ink(crop), strip_arrows(line.text)
    if not (text and ink.any()):
        return []
    if text != line.text.strip():
        ink[:, _find_last_gap(ink) :] = False
    measured = []
    for part, start, end in _split_elements(text, ink):
        if ink[:, start:end].any():
            origin = (line.box.left + start, line.box.top)
            measured.append(_measure_glyphs(part, crop[:, start:end], ink[:, start:end], origin))
    return measured


def _segment_ink(crop: Pixels) -> np.ndarray:
    """Return bool [h, w]: the glyphs, which differ from the color of the crop's border."""
    border = np.concatenate([crop[0], crop[-1], crop[:, 0], crop[:, -1]])
    distance = np.abs(crop - np.median(border, axis=0)).max(axis=2).astype(np.uint8)
    _, mask = cv2.threshold(distance, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    _, labels, stats, _ = map(np.asarray, cv2.connectedComponentsWithStats(mask))
    top, height = stats[:, cv2.CC_STAT_TOP], stats[:, cv2.CC_STAT_HEIGHT]
    # Neighboring lines and a button's edge do not reach the middle rows, or span all rows.
    is_glyph = (top < 0.65 * len(crop)) & (top + height > 0.35 * len(crop))
    is_glyph[0] = False
    is_inside = is_glyph & (height < len(crop))
    return np.asarray((is_inside if is_inside.any() else is_glyph)[labels])


def _list_gaps(ink: np.ndarray) -> list[range]:
    """Return the runs of empty columns between glyphs."""
    columns = np.flatnonzero(ink.any(axis=0)).tolist()
    return [range(left + 1, right) for left, right in pairwise(columns) if right > left + 1]


def _find_last_gap(ink: np.ndarray) -> int:
    gaps = _list_gaps(ink)
    return gaps[-1].start if gaps else ink.shape[1]


def _split_elements(text: str, ink: np.ndarray) -> list[tuple[str, int, int]]:
    """Return each element's text, and its start and end columns in `ink`."""
    index, width = find_element_boundary(text), ink.shape[1]
    if index is None:
        return [(text, 0, width)]
    expected = width * index // len(text)
    gap = max(
        _list_gaps(ink),
        key=lambda gap: len(gap) * (1 - abs(gap.start - expected) / width) ** 2,
        default=range(expected, expected),
    )
    return [(text[:index].strip(), 0, gap.start), (text[index:].strip(), gap.start, width)]


def _measure_glyphs(
    text: str, crop: Pixels, ink: np.ndarray, origin: tuple[int, int]
) -> MeasuredLine:
    """`crop` [h, w, 3] and its non-empty mask `ink` [h, w] start at `origin` in the image."""
    bounds = Box(*cv2.boundingRect(ink.astype(np.uint8)))
    middle_rows = ink[bounds.slices][bounds.height // 4 : bounds.height * 3 // 4 + 1]
    is_struck = bool(
        bounds.width > 1.5 * bounds.height
        and middle_rows.mean(axis=1).max() >= _MIN_STRIKE_WIDTH_FRACTION
    )
    column_sums = ink.sum(axis=0)
    # The rule joins all glyphs into one component, so columns that have only the rule are cleared.
    is_glyph_column = column_sums > min(0.2 * bounds.height, column_sums.max() - 1)
    mask = (ink & is_glyph_column if is_struck else ink).astype(np.uint8)
    _, tops, _, heights, _ = cv2.connectedComponentsWithStats(mask)[2][1:].T
    is_letter = heights >= 0.5 * heights.max()
    baseline = float(np.percentile((tops + heights)[is_letter], 35))
    if _IDEOGRAPHS.search(text):
        font_size = bounds.height / _IDEOGRAPH_HEIGHT
        baseline = bounds.bottom - 0.1 * font_size
    elif _SHORT_LETTERS.fullmatch(text):
        font_size = (baseline - float(np.median(tops[is_letter]))) / _X_HEIGHT
    else:
        # Among capitals and digits, the median ignores a tall currency sign or accent.
        percentile = 50 if text == text.upper() else 5
        font_size = (baseline - float(np.percentile(tops[is_letter], percentile))) / _CAP_HEIGHT
    return MeasuredLine(
        text,
        bounds.translate(*origin),
        origin[1] + baseline,
        max(font_size, 1.0),
        tuple(np.median(crop[ink], axis=0).tolist()),
        is_struck,
    )
