"""One ranked layout for one photo on one canvas."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import pyarrow as pa

from cgl.core.box import Box
from cgl.core.document import AdDocument
from cgl.core.layout import Layout
from cgl.core.size import Size


class Treatment(StrEnum):
    """How the photo is shown on the canvas."""

    FULL_BLEED = "full_bleed"
    CUTOUT = "cutout"
    SPLIT = "split"
    CARD = "card"


class Origin(StrEnum):
    """What positioned a candidate's elements."""

    NETWORK = "network"
    SEARCH = "search"


class TextLevel(StrEnum):
    """A text's level in the hierarchy, which sets its size and weight."""

    TITLE = "title"
    PRICE = "price"
    ACTION = "action"
    BODY = "body"


CONTENT_TYPE = pa.struct(
    [
        ("text", pa.string()),
        ("image", pa.string()),
        ("voice", pa.string()),
        ("align", pa.float64()),
        ("lines", pa.list_(pa.string())),
        ("font_size", pa.float64()),
    ]
)


class Content(NamedTuple):
    """What an element shows. `image` names one of the brief's assets."""

    text: str | None = None
    image: str | None = None
    voice: TextLevel | None = None
    """The text level, under the name of its column in a run."""
    align: float = 0.5
    """The alignment of a text's lines: 0 is flush left and 1 flush right."""
    lines: tuple[str, ...] | None = None
    """As drawn, in logical order, each with its hyphen if it has one."""
    font_size: float | None = None
    """In pixels."""

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Content":
        """Read a value of `CONTENT_TYPE`."""
        text_level = TextLevel(row["voice"]) if row["voice"] else None
        lines = None if row["lines"] is None else tuple(row["lines"])
        return cls(row["text"], row["image"], text_level, row["align"], lines, row["font_size"])

    def to_row(self) -> dict[str, Any]:
        """Return a value of `CONTENT_TYPE`."""
        return {
            "text": self.text,
            "image": self.image,
            "voice": self.voice,
            "align": self.align,
            "lines": self.lines,
            "font_size": self.font_size,
        }


class UnscoredLayout(NamedTuple):
    """A layout that is not yet measured. `contents` has an entry for each element, or is None."""

    elements: Layout
    contents: tuple[Content, ...] | None = None


@dataclass(frozen=True)
class Candidate:
    """A scored layout. The fields have the names of a run's columns.

    Attributes:
        photo: The photo's box, which extends beyond the canvas where the photo is cropped.
        window: The photo's clip rectangle. The canvas outside it is a flat panel.
        rank: 0 for the highest `score`.
        contents: One entry for each of `elements`, or None without a brief.
        metrics: Values by metric name; None where a metric does not apply.
    """

    width: int
    height: int
    photo: Box
    window: Box
    rank: int
    score: float
    elements: Layout
    contents: tuple[Content, ...] | None
    metrics: dict[str, float | None]
    treatment: Treatment | None = None
    """None if the photo is its own canvas."""
    document: AdDocument | None = field(default=None, repr=False)
    """The finished ad; None without a brief's elements."""
    origin: Origin | None = None
    """None in a run that predates the column."""

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)
