"""Measured elements, and the rows and columns that combine them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cgl.core.box import Box
from cgl.core.content import ContentElement
from cgl.layout.text import WrappedText


class Part(NamedTuple):
    """One element with its geometry.

    Attributes:
        box: The element's box, which the run stores.
        ink: The bounds of the type and stars, or of the image, within `box`.
        underlay: The box of the underlay that holds this element alone.
        holder: The brief's own element for `underlay`, if it has one.
        text: The copy after shortening.
        align: Of the lines: 0 for left and 1 for right.
    """

    element: ContentElement
    box: Box
    ink: Box
    underlay: Box | None = None
    holder: ContentElement | None = None
    text: str = ""
    wrap: WrappedText | None = None
    font_size: float = 0.0
    align: float = 0.5

    @property
    def outline(self) -> Box:
        return self.underlay or self.box

    @property
    def visible_box(self) -> Box:
        """The box of what is drawn, or the one that the brief sets."""
        return self.underlay or (self.box if self.element.size else self.ink)

    def translate(self, dx: int, dy: int) -> "Part":
        if not (dx or dy):
            return self
        underlay = self.underlay and self.underlay.translate(dx, dy)
        box, ink = self.box.translate(dx, dy), self.ink.translate(dx, dy)
        return Part(self.element, box, ink, underlay, *self[4:])


class Block(NamedTuple):
    """A part at the origin, or child blocks at offsets.

    Attributes:
        descent: The height below the last baseline. Optically, it is part of the next gap.
        align: Overrides the alignment of the column that holds the block.
    """

    width: int
    height: int
    descent: int = 0
    align: float | None = None
    part: Part | None = None
    children: tuple[tuple[int, int, "Block"], ...] = ()

    def iterate_parts(self, left: int, top: int) -> Iterator[Part]:
        """Yield the parts in canvas pixels, for a block whose origin is at (`left`, `top`)."""
        if self.part:
            yield self.part.translate(left, top)
        for dx, dy, child in self.children:
            yield from child.iterate_parts(left + dx, top + dy)


EMPTY_BLOCK = Block(0, 0)


def stack_blocks(rows: Iterable[tuple[float, Block]], align: float, width: int = 0) -> Block:
    """Return a column of at least `width`. Each row is (gap above it, block); empty ones vanish."""
    rows = [row for row in rows if row[1].height]
    if not rows:
        return EMPTY_BLOCK
    width = max(width, *(block.width for _, block in rows))
    children, y, descent = list[tuple[int, int, Block]](), 0, 0
    for gap, block in rows:
        if children:
            y += round(max(gap - 0.7 * descent, gap / 2))
        block_align = align if block.align is None else block.align
        children.append((round(block_align * (width - block.width)), y, block))
        y, descent = y + block.height, block.descent
    return Block(width, y, descent, children=tuple(children))


def join_blocks(
    blocks: Iterable[Block], gap: float, anchor: float = 0.5, width: int = 0, reverse: bool = False
) -> Block:
    """Return a row of the blocks that are not empty.

    Args:
        blocks: In reading order.
        gap: The minimum distance between neighbors.
        anchor: 0 aligns the tops, 0.5 the centers and 1 the baselines.
        width: If it is larger than the row, the gaps grow to fill it.
        reverse: Whether reading order is from right to left.
    """
    blocks = [block for block in blocks if block.height][:: -1 if reverse else 1]
    if len(blocks) < 2:
        return blocks[0] if blocks else EMPTY_BLOCK
    total_width = sum(block.width for block in blocks)
    gap = max(round(gap), (width - total_width) // (len(blocks) - 1))
    ascent = max(block.height - block.descent for block in blocks)
    children, x = [], 0
    for block in blocks:
        children.append((x, round(anchor * (ascent - block.height + block.descent)), block))
        x += block.width + gap
    height = max(y + block.height for _, y, block in children)
    return Block(x - gap, height, height - ascent, children=tuple(children))
