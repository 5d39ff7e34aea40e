"""Elements and layouts, as pixel boxes and as padded arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from cgl.core.box import (
    BOX_TYPE,
    Box,
    compute_areas,
    compute_intersection_areas,
    compute_sizes,
    convert_to_edges,
)
from cgl.core.size import Size


class Kind(StrEnum):
    LOGO = "logo"
    TEXT = "text"
    UNDERLAY = "underlay"
    EMBELLISHMENT = "embellishment"

    def __repr__(self) -> str:
        return repr(self.value)


# A kind's index here is its class in arrays and in stored models.
KINDS = tuple(Kind)
LOGO, TEXT, UNDERLAY, EMBELLISHMENT, EMPTY = range(len(KINDS) + 1)
CLASSES = EMPTY + 1
MIN_VALID_AREA = 0.001
"""As a fraction of the canvas."""
MIN_TEXT_HEIGHT = 0.025
"""As a fraction of the canvas's shorter side."""

ELEMENT_TYPE = pa.struct(
    [("kind", pa.string()), ("role", pa.string()), *BOX_TYPE, ("pinned", pa.bool_())]
)
_PAINT_ORDER = (Kind.UNDERLAY, Kind.EMBELLISHMENT, Kind.LOGO, Kind.TEXT)
_UNIT_EDGES = np.array([0.0, 0.0, 1.0, 1.0])


class Element(NamedTuple):
    """A kind and its box in canvas pixels. The geometry operations are those of `box`."""

    kind: Kind
    left: int
    top: int
    width: int
    height: int
    role: str | None = None
    pinned: bool = False

    @classmethod
    def from_edges(
        cls, kind: Kind, left: float, top: float, right: float, bottom: float
    ) -> "Element":
        """Round the edges as `Box.from_edges` does."""
        return cls(kind, *Box.from_edges(left, top, right, bottom))

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Element":
        """Read a value of `ELEMENT_TYPE`."""
        return cls(Kind(row["kind"]), *Box.from_row(row), row["role"], row["pinned"])

    def to_row(self) -> dict[str, Any]:
        """Return a value of `ELEMENT_TYPE`."""
        return {"kind": self.kind, **self.box.to_row(), "role": self.role, "pinned": self.pinned}

    @property
    def box(self) -> Box:
        return Box(self.left, self.top, self.width, self.height)

    @property
    def right(self) -> int:
        return self.box.right

    @property
    def bottom(self) -> int:
        return self.box.bottom

    @property
    def edges(self) -> tuple[int, int, int, int]:
        return self.box.edges


Layout = tuple[Element, ...]


def get_paint_order_key(element: Element) -> tuple[int, ...]:
    """Order underlays first and texts last, and each kind from the top left."""
    return _PAINT_ORDER.index(element.kind), element.top, element.left, -element.width


def sort_in_paint_order(elements: Iterable[Element]) -> Layout:
    return tuple(sorted(elements, key=get_paint_order_key))


def compute_validity_mask(edges: np.ndarray, canvas_edges: np.ndarray = _UNIT_EDGES) -> np.ndarray:
    """Return whether each box covers at least `MIN_VALID_AREA` of its canvas.

    Args:
        edges: The boxes, [..., 4].
        canvas_edges: Broadcastable to `edges`, in the same unit. The default is for fractions.
    """
    visible_areas = compute_intersection_areas(edges, canvas_edges)
    return np.asarray(visible_areas >= MIN_VALID_AREA * compute_areas(canvas_edges))


@dataclass(frozen=True)
class LayoutBatch:
    """N layouts, each padded with EMPTY to S slots.

    Attributes:
        kinds: Class indices, [N, S].
        edges: Left, top, right and bottom as fractions of the canvas, [N, S, 4].
    """

    kinds: np.ndarray
    edges: np.ndarray

    @classmethod
    def from_layouts(cls, layouts: Sequence[Layout], size: Size) -> "LayoutBatch":
        """Convert layouts in the pixels of a canvas of `size`."""
        elements = list(chain.from_iterable(layouts))
        coordinates = chain.from_iterable((e.left, e.top, e.width, e.height) for e in elements)
        return cls.from_flat(
            np.array([len(layout) for layout in layouts]),
            np.array([KINDS.index(element.kind) for element in elements]),
            convert_to_edges(np.fromiter(coordinates, int).reshape(-1, 4)),
            np.array([size]),
        )

    @classmethod
    def from_flat(
        cls, counts: np.ndarray, kinds: np.ndarray, edges: np.ndarray, sizes: np.ndarray
    ) -> "LayoutBatch":
        """Pad the E concatenated elements of N layouts.

        Args:
            counts: The element count of each layout, [N].
            kinds: Class indices, [E].
            edges: In pixels, [E, 4].
            sizes: Canvas widths and heights, [N, 2] or [1, 2].
        """
        mask = np.arange(counts.max(initial=1)) < counts[:, None]
        padded_kinds, padded_edges = np.full(mask.shape, EMPTY), np.zeros((*mask.shape, 4))
        padded_kinds[mask], padded_edges[mask] = kinds, edges
        return cls(padded_kinds, padded_edges / np.tile(sizes, 2)[:, None])

    def __getitem__(self, rows: np.ndarray | slice) -> "LayoutBatch":
        return LayoutBatch(self.kinds[rows], self.edges[rows])

    def to_pixel_edges(self, size: Size) -> np.ndarray:
        """Return `edges` [N, S, 4] rounded to the pixels of a canvas of `size`."""
        return np.asarray(np.rint(self.edges * size.edge_scale).astype(int))

    def to_layouts(self, size: Size) -> list[Layout]:
        """Return each layout in paint order, in the pixels of a canvas of `size`."""
        layouts = self.to_elements_by_slot(Box.from_size(size))
        return [sort_in_paint_order(elements.values()) for elements in layouts]

    def to_elements_by_slot(self, region: Box) -> list[dict[int, Element]]:
        """Return each layout's elements in pixels, taking `edges` as fractions of `region`."""
        mask = self.element_mask
        edges = self.to_pixel_edges(region.size)[mask]
        columns = (np.argwhere(mask), self.kinds[mask], edges, compute_sizes(edges))
        layouts: list[dict[int, Element]] = [{} for _ in self.kinds]
        for (row, slot), kind, (left, top, _, _), size in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            layouts[row][slot] = Element(KINDS[kind], region.left + left, region.top + top, *size)
        return layouts

    def drop_invalid(self) -> "LayoutBatch":
        """Clip the boxes to the canvas, and set the slots of invalid boxes to EMPTY."""
        is_valid = self.element_mask & compute_validity_mask(self.edges)
        edges = self.edges.clip(0, 1) * is_valid[..., None]
        return LayoutBatch(np.where(is_valid, self.kinds, EMPTY), edges)

    @property
    def element_mask(self) -> np.ndarray:
        """Whether each slot [N, S] holds an element."""
        return np.asarray(self.kinds != EMPTY)

    @property
    def content_mask(self) -> np.ndarray:
        """Whether each slot [N, S] holds a text or a logo."""
        return np.asarray((self.kinds == TEXT) | (self.kinds == LOGO))
