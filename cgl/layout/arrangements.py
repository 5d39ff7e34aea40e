"""Positioned copy, and the space that it leaves for the subject."""

from enum import IntEnum
from typing import NamedTuple

from cgl.core.box import Box
from cgl.core.content import ContentElement
from cgl.layout.blocks import Block, Part


class Side(IntEnum):
    """An index into `Box.edges`."""

    LEFT = 0
    TOP = 1
    RIGHT = 2
    BOTTOM = 3

    @property
    def direction(self) -> int:
        """The sign of a step outward through this side."""
        return -1 if self < 2 else 1


class Band(NamedTuple):
    """Copy that runs along one `side` of the canvas, and ends at the coordinate `edge`."""

    side: Side
    edge: int


class Arrangement(NamedTuple):
    """The positioned copy, and the space that it leaves for the subject.

    Attributes:
        name: Arrangements of one name are the same idea.
        subject_region: The subject is centered here, and grows beyond it where there is space.
        prior: Added to the score.
        allows_panel: Whether the bands can be a panel beside the photo.
        footer_top: The top of a solid bar under a legal line that spans the canvas.
        floating_badge: A sticker that is positioned after the subject.
        dropped: The optional elements that were left out.
    """

    name: str
    parts: tuple[Part, ...]
    subject_region: Box
    bands: tuple[Band, ...] = ()
    prior: float = 0.0
    allows_panel: bool = True
    footer_top: int | None = None
    floating_badge: Block | None = None
    dropped: tuple[ContentElement, ...] = ()
