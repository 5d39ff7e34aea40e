"""The subject's box in a photo, and the photo's extendable edges."""

from dataclasses import dataclass

import numpy as np

from cgl.core.size import Size
from cgl.imaging.decoding import Photo
from cgl.imaging.resizing import resize_image
from cgl.metrics.pixels import compute_gradient_map

_MAX_EDGE_DISTANCE = 0.015
_MIN_SUBJECT_FRACTION = 0.002
_EDGE_BAND_FRACTION = 0.012
# Sobel magnitudes at the working size.
_MAX_PLAIN_GRADIENT = 9
_MIN_DETAIL_GRADIENT = 30


@dataclass(frozen=True)
class Subject:
    """The input of framing. Arrays [2, 2] are indexed by start or end, and then by axis.

    Attributes:
        box: [2, 2], in fractions of the photo.
        is_cropped_at_edge: bool [2, 2], whether the photo's edge intersects the subject.
        is_edge_extendable: bool [2, 2], whether the backdrop can be extended without a seam.
        texture: The gradient magnitudes [H, W] at the working size.
    """

    box: np.ndarray
    is_cropped_at_edge: np.ndarray
    is_edge_extendable: np.ndarray
    texture: np.ndarray

    @classmethod
    def from_photo(cls, photo: Photo, saliency: np.ndarray) -> "Subject":
        """Locate the subject of `photo` by its `saliency`, float32 [H, W] in 0..1."""
        working_size = photo.size.working_size
        texture = compute_gradient_map(resize_image(photo.pixels, working_size))
        band_width, band_height = (
            max(2, round(_EDGE_BAND_FRACTION * side)) for side in working_size
        )
        bands = [
            [texture[:, :band_width], texture[:band_height]],
            [texture[:, -band_width:], texture[-band_height:]],
        ]
        is_plain = np.array(
            [[(band > _MAX_PLAIN_GRADIENT).mean() < 0.012 for band in pair] for pair in bands]
        )

        box = _compute_extent(saliency > 0.5, _MIN_SUBJECT_FRACTION)
        # On a plain backdrop, all detail belongs to the product, regardless of saliency.
        detail_box = (
            _compute_extent(texture > _MIN_DETAIL_GRADIENT, 0) if is_plain.sum() >= 2 else None
        )
        if box is None:
            box = np.array([[0.0, 0.0], [1.0, 1.0]]) if detail_box is None else detail_box
        elif detail_box is not None:
            union = np.stack([np.minimum(box, detail_box)[0], np.maximum(box, detail_box)[1]])
            box = np.where(is_plain | (is_plain.sum() >= 3), union, box)
        is_cropped_at_edge = np.stack(
            [box[0] < _MAX_EDGE_DISTANCE, box[1] > 1 - _MAX_EDGE_DISTANCE]
        )
        # A close-up can be as smooth at the edge as a backdrop is.
        borders = [[saliency[:, 0], saliency[0]], [saliency[:, -1], saliency[-1]]]
        is_cropped_at_edge &= ~is_plain | np.array(
            [[border.mean() > 0.1 for border in pair] for pair in borders]
        )
        return cls(box, is_cropped_at_edge, is_plain & ~is_cropped_at_edge, texture)

    def measure_texture(self, start: np.ndarray, end: np.ndarray) -> float:
        """Return the RMS gradient between corners `start` and `end`, in photo fractions [2]."""
        corners = np.rint(np.clip([start, end], 0, 1) * Size.from_array(self.texture)).astype(int)
        (left, top), (right, bottom) = corners
        region = self.texture[top:bottom, left:right]
        return float(np.sqrt(np.square(region).mean())) if region.size else 0.0


def _compute_extent(mask: np.ndarray, min_fraction: float) -> np.ndarray | None:
    """Return the bounds [2, 2] of `mask` in fractions, without outliers; None if too sparse."""
    if mask.mean() <= min_fraction:
        return None
    spans = []
    for axis in (0, 1):
        cumulative_counts = mask.sum(axis).cumsum()
        ends = np.searchsorted(cumulative_counts, np.array([0.001, 0.999]) * cumulative_counts[-1])
        spans.append((ends + np.array([0, 1])) / len(cumulative_counts))
    return np.transpose(spans)
