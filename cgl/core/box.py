"""The box type, and the array forms of its area, intersection and IoU.

An `edges` array has the shape [..., 4]: left, top, right and bottom, in pixels or in fractions.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cgl.core.size import Size

X_AXIS, Y_AXIS = 0, 1

BOX_COLUMNS = ("left", "top", "width", "height")
"""The stored names of a box's fields."""
BOX_TYPE = pa.struct([(name, pa.int32()) for name in BOX_COLUMNS])


class Box(NamedTuple):
    """A rectangle in canvas pixels. It may extend beyond the canvas, as a cropped photo does."""

    left: int
    top: int
    width: int
    height: int

    @classmethod
    def from_edges(cls, left: float, top: float, right: float, bottom: float) -> "Box":
        """Round the edges to pixels. The result is at least 1 pixel wide and high."""
        x, y = round(left), round(top)
        return cls(x, y, max(1, round(right) - x), max(1, round(bottom) - y))

    @classmethod
    def from_size(cls, size: Size) -> "Box":
        """Return the box that covers a canvas of `size`."""
        return cls(0, 0, size.width, size.height)

    @classmethod
    def from_row(cls, row: Mapping[str, int]) -> "Box":
        """Read a value of `BOX_TYPE`."""
        return cls(row["left"], row["top"], row["width"], row["height"])

    def to_row(self) -> dict[str, int]:
        """Return a value of `BOX_TYPE`."""
        return {"left": self.left, "top": self.top, "width": self.width, "height": self.height}

    @property
    def origin(self) -> tuple[int, int]:
        return self.left, self.top

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def edges(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.left + self.width, self.top + self.height

    @property
    def center(self) -> tuple[float, float]:
        return self.left + self.width / 2, self.top + self.height / 2

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns of an [H, W] array that the box covers."""
        return slice(max(self.top, 0), self.bottom), slice(max(self.left, 0), self.right)

    def get_span(self, axis: int) -> tuple[int, int]:
        """Return the start and end coordinates along `X_AXIS` or `Y_AXIS`."""
        if axis == X_AXIS:
            return self.left, self.left + self.width
        return self.top, self.top + self.height

    def replace_span(self, axis: int, start: int, end: int) -> "Box":
        """Return a copy that extends from `start` to `end` along `axis`."""
        if axis == X_AXIS:
            return Box(start, self.top, end - start, self.height)
        return Box(self.left, start, self.width, end - start)

    def intersection_area(self, other: "Box") -> int:
        (left, top, width, height), (x, y, other_width, other_height) = self, other
        # Most pairs are disjoint, and a photo needs thousands of calls.
        if top + height <= y or y + other_height <= top:
            return 0
        overlap_x = min(left + width, x + other_width) - max(left, x)
        overlap_y = min(top + height, y + other_height) - max(top, y)
        return overlap_x * overlap_y if overlap_x > 0 and overlap_y > 0 else 0

    def intersects(self, other: "Box") -> bool:
        return self.intersection_area(other) > 0

    def contains(self, other: "Box") -> bool:
        return self.intersection_area(other) == other.area

    def expand(self, padding_x: int, padding_y: int) -> "Box":
        """Move each edge outward by its padding, or inward if the padding is negative."""
        left, top, width, height = self
        return Box(left - padding_x, top - padding_y, width + 2 * padding_x, height + 2 * padding_y)

    def translate(self, dx: int, dy: int) -> "Box":
        return Box(self.left + dx, self.top + dy, self.width, self.height)

    def union(self, other: "Box") -> "Box":
        """Return the smallest box that contains both boxes."""
        left, top = min(self.left, other.left), min(self.top, other.top)
        right, bottom = max(self.right, other.right), max(self.bottom, other.bottom)
        return Box(left, top, right - left, bottom - top)

    def clip_to(self, other: "Box") -> "Box":
        """Return the part inside `other`, at least 1 pixel wide and high."""
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box.from_edges(max(self.left, other.left), max(self.top, other.top), right, bottom)

    def scaled(self, size: Size, output: Size) -> "Box":
        """Return this box after its canvas is resized from `size` to `output`."""
        scale_x, scale_y = output.width / size.width, output.height / size.height
        left = min(self.left * scale_x, output.width - 1)
        top = min(self.top * scale_y, output.height - 1)
        return Box.from_edges(left, top, self.right * scale_x, self.bottom * scale_y)


def convert_to_edges(boxes: np.ndarray) -> np.ndarray:
    """Convert [..., 4] of left, top, width and height to edges [..., 4]."""
    left, top, width, height = np.moveaxis(boxes, -1, 0)
    return np.stack([left, top, left + width, top + height], axis=-1)


def compute_sizes(edges: np.ndarray) -> np.ndarray:
    """Return the widths and heights [..., 2] of `edges` [..., 4]."""
    return np.asarray(edges[..., 2:] - edges[..., :2])


def compute_centers(edges: np.ndarray) -> np.ndarray:
    """Return the centers [..., 2], as x and y, of `edges` [..., 4]."""
    return np.asarray((edges[..., :2] + edges[..., 2:]) / 2)


def compute_areas(edges: np.ndarray) -> np.ndarray:
    """Return the areas [...] of `edges` [..., 4]. An inverted box has area 0."""
    sizes = np.maximum(compute_sizes(edges), 0)
    return np.asarray(sizes[..., X_AXIS] * sizes[..., Y_AXIS])


def compute_intersection_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection areas [...] of two broadcastable edges arrays [..., 4]."""
    width, height = (
        np.minimum(first[..., axis + 2], second[..., axis + 2])
        - np.maximum(first[..., axis], second[..., axis])
        for axis in (X_AXIS, Y_AXIS)
    )
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))


def compute_ious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the IoU [...] of two broadcastable edges arrays [..., 4]; 0 if both are empty."""
    intersection = compute_intersection_areas(first, second)
    union = compute_areas(first) + compute_areas(second) - intersection
    return np.asarray(intersection / np.where(union > 0, union, 1))
