"""The space that a rule fills, and the operations that position blocks in it."""

from typing import NamedTuple

from cgl.core.box import Box
from cgl.core.size import Size
from cgl.layout.arrangements import Band, Side
from cgl.layout.blocks import Block, Part
from cgl.layout.composition import Composer, DoesNotFitError
from cgl.layout.free_space import find_free_boxes

LANDSCAPE_ASPECT, PORTRAIT_ASPECT, SKYSCRAPER_ASPECT = 1.45, 0.7, 0.52


class Frame(NamedTuple):
    """The space for an arrangement: `bounds` is the safe area within the margins."""

    size: Size
    bounds: Box
    obstacles: tuple[Box, ...]

    def find_free_box(self, region: Box) -> Box:
        """Return the largest part of `region` without obstacles."""
        if not self.obstacles:
            return region
        if not (boxes := find_free_boxes(region, self.obstacles)):
            raise DoesNotFitError
        return boxes[0]


def get_align(composer: Composer, is_centered: bool) -> float:
    """The title's own alignment applies to all copy."""
    title_align = composer.title.style.align if composer.title else None
    return (0.5 if is_centered else composer.start_align) if title_align is None else title_align


def count_lines(block: Block) -> int:
    return max((len(p.wrap.lines) for p in block.iterate_parts(0, 0) if p.wrap), default=0)


def position_block(block: Block, box: Box, align: float, top: int) -> tuple[Part, ...]:
    align = align if block.align is None else block.align
    return tuple(block.iterate_parts(box.left + round(align * (box.width - block.width)), top))


def align_horizontally(box: Box, width: int, align: float) -> Box:
    return Box(box.left + round(align * (box.width - width)), box.top, width, box.height)


def trim_box(box: Box, band: Band, gap: int) -> Box:
    """Return `box` without `band` and `gap` more pixels."""
    edges = list(box.edges)
    edges[band.side] = band.edge - band.side.direction * gap
    if edges[0] >= edges[2] or edges[1] >= edges[3]:
        raise DoesNotFitError
    return Box.from_edges(*edges)


def intersect_band(box: Box, band: Band) -> Box:
    return trim_box(box, Band(Side((band.side + 2) % 4), band.edge), 0)
