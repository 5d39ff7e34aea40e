"""Scores trial positions of a photo: how large, centered and uncovered its subject is.

Positions are [4, N] arrays of the photo's left, top, right and bottom edges in canvas pixels.
"""

from collections.abc import Sequence

import numpy as np

from cgl.core.box import Box
from cgl.core.candidate import Treatment
from cgl.core.content import AdContent
from cgl.layout.arrangements import Band, Side
from cgl.layout.blocks import Part
from cgl.layout.proportions import Proportions
from cgl.layout.scene import Scene

# The span of the canvas's width or height, and the root of the fraction of its area, beyond
# which a larger subject gains nothing.
_FULL_SPAN, _FULL_EXTENT, _FULL_STRIP_EXTENT = 0.86, 0.62, 0.8
# A smaller subject looks lost: its span, and the root of its own area over the shorter side.
_MIN_SPAN, _MIN_EXTENT = 0.58, 0.47
_CALM_TEXTURE = 5.0
_MAX_TOUCHED_FRACTION = 0.0005
_OUTWARD = np.reshape([-1.0, 1.0], (2, 1, 1))
_OVERFLOW_WEIGHTS = np.array([5.0, 7.5, 5.0, 4.0])


class PhotoScorer:
    """Scores the positions of one photo for one `AdContent`."""

    def __init__(self, scene: Scene, content: AdContent, proportions: Proportions) -> None:
        self._scene, self._content, self._proportions = scene, content, proportions
        size, is_cropped = content.size, scene.is_cropped
        self._span_scales = 1 / np.minimum(size, 2 * min(size))[:, None]
        full_extent = _FULL_STRIP_EXTENT if proportions.is_strip else _FULL_EXTENT
        self._full_area = full_extent**2 * min(size.width * size.height, 1.9 * min(size) ** 2)
        # An edge that crops the subject anyway may crop more of it.
        self._overflow_weights = _OVERFLOW_WEIGHTS * np.logical_not(scene.is_body_cropped)
        is_fixed_x, is_fixed_y = (any(is_cropped[axis::2]) for axis in (0, 1))
        self._offset_weights = np.array([0.7 if is_fixed_x else 1.4, 0.0 if is_fixed_y else 0.7])
        self._offset_weights /= proportions.unit
        # The cost of the subject's hidden fraction, and the fraction that must stay visible.
        self._hidden_weight, self._min_visible = (0.8 if is_cropped.bottom else 1.2), 0.86
        if scene.is_close_up:
            self._overflow_weights *= 0.2
            self._hidden_weight, self._min_visible = 1.2, 0.6
        elif proportions.is_strip and (is_cropped.top or is_cropped.bottom):
            # In a strip, the upper part of a cropped figure is better than all at half the size.
            self._overflow_weights[Side.BOTTOM] = 0
            self._hidden_weight, self._min_visible = 0.15, 0.66 if is_cropped.top else 0.45

    def score_positions(
        self,
        positions: np.ndarray,
        treatment: Treatment,
        window: Box,
        region: Box,
        bands: Sequence[Band],
        parts: Sequence[Part],
    ) -> np.ndarray:
        """Return [N] scores of `positions` in `window`, for a subject that belongs in `region`."""
        origins, sizes = positions[:2], positions[2:] - positions[:2]
        starts, ends = origins + self._scene.subject_edges.reshape(2, 2, 1) * sizes
        window_start, window_end = window_edges = np.array(window.edges, float).reshape(2, 2, 1)
        visible_starts, visible_ends = (
            np.maximum(starts, window_start),
            np.minimum(ends, window_end),
        )
        visible_sizes = np.maximum(visible_ends - visible_starts, 0)
        spans = np.maximum(*(visible_sizes * self._span_scales))
        # The subject keeps a distance from the edges of the window.
        padding = min(0.72 * self._proportions.margin, 0.06 * min(window.size))
        body = origins + self._scene.body_edges.reshape(2, 2, 1) * sizes
        overflow = np.maximum((body - window_edges) * _OUTWARD + padding, 0)
        overflow /= visible_sizes + 1
        offsets = np.abs((visible_starts + visible_ends) / 2 - np.array(region.center)[:, None])
        scores, visible_mass = self.score_coverage(positions, treatment, window, bands, parts)
        for side, edge in bands:
            # Even a thin part must end above the copy, since the shadow lies under it.
            if side is Side.BOTTOM and treatment is Treatment.CUTOUT and window.bottom > edge:
                excess = np.maximum(visible_ends[1] + (padding - edge), 0)
                scores -= 4 / self._proportions.unit * excess
        if self._content.safe_area.top and not (
            self._scene.is_cropped.top or self._scene.is_close_up
        ):
            # A head has little area, but must not lie under a story's controls either.
            excess = np.maximum(self._content.safe_area.top - padding - visible_starts[1], 0)
            scores -= 3 / self._proportions.unit * excess
        areas = sizes[0] * sizes[1] * self._scene.subject_fraction * np.maximum(visible_mass, 0)
        return np.asarray(
            scores
            - 3 * np.maximum(_MIN_EXTENT - np.sqrt(areas) / min(self._content.size), 0)
            + np.interp(spans, (0, _MIN_SPAN, _FULL_SPAN), (-1.2, 0.34, 0.7))
            + np.sqrt(np.minimum(visible_sizes[0] * visible_sizes[1] / self._full_area, 1))
            - self._overflow_weights @ overflow.reshape(4, -1)
            - self._hidden_weight * (1 - visible_mass)
            - 6 * np.maximum(self._min_visible - visible_mass, 0)
            - self._offset_weights @ offsets
        )

    def score_coverage(
        self,
        positions: np.ndarray,
        treatment: Treatment,
        window: Box,
        bands: Sequence[Band],
        parts: Sequence[Part],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return [N] penalties for what covers the subject, and [N] fractions of it in `window`."""
        scene, gap = self._scene, round(0.8 * self._proportions.margin)
        overlaps = [(part.outline, window.intersection_area(part.outline)) for part in parts]
        boxes = [box.expand(gap, gap).edges for box, area in overlaps if area]
        veils = self._list_veils(window, bands if treatment is Treatment.FULL_BLEED else ())
        outlines = [box.edges for box, area in overlaps if area and scene.has_matte]
        edges = np.array([window.edges, *boxes, *outlines, *(box.edges for box, _ in veils)], float)
        corners = edges.reshape(-1, 2, 2)
        np.minimum(np.maximum(corners, corners[0, 0]), corners[0, 1], out=corners)
        mass, importance, texture = scene.sum_maps(positions.T, edges)
        end = 1 + len(boxes)
        # A pinned element looks misplaced across the edge of a panel.
        straddle_count = sum(0 < area < box.area for box, area in overlaps)
        veil_weights = np.array([weight for _, weight in veils])
        scores = -0.4 * straddle_count - mass[:, end + len(outlines) :] @ veil_weights
        if not boxes:
            return scores, mass[:, 0]
        is_exact, ones = scene.has_matte or sum(scene.is_extendable) >= 3, np.ones(len(boxes))
        covered = np.maximum(importance[:, 1:end] @ ones, 0)
        scores -= (9.0 if is_exact else 5.0) * covered + 18 * np.minimum(covered, 0.004)
        if scene.has_matte:
            # The outline is exact, so even a lace or a strap under a text counts.
            touched = mass[:, end : end + len(boxes)] @ ones
            scores -= 0.6 * np.minimum(np.maximum(touched, 0) / _MAX_TOUCHED_FRACTION, 1)
        photo_areas = (positions[2] - positions[0]) * (positions[3] - positions[1])
        areas = np.multiply(*(edges[1:end, 2:] - edges[1:end, :2]).T)
        # Beside a large subject, little of it is enough to crowd a box.
        crowding = (mass[:, 1:end] / areas).max(axis=1) * photo_areas * scene.subject_fraction
        scores -= (3.5 if is_exact else 2.4) * np.minimum(crowding, 0.4)
        if treatment is not Treatment.CUTOUT:
            total_area, (width, height) = float(areas @ ones), self._content.size
            mean_texture = texture[:, 1:end] @ ones * photo_areas / total_area
            weight = 0.1 * min(1.0, total_area / (0.15 * width * height))
            scores -= weight * np.log1p(np.maximum(mean_texture - _CALM_TEXTURE, 0) / 6)
        return scores, mass[:, 0]

    def _list_veils(self, window: Box, bands: Sequence[Band]) -> list[tuple[Box, float]]:
        """Return where a platform's controls or a scrim may hide the subject, and what it costs."""
        scene, veils = self._scene, []
        for zone in self._content.zones:
            # The controls at the top of a story are smaller than those at the bottom.
            weight = 4.0 if zone.top == 0 and not scene.is_cropped.top else 5.0
            veils.append((zone, 0.6 * weight if scene.is_close_up else weight))
        for side, edge in bands:
            # On a busy backdrop, the scrim reaches beyond the copy.
            reach = self._proportions.margin * (not scene.is_extendable[side])
            edges = list(window.edges)
            edges[(side + 2) % 4] = edge - side.direction * reach
            veils.append((Box.from_edges(*edges), 1.5))
        return veils
