"""Matting of packshots: a storable decision, and its refinement at any resolution."""

import numpy as np

from cgl.imaging.backdrop_model import fit_backdrop
from cgl.imaging.filters import ByteImage, Edges, FloatImage, Mask, orient_edges
from cgl.imaging.mask_codec import decode_mask, encode_mask
from cgl.imaging.matte_refinement import refine_mask
from cgl.imaging.segmentation import segment_product

MATTING_PIXELS = 480**2
"""The `min_pixels` at which to decode a photo for `plan_matte`."""
MIN_PHOTO_SIDE = 256
"""Below this longer side, thin parts and shadows cannot be told apart."""


def plan_matte(pixels: ByteImage, saliency: FloatImage) -> bytes | None:
    """Decide whether a clean cut-out exists, and return its encoded coarse mask if so.

    Args:
        pixels: uint8 [H, W, 3] RGB. A longer side above 512 adds no accuracy.
        saliency: float32 [h, w] in 0..1, at any resolution.

    Returns:
        The plan for `extract_cutout` or `decode_mask`, or None if the cut-out is doubtful.
    """
    if max(pixels.shape[:2]) < MIN_PHOTO_SIDE:
        return None
    model = fit_backdrop(pixels, saliency)
    mask = None if model is None else segment_product(pixels, saliency, model)
    # A mask that reaches every edge is a busy backdrop around a plain product.
    return None if mask is None or all(find_cut_edges(mask)) else encode_mask(mask)


def extract_cutout(pixels: ByteImage, plan: bytes) -> ByteImage:
    """Return the product as uint8 [H, W, 4] with straight alpha and decontaminated edge colors.

    Args:
        pixels: uint8 [H, W, 3] RGB: the whole photo that `plan` was made from, at any size.
        plan: The result of `plan_matte`.
    """
    return refine_mask(pixels, decode_mask(plan))


def estimate_matte(pixels: ByteImage, saliency: FloatImage) -> FloatImage | None:
    """Return float32 [H, W] alpha in 0..1, or None. The arguments are those of `plan_matte`."""
    plan = plan_matte(pixels, saliency)
    if plan is None:
        return None
    return np.divide(extract_cutout(pixels, plan)[..., 3], 255, dtype=np.float32)


def find_cut_edges(mask: Mask) -> Edges[bool]:
    """Return the photo edges that cut the product. These must lie on or beyond a canvas edge.

    Args:
        mask: bool [h, w], from `decode_mask` or a thresholded alpha channel.
    """
    # Some photos have a blank border of 1 or 2 pixels. A cut behind one has a long flat outline,
    # and is reported with the edge.
    depth = max(1, round(0.004 * max(mask.shape)))
    return Edges(
        *(
            bool(view[0].any() or view[:depth].any(axis=0).mean() > 0.05)
            for view in orient_edges(mask)
        )
    )
