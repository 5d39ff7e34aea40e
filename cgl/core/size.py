"""Canvas sizes in pixels, and the standard ad sizes."""

import math
import re
from typing import TYPE_CHECKING, NamedTuple

from cgl.errors import UsageError

if TYPE_CHECKING:
    import numpy as np

WORKING_PIXELS = 84_000
MIN_SIDE = 16
MAX_SIDE = 20_000


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def parse(cls, size: object) -> "Size":
        """Parse `1080x1350` or a (width, height) pair. Raise UsageError if it is invalid."""
        text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
        match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)
        if not match:
            raise UsageError(f"{text!r} is not WIDTHxHEIGHT in pixels, such as 1080x1350")
        parsed = cls(int(match[1]), int(match[2]))
        if min(parsed) < MIN_SIDE or max(parsed) > MAX_SIDE:
            raise UsageError(f"each side must be {MIN_SIDE} to {MAX_SIDE} pixels, got {text}")
        return parsed

    @classmethod
    def from_array(cls, image: "np.ndarray") -> "Size":
        """Return the size of `image` [H, W, ...]."""
        return cls(image.shape[1], image.shape[0])

    def to_row(self) -> dict[str, int]:
        """Return the stored columns."""
        return {"width": self.width, "height": self.height}

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @property
    def aspect(self) -> float:
        return self.width / self.height

    @property
    def array_shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def edge_scale(self) -> tuple[int, int, int, int]:
        """The factors that convert left, top, right and bottom from fractions to pixels."""
        return self.width, self.height, self.width, self.height

    def scaled(self, factor: float) -> "Size":
        """Multiply both sides by `factor`, and round them to at least 1 pixel."""
        return Size(max(1, round(self.width * factor)), max(1, round(self.height * factor)))

    @property
    def working_size(self) -> "Size":
        """This aspect ratio at `WORKING_PIXELS`, where the pixel metrics are defined."""
        return self.scaled(math.sqrt(WORKING_PIXELS / (self.width * self.height)))


SOCIAL_SIZES = (Size(1080, 1080), Size(1080, 1350), Size(1080, 1920), Size(1200, 628))

DISPLAY_SIZES = (
    Size(300, 250),
    Size(336, 280),
    Size(300, 600),
    Size(160, 600),
    Size(970, 250),
    Size(728, 90),
)

AD_SIZES = SOCIAL_SIZES + DISPLAY_SIZES
"""The most common sizes, which training samples."""

ALL_DISPLAY_SIZES = (
    *DISPLAY_SIZES,
    Size(970, 90),
    Size(468, 60),
    Size(320, 100),
    Size(320, 50),
    Size(250, 250),
)
"""The sizes whose files the display networks limit to 150 KB."""


def compute_margin(size: Size) -> float:
    """Return an ad's margin in pixels. It scales with the area, to suit any aspect ratio."""
    return min(0.05 * math.sqrt(size.width * size.height), 0.12 * min(size))
