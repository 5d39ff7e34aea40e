"""A polynomial model of a packshot's backdrop, which also rejects textured backdrops early."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from cgl.imaging.filters import (
    ByteImage,
    FloatImage,
    erode_mask,
    fit_size,
    reduce_channels,
)

_THUMBNAIL_SIDE = 64
_MIN_BACKDROP_FRACTION = 0.1
_TEXTURE_THRESHOLD = 5
_MAX_TEXTURED_FRACTION = 0.15
_MAX_MEDIAN_RESIDUAL = 5.0
_MIN_CONSTANT_FRACTION = 0.6
_DEGREE = 3
_FIT_ITERATIONS = 4
_RIDGE = 1e-3


@dataclass(frozen=True)
class BackdropModel:
    """The backdrop without the product and its shadows."""

    colors: ByteImage
    """[h, w, 3] at thumbnail size."""
    residual: float
    """The median absolute error of the fit, in 8-bit levels."""


def fit_backdrop(pixels: ByteImage, saliency: FloatImage) -> BackdropModel | None:
    """Fit the non-salient pixels, or return None if they are too few, textured or uneven.

    Args:
        pixels: uint8 [H, W, 3].
        saliency: float32 [h, w] in 0..1, at any resolution.
    """
    size = fit_size(pixels.shape, _THUMBNAIL_SIDE)
    # Aliasing is deliberate: it keeps the texture that averaging would remove.
    thumbnail = cv2.resize(pixels, size)
    is_backdrop = erode_mask(cv2.resize(saliency, size) < 0.2, 1)
    if is_backdrop.mean() < _MIN_BACKDROP_FRACTION:
        return None
    texture = reduce_channels(cv2.absdiff(thumbnail, cv2.blur(thumbnail, (3, 3))))
    if (texture[is_backdrop] > _TEXTURE_THRESHOLD).mean() > _MAX_TEXTURED_FRACTION:
        return None

    indices = np.flatnonzero(is_backdrop)[::3]
    samples = thumbnail.reshape(-1, 3)[indices].astype(np.float32)
    median = np.median(samples, axis=0)
    offsets = samples - median
    errors = np.abs(offsets).sum(axis=1) / 3
    if np.mean(errors == 0) > _MIN_CONSTANT_FRACTION:
        return BackdropModel(np.full(thumbnail.shape, median.round(), np.uint8), 0)

    basis = _build_basis(size)
    features, ridge = basis[indices], _RIDGE * np.eye(basis.shape[1])
    for _ in range(_FIT_ITERATIONS):
        # Geman-McClure weights, so that shadows are outliers.
        scale = 0.5 + 2 * float(np.median(errors))
        weighted = features.T / (1 + (errors / scale) ** 2) ** 2
        coefficients = np.linalg.solve(weighted @ features + ridge, weighted @ offsets)
        errors = np.abs(offsets - features @ coefficients).sum(axis=1) / 3
    residual = float(np.median(errors))
    if residual > _MAX_MEDIAN_RESIDUAL:
        return None
    colors = np.rint(basis @ coefficients + median).clip(0, 255).astype(np.uint8)
    return BackdropModel(colors.reshape(thumbnail.shape), residual)


@lru_cache(maxsize=16)
def _build_basis(size: tuple[int, int]) -> np.ndarray:
    """Return the [height * width, 10] monomials up to _DEGREE, over -1..1."""
    x, y = (np.vander(np.linspace(-1, 1, side), _DEGREE + 1, increasing=True) for side in size)
    exponents = [(i, j) for i in range(_DEGREE + 1) for j in range(_DEGREE + 1 - i)]
    x_exponents, y_exponents = np.transpose(exponents)
    return np.reshape(x[None, :, x_exponents] * y[:, None, y_exponents], (-1, len(exponents)))
