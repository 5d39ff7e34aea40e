"""Draws a candidate of any format version, for every command and for `Designer`."""

from PIL import Image

from cgl.core.candidate import Candidate
from cgl.core.size import Size
from cgl.errors import ImageError
from cgl.imaging.backdrop import paint_backdrop
from cgl.imaging.decoding import Photo
from cgl.layout.assets import BrandAssets
from cgl.rendering import format_v1
from cgl.rendering.raster import draw_document
from cgl.rendering.scaling import scale_document


def draw_ad(
    candidate: Candidate, photo: Photo, assets: BrandAssets, size: Size | None = None
) -> Image.Image:
    """Return the finished ad as an RGB image, or raise ImageError.

    Args:
        candidate: A candidate with `contents`.
        photo: The product's photo, decoded at any scale.
        assets: The fonts and images of the brief that `candidate` was made from.
        size: The size of a thumbnail. By default, that of the canvas.
    """
    size = size or candidate.size
    if candidate.document:
        return draw_document(scale_document(candidate.document, size), photo, assets)
    if not candidate.contents:
        raise ImageError("no_copy", "the brief has no elements for this size")
    return format_v1.draw_candidate(candidate, photo.pixels, assets, size)


def draw_backdrop(
    candidate: Candidate, photo: Photo, assets: BrandAssets, size: Size
) -> Image.Image:
    """Return the canvas without its elements. The arguments are those of `draw_ad`."""
    if candidate.document:
        backdrop = candidate.document._replace(scrims=(), shapes=(), images=(), lines=())
        return draw_document(scale_document(backdrop, size), photo, assets)
    pixels = paint_backdrop(photo.pixels, candidate.photo, candidate.window, candidate.size, size)
    return Image.fromarray(pixels)
