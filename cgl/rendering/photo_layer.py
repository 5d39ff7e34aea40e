"""The pixels of a document's photo layer, which every back end embeds."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from cgl.core.box import Box
from cgl.core.document import PhotoLayer
from cgl.core.size import Size
from cgl.imaging.color import parse_color
from cgl.imaging.contact_shadow import remove_detached_shadow, render_contact_shadow
from cgl.imaging.decoding import Photo
from cgl.imaging.extension import extend_photo
from cgl.imaging.filters import Edges
from cgl.imaging.matting import extract_cutout
from cgl.imaging.resizing import resample_region

_SHADOW_COLOR = (18, 14, 12)
# The width of the transparent border around a cut-out, into which its edge colors are spread.
_CUTOUT_MARGIN = 2


class Bitmap(NamedTuple):
    """Pixels at a canvas position, to be clipped to the layer's window.

    Attributes:
        pixels: uint8 [H, W, 3], or one color.
        alpha: uint8 [H, W], not premultiplied; None if it is opaque.
    """

    box: Box
    pixels: np.ndarray | tuple[int, int, int]
    alpha: np.ndarray | None = None

    @classmethod
    def from_rgba(cls, box: Box, rgba: np.ndarray) -> "Bitmap":
        """Split uint8 [H, W, 4] with straight alpha."""
        return cls(box, cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.extractChannel(rgba, 3))


class _Cutout(NamedTuple):
    """The product's uint8 colors [h, w, 3] and alpha [h, w], at `bounds` in the photo's pixels."""

    bounds: Box
    colors: np.ndarray
    alpha: np.ndarray


# The ads of a product share its cut-outs, by the arguments of `_extract_product`.
_cutout_cache: WeakKeyDictionary[Photo, dict[tuple[bytes | None, bool], _Cutout]] = (
    WeakKeyDictionary()
)


def render_photo_layer(layer: PhotoLayer, photo: Photo) -> list[Bitmap]:
    """Return the layer's bitmaps from the bottom up. `photo` may be decoded at any scale."""
    if layer.is_cutout and (layer.mask is not None or photo.alpha is not None):
        return _render_cutout(layer, photo)
    window = layer.window
    photo_box = _ensure_overlap(layer.box, window)
    box = photo_box.clip_to(window)
    pixels = resample_region(photo.pixels, photo_box, box)
    padding = Edges(
        box.left - window.left,
        box.top - window.top,
        window.right - box.right,
        window.bottom - box.bottom,
    )
    pixels = extend_photo(pixels, padding) if any(padding) else pixels
    _clip_colors(pixels, window, layer)
    return [Bitmap(window, pixels)]


def _render_cutout(layer: PhotoLayer, photo: Photo) -> list[Bitmap]:
    cutouts = _cutout_cache.setdefault(photo, {})
    if (key := (layer.mask, layer.mask is None and layer.shadow_opacity > 0)) not in cutouts:
        cutouts[key] = _extract_product(photo, *key)
    bounds, colors, alpha = cutouts[key]
    product_box = bounds.scaled(Size.from_array(photo.pixels), layer.box.size)
    product_box = _ensure_overlap(product_box.translate(*layer.box.origin), layer.window)
    box = product_box.clip_to(layer.window)
    pixels, visible_alpha = (resample_region(array, product_box, box) for array in (colors, alpha))
    _clip_colors(pixels, box, layer)
    bitmaps = [Bitmap(box, pixels, visible_alpha)]
    if layer.shadow_opacity:
        opacity, x, y = render_contact_shadow(visible_alpha)
        shadow_box = Box(box.left + x, box.top + y, opacity.shape[1], opacity.shape[0])
        shadow_alpha = cv2.convertScaleAbs(opacity, alpha=layer.shadow_opacity)
        bitmaps.insert(0, Bitmap(shadow_box, _SHADOW_COLOR, shadow_alpha))
    return bitmaps


def _extract_product(photo: Photo, mask: bytes | None, removes_shadow: bool) -> _Cutout:
    """Cut out by `mask`, or by the photo's alpha channel if `mask` is None."""
    if mask is not None:
        rgba = extract_cutout(photo.pixels, mask)
        alpha = cv2.extractChannel(rgba, 3)
        bounds = _find_bounds(alpha)
        colors = cv2.cvtColor(rgba[bounds.slices], cv2.COLOR_RGBA2RGB)
    else:
        assert photo.alpha is not None
        alpha = remove_detached_shadow(photo.alpha) if removes_shadow else photo.alpha
        bounds = _find_bounds(alpha)
        colors = _remove_white(photo.pixels[bounds.slices], photo.alpha[bounds.slices])
    return _Cutout(bounds, colors, alpha[bounds.slices])


def _find_bounds(alpha: np.ndarray) -> Box:
    bounds = Box(*cv2.boundingRect(alpha)).expand(_CUTOUT_MARGIN, _CUTOUT_MARGIN)
    return bounds.clip_to(Box.from_size(Size.from_array(alpha)))


def _ensure_overlap(box: Box, window: Box) -> Box:
    """Move `box` until it shares a pixel with `window`. Rounding separates them in thumbnails."""
    left = min(max(box.left, window.left - box.width + 1), window.right - 1)
    top = min(max(box.top, window.top - box.height + 1), window.bottom - 1)
    return box._replace(left=left, top=top)


def _clip_colors(pixels: np.ndarray, box: Box, layer: PhotoLayer) -> None:
    """Clip the uint8 [H, W, 3] `pixels` at `box` to the layer's `color_limits`, in place."""
    for limit in layer.color_limits:
        if limit.box.intersects(box):
            region = pixels[limit.box.clip_to(box).translate(-box.left, -box.top).slices]
            cv2.max(region, (*parse_color(limit.low), 0), region)
            cv2.min(region, (*parse_color(limit.high), 0), region)


def _remove_white(flattened: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Undo the decoder's compositing on white, and spread the edge's colors outward.

    Resampling would otherwise mix white into the outline.
    """
    weights = cv2.merge([alpha] * 3)
    premultiplied = cv2.subtract(flattened, cv2.bitwise_not(weights))
    colors = cv2.divide(premultiplied, weights, scale=255)
    spread = cv2.divide(cv2.blur(premultiplied, (5, 5)), cv2.blur(weights, (5, 5)), scale=255)
    return cv2.copyTo(spread, (alpha < 8).view(np.uint8), colors)
