"""The Arrow type of an `AdDocument`, as runs of format version 2 store it.

Arrow converts the document's named tuples by position, so each struct lists their fields in order.
"""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from cgl.core.box import BOX_TYPE, Box
from cgl.core.document import AdDocument, ColorLimit, ImageLayer, PhotoLayer, Scrim, Shape, TextLine

_SHAPE_TYPE = pa.struct(
    {
        "box": BOX_TYPE,
        "color": pa.string(),
        "corner_radius": pa.float64(),
        "points": pa.list_(pa.float64()),
        "opacity": pa.float64(),
        "clip": BOX_TYPE,
    }
)
_COLOR_LIMIT_TYPE = pa.struct({"box": BOX_TYPE, "low": pa.string(), "high": pa.string()})
_PHOTO_LAYER_TYPE = pa.struct(
    {
        "box": BOX_TYPE,
        "window": BOX_TYPE,
        "is_cutout": pa.bool_(),
        "mask": pa.binary(),
        "shadow_opacity": pa.float64(),
        "corner_radius": pa.float64(),
        "color_limits": pa.list_(_COLOR_LIMIT_TYPE),
    }
)
_SCRIM_TYPE = pa.struct(
    {
        "color": pa.string(),
        "opacity": pa.float64(),
        "is_vertical": pa.bool_(),
        "start": pa.int32(),
        "end": pa.int32(),
    }
)
_IMAGE_LAYER_TYPE = pa.struct({"asset": pa.string(), "box": BOX_TYPE, "color": pa.string()})
_TEXT_LINE_TYPE = pa.struct(
    {
        "text": pa.string(),
        "x": pa.float64(),
        "y": pa.float64(),
        "font_size": pa.float64(),
        "color": pa.string(),
        "font": pa.string(),
        "weight": pa.int16(),
        "letter_spacing": pa.float64(),
        "is_right_to_left": pa.bool_(),
    }
)
DOCUMENT_TYPE = pa.struct(
    {
        "width": pa.int32(),
        "height": pa.int32(),
        "locale": pa.string(),
        "background": pa.string(),
        "backdrop_shapes": pa.list_(_SHAPE_TYPE),
        "photo": _PHOTO_LAYER_TYPE,
        "scrims": pa.list_(_SCRIM_TYPE),
        "shapes": pa.list_(_SHAPE_TYPE),
        "images": pa.list_(_IMAGE_LAYER_TYPE),
        "lines": pa.list_(_TEXT_LINE_TYPE),
        "font_digests": pa.list_(pa.string()),
    }
)


def read_document(value: Mapping[str, Any]) -> AdDocument:
    """Return the document that a value of `DOCUMENT_TYPE` holds."""
    return AdDocument(
        value["width"],
        value["height"],
        value["locale"],
        value["background"],
        tuple(map(_read_shape, value["backdrop_shapes"])),
        _read_photo_layer(value["photo"]),
        tuple(Scrim(**scrim) for scrim in value["scrims"]),
        tuple(map(_read_shape, value["shapes"])),
        tuple(ImageLayer(**_read_boxes(image, "box")) for image in value["images"]),
        tuple(TextLine(**line) for line in value["lines"]),
        tuple(value["font_digests"]),
    )


def _read_photo_layer(value: Mapping[str, Any]) -> PhotoLayer:
    limits = tuple(ColorLimit(**_read_boxes(limit, "box")) for limit in value["color_limits"])
    return PhotoLayer(**_read_boxes(value, "box", "window"))._replace(color_limits=limits)


def _read_shape(value: Mapping[str, Any]) -> Shape:
    return Shape(**_read_boxes(value, "box", "clip"))._replace(points=tuple(value["points"]))


def _read_boxes(value: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Return `value` with a `Box` for each field in `names` that is not null."""
    return {**value, **{name: value[name] and Box.from_row(value[name]) for name in names}}
