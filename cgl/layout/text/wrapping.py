"""Balanced line breaks for each line count."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cgl.errors import ImageError
from cgl.layout.text.breaking import find_compound_breaks, find_emergency_breaks, find_word_breaks
from cgl.layout.text.shaping import shape_line
from cgl.layout.text.style import MAX_TEXT_LENGTH, LineStyle, TextStyle, resolve_text

MAX_LINES = 24
_MIN_INK_GAP = 0.05
# A high power of the width minimizes the widest line first, and then evens out the others.
_COST_EXPONENT = 8
# In em units, added to the width of a line that ends inside a word.
_SPLIT_WORD_PENALTY = 1.0
# In em units. A wider phrase or compound may break between its words.
_MAX_COMPOUND_WIDTH = 8.0


@dataclass(frozen=True)
class WrappedText:
    """One way to break a text into lines. Lengths are in em units.

    The baseline of line `i` is `ascent + i * line_height` below the top of the ink.

    Attributes:
        lines: In logical order, as drawn: in capitals if requested, and with any hyphen.
        style: The style with which to draw each line.
        line_widths: The advance width of each line.
        line_height: The distance between baselines.
        ascent: How far the first line's ink reaches above its baseline.
        descent: How far the last line's ink reaches below its baseline.
    """

    lines: tuple[str, ...]
    style: LineStyle
    line_widths: tuple[float, ...]
    line_height: float
    ascent: float
    descent: float

    @property
    def width(self) -> float:
        return max(self.line_widths)

    @property
    def height(self) -> float:
        """From the top of the ink to its bottom."""
        return self.ascent + (len(self.lines) - 1) * self.line_height + self.descent

    @property
    def cap_height(self) -> float:
        """Of the primary font; for centering a label independently of its descenders."""
        return self.style.fonts[0].cap_height

    def get_max_font_size(self, width: float, height: float) -> float:
        """Return the largest font size that fits a box of `width` by `height` pixels."""
        return min(width / max(self.width, 1e-6), height / max(self.height, 1e-6))

    def get_line_origins(
        self, left: float, top: float, width: float, font_size: float, align: float
    ) -> list[tuple[float, float]]:
        """Return the left end of each baseline in pixels, for ink that begins at `top`.

        Args:
            left: The box's left edge.
            top: The box's top edge.
            width: The box's width.
            font_size: In pixels.
            align: 0 for left, 0.5 for centered and 1 for right, in either direction.
        """
        return [
            (
                left + align * (width - line_width * font_size),
                top + (self.ascent + index * self.line_height) * font_size,
            )
            for index, line_width in enumerate(self.line_widths)
        ]


class _Segment(NamedTuple):
    """Unbreakable text with its trailing space, and what a line that ends with it gains."""

    text: str
    suffix: str = ""
    penalty: float = 0.0
    is_paragraph_end: bool = False


@lru_cache(maxsize=1024)
def wrap_text(
    text: str, style: TextStyle, max_lines: int = MAX_LINES, max_word_width: float = math.inf
) -> tuple[WrappedText, ...]:
    """Return the most even wrap for each line count, each narrower than the one before.

    Args:
        text: A newline always ends a line, even beyond `max_lines`.
        style: The requested style.
        max_lines: The largest line count.
        max_word_width: In em units. Only a wider word may be hyphenated; by default none is.

    Returns:
        Wraps by ascending line count; none if `text` has nothing to draw.

    Raises:
        ImageError: "copy_too_long" above `MAX_TEXT_LENGTH` characters; "missing_glyph" if no font
            has a character. An emoji that no font has is omitted instead.
    """
    if len(text) > MAX_TEXT_LENGTH:
        raise ImageError(
            "copy_too_long",
            f"the text has {len(text):,} characters; the limit is {MAX_TEXT_LENGTH:,}",
        )
    text, line_style = resolve_text(text, style)
    if not text:
        return ()
    paragraphs = text.split("\n")
    segments = [
        segment
        for paragraph in paragraphs
        for segment in _split_paragraph(paragraph, line_style, max_word_width)
    ]
    wraps: list[WrappedText] = []
    for lines in _iterate_balanced_lines(segments, line_style, max(max_lines, len(paragraphs))):
        wrap = _measure_lines(lines, line_style, style.line_height)
        if not wraps or wrap.width < wraps[-1].width:
            wraps.append(wrap)
    return tuple(wraps)


def _split_paragraph(text: str, style: LineStyle, max_word_width: float) -> list[_Segment]:
    offsets = [0, *find_word_breaks(text, style.locale), len(text)]
    segments = [
        _Segment(text[start:end], is_paragraph_end=end == len(text))
        for start, end in itertools.pairwise(offsets)
    ]
    max_compound_width = min(max_word_width, _MAX_COMPOUND_WIDTH)
    segments = _split_wide_segments(segments, style, max_compound_width, find_compound_breaks)
    return _split_wide_segments(segments, style, max_word_width, find_emergency_breaks)


def _split_wide_segments(
    segments: list[_Segment],
    style: LineStyle,
    max_width: float,
    find_breaks: Callable[[str, str], dict[int, str]],
) -> list[_Segment]:
    parts = []
    for segment in segments:
        start = 0
        if shape_line(segment.text.rstrip(" "), style).width > max_width:
            for end, suffix in sorted(find_breaks(segment.text, style.locale).items()):
                parts.append(_Segment(segment.text[start:end], suffix, _SPLIT_WORD_PENALTY))
                start = end
        parts.append(segment._replace(text=segment.text[start:]) if start else segment)
    return parts


def _iterate_balanced_lines(
    segments: list[_Segment], style: LineStyle, max_lines: int
) -> Iterator[tuple[str, ...]]:
    """Yield the lines of least total cost for each line count, by dynamic programming."""
    count, spacing = len(segments), style.letter_spacing
    space_width = shape_line(" ", style).width + spacing
    # For the line segments[i:j], x runs from start_x[i] to end_x[j].
    start_x, end_x, paragraph_starts = [0.0], [0.0], []
    for index, segment in enumerate(segments, 1):
        bare_text = segment.text.rstrip(" ")
        x = start_x[-1] + shape_line(bare_text, style).width
        suffix_width = shape_line(segment.suffix, style).width if segment.suffix else 0.0
        end_x.append(x + suffix_width + segment.penalty)
        start_x.append(x + spacing + (space_width if bare_text != segment.text else 0.0))
        if segment.is_paragraph_end and index < count:
            paragraph_starts.append(index)
    line_costs = np.subtract.outer(end_x, start_x) ** _COST_EXPONENT  # [end, start]
    indices = np.arange(count + 1)
    line_costs[indices[:, None] <= indices] = np.inf
    for index in paragraph_starts:
        line_costs[index + 1 :, :index] = np.inf
    widest_segment = max(end - start for start, end in zip(start_x, end_x[1:], strict=False))

    costs = np.where(indices == 0, 0.0, np.inf)
    best_starts: list[list[int]] = []  # [line index][end]
    for _ in range(min(max_lines, count)):
        total_costs = line_costs + costs
        starts = total_costs.argmin(axis=1)
        costs = total_costs[indices, starts]
        best_starts.append(starts.tolist())
        if math.isinf(costs[count]):
            continue
        boundaries = [count]
        for line_starts in reversed(best_starts):
            boundaries.append(line_starts[boundaries[-1]])
        spans = list(itertools.pairwise(reversed(boundaries)))
        yield tuple(_join_segments(segments[start:end]) for start, end in spans)
        if max(end_x[end] - start_x[start] for start, end in spans) <= widest_segment:
            return


def _join_segments(segments: list[_Segment]) -> str:
    return "".join([segment.text for segment in segments]).rstrip(" ") + segments[-1].suffix


def _measure_lines(lines: tuple[str, ...], style: LineStyle, line_height: float) -> WrappedText:
    shaped = [shape_line(line, style) for line in lines]
    for upper, lower in itertools.pairwise(shaped):
        line_height = max(line_height, upper.descent + lower.ascent + _MIN_INK_GAP)
    widths = tuple(line.width for line in shaped)
    return WrappedText(lines, style, widths, line_height, shaped[0].ascent, shaped[-1].descent)
