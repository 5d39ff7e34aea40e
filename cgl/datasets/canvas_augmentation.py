"""Random canvases from one photo, as input to the layout search."""

import dataclasses

import numpy as np

from cgl.core.box import Box
from cgl.core.canvas import Canvas
from cgl.core.size import AD_SIZES, Size
from cgl.datasets.annotations.records import PAPER_SIZE
from cgl.imaging.decoding import Photo
from cgl.layout.framing import build_framed_canvas, build_native_canvas, choose_framing
from cgl.layout.subject import Subject

_SIZES = (*AD_SIZES, PAPER_SIZE)
_NATIVE_SIZE_PROBABILITY = 0.55
_KEEP_OUT_PROBABILITY = 0.08
# A more elongated photo has no space for a title, so it is always framed in an ad size.
_MAX_NATIVE_ELONGATION = 8
_MIN_TEXT_REGION_FRACTION = 0.2
# Small photos are laid out larger, so that rounding to pixels does not break alignment.
_CANVAS_LONG_SIDE = 1000


def sample_canvas(
    photo: Photo, saliency: np.ndarray, rng: np.random.Generator
) -> tuple[Photo, Canvas]:
    """Return the photo, randomly cropped and mirrored, and a canvas of its size or of an ad size.

    Args:
        photo: The decoded photo.
        saliency: float32 [H, W], at the size of `photo.pixels`.
        rng: The source of all random choices.
    """
    photo, saliency = _crop_randomly(photo, saliency, rng)
    elongation = max(photo.size) / min(photo.size)
    if rng.random() < _NATIVE_SIZE_PROBABILITY and elongation <= _MAX_NATIVE_ELONGATION:
        canvas = build_native_canvas(photo, saliency)
    else:
        size, extra_text_fraction = _SIZES[rng.integers(len(_SIZES))], rng.uniform(-0.15, 0.15)
        framing = choose_framing(
            photo.size,
            Subject.from_photo(photo, saliency),
            size,
            extra_text_fraction=extra_text_fraction,
        )
        canvas = build_framed_canvas(photo, saliency, size, framing)
    if rng.random() < 0.5:
        canvas = mirror_canvas(canvas)
        photo = Photo(photo.size, photo.pixels[:, ::-1].copy())
    if canvas.size.aspect < 1 and rng.random() < _KEEP_OUT_PROBABILITY:
        canvas = _add_keep_out_zone(canvas, rng)
    return photo, canvas


def _crop_randomly(
    photo: Photo, saliency: np.ndarray, rng: np.random.Generator
) -> tuple[Photo, np.ndarray]:
    full_shape = np.array(saliency.shape)
    crop_shape = np.ceil(full_shape * rng.uniform(0.7, 1.15, 2).clip(max=1)).astype(int)
    top, left = rng.integers(full_shape - crop_shape + 1).tolist()
    height, width = crop_shape.tolist()
    crop = Box(left, top, width, height)
    size = crop.size.scaled(_CANVAS_LONG_SIDE / max(crop.size))
    return Photo(size, photo.pixels[crop.slices].copy()), saliency[crop.slices].copy()


def mirror_canvas(canvas: Canvas) -> Canvas:
    """Return `canvas` flipped horizontally."""
    return Canvas(
        canvas.size,
        mirror_box(canvas.photo, canvas.size),
        canvas.pixels[:, ::-1].copy(),
        canvas.saliency[:, ::-1].copy(),
        canvas.photo_viewport and mirror_box(canvas.photo_viewport, canvas.size),
        canvas.text_region and mirror_box(canvas.text_region, canvas.size),
    )


def mirror_box(box: Box, size: Size) -> Box:
    """Return `box` flipped horizontally on a canvas of `size`."""
    return box._replace(left=size.width - box.right)


def _add_keep_out_zone(canvas: Canvas, rng: np.random.Generator) -> Canvas:
    """Set a top or bottom band of the saliency to 1, which is how the generator sees keep-outs.

    The band is excluded from `text_region`. If too little of that remains, `canvas` is unchanged.
    """
    fraction, is_top = rng.uniform(0.1, 0.25), rng.random() < 0.5
    width, height = canvas.size
    band_height = round(fraction * height)
    remainder = Box(0, band_height if is_top else 0, width, height - band_height)
    text_region = (canvas.text_region or remainder).clip_to(remainder)
    if text_region.height < _MIN_TEXT_REGION_FRACTION * height:
        return canvas
    saliency = canvas.saliency.copy()
    row_count = round(fraction * len(saliency))
    saliency[slice(row_count) if is_top else slice(-row_count, None)] = 1
    return dataclasses.replace(canvas, saliency=saliency, text_region=text_region)
