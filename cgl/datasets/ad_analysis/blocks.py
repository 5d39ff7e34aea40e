"""Groups lines into text blocks, by their font size, color, spacing and alignment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from statistics import median

from cgl.core.box import Box
from cgl.datasets.ad_analysis.lines import MeasuredLine
from cgl.datasets.ad_analysis.text_patterns import RATING, is_price

_MAX_FONT_SIZE_RATIO = 1.2
# The measured height of small type is uncertain by a pixel or two.
_FONT_SIZE_TOLERANCE_PIXELS = 2.5
_MAX_COLOR_DISTANCE = 90
# In em units.
_MAX_WORD_GAP = 0.9
_MAX_LINE_PITCH = 2.3
_MAX_HEADLINE_PITCH = 1.6
_MAX_MISALIGNMENT = 0.8


@dataclass
class TextBlock:
    """Consecutive lines in one style, from top to bottom, and the underlay that they lie on."""

    lines: list[MeasuredLine]
    underlay: Box | None = None

    @property
    def box(self) -> Box:
        return reduce(Box.union, (line.box for line in self.lines))

    @property
    def ink(self) -> Box:
        return reduce(Box.union, (line.ink for line in self.lines))

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def font_size(self) -> float:
        return median(line.font_size for line in self.lines)


def group_lines(lines: Sequence[MeasuredLine], underlays: Sequence[Box | None]) -> list[TextBlock]:
    """Return the blocks from top to bottom. `underlays` has an entry for each of `lines`."""
    rows: list[TextBlock] = []
    for line, underlay in sorted(zip(lines, underlays, strict=True), key=lambda p: p[0].ink.left):
        for row in rows:
            if row.underlay == underlay and _continues_row(row.lines[0], line):
                row.lines = [_join_fragments(row.lines[0], line)]
                break
        else:
            rows.append(TextBlock([line], underlay))
    blocks: list[TextBlock] = []
    for row in sorted(rows, key=lambda row: row.lines[0].baseline):
        for block in reversed(blocks):
            if block.underlay == row.underlay and _continues_block(block, row.lines[0]):
                block.lines += row.lines
                break
        else:
            blocks.append(row)
    return blocks


def _can_join(first: MeasuredLine, second: MeasuredLine) -> bool:
    """Return whether the font sizes match, and neither line is an element by itself."""
    smaller, larger = sorted((first.font_size, second.font_size))
    return larger <= max(
        _MAX_FONT_SIZE_RATIO * smaller, smaller + _FONT_SIZE_TOLERANCE_PIXELS
    ) and not any(is_price(line.text) or RATING.fullmatch(line.text) for line in (first, second))


def _continues_row(left: MeasuredLine, right: MeasuredLine) -> bool:
    return (
        abs(left.baseline - right.baseline) < 0.25 * left.font_size
        and right.ink.left - left.ink.right < _MAX_WORD_GAP * left.font_size
        and _can_join(left, right)
    )


def _join_fragments(left: MeasuredLine, right: MeasuredLine) -> MeasuredLine:
    longer = max(left, right, key=lambda line: line.ink.width)
    return longer._replace(text=f"{left.text} {right.text}", ink=left.ink.union(right.ink))


def _continues_block(block: TextBlock, line: MeasuredLine) -> bool:
    last, font_size = block.lines[-1], block.font_size
    pitch = (line.baseline - last.baseline) / font_size
    misalignment = min(
        abs(line.ink.left - last.ink.left),
        abs(line.ink.right - last.ink.right),
        abs(line.ink.center[0] - last.ink.center[0]),
    )
    if pitch < 0.6 or misalignment > _MAX_MISALIGNMENT * font_size:
        return False
    if not _can_join(last._replace(font_size=font_size), line):
        return False
    if len(block.lines) > 1:
        return pitch < 1.25 * (last.baseline - block.lines[-2].baseline) / font_size
    # A headline may change its color between lines, but it is set tightly.
    has_same_color = math.dist(last.color, line.color) < _MAX_COLOR_DISTANCE
    return pitch < (_MAX_LINE_PITCH if has_same_color else _MAX_HEADLINE_PITCH)
