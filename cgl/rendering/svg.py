"""The SVG back end: writes an `AdDocument` as one self-contained file with editable text."""

import base64
from collections.abc import Iterator
from itertools import batched

import numpy as np

from cgl.core.box import Box
from cgl.core.document import AdDocument, Scrim, Shape, compute_scrim_ramp
from cgl.imaging.color import format_color
from cgl.imaging.decoding import Photo
from cgl.imaging.encoding import encode_image, iterate_jpeg_encodings, select_within_limit
from cgl.layout.assets import BrandAssets
from cgl.rendering.document_fonts import resolve_line_styles
from cgl.rendering.photo_layer import Bitmap, render_photo_layer
from cgl.rendering.raster import render_image_layer
from cgl.rendering.svg_text import build_element, build_svg_font_style, build_svg_text

_GRADIENT_STEPS = 16
_WINDOW_ID = "window"


def encode_svg(
    document: AdDocument, photo: Photo, assets: BrandAssets, max_kilobytes: int | None = None
) -> bytes:
    """Return the ad as UTF-8. Its images and the subsets of its fonts are data URIs.

    Args:
        document: The ad's layers.
        photo: The product's photo, preferably decoded at the size of `document.photo.box`.
        assets: The fonts and images of the brief that `document` was made from.
        max_kilobytes: The file size limit, which lowers the photo's JPEG quality.

    Raises:
        ImageError: The file exceeds `max_kilobytes` at any quality, or a font has changed.
    """
    layer, canvas = document.photo, Box.from_size(document.size)
    background = _build_clip_path(_WINDOW_ID, layer.window, layer.corner_radius)
    background += _build_rectangle(canvas, {"fill": document.background})
    for index, shape in enumerate(document.backdrop_shapes):
        background += _build_shape(shape, f"backdrop-clip-{index}")
    foreground = "".join(_iterate_foreground(document, assets))
    root_attributes = {
        "xmlns": "http://www.w3.org/2000/svg",
        "xmlns:xlink": "http://www.w3.org/1999/xlink",
        "width": str(document.width),
        "height": str(document.height),
        "viewBox": f"0 0 {document.width} {document.height}",
    }

    def build_file(photo_markup: str) -> bytes:
        group = build_element("g", {"clip-path": f"url(#{_WINDOW_ID})"}, photo_markup)
        return build_element("svg", root_attributes, background + group + foreground).encode()

    files = map(build_file, _iterate_photo_encodings(render_photo_layer(layer, photo)))
    return select_within_limit(files, "svg", max_kilobytes)


def _iterate_photo_encodings(bitmaps: list[Bitmap]) -> Iterator[str]:
    """Yield the photo layer's markup at each JPEG quality, from the highest down.

    Alpha is a separate mask, since a photo as RGBA PNG would be several times as large.
    """
    markup, product = "", bitmaps[-1]
    for index, (box, pixels, alpha) in enumerate(bitmaps):
        attributes = {}
        if alpha is not None:
            markup += build_element("mask", {"id": f"alpha-{index}"}, _build_png(box, alpha))
            attributes = {"mask": f"url(#alpha-{index})"}
        if isinstance(pixels, tuple):
            markup += _build_rectangle(box, {"fill": format_color(pixels)} | attributes)
    for content in iterate_jpeg_encodings(np.asarray(product.pixels)):
        yield markup + _build_image(product.box, content, "jpeg", attributes)


def _iterate_foreground(document: AdDocument, assets: BrandAssets) -> Iterator[str]:
    for index, scrim in enumerate(document.scrims):
        yield _build_gradient(scrim, f"scrim-{index}")
        yield _build_rectangle(document.photo.window, {"fill": f"url(#scrim-{index})"})
    for index, shape in enumerate(document.shapes):
        yield _build_shape(shape, f"clip-{index}")
    for layer in document.images:
        yield _build_png(layer.box, render_image_layer(layer, assets))
    styled_lines = list(zip(document.lines, resolve_line_styles(document, assets), strict=True))
    yield build_svg_font_style((line.text, style) for line, style in styled_lines)
    for line, style in styled_lines:
        yield build_svg_text(line.text, style, line.font_size, (line.x, line.y), line.color)


def _build_shape(shape: Shape, clip_id: str) -> str:
    attributes, clip_path = {"fill": shape.color}, ""
    if shape.opacity < 1:
        attributes["fill-opacity"] = f"{shape.opacity:g}"
    if shape.clip:
        attributes["clip-path"] = f"url(#{clip_id})"
        clip_path = _build_clip_path(clip_id, shape.clip)
    if not shape.points:
        return clip_path + _build_rectangle(shape.box, attributes, shape.corner_radius)
    points = " ".join(f"{x:.2f},{y:.2f}" for x, y in batched(shape.points, 2, strict=True))
    return clip_path + build_element("polygon", {"points": points} | attributes)


def _build_gradient(scrim: Scrim, gradient_id: str) -> str:
    stops = "".join(
        build_element(
            "stop",
            {
                "offset": f"{position:g}",
                "stop-color": scrim.color,
                "stop-opacity": f"{scrim.opacity * compute_scrim_ramp(position):.4f}",
            },
        )
        for position in np.linspace(0, 1, _GRADIENT_STEPS + 1)
    )
    axis = "y" if scrim.is_vertical else "x"
    attributes = {"id": gradient_id, "gradientUnits": "userSpaceOnUse", "x2": "0"}
    attributes |= {f"{axis}1": str(scrim.start), f"{axis}2": str(scrim.end)}
    return build_element("linearGradient", attributes, stops)


def _build_clip_path(clip_id: str, box: Box, corner_radius: float = 0.0) -> str:
    return build_element("clipPath", {"id": clip_id}, _build_rectangle(box, {}, corner_radius))


def _build_rectangle(box: Box, attributes: dict[str, str], corner_radius: float = 0.0) -> str:
    # SVG would limit each radius separately, which makes the corners elliptical.
    corners = {"rx": f"{min(corner_radius, min(box.size) / 2):g}"} if corner_radius else {}
    return build_element("rect", _get_box_attributes(box) | corners | attributes)


def _build_png(box: Box, pixels: np.ndarray) -> str:
    """`pixels` is uint8 [H, W] or [H, W, 4]."""
    return _build_image(box, encode_image(pixels, "png"), "png", {})


def _build_image(box: Box, content: bytes, image_format: str, attributes: dict[str, str]) -> str:
    # Some editors do not read SVG 2's plain `href`.
    uri = f"data:image/{image_format};base64,{base64.b64encode(content).decode()}"
    return build_element("image", _get_box_attributes(box) | attributes | {"xlink:href": uri})


def _get_box_attributes(box: Box) -> dict[str, str]:
    return dict(zip(("x", "y", "width", "height"), map(str, box), strict=True))
