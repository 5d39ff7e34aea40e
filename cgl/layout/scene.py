"""What the layout search must know of a photo: its subject, its edges and its matte."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from cgl.core.box import Box
from cgl.core.canvas import Pixels
from cgl.core.size import Size
from cgl.imaging.contact_shadow import remove_detached_shadow
from cgl.imaging.decoding import Photo
from cgl.imaging.extension import find_extendable_edges
from cgl.imaging.filters import Edges, orient_edges
from cgl.imaging.letterbox import measure_letterbox
from cgl.imaging.mask_codec import decode_mask
from cgl.imaging.matting import plan_matte
from cgl.imaging.print_detection import find_text_lines
from cgl.imaging.resizing import resize_image
from cgl.metrics.coverage import compute_integral_image, sum_under_boxes
from cgl.metrics.pixels import compute_gradient_map, compute_importance_map

_GRID_SIDE = 128
_MIN_RECTANGLE_FILL = 0.88
_MIN_SUBJECT_FRACTION, _CLOSE_UP_FRACTION = 0.002, 0.62
# In photo widths: the print outside the salient region, or the widest line, that marks artwork.
_MIN_OUTER_PRINT, _MIN_TITLE_WIDTH = 0.14, 0.5
# A subject is cropped by an edge if it covers this fraction of a line just inside it.
_CROP_ROWS, _MIN_CROP_FRACTION = 2, 0.035
# A thin part crosses less than this fraction of the subject's span, and has this much of its area.
_MAX_THIN_CROP, _THIN_MASS = 0.25, 0.008
# Sobel magnitudes at the working size.
_DETAIL_THRESHOLD, _MAX_TEXTURE = 40, 120
_MAX_NEUTRAL_RANGE, _MIN_BLANK_LEVEL, _MIN_PALE_LEVEL = 14, 222, 135


@dataclass(frozen=True)
class Scene:
    """One photo, analyzed once for all sizes.

    Attributes:
        pixels: uint8 [h, w, 3] at the working size.
        mask: float32 [h, w] in 0..1: the matte if there is one, else the saliency map.
        saliency: float32 [h, w] in 0..1, which the metrics use.
        subject_edges: float [4]: left, top, right and bottom, as fractions of the photo.
        is_cropped: For each edge, whether it runs through the subject.
        is_extendable: For each edge, whether the backdrop can be continued beyond it.
        letterbox: float [4]: the depth of a solid bar at each edge, as fractions of the photo.
        has_shadow: Whether the alpha channel includes a shadow that touches the product.
        matte_plan: The encoded coarse mask; None with an alpha channel or without a clean matte.
        has_blank_backdrop: Whether the backdrop is white or nearly so.
        integrals: float [3, G + 1, G + 1]: integral images of the mask, its importance and the
            texture on a square grid. The first two sum to 1, and the third to its mean.
        is_artwork: Whether the photo is itself the product, like a cover or the front of a box.
            Then all of it is the subject, and its cut-out is a rectangle.
    """

    size: Size
    pixels: Pixels
    mask: np.ndarray
    saliency: np.ndarray
    subject_edges: np.ndarray
    is_cropped: Edges[bool]
    is_extendable: Edges[bool]
    letterbox: np.ndarray
    has_alpha: bool
    has_shadow: bool
    matte_plan: bytes | None
    has_blank_backdrop: bool
    has_pale_backdrop: bool
    integrals: np.ndarray
    is_artwork: bool = False

    @classmethod
    def from_photo(cls, photo: Photo, saliency: np.ndarray) -> "Scene":
        """`saliency` is float32 [h, w] in 0..1, at the photo's working size."""
        pixels = resize_image(photo.pixels, photo.size.working_size)
        has_alpha = photo.alpha is not None
        letterbox = np.zeros(4) if has_alpha else measure_letterbox(pixels)
        plan = None if has_alpha or letterbox.any() else plan_matte(photo.pixels, saliency)
        mask = saliency
        if has_alpha:
            mask = remove_detached_shadow((255 * saliency).astype(np.uint8)) / np.float32(255)
        elif plan:
            mask = resize_image(decode_mask(plan).astype(np.float32), Size.from_array(saliency))
        backdrop_color = np.zeros(3) if letterbox.any() else _measure_backdrop_color(pixels, mask)
        is_blank = (
            backdrop_color.min() > _MIN_BLANK_LEVEL and np.ptp(backdrop_color) < _MAX_NEUTRAL_RANGE
        )
        is_extendable = np.array(find_extendable_edges(photo.pixels, mask)) & (not letterbox.any())
        is_plain = sum(is_extendable) >= 3
        is_packshot = has_alpha or (is_blank and (is_plain or plan is not None))
        is_artwork = not is_packshot and _is_artwork(find_text_lines(photo.pixels), saliency)
        texture = compute_gradient_map(pixels)
        if is_artwork:
            plan, is_blank, is_extendable = None, False, np.zeros(4, bool)
            mask = np.zeros_like(saliency)
            edges = np.abs((0, 0, 1, 1) - letterbox) * (mask.shape[::-1] * 2)
            mask[Box.from_edges(*edges).slices] = 1
        elif is_plain and not (plan or has_alpha):
            # On a plain backdrop, all detail belongs to the product, whatever the network says.
            detail = (texture > _DETAIL_THRESHOLD).astype(np.float32)
            mask = np.maximum(mask, cv2.morphologyEx(detail, cv2.MORPH_CLOSE, np.ones((5, 5))))
        is_subject = mask > 0.5
        if np.count_nonzero(is_subject) < _MIN_SUBJECT_FRACTION * mask.size:
            # Without a subject, the center of the photo matters most.
            mask = np.outer(*(np.hanning(side) for side in mask.shape)).astype(np.float32)
            is_subject = mask > 0.5
        is_cropped = (
            Edges(False, False, False, False)
            if is_artwork
            else _find_cropped_edges(is_subject, plan is not None)
        )
        grid_mask, grid_texture = (
            cv2.resize(array, (_GRID_SIDE, _GRID_SIDE))
            for array in (mask, np.minimum(texture, _MAX_TEXTURE))
        )
        importance = compute_importance_map(grid_mask).astype(np.float32)
        maps = (
            grid_mask / (grid_mask.sum() + 1e-6),
            importance / (importance.sum() + 1e-6),
            grid_texture / _GRID_SIDE**2,
        )
        return cls(
            photo.size,
            pixels,
            mask,
            saliency,
            _compute_extent(is_subject),
            is_cropped,
            Edges(*(is_extendable & ~np.array(is_cropped)).tolist()),
            letterbox,
            has_alpha,
            has_alpha and _has_soft_shadow(pixels, mask),
            plan,
            bool(is_blank),
            bool(backdrop_color.mean() > _MIN_PALE_LEVEL),
            np.stack([compute_integral_image(array) for array in maps]),
            is_artwork,
        )

    @property
    def has_matte(self) -> bool:
        return self.has_alpha or self.is_artwork or self.matte_plan is not None

    @cached_property
    def subject_fraction(self) -> float:
        """The fraction of the photo that the subject covers."""
        return float(self.mask.mean())

    @cached_property
    def is_body_cropped(self) -> Edges[bool]:
        """For each edge, whether it crops more of the subject than a thin part such as a cable."""
        left, top, right, bottom = self.subject_edges.tolist()
        return Edges(
            *(
                is_cropped and bool(view[:_CROP_ROWS].max(axis=0).mean() > _MAX_THIN_CROP * span)
                for is_cropped, view, span in zip(
                    self.is_cropped,
                    orient_edges(self.mask),
                    (bottom - top, right - left) * 2,
                    strict=True,
                )
            )
        )

    @cached_property
    def body_edges(self) -> np.ndarray:
        """`subject_edges` without the thin parts that run off the photo."""
        if self.is_cropped == self.is_body_cropped:
            return self.subject_edges
        is_thin = np.not_equal(self.is_cropped, self.is_body_cropped)
        return np.where(is_thin, _compute_extent(self.mask > 0.5, _THIN_MASS), self.subject_edges)

    @cached_property
    def is_close_up(self) -> bool:
        """Whether the photo is mostly its cropped subject, which loses little by another crop."""
        left, top, right, bottom = self.subject_edges.tolist()
        return sum(self.is_body_cropped) > 2 or (
            any(self.is_cropped)
            and not (self.has_matte or self.has_blank_backdrop)
            and (right - left) * (bottom - top) > _CLOSE_UP_FRACTION
        )

    @property
    def is_subject_rectangular(self) -> bool:
        left, top, right, bottom = self.subject_edges.tolist()
        return bool(self.subject_fraction > _MIN_RECTANGLE_FILL * (right - left) * (bottom - top))

    def get_subject_box(self, photo_box: Box) -> Box:
        """Return the subject's bounds on a canvas where the photo lies at `photo_box`."""
        (left, top, right, bottom), (x, y, width, height) = self.subject_edges.tolist(), photo_box
        return Box.from_edges(
            x + left * width, y + top * height, x + right * width, y + bottom * height
        )

    def sum_maps(self, photo_edges: np.ndarray, box_edges: np.ndarray) -> np.ndarray:
        """Return [3, N, K]: the sum of each of `integrals`' maps under each box.

        Args:
            photo_edges: [N, 4] positions of the photo, in canvas pixels.
            box_edges: [K, 4] boxes, in canvas pixels.
        """
        starts = photo_edges.T[:2, :, None]
        scales = _GRID_SIDE / (photo_edges.T[2:, :, None] - starts)
        cells = box_edges.T.reshape(2, 2, 1, -1) * scales + (0.5 - starts * scales)
        corners = np.minimum(np.maximum(cells, 0), _GRID_SIDE).astype(np.intp)
        return sum_under_boxes(self.integrals, *corners[0], *corners[1])


def _measure_backdrop_color(pixels: Pixels, mask: np.ndarray) -> np.ndarray:
    samples = pixels[::6, ::6][mask[::6, ::6] < 0.1]
    return np.median(samples, axis=0) if len(samples) else np.zeros(3)


def _find_cropped_edges(is_subject: np.ndarray, is_exact: bool) -> Edges[bool]:
    """With `is_exact`, a single pixel of the subject on an edge counts."""
    return Edges(
        *(
            bool(
                view[:_CROP_ROWS].any(axis=0).mean() > _MIN_CROP_FRACTION
                or (is_exact and view[0].any())
            )
            for view in orient_edges(is_subject)
        )
    )


def _is_artwork(text_lines: np.ndarray, saliency: np.ndarray) -> bool:
    """Return whether the print of `text_lines` [N, 4] is on the photo, not on a thing within it."""
    if not len(text_lines):
        return False
    widths, is_salient = text_lines[:, 2] - text_lines[:, 0], saliency > 0.5
    boxes = (Box.from_edges(*edges) for edges in text_lines * (saliency.shape[::-1] * 2))
    is_outside = [is_salient[box.slices].sum() < 0.5 * box.area for box in boxes]
    return bool(
        widths[is_outside].sum() > _MIN_OUTER_PRINT
        or widths.max() > _MIN_TITLE_WIDTH
        or sum(_find_cropped_edges(is_salient, False)) > 1
    )


def _has_soft_shadow(pixels: Pixels, alpha: np.ndarray) -> bool:
    """Return whether a wide translucent area darkens the white on which `pixels` are flattened."""
    is_translucent = (alpha > 0.02) & (alpha < 0.6) & (pixels[..., 1] < 251)
    interior = cv2.erode(is_translucent.view(np.uint8), np.ones((3, 9), np.uint8))
    return bool(interior.sum() > 0.01 * alpha.sum())


def _compute_extent(mask: np.ndarray, tail: float = 0.0005) -> np.ndarray:
    """Return the left, top, right and bottom of `mask` as fractions, less `tail` of its area."""
    spans = []
    for axis in (0, 1):
        mass = mask.sum(axis).cumsum()
        ends = np.searchsorted(mass, np.array([tail, 1 - tail]) * mass[-1])
        spans.append((ends + np.array([0, 1])) / len(mass))
    return np.transpose(spans).ravel()
