"""Random augmentation of photos with masks, for training the saliency network."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from cgl.core.canvas import Pixels
from cgl.datasets.saliency_data import MaskedPhoto


def augment_scene(photo: MaskedPhoto, side: int, rng: np.random.Generator) -> MaskedPhoto:
    """Return a random crop of `photo`, resized to `side` x `side`, with jittered colors."""
    zoom = rng.uniform(1.0, 1.35) if rng.random() < 0.85 else rng.uniform(1.35, 2.0)
    height, width = photo.mask.shape
    max_offset = (1 - 1 / zoom) / 2
    center = (0.5 + rng.uniform(-max_offset, max_offset, 2)) * (width, height)
    return _jitter_colors(
        _sample_view(photo, center, (width / zoom, height / zoom), side, rng), rng
    )


def augment_product(
    products: Sequence[MaskedPhoto], scene: MaskedPhoto, side: int, rng: np.random.Generator
) -> MaskedPhoto:
    """Return a packshot or a close-up of a random product, usually on a replaced backdrop.

    Args:
        products: The products to sample from. A second one may supply the backdrop's texture.
        scene: A photo whose background may be the backdrop.
        side: The width and height of the result, in pixels.
        rng: The source of all random choices.
    """
    product, other = (products[index] for index in rng.integers(len(products), size=2).tolist())
    left, top, width, height = cv2.boundingRect(product.mask)
    is_close_up = rng.random() < 0.45
    extent = max(width, height) * (rng.uniform(0.25, 0.7) if is_close_up else rng.uniform(1.0, 1.9))
    stretch = rng.uniform(0.85, 1.15)
    center = rng.uniform(0.3, 0.7, 2) * (width, height) + (left, top)
    view = _sample_view(product, center, (extent * stretch, extent / stretch), side, rng)
    if rng.random() < 0.6:
        # Close-ups alone would teach that any cloth is the subject, even under a product.
        if not is_close_up and rng.random() < 0.35:
            backdrop = _sample_surface(other, side, rng)
        else:
            backdrop = (
                _sample_gradient(side, rng) if rng.random() < 0.7 else _crop_background(scene, side)
            )
        alpha = cv2.erode(view.mask, np.ones((2, 2), np.uint8)).astype(np.float32) / 255
        view = MaskedPhoto(cv2.blendLinear(view.pixels, backdrop, alpha, 1 - alpha), view.mask)
    return _jitter_colors(view, rng)


def _sample_view(
    photo: MaskedPhoto,
    center: np.ndarray,
    extent: tuple[float, float],
    side: int,
    rng: np.random.Generator,
) -> MaskedPhoto:
    angle = rng.normal(0, 0.1) if rng.random() < 0.3 else 0.0
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = rotation * (rng.choice([-1, 1]) * extent[0] / side, extent[1] / side)
    corner = center - linear.sum(axis=1) * side / 2
    return MaskedPhoto(*(_warp_image(p, linear, corner, side) for p in (photo.pixels, photo.mask)))


def _warp_image(image: np.ndarray, linear: np.ndarray, corner: np.ndarray, side: int) -> np.ndarray:
    return cv2.warpAffine(
        image,
        np.column_stack([linear, corner]),
        (side, side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )


def _sample_gradient(side: int, rng: np.random.Generator) -> Pixels:
    base_color = 255 * rng.beta(2.5, 1) + rng.normal(0, rng.choice([6, 45]), 3)
    corners = (base_color + rng.normal(0, 14, (3, 3, 1))).clip(0, 255).astype(np.uint8)
    return cv2.resize(corners, (side, side), interpolation=cv2.INTER_CUBIC)


def _crop_background(scene: MaskedPhoto, side: int) -> Pixels:
    """Return the corner of `scene` with the lowest mask coverage, enlarged to `side` pixels."""
    height, width = (length // 3 for length in scene.mask.shape)
    corners = [
        (rows, columns)
        for rows in (slice(height), slice(-height, None))
        for columns in (slice(width), slice(-width, None))
    ]
    emptiest = min(corners, key=lambda corner: scene.mask[corner].mean())
    return cv2.resize(scene.pixels[emptiest], (side, side))


def _sample_surface(product: MaskedPhoto, side: int, rng: np.random.Generator) -> Pixels:
    """Return an enlarged square from the interior of `product`, half of the time lightened."""
    depth = cv2.distanceTransform(np.pad(product.mask, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
    y, x = rng.choice(np.argwhere(depth >= 0.7 * depth.max()))
    radius = int(depth[y, x]) - 1
    square = product.pixels[y - radius : y + radius + 1, x - radius : x + radius + 1]
    rotated = np.rot90(square, int(rng.integers(4))).copy()
    surface = cv2.resize(rotated, (side, side)).astype(np.float32)
    if rng.random() < 0.5:
        surface += rng.uniform(190, 240) + rng.normal(0, 8, 3) - surface.mean(axis=(0, 1))
    return surface.clip(0, 255).astype(np.uint8)


def _jitter_colors(photo: MaskedPhoto, rng: np.random.Generator) -> MaskedPhoto:
    saturation = rng.uniform(0.6, 1.3)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.8, 1.15)
    color_matrix = np.column_stack([mixing, rng.normal(0, 4, 3) + rng.normal(0, 8)])
    return replace(photo, pixels=cv2.transform(photo.pixels, color_matrix))
