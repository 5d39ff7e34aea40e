"""The soft shadow that a cut-out casts on the floor under it."""

from typing import NamedTuple

import cv2
import numpy as np

from cgl.imaging.filters import ByteImage, FloatImage, find_bounds, fit_size, resample_image

_WORKING_SIDE = 160
# Lengths are fractions of the product's longer side.
_MARGIN = 0.16
_CONTACT_HEIGHT = 0.07
_AMBIENT_HEIGHT = 0.2
_MIN_OPAQUE_ALPHA, _MAX_GAP_ALPHA = 128, 6
_MIN_CORD_ALPHA = 0.15
# Fractions of the product's width, and of its height.
_MAX_CUT_CORD_WIDTH, _MAX_CORD_WIDTH, _MAX_MOUNT_WIDTH = 0.12, 0.06, 0.5
_MOUNT_HEIGHT, _MIN_CORD_LENGTH = 0.1, 0.15


class ContactShadow(NamedTuple):
    """A patch to composite in a dark color before the cut-out."""

    opacity: ByteImage
    """uint8 [h, w], which falls to 0 at the patch's border."""
    left: int
    top: int
    """The patch's origin in the pixels of `alpha`. The patch may extend beyond `alpha`."""


def render_contact_shadow(alpha: ByteImage) -> ContactShadow:
    """Render a dark line where the product meets the floor, inside a wide and faint shadow.

    Args:
        alpha: uint8 [H, W], at the size at which the cut-out is drawn.
    """
    left, top, width, height = cv2.boundingRect((alpha > 127).view(np.uint8))
    if not width:
        return ContactShadow(np.zeros((1, 1), np.uint8), 0, 0)
    margin = max(1, round(_MARGIN * max(width, height)))
    padded = np.pad(alpha[top : top + height, left : left + width], margin)
    silhouette = resample_image(padded, fit_size(padded.shape, _WORKING_SIDE)) > 64
    scale = silhouette.shape[0] / padded.shape[0]
    side = scale * max(width, height)

    columns = np.flatnonzero(silhouette.any(axis=0))
    lowest_rows = len(silhouette) - 1 - silhouette[::-1, columns].argmax(axis=0)
    floor_row = lowest_rows.max(initial=0)
    elevation = (floor_row - lowest_rows) / side
    rows = np.arange(len(silhouette))[:, None]

    def render_layer(
        center_rows: np.ndarray, max_elevation: float, sigma_x: float, sigma_y: float
    ) -> np.ndarray:
        layer = np.zeros(silhouette.shape, np.float32)
        falloff = np.exp(-0.5 * ((rows - center_rows) / (sigma_y * side)) ** 2)
        layer[:, columns] = falloff * np.exp(-((elevation / max_elevation) ** 2))
        return cv2.GaussianBlur(layer, (0, 0), sigma_x * side, sigmaY=0.5)

    contact = 0.5 * render_layer(lowest_rows, _CONTACT_HEIGHT, 0.015, 0.009)
    ambient_rows = floor_row - side * np.minimum(0.6 * elevation, 0.05)
    ambient = 0.3 * render_layer(ambient_rows, _AMBIENT_HEIGHT, 0.05, 0.028)
    opacity = cv2.convertScaleAbs(contact + ambient - contact * ambient, alpha=255)
    opacity = cv2.resize(opacity, (padded.shape[1], padded.shape[0]))
    first_row = max(0, height - margin)
    return ContactShadow(opacity[first_row:], left - margin, top - margin + first_row)


def is_product_suspended(alpha: FloatImage) -> bool:
    """Return whether the product hangs from a cord, so that it has no contact with a floor.

    Args:
        alpha: float32 [H, W] in 0..1.
    """
    is_visible = alpha > _MIN_CORD_ALPHA
    silhouette = is_visible[find_bounds(is_visible, 0)]
    if not silhouette.size:
        return False
    height, width = silhouette.shape

    def measure_span(first_row: int, row_count: int) -> float:
        rows = silhouette[first_row : first_row + max(1, row_count)]
        return cv2.boundingRect(rows.view(np.uint8))[2] / width

    if is_visible[0].any():
        return measure_span(0, height // 20) <= _MAX_CUT_CORD_WIDTH
    # Without a cut, the cord must be long and vertical. It may start at a ceiling mount.
    mount_rows, cord_rows = round(_MOUNT_HEIGHT * height), round(_MIN_CORD_LENGTH * height)
    return measure_span(mount_rows, cord_rows) <= _MAX_CORD_WIDTH and (
        measure_span(0, mount_rows) <= _MAX_MOUNT_WIDTH
    )


def remove_detached_shadow(alpha: ByteImage) -> ByteImage:
    """Return `alpha` without a translucent patch that lies below the product, apart from it."""
    row_maxima = alpha.max(axis=1)
    last_opaque_row = np.flatnonzero(row_maxima >= _MIN_OPAQUE_ALPHA).max(initial=-1)
    gaps = np.flatnonzero(row_maxima[last_opaque_row + 1 :] <= _MAX_GAP_ALPHA)
    if last_opaque_row < 0 or not gaps.size:
        return alpha
    result = alpha.copy()
    result[last_opaque_row + 1 + gaps[0] :] = 0
    return result
