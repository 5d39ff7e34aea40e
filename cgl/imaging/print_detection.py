"""Finds lines of printed text, such as the title on a cover or a box."""

import cv2
import numpy as np

from cgl.imaging.filters import ByteImage, fit_size

_WORKING_SIDE = 384
# A glyph differs from the mean of its neighborhood by this many 8-bit levels.
_NEIGHBORHOOD, _MIN_GLYPH_CONTRAST = 41, 22
# In pixels at the working size.
_MIN_GLYPH_HEIGHT, _MAX_GLYPH_HEIGHT = 6, 90
_MAX_GLYPH_ASPECT, _MIN_GLYPH_FILL, _MAX_SOLID_FILL = 2.6, 0.22, 0.72
# In glyph heights, between neighbors in a line.
_MAX_GAP, _MAX_BASELINE_ERROR, _MAX_HEIGHT_RATIO = 0.75, 0.09, 1.5
_MIN_LINE_GLYPHS, _MAX_GLYPH_COUNT = 4, 300
# The standard deviation of a line's gray levels, and the fraction of their variance that lies
# between ink and paper. A texture has more intermediate levels than print.
_MIN_LINE_DEVIATION, _MIN_SEPARABILITY = 28, 0.76


def find_text_lines(pixels: ByteImage) -> np.ndarray:
    """Return float [N, 4]: the edges of each horizontal line of print, as fractions of the photo.

    Args:
        pixels: uint8 [H, W, 3].
    """
    size = fit_size(pixels.shape, _WORKING_SIDE)
    gray = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    while gray.shape[1] >= 2 * size[0]:
        gray = cv2.pyrDown(gray)
    gray = cv2.resize(gray, size)
    mean = cv2.blur(gray, (_NEIGHBORHOOD, _NEIGHBORHOOD))
    lines = [
        line
        for difference in (cv2.subtract(gray, mean), cv2.subtract(mean, gray))
        for line in _group_glyphs(_find_glyphs(difference > _MIN_GLYPH_CONTRAST))
        if _is_two_toned(gray[line[1] : line[3], line[0] : line[2]])
    ]
    return np.reshape(lines, (-1, 4)) / (tuple(size) * 2)


def _find_glyphs(is_ink: np.ndarray) -> np.ndarray:
    """Return int [N, 5]: the left, top, width, height and area of each glyph-shaped component."""
    stats = cv2.connectedComponentsWithStats(is_ink.view(np.uint8), ltype=cv2.CV_16U)[2][1:]
    _, _, width, height, area = stats.T
    is_glyph = (
        (height >= _MIN_GLYPH_HEIGHT)
        & (height <= _MAX_GLYPH_HEIGHT)
        & (width <= _MAX_GLYPH_ASPECT * height)
        & (area >= _MIN_GLYPH_FILL * width * height)
    )
    glyphs = stats[is_glyph]
    return np.asarray(glyphs[np.argsort(-glyphs[:, 4])[:_MAX_GLYPH_COUNT]])


def _group_glyphs(glyphs: np.ndarray) -> list[tuple[int, int, int, int]]:
    """Return the edges of each run of `glyphs` that have a common baseline and similar heights."""
    glyphs = glyphs[np.argsort(glyphs[:, 0])]
    left, top, width, height, area = glyphs.T
    right, bottom = left + width, top + height
    firsts, seconds = np.nonzero(
        np.abs(bottom[:, None] - bottom) <= np.maximum(_MAX_BASELINE_ERROR * height, 1)
    )
    smaller, larger = (f(height[firsts], height[seconds]) for f in (np.minimum, np.maximum))
    gaps = left[seconds] - right[firsts]
    is_pair = (firsts < seconds) & (gaps >= -0.2 * smaller) & (gaps <= _MAX_GAP * larger)
    is_pair &= larger <= _MAX_HEIGHT_RATIO * smaller
    runs: dict[int, list[int]] = {}
    for first, second in zip(firsts[is_pair].tolist(), seconds[is_pair].tolist(), strict=True):
        if second not in runs:
            runs[second] = runs.setdefault(first, [first])
            runs[second].append(second)
    # Rows of keys, slats or windows consist of solid or thin components only.
    is_letter = (area < _MAX_SOLID_FILL * width * height) & (width > 0.4 * height)
    return [
        (left[run].min(), top[run].min(), right[run].max(), bottom[run].max())
        for index, run in runs.items()
        if index == run[0] and len(run) >= _MIN_LINE_GLYPHS and is_letter[run].mean() > 0.4
    ]


def _is_two_toned(gray: ByteImage) -> bool:
    is_light = cv2.threshold(gray, 0, 1, cv2.THRESH_OTSU)[1].view(bool)
    fraction, variance = is_light.mean(), gray.var()
    if variance < _MIN_LINE_DEVIATION**2:
        return False
    difference = gray[is_light].mean() - gray[~is_light].mean()
    return bool(fraction * (1 - fraction) * difference**2 > _MIN_SEPARABILITY * variance)
