"""The records that every annotation reader yields: posters and annotation issues."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from cgl.core.box import Box, compute_intersection_areas
from cgl.core.layout import KINDS, Element, Kind, Layout, LayoutBatch, sort_in_paint_order
from cgl.core.size import MAX_SIDE, Size
from cgl.errors import ImageError

PAPER_SIZE = Size(513, 750)

# The values of `AnnotationIssue.action`. They are stored in prepared data.
REPAIRED, KEPT = "repaired", "kept"
SKIPPED_BOX, SKIPPED_POSTER, SKIPPED_FILE = "box left out", "poster left out", "file left out"

_MAX_LOG_ASPECT_DIFFERENCE = 0.02
_MIN_VISIBLE_FRACTION = 0.25
# Labeling tools exceed the image by about a pixel, which is clipped without an issue.
_OVERHANG_TOLERANCE_PIXELS = 1.5
_MAX_LABEL_LENGTH = 500
_NUMBER = re.compile(r"\d+(\.\d*)?", re.ASCII)

Edges = tuple[float, float, float, float]
"""Left, top, right and bottom as annotated: unrounded, and possibly inverted."""

ISSUE_TYPE = pa.struct([(name, pa.string()) for name in ("poster", "outcome", "reason", "message")])
_LABEL_TYPE = pa.struct(
    [
        ("role", pa.string()),
        ("text", pa.string()),
        ("line_count", pa.int32()),
        ("font_size", pa.float64()),
    ]
)
POSTER_TYPE = pa.struct(
    [
        ("name", pa.string()),
        # A path need not be valid UTF-8.
        ("image", pa.binary()),
        ("row", pa.int64()),
        ("inpainted", pa.bool_()),
        ("frame", pa.struct([("width", pa.int64()), ("height", pa.int64())])),
        ("frame_is_assumed", pa.bool_()),
        ("boxes", pa.list_(pa.struct([("kind", pa.string()), ("edges", pa.list_(pa.float64()))]))),
        ("issues", pa.list_(ISSUE_TYPE)),
        ("labels", pa.list_(_LABEL_TYPE)),
    ]
)


class Label(NamedTuple):
    """What an annotation says about its element, beyond the kind and the box."""

    role: str | None = None
    text: str | None = None
    line_count: int | None = None
    font_size: float | None = None

    @classmethod
    def from_annotation(cls, annotation: Mapping[str, Any]) -> "Label":
        """Read COCO keys of the fields' names, also under `attributes`, where CVAT puts them.

        Raises:
            ValueError: A number is not positive, or is above its limit.
        """
        attributes = annotation.get("attributes")
        fields = {**(attributes if isinstance(attributes, dict) else {}), **annotation}
        role, text, line_count, font_size = (
            None if fields.get(name) is None else str(fields[name]).strip() or None
            for name in cls._fields
        )
        for name, value in (("line_count", line_count), ("font_size", font_size)):
            if value and not (_NUMBER.fullmatch(value) and 1 <= float(value) <= MAX_SIDE):
                raise ValueError(f"{name} is {value!r}, not a number from 1 to {MAX_SIDE:,}")
        return cls(
            role and role.casefold(),
            text and text.encode(errors="replace").decode()[:_MAX_LABEL_LENGTH],
            round(float(line_count)) if line_count else None,
            float(font_size) if font_size else None,
        )


class AnnotationIssue(NamedTuple):
    """A defect in the annotations of `poster`, its `reason` code, and the `action` taken."""

    poster: str
    action: str
    reason: str
    message: str

    @classmethod
    def from_row(cls, row: Mapping[str, str]) -> "AnnotationIssue":
        """Read a value of `ISSUE_TYPE`."""
        return cls(row["poster"], row["outcome"], row["reason"], row["message"])

    def to_row(self) -> dict[str, str]:
        """Return a value of `ISSUE_TYPE`, which is also a line of problems.jsonl."""
        return {
            "poster": self.poster,
            "outcome": self.action,
            "reason": self.reason,
            "message": self.message,
        }

    @property
    def outcome(self) -> str:
        """`action`, under its name in problems.jsonl."""
        return self.action


@dataclass
class Poster:
    """An annotated image.

    Attributes:
        image: The annotated file name, until the reader replaces it with the file's location.
        row: The image's row index, if `image` is a Parquet file.
        inpainted: Whether the elements have already been removed from the image.
        frame: The image size that the box coordinates refer to, if known.
        frame_is_assumed: Whether `frame` is the format's convention, and not in the annotations.
        labels: One for each of `boxes`.
    """

    name: str
    image: str
    row: int | None = None
    inpainted: bool = False
    frame: Size | None = None
    frame_is_assumed: bool = False
    boxes: list[tuple[Kind, Edges]] = field(default_factory=list)
    issues: list[AnnotationIssue] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Poster":
        """Read a value of `POSTER_TYPE`."""
        return cls(
            name=row["name"],
            image=os.fsdecode(row["image"]),
            row=row["row"],
            inpainted=row["inpainted"],
            frame=row["frame"] and Size(row["frame"]["width"], row["frame"]["height"]),
            frame_is_assumed=row["frame_is_assumed"],
            boxes=[(Kind(box["kind"]), tuple(box["edges"])) for box in row["boxes"]],
            issues=[AnnotationIssue.from_row(issue) for issue in row["issues"]],
            labels=[Label(**label) for label in row["labels"]],
        )

    def to_row(self) -> dict[str, Any]:
        """Return a value of `POSTER_TYPE`."""
        return {
            "name": self.name,
            "image": os.fsencode(self.image),
            "row": self.row,
            "inpainted": self.inpainted,
            "frame": self.frame and self.frame.to_row(),
            "frame_is_assumed": self.frame_is_assumed,
            "boxes": [{"kind": kind.value, "edges": edges} for kind, edges in self.boxes],
            "issues": [issue.to_row() for issue in self.issues],
            "labels": [label._asdict() for label in self.labels],
        }

    def add_issue(self, action: str, reason: str, message: str) -> None:
        """Record an issue of this poster. The arguments are fields of `AnnotationIssue`."""
        self.issues.append(AnnotationIssue(self.name, action, reason, message))

    def add_box(
        self, kind: Kind, value: Any, as_corners: bool, annotation: Mapping[str, Any] | None = None
    ) -> None:
        """Append a box, or an issue if `value` is malformed.

        Args:
            kind: The element's kind.
            value: Four numbers, as a sequence or as text.
            as_corners: True for left, top, right, bottom; False for left, top, width, height.
            annotation: The COCO annotation, which may have the fields of a `Label`.
        """
        parts = re.findall(r"[^\s,;\[\]()]+", value) if isinstance(value, str) else value
        try:
            left, top, third, fourth = numbers = [float(part) for part in parts]
            if not all(map(math.isfinite, numbers)):
                raise ValueError
        except (TypeError, ValueError):
            # This message is hashed into stored fingerprints.
            self.add_issue(SKIPPED_BOX, "bad_box", f"{value!r} is not four numbers")
            return
        right, bottom = (third, fourth) if as_corners else (left + third, top + fourth)
        self.boxes.append((kind, (left, top, right, bottom)))
        try:
            self.labels.append(Label.from_annotation(annotation or {}))
        except ValueError as error:
            self.add_issue(REPAIRED, "bad_label", f"{error}; it was left out")
            without_numbers = {**(annotation or {}), "line_count": None, "font_size": None}
            self.labels.append(Label.from_annotation(without_numbers))

    def build_layout(self, size: Size) -> Layout:
        """Return the boxes on an image of `size`. Add an issue for each repaired or skipped one."""
        return tuple(self.build_labeled_layout(size))

    def build_labeled_layout(self, size: Size) -> dict[Element, Label]:
        """Like `build_layout`, with each element's label."""
        try:
            scale = self._compute_scale(size)
        except ImageError as error:
            self.add_issue(SKIPPED_POSTER, error.reason, error.message)
            return {}
        pairs = [
            (element._replace(role=label.role), label)
            for (kind, edges), label in zip(self.boxes, self.labels, strict=True)
            if (element := self._repair_box(kind, edges, scale, size))
        ]
        labels = {
            element: label._replace(font_size=label.font_size and label.font_size * scale[1])
            for element, label in pairs
        }
        if len(labels) < len(pairs):
            self.add_issue(REPAIRED, "repeated_box", "a box is listed twice")
        if not labels:
            self.add_issue(SKIPPED_POSTER, "no_boxes", "the poster has no usable box")
        return {element: labels[element] for element in sort_in_paint_order(labels)}

    @staticmethod
    def build_unrepaired_layouts(posters: Sequence["Poster"], size: Size) -> LayoutBatch:
        """Return the boxes unrounded, with only their corners sorted, so invalid boxes count.

        Raises:
            ImageError: A poster's `frame` has another aspect ratio than `size`.
        """
        kinds, edges = [], []
        for poster in posters:
            scale = poster._compute_scale(size)
            kinds += [KINDS.index(kind) for kind, _ in poster.boxes]
            edges += [np.sort(np.reshape(box, (2, 2)) * scale, axis=0) for _, box in poster.boxes]
        counts = np.array([len(poster.boxes) for poster in posters])
        return LayoutBatch.from_flat(
            counts, np.array(kinds), np.reshape(edges, (-1, 4)), np.array([size])
        )

    def _compute_scale(self, size: Size) -> tuple[float, float]:
        """Return the x and y factors from `frame` to `size`, or raise ImageError."""
        frame = self.frame or size
        if abs(math.log(frame.aspect / size.aspect)) > _MAX_LOG_ASPECT_DIFFERENCE:
            if self.frame_is_assumed:
                return 1, 1
            message = f"annotated as {frame}, but the image is {size} after EXIF rotation"
            raise ImageError("other_shape", message)
        if frame != size:
            self.add_issue(REPAIRED, "other_size", f"boxes scaled from {frame} to {size}")
        return size.width / frame.width, size.height / frame.height

    def _repair_box(
        self, kind: Kind, edges: Edges, scale: tuple[float, float], size: Size
    ) -> Element | None:
        (x0, y0, x1, y1), (scale_x, scale_y) = edges, scale
        label = f"the {kind} from {x0, y0} to {x1, y1}"
        left, right = sorted((x0 * scale_x, x1 * scale_x))
        top, bottom = sorted((y0 * scale_y, y1 * scale_y))
        if min(right - left, bottom - top) < 1:
            self.add_issue(SKIPPED_BOX, "empty_box", f"{label} has a side under 1 pixel")
            return None
        image_edges = np.array(Box.from_size(size).edges)
        rounded_edges = np.rint((left, top, right, bottom))
        visible_area = float(compute_intersection_areas(rounded_edges, image_edges))
        if visible_area < _MIN_VISIBLE_FRACTION * (right - left) * (bottom - top):
            self.add_issue(SKIPPED_BOX, "outside", f"{label} is outside the image")
            return None
        if x0 > x1 or y0 > y1:
            self.add_issue(REPAIRED, "inverted_box", f"{label} had its corners swapped")
        if max(-left, -top, right - size.width, bottom - size.height) > _OVERHANG_TOLERANCE_PIXELS:
            self.add_issue(REPAIRED, "overhang", f"{label} was clipped to the image")
        return Element(kind, *Box.from_edges(left, top, right, bottom).clip_to(Box.from_size(size)))
