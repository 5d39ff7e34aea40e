"""Painting a framed photo: the photo itself, the extension of its backdrop, and the panel."""

import cv2
import numpy as np

from cgl.core.box import Box
from cgl.core.canvas import Pixels
from cgl.core.size import Size
from cgl.imaging.color import Color, choose_panel_color
from cgl.imaging.resizing import resize_image

_EDGE_SAMPLE_COUNT = 48


def paint_backdrop(
    pixels: Pixels,
    photo: Box,
    viewport: Box | None,
    size: Size,
    output_size: Size,
    panel_color: Color | None = None,
) -> Pixels:
    """Return the canvas as uint8 [H, W, 3] at `output_size`.

    Args:
        pixels: The whole photo, at any scale.
        photo: The photo's box on the canvas.
        viewport: The clip rectangle of the photo and its extension. None is the whole canvas.
        size: The canvas size, to which both boxes refer.
        output_size: The size of the result.
        panel_color: The color outside `viewport`. None derives it from `pixels`.
    """
    viewport = (viewport or Box.from_size(size)).scaled(size, output_size)
    visible, visible_box = crop_visible(pixels, photo.scaled(size, output_size), viewport)
    if visible_box != viewport:
        visible = _extend_edges(visible, visible_box, viewport)
    if viewport.size == output_size:
        return visible
    return _pad_image(visible, viewport, output_size, panel_color or choose_panel_color(pixels))


def transform_mask(
    image: np.ndarray, photo: Box, viewport: Box, size: Size, output_size: Size
) -> np.ndarray:
    """Move the photo's mask `image` [H, W] onto the canvas, with zeros outside the photo.

    `photo`, `viewport`, `size` and `output_size` are as in `paint_backdrop`.
    """
    visible, visible_box = crop_visible(
        image, photo.scaled(size, output_size), viewport.scaled(size, output_size)
    )
    return _pad_image(visible, visible_box, output_size, (0, 0, 0))


def _pad_image(image: np.ndarray, box: Box, output_size: Size, fill: Color) -> np.ndarray:
    margins = (box.top, output_size.height - box.bottom, box.left, output_size.width - box.right)
    return cv2.copyMakeBorder(image, *margins, cv2.BORDER_CONSTANT, value=fill)


def crop_visible(image: np.ndarray, photo: Box, viewport: Box) -> tuple[np.ndarray, Box]:
    """Return the part of `image` that is visible in `viewport`, at canvas scale, and its box."""
    left = min(max(photo.left, viewport.left), viewport.right - 1)
    top = min(max(photo.top, viewport.top), viewport.bottom - 1)
    visible_box = Box.from_edges(
        left, top, min(photo.right, viewport.right), min(photo.bottom, viewport.bottom)
    )
    if photo.area <= 4 * visible_box.area or photo.width < image.shape[1]:
        is_upscaled = photo.width > image.shape[1] and image.ndim == 3
        image = (
            cv2.resize(image, photo.size, interpolation=cv2.INTER_CUBIC)
            if is_upscaled
            else resize_image(image, photo.size)
        )
        x, y = (
            min(max(start - photo_start, 0), photo_length - 1)
            for start, photo_start, photo_length in zip(
                visible_box, photo, photo.size, strict=False
            )
        )
        return image[y : y + visible_box.height, x : x + visible_box.width], visible_box
    # The photo is mostly cropped, so only its visible part is upscaled.
    scale = np.divide(photo.size, image.shape[1::-1])
    shift = np.subtract(photo.origin, visible_box.origin) + (scale - 1) / 2
    interpolation = cv2.INTER_CUBIC if image.ndim == 3 else cv2.INTER_LINEAR
    matrix = np.column_stack([np.diag(scale), shift])
    return cv2.warpAffine(
        image, matrix, visible_box.size, None, interpolation, cv2.BORDER_REPLICATE
    ), visible_box


def _extend_edges(visible: Pixels, visible_box: Box, viewport: Box) -> Pixels:
    """Replicate each edge up to `viewport`, smoothed so that noise does not become streaks."""
    left, right = visible_box.left - viewport.left, viewport.right - visible_box.right
    top, bottom = visible_box.top - viewport.top, viewport.bottom - visible_box.bottom
    if left or right:
        before, after = (
            _smooth_row(edge[None])[0, :, None] for edge in (visible[:, 0], visible[:, -1])
        )
        strips = [
            _repeat_column(before, left, len(visible)),
            visible,
            _repeat_column(after, right, len(visible)),
        ]
        visible = np.concatenate(strips, axis=1)
    if top or bottom:
        before, after = (_smooth_row(edge[None]) for edge in (visible[0], visible[-1]))
        visible = np.concatenate(
            [before.repeat(top, axis=0), visible, after.repeat(bottom, axis=0)]
        )
    return visible


def _repeat_column(column: Pixels, width: int, height: int) -> Pixels:
    if not width:
        return column[:, :0]
    return cv2.resize(column, (width, height), interpolation=cv2.INTER_NEAREST)


def _smooth_row(row: Pixels) -> Pixels:
    samples = cv2.resize(
        row.astype(np.float32), (_EDGE_SAMPLE_COUNT, 1), interpolation=cv2.INTER_AREA
    )
    return cv2.convertScaleAbs(cv2.resize(samples, (row.shape[1], 1)))
