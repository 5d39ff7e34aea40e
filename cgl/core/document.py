"""A finished ad as layers of plain fields. A back end draws it without deciding anything.

Lengths are in canvas pixels, and colors are "#rrggbb". Field names are stored with a run.
"""

from typing import NamedTuple

from cgl.core.box import Box
from cgl.core.size import Size


class Shape(NamedTuple):
    """A filled rounded rectangle or polygon, clipped to `clip`.

    Attributes:
        box: The rectangle, or the polygon's bounds.
        points: The polygon as x0, y0, x1, y1, ...; empty for a rectangle.
    """

    box: Box
    color: str
    corner_radius: float = 0.0
    points: tuple[float, ...] = ()
    opacity: float = 1.0
    clip: Box | None = None


class ColorLimit(NamedTuple):
    """The per-channel bounds to which a photo's pixels are clipped inside `box`."""

    box: Box
    low: str
    high: str


class PhotoLayer(NamedTuple):
    """The product's photo, scaled to `box` and clipped to `window`.

    Attributes:
        is_cutout: Whether only the product is drawn. Otherwise the photo is extended to fill
            `window`.
        mask: A cut-out's encoded coarse mask, which is refined at the drawn resolution.
            None if the photo has its own alpha channel.
        shadow_opacity: Of a cut-out's contact shadow.
        corner_radius: Of `window`.
        color_limits: The bounds for which each text's color was chosen. They come from a reduced
            copy of the photo, so finer detail that exceeds them is clipped.
    """

    box: Box
    window: Box
    is_cutout: bool = False
    mask: bytes | None = None
    shadow_opacity: float = 0.0
    corner_radius: float = 0.0
    color_limits: tuple[ColorLimit, ...] = ()


class Scrim(NamedTuple):
    """A gradient over the photo's window, along x or y.

    Its opacity is 0 up to the coordinate `start` and `opacity` from `end` on, and follows
    `compute_scrim_ramp` between them. `end` is less than `start` for a scrim at the left or top.
    """

    color: str
    opacity: float
    is_vertical: bool
    start: int
    end: int


class ImageLayer(NamedTuple):
    """The brief's image `asset`, scaled to `box`. With a `color`, only its alpha is used."""

    asset: str
    box: Box
    color: str | None = None


class TextLine(NamedTuple):
    """One line of type, in logical order.

    Attributes:
        x: The left end of the baseline, in either direction.
        y: The baseline.
        font: A bundled family, or the key of a brief's asset. The default fallbacks follow it.
        letter_spacing: In em units.
    """

    text: str
    x: float
    y: float
    font_size: float
    color: str
    font: str
    weight: int
    letter_spacing: float = 0.0
    is_right_to_left: bool = False


class AdDocument(NamedTuple):
    """The layers of an ad. They are drawn in the order of these fields, from `background` on.

    Attributes:
        font_digests: The start of the SHA-256 of each font file that `lines` were laid out with.
    """

    width: int
    height: int
    locale: str
    background: str
    backdrop_shapes: tuple[Shape, ...]
    photo: PhotoLayer
    scrims: tuple[Scrim, ...]
    shapes: tuple[Shape, ...]
    images: tuple[ImageLayer, ...]
    lines: tuple[TextLine, ...]
    font_digests: tuple[str, ...] = ()

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)


def compute_scrim_ramp(position: float) -> float:
    """Return the fraction of a scrim's opacity at `position`, 0 at `start` and 1 at `end`."""
    position = min(max(position, 0.0), 1.0)
    return position * position * (3 - 2 * position)
