"""Identifies a picked candidate by its geometry, since a new price or brief changes its rank."""

import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.config.base import Spec
from cgl.core.box import Box, convert_to_edges
from cgl.core.candidate import Treatment
from cgl.core.layout import Kind
from cgl.core.size import Size

SAME_LAYOUT_DISTANCE = 0.01
"""Up to this distance, layouts differ only as a longer price makes them differ."""
MAX_PICK_DISTANCE = 0.1
"""A candidate at a greater distance is another design."""
_PHOTO_BOX_NAME = "photo"
_BACKGROUND_DISTANCE = 1e-4


class LayoutSignature(Spec):
    """The field names are stored in the overrides file.

    Attributes:
        boxes: Left, top, width and height in pixels, of the photo and of each element by role.
        background: The canvas color, which distinguishes candidates of equal geometry.
    """

    treatment: Treatment | None = None
    boxes: dict[str, tuple[int, int, int, int]]
    background: str | None = None

    def compute_distance(self, other: "LayoutSignature", size: Size) -> float:
        """Return the mean offset of the edges of the shared boxes, as a fraction of `size`."""
        names = sorted(self.boxes.keys() & other.boxes.keys())
        if self.treatment != other.treatment or not names:
            return math.inf
        edges = convert_to_edges(np.array([[s.boxes[n] for n in names] for s in (self, other)]))
        offsets = np.abs(edges[0] - edges[1]) / np.array([*size, *size])
        return float(offsets.mean()) + _BACKGROUND_DISTANCE * (self.background != other.background)


def build_signatures(candidates: pa.Table) -> list[LayoutSignature]:
    """Return one for each row of a table of CANDIDATE_SCHEMA."""
    rows = candidates.select(["treatment", "photo", "elements"]).to_pylist()
    backgrounds = pc.struct_field(candidates["document"], "background").to_pylist()
    signatures = []
    for row, background in zip(rows, backgrounds, strict=True):
        boxes, counts = {_PHOTO_BOX_NAME: Box.from_row(row["photo"])}, Counter([_PHOTO_BOX_NAME])
        # An underlay follows its element, and has no role to be matched by.
        for element in (e for e in row["elements"] if e["kind"] != Kind.UNDERLAY):
            name = element["role"] or element["kind"]
            counts[name] += 1
            boxes[name if counts[name] == 1 else f"{name} {counts[name]}"] = Box.from_row(element)
        signatures.append(
            LayoutSignature(treatment=row["treatment"], boxes={**boxes}, background=background)
        )
    return signatures


def find_nearest_candidate(candidates: pa.Table, layout: LayoutSignature) -> tuple[int, float]:
    """Return the index of the row of one canvas that is nearest to `layout`, and its distance."""
    size = Size(candidates["width"][0].as_py(), candidates["height"][0].as_py())
    distances = [layout.compute_distance(other, size) for other in build_signatures(candidates)]
    return int(np.argmin(distances)), min(distances)
