"""Frames a photo for the generator, where the brief has no elements to search a layout for.

The canvas is split into a text region and a subject region. The photo also covers the text region
if it has enough background or an extendable backdrop; otherwise the text region is a flat panel.
"""

import itertools
from typing import NamedTuple

import numpy as np

from cgl.core.box import X_AXIS, Y_AXIS, Box, compute_intersection_areas
from cgl.core.candidate import Candidate
from cgl.core.canvas import Canvas
from cgl.core.size import Size, compute_margin
from cgl.imaging.backdrop import paint_backdrop, transform_mask
from cgl.imaging.decoding import Photo
from cgl.imaging.resizing import resize_image
from cgl.layout.subject import Subject

START, END = 0, 1
# The text region's fraction of the canvas, by split axis.
_TEXT_FRACTION = (0.44, 0.36)
_MAX_REGION_SHRINK = 0.1
_MAX_TEXT_FRACTION = 0.56
_MIN_BANNER_ASPECT = 1.95
_BANNER_TEXT_FRACTION = (0.6, 0.45)
_MIN_SPAN, _MIN_BANNER_SPAN = 0.56, 0.76
_PADDING, _TIGHT_PADDING = 0.055, 0.01
_MAX_ENLARGEMENT = 1.6
_LOW_TEXTURE_THRESHOLD = 14
_MAX_CENTER_OFFSET = 0.1


class Framing(NamedTuple):
    photo: Box
    photo_viewport: Box
    """The clip rectangle of the photo and its extension. The rest of the canvas is panel."""
    text_region: Box


def build_native_canvas(photo: Photo, saliency: np.ndarray) -> Canvas:
    """Return a canvas of the photo's size. `saliency` is float32 [H, W] at any scale."""
    working_size = photo.size.working_size
    full_box = Box.from_size(photo.size)
    return Canvas(
        photo.size,
        full_box,
        resize_image(photo.pixels, working_size),
        resize_image(saliency, working_size),
    )


def build_framed_canvas(photo: Photo, saliency: np.ndarray, size: Size, framing: Framing) -> Canvas:
    """Return a canvas of `size`, with `photo` and its `saliency` [H, W] moved by `framing`."""
    pixels = paint_backdrop(
        photo.pixels, framing.photo, framing.photo_viewport, size, size.working_size
    )
    canvas_saliency = transform_mask(
        saliency, framing.photo, framing.photo_viewport, size, size.working_size
    )
    return Canvas(
        size, framing.photo, pixels, canvas_saliency, framing.photo_viewport, framing.text_region
    )


def rebuild_canvas(photo: Photo, saliency: np.ndarray, candidate: Candidate) -> Canvas:
    """Return the canvas of a stored `candidate`, from its `photo` and `saliency` [H, W]."""
    full_box = Box.from_size(photo.size)
    if candidate.size == photo.size and candidate.photo == candidate.window == full_box:
        return build_native_canvas(photo, saliency)
    return build_framed_canvas(
        photo, saliency, candidate.size, Framing(candidate.photo, candidate.window, full_box)
    )


def choose_framing(
    photo_size: Size,
    subject: Subject,
    size: Size,
    safe: Box | None = None,
    extra_text_fraction: float = 0.0,
) -> Framing:
    """Return the framing with the highest score.

    Args:
        photo_size: The photo's original size.
        subject: The photo's subject.
        size: The canvas size.
        safe: The area that must contain the text region. None is the whole canvas.
        extra_text_fraction: Added to the text region's default fraction of the canvas.
    """
    axes = [X_AXIS] if size.aspect > 1.45 else [Y_AXIS] if size.aspect < 0.7 else [X_AXIS, Y_AXIS]
    options = [
        option
        for axis, side in itertools.product(axes, (START, END))
        for option in _CanvasSplit(
            photo_size, subject, size, safe, axis, side, extra_text_fraction
        ).list_options()
    ]
    return max(options, key=lambda option: option.score).framing


class _FramingOption(NamedTuple):
    framing: Framing
    subject_box: np.ndarray
    score: float


class _CanvasSplit:
    """The framings whose text region is at `side` (START or END) of `axis`.

    Boxes are float arrays [2, 2], indexed by START or END and then by axis.
    """

    def __init__(
        self,
        photo_size: Size,
        subject: Subject,
        size: Size,
        safe: Box | None,
        axis: int,
        side: int,
        extra_text_fraction: float,
    ) -> None:
        self.subject, self.axis, self.cross_axis, self.side = subject, axis, 1 - axis, side
        self.photo_size, self.canvas_size = np.array(photo_size, float), np.array(size, float)
        self.canvas_box = np.array([[0, 0], size], float)
        self.safe_area = np.reshape(safe.edges, (2, 2)).astype(float) if safe else self.canvas_box
        self.is_banner = max(size) >= _MIN_BANNER_ASPECT * min(size)
        self.text_fraction = (
            _BANNER_TEXT_FRACTION if max(size) > 3 * min(size) else _TEXT_FRACTION
        )[axis] + extra_text_fraction
        # Keep-out zones shrink the text region; the subject region compensates in part.
        self.text_fraction *= np.sqrt(size[axis] / np.diff(self.safe_area[:, axis])[0])
        self.margin = compute_margin(size)

        self.subject_box = subject.box * self.photo_size
        extent = self.subject_box[END] - self.subject_box[START]
        spans = extent / self.canvas_size
        min_scale = (
            _MIN_BANNER_SPAN / spans[self.cross_axis] if self.is_banner else _MIN_SPAN / spans.max()
        )
        self.min_scale = float(min_scale)

    def list_options(self) -> list[_FramingOption]:
        subject, cross_axis = self.subject, self.cross_axis
        subject_region, tight_region = (
            self._compute_subject_region(self.text_fraction),
            self._compute_subject_region(self.text_fraction - _MAX_REGION_SHRINK),
        )
        fit_scale, tight_scale = (
            self._compute_max_scale(subject_region, _PADDING),
            self._compute_max_scale(tight_region, _TIGHT_PADDING),
        )
        # Upscaling is limited, and a photo without a plain backdrop only covers the region.
        region_cover_scale = ((subject_region[END] - subject_region[START]) / self.photo_size).max()
        max_scale = (
            max(_MAX_ENLARGEMENT, 1.4 * self.min_scale)
            if subject.is_edge_extendable.sum() >= 2
            else region_cover_scale
        )
        scale = min(fit_scale, max(max_scale, self.min_scale))
        if scale < self.min_scale:
            scale = max(scale, min(self.min_scale, self._compute_max_scale(tight_region, _PADDING)))

        spanning_scale = self.canvas_size[cross_axis] / self.photo_size[cross_axis]
        if not subject.is_edge_extendable[:, cross_axis].any() and scale < spanning_scale:
            if spanning_scale > tight_scale * 1.001:
                return [self._build_inset_option()]
            scale = spanning_scale
        options = [self._build_adjacent_option(scale, is_full_bleed=False)]
        if self._is_off_center(options[0].subject_box):
            options = [
                options[0]._replace(score=options[0].score - 0.3),
                self._build_inset_option(),
            ]
        canvas_cover_scale = max(scale, (self.canvas_size / self.photo_size).max())
        if (
            not subject.is_edge_extendable[self.side, self.axis]
            and canvas_cover_scale <= tight_scale
        ):
            options.append(self._build_adjacent_option(canvas_cover_scale, is_full_bleed=True))
        return options

    def _is_off_center(self, subject_box: np.ndarray) -> bool:
        """Whether `subject_box` is off center on the cross axis, except toward the bottom."""
        offset = subject_box[:, self.cross_axis].mean() / self.canvas_size[self.cross_axis] - 0.5
        return bool(abs(offset) > _MAX_CENTER_OFFSET and (self.cross_axis == X_AXIS or offset < 0))

    def _compute_subject_region(self, text_fraction: float) -> np.ndarray:
        """Return the region left after reserving `text_fraction` of the safe area for text.

        It may extend halfway into a keep-out zone.
        """
        subject_region, axis, side = (self.canvas_box + self.safe_area) / 2, self.axis, self.side
        subject_region[:, self.cross_axis] = self.canvas_box[:, self.cross_axis]
        length = min(text_fraction, 0.85) * (
            self.safe_area[END, axis] - self.safe_area[START, axis]
        )
        subject_region[side, axis] = self.safe_area[side, axis] + (
            length if side == START else -length
        )
        return subject_region

    def _pad_subject(self, padding: float) -> np.ndarray:
        """Return the subject's box in photo pixels, expanded by the fraction `padding`."""
        extent = self.subject_box[END] - self.subject_box[START]
        padded_box = self.subject_box + padding * (extent + extent.max()) / 2 * np.array(
            [[-1], [1]]
        )
        bounds = np.array([[0, 0], self.photo_size])
        padded_box = np.where(self.subject.is_edge_extendable, padded_box, padded_box.clip(*bounds))
        return np.where(self.subject.is_cropped_at_edge, bounds, padded_box)

    def _compute_max_scale(self, subject_region: np.ndarray, padding: float) -> float:
        return float(
            (np.diff(subject_region, axis=0) / np.diff(self._pad_subject(padding), axis=0)).min()
        )

    def _build_adjacent_option(self, scale: float, is_full_bleed: bool) -> _FramingOption:
        axis, side = self.axis, self.side
        padded_box = self._pad_subject(_PADDING) * scale
        tight_length = np.diff(self._pad_subject(_TIGHT_PADDING)[:, axis])[0] * scale
        default_length, max_length = (
            np.diff(self._compute_subject_region(self.text_fraction - shrink)[:, axis])[0]
            for shrink in (0, _MAX_REGION_SHRINK)
        )
        length = np.clip(
            np.diff(padded_box[:, axis])[0], tight_length, max(tight_length, max_length)
        )
        # For a small subject, the text region grows until `min_length` remains.
        min_length = (
            self.canvas_size.min() * 1.15
            if self.is_banner
            else (1 - _MAX_TEXT_FRACTION) * self.canvas_size[axis]
        )
        is_panel = not (is_full_bleed or self.subject.is_edge_extendable[side, axis])
        length = max(
            length,
            default_length if is_panel and not self.is_banner else min(default_length, min_length),
        )
        subject_region = self._compute_subject_region(0)
        subject_region[side, axis] = subject_region[1 - side, axis] + (
            -length if side == START else length
        )

        viewport = self.canvas_box.copy()
        if is_panel:
            viewport[side, axis] = subject_region[side, axis]
        photo = self._position_photo(scale, subject_region, viewport)
        if is_panel:
            viewport[side, axis] = np.clip(viewport[side, axis], *photo[:, axis])
        subject_box = photo[START] + self.subject_box * scale
        gap = (
            0.2 * self.canvas_size.min()
            if self.canvas_size[axis] > 3 * self.canvas_size.min()
            else 0
        )
        edge = (
            viewport[side, axis] if is_panel else subject_box[side, axis] + (gap if side else -gap)
        )
        return self._score_option(photo, viewport, edge, -0.1 if is_panel else 0)

    def _build_inset_option(self) -> _FramingOption:
        """Inset a photo that can neither span the canvas nor be extended in the panel."""
        axis, side = self.axis, self.side
        subject_region = self._compute_subject_region(self.text_fraction - _MAX_REGION_SHRINK / 2)
        subject_region += self.margin * np.array([[1], [-1]])
        subject_region[side, axis] += self.margin * (-1 if side == START else 1)
        scale = self._compute_max_scale(subject_region, _TIGHT_PADDING * 3)
        extent = np.minimum(self.photo_size * scale, subject_region[END] - subject_region[START])
        viewport = subject_region.mean(axis=0) + extent * np.array([[-0.5], [0.5]])
        viewport[:, axis] += subject_region[1 - side, axis] - viewport[1 - side, axis]
        return self._score_option(
            self._position_photo(scale, viewport, viewport), viewport, viewport[side, axis], -0.2
        )

    def _position_photo(
        self, scale: float, subject_region: np.ndarray, viewport: np.ndarray
    ) -> np.ndarray:
        """Center the subject in its region, then move non-extendable edges out of `viewport`."""
        extent = self.photo_size * scale
        start = subject_region.mean(axis=0) - self._pad_subject(_PADDING).mean(axis=0) * scale
        limits = np.stack([viewport[START], viewport[END] - extent])
        for axis in (X_AXIS, Y_AXIS):
            # The edge opposite the text region is applied last, so it takes precedence.
            for end in (self.side, 1 - self.side):
                if self.subject.is_cropped_at_edge[end, axis]:
                    start[axis] = limits[end, axis]
                elif not self.subject.is_edge_extendable[end, axis]:
                    start[axis] = (min if end == START else max)(start[axis], limits[end, axis])
        return np.stack([start, start + extent])

    def _score_option(
        self, photo: np.ndarray, viewport: np.ndarray, edge: float, prior_score: float
    ) -> _FramingOption:
        axis, side = self.axis, self.side
        extent = photo[END] - photo[START]
        subject_box = photo[START] + self.subject.box * extent
        text_region = self.safe_area.copy()
        text_region[1 - side, axis] = np.clip(edge, *self.safe_area[:, axis])
        actual_fraction = np.diff(text_region[:, axis])[0] / np.diff(self.safe_area[:, axis])[0]
        spans = (subject_box[END] - subject_box[START]) / self.canvas_size
        cropped_fraction = (
            1
            - compute_intersection_areas(subject_box.ravel(), viewport.ravel())
            / (spans * self.canvas_size).prod()
        )
        texture = (
            0.0
            if prior_score
            else self.subject.measure_texture(*(text_region - photo[START]) / extent)
        )
        visible_box = np.stack(
            [np.maximum(photo[START], viewport[START]), np.minimum(photo[END], viewport[END])]
        )
        # An edge that cannot be extended clips the viewport.
        viewport = np.where(self.subject.is_edge_extendable, viewport, visible_box)
        score = (
            prior_score
            + 0.8 * np.sqrt(spans.prod())
            - 3 * max(0, 0.52 - spans.max())
            - 20 * cropped_fraction
            - 1.0 * max(0, self.text_fraction - actual_fraction)
            - 8 * max(0, self.text_fraction - _MAX_REGION_SHRINK - 0.01 - actual_fraction)
            - 0.012 * max(0, texture - _LOW_TEXTURE_THRESHOLD / 2)
            # Ads are read from the top left, and a panel belongs below or right of its photo.
            + 0.02 * ((side == START) != bool(prior_score))
        )
        boxes = (Box.from_edges(*box.ravel()) for box in (photo, viewport, text_region))
        return _FramingOption(Framing(*boxes), subject_box, float(score))
