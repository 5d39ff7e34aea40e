"""The raster back end: draws an `AdDocument` into pixels."""

import math
from functools import lru_cache
from itertools import cycle

import cv2
import numpy as np
from PIL import Image

from cgl.core.box import Box
from cgl.core.document import AdDocument, ImageLayer, Scrim, Shape, compute_scrim_ramp
from cgl.core.size import Size
from cgl.imaging.color import parse_color
from cgl.imaging.compositing import composite_pixels, create_filled_image
from cgl.imaging.decoding import Photo
from cgl.layout.assets import BrandAssets
from cgl.rendering.document_fonts import resolve_line_styles
from cgl.rendering.glyphs import rasterize_line
from cgl.rendering.photo_layer import Bitmap, render_photo_layer

# A polygon of fewer pixels is supersampled, since OpenCV's antialiasing thickens it.
_MAX_SUPERSAMPLED_AREA, _SUPERSAMPLING = 90_000, 4
_FRACTION_BITS = 4


def draw_document(document: AdDocument, photo: Photo, assets: BrandAssets) -> Image.Image:
    """Return the result of `rasterize_document` as an RGB image."""
    return Image.fromarray(rasterize_document(document, photo, assets))


def rasterize_document(document: AdDocument, photo: Photo, assets: BrandAssets) -> np.ndarray:
    """Return the ad as uint8 RGB [H, W, 3].

    Args:
        document: The ad's layers.
        photo: The product's photo, preferably decoded at the size of `document.photo.box`.
        assets: The fonts and images of the brief that `document` was made from.
    """
    image = create_filled_image(document.size.array_shape, parse_color(document.background))
    canvas, window = Box(0, 0, *document.size), document.photo.window
    for shape in document.backdrop_shapes:
        _draw_shape(image, shape)
    for bitmap in render_photo_layer(document.photo, photo):
        if bitmap.alpha is None and document.photo.corner_radius:
            mask = _render_rounded_mask(Size(*window[2:]), document.photo.corner_radius)
            bitmap = bitmap._replace(alpha=mask)
        _composite(image, bitmap, window)
    for scrim in document.scrims:
        _draw_scrim(image, scrim, window)
    for shape in document.shapes:
        _draw_shape(image, shape)
    for layer in document.images:
        _composite(image, Bitmap.from_rgba(layer.box, render_image_layer(layer, assets)), canvas)
    for line, style in zip(document.lines, resolve_line_styles(document, assets), strict=True):
        raster = rasterize_line(line.text, style, line.font_size, (line.x, line.y))
        box = Box(raster.left, raster.top, *Size.from_array(raster.coverage))
        _composite(image, Bitmap(box, parse_color(line.color), raster.coverage), canvas)
        for left, top, pixels in raster.color_glyphs:
            box = Box(left, top, *Size.from_array(pixels))
            _composite(image, Bitmap.from_rgba(box, pixels), canvas)
    return image


def render_image_layer(layer: ImageLayer, assets: BrandAssets) -> np.ndarray:
    """Return uint8 [H, W, 4] with straight alpha, at the size of `layer.box`."""
    pixels = _resize_asset(assets, layer.asset, layer.box.size)
    if layer.color:
        pixels = pixels.copy()
        pixels[..., :3] = parse_color(layer.color)
    return pixels


def _composite(image: np.ndarray, bitmap: Bitmap, clip: Box) -> None:
    """Draw the part of `bitmap` that is inside `clip` on `image`, uint8 [H, W, 3]."""
    clip = clip.clip_to(Box.from_size(Size.from_array(image)))
    if not bitmap.box.intersects(clip):
        return
    box = bitmap.box.clip_to(clip)
    slices = box.translate(-bitmap.box.left, -bitmap.box.top).slices
    if (target := image[box.slices]).size:
        source = bitmap.pixels if isinstance(bitmap.pixels, tuple) else bitmap.pixels[slices]
        composite_pixels(target, source, None if bitmap.alpha is None else bitmap.alpha[slices])


def _draw_shape(image: np.ndarray, shape: Shape) -> None:
    clip, box = Box.from_size(Size.from_array(image)), shape.box
    clip = shape.clip.clip_to(clip) if shape.clip else clip
    if not box.intersects(clip):
        return
    if shape.points:
        box = box.clip_to(clip)
        mask = _render_polygon_mask(shape.points, box)
    elif shape.corner_radius or shape.opacity < 1:
        mask = _render_rounded_mask(Size(*box[2:]), shape.corner_radius)
    else:
        mask = None
    if mask is not None and shape.opacity < 1:
        mask = cv2.convertScaleAbs(mask, alpha=shape.opacity)
    _composite(image, Bitmap(box, parse_color(shape.color), mask), clip)


def _draw_scrim(image: np.ndarray, scrim: Scrim, window: Box) -> None:
    axis = int(scrim.is_vertical)
    edges = list(window.edges)
    edges[axis if scrim.end > scrim.start else axis + 2] = scrim.start
    if edges[axis] >= edges[axis + 2]:
        return
    box = Box.from_edges(*edges).clip_to(window)
    levels = [
        round(
            255
            * scrim.opacity
            * compute_scrim_ramp((x + 0.5 - scrim.start) / (scrim.end - scrim.start))
        )
        for x in range(box.edges[axis], box.edges[axis + 2])
    ]
    ramp = np.array(levels, np.uint8).reshape((-1, 1) if axis else (1, -1))
    mask = cv2.resize(ramp, box[2:], interpolation=cv2.INTER_NEAREST)
    _composite(image, Bitmap(box, parse_color(scrim.color), mask), window)


def _render_rounded_mask(size: Size, radius: float) -> np.ndarray:
    mask = np.full(size[::-1], 255, np.uint8)
    radius = min(radius, min(size) / 2)
    if side := min(math.ceil(radius), min(size) // 2):
        offsets = np.maximum(radius - np.arange(side, dtype=np.float32) - 0.5, 0) ** 2
        distances = cv2.sqrt(offsets[:, None] + offsets)
        corner = cv2.convertScaleAbs(np.maximum(radius + 0.5 - distances, 0), alpha=255)
        mask[:side, :side], mask[:side, -side:] = corner, cv2.flip(corner, 1)
        mask[-side:, :side], mask[-side:, -side:] = cv2.flip(corner, 0), cv2.flip(corner, -1)
    return mask


def _render_polygon_mask(points: tuple[float, ...], box: Box) -> np.ndarray:
    offsets = tuple(round(value - start, 2) for value, start in zip(points, cycle(box.origin)))
    if box.area <= _MAX_SUPERSAMPLED_AREA:
        return _supersample_polygon(offsets, box.size)
    return _fill_polygon(np.array(offsets), box.size, cv2.LINE_AA)


@lru_cache(maxsize=256)
def _supersample_polygon(points: tuple[float, ...], size: Size) -> np.ndarray:
    """It is cached because every rating has the same stars."""
    mask = _fill_polygon(np.array(points) * _SUPERSAMPLING, size.scaled(_SUPERSAMPLING), cv2.LINE_8)
    return cv2.resize(mask, size, interpolation=cv2.INTER_AREA)


def _fill_polygon(points: np.ndarray, size: Size, line_type: int) -> np.ndarray:
    mask = np.zeros(size.array_shape, np.uint8)
    vertices = np.rint((points.reshape(-1, 2) - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
    cv2.fillPoly(mask, [vertices], (255,), line_type, _FRACTION_BITS)
    return mask


@lru_cache(maxsize=64)
def _resize_asset(assets: BrandAssets, key: str, size: Size) -> np.ndarray:
    return np.asarray(assets.images[key].resize(size, Image.Resampling.LANCZOS, reducing_gap=2))
