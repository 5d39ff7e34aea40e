"""Canvas proposals: the window, scale and position of the photo for an arrangement of copy."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from cgl.core.box import Y_AXIS, Box
from cgl.core.candidate import Treatment
from cgl.core.content import AdContent
from cgl.layout.arrangements import Arrangement, Band, Side
from cgl.layout.blocks import Part
from cgl.layout.free_space import find_free_boxes
from cgl.layout.photo_scoring import PhotoScorer
from cgl.layout.proportions import Proportions
from cgl.layout.scene import Scene

# Each trial is a growth beyond the subject's region, and an alignment (x, y) within it.
_GROWTHS = (0.86, 0.94, 1.0, 1.05, 1.11, 1.18, 1.27, 1.4, 1.6, 1.85)
_TRIALS = np.array(list(itertools.product(_GROWTHS, *[(0.5, 0.0, 1.0)] * 2))).T.copy()
_GROWTH, _ALIGN = _TRIALS[0], _TRIALS[1:]
_OUTWARD = np.array([side.direction for side in Side])
_CARD_PADDING = 1.15
_MAX_ENLARGEMENT = 3.2
_EMPTY_PANEL_PENALTY = 0.2


class CanvasProposal(NamedTuple):
    """The photo's position for one treatment.

    Attributes:
        window: Where the photo shows. The rest of the canvas is a panel.
        score: Higher for a larger, better centered and less covered subject.
        faded_sides: Where a busy photo ends inside its window, and must fade into a solid color.
    """

    treatment: Treatment
    photo: Box
    window: Box
    score: float
    faded_sides: tuple[Side, ...] = ()


class PhotoFitter:
    """Proposes canvases for one photo and one `AdContent`."""

    def __init__(self, scene: Scene, content: AdContent, proportions: Proportions) -> None:
        self._scene, self._content, self._proportions = scene, content, proportions
        self._canvas = Box(0, 0, *content.size)
        self._is_cropped, self._scorer = scene.is_cropped, PhotoScorer(scene, content, proportions)
        self._subject = scene.subject_edges * (scene.size * 2)
        # The photo without its letterbox bars, in its own pixels.
        self._inner = ((0, 0, 1, 1) - _OUTWARD * scene.letterbox) * (scene.size * 2)
        self._inner_size = self._inner[2:] - self._inner[:2]
        # Where a platform's controls begin, above and below the safe area.
        margin = proportions.margin
        safe_edges = content.safe_area.expand(0, round(0.8 * margin)).edges
        self._control_bands = [
            Band(side, safe_edges[side])
            for side in (Side.TOP, Side.BOTTOM)
            if side.direction * (self._canvas.edges[side] - safe_edges[side]) > margin
        ]
        self._subject_size = self._subject[2:] - self._subject[:2]

    def propose_canvas(
        self, treatment: Treatment, arrangement: Arrangement, parts: Sequence[Part]
    ) -> CanvasProposal | None:
        """Return the best position of the photo, or None if `treatment` does not apply."""
        if not (window := self._get_window(treatment, arrangement)):
            return None
        proposal = self._fit_window(treatment, window, arrangement, parts)
        if self._control_bands and treatment in (Treatment.CUTOUT, Treatment.SPLIT):
            safe_window = self._trim_to_safe_area(window)
            if safe_window != window:
                other = self._fit_window(treatment, safe_window, arrangement, parts)
                if (score := other.score - _EMPTY_PANEL_PENALTY) > proposal.score:
                    return other._replace(score=score)
        return proposal

    def _trim_to_safe_area(self, window: Box) -> Box:
        """End `window` before a story's controls wherever the subject must reach its edge."""
        edges, margin = list(window.edges), self._proportions.margin
        for side, edge in self._control_bands:
            if self._is_cropped[side] and side.direction * (edges[side] - edge) > margin:
                edges[side] = edge
        return Box.from_edges(*edges) if edges[3] - edges[1] > margin else window

    def _fit_window(
        self, treatment: Treatment, window: Box, arrangement: Arrangement, parts: Sequence[Part]
    ) -> CanvasProposal:
        scene, bands, region = self._scene, arrangement.bands, arrangement.subject_region
        if treatment in (Treatment.SPLIT, Treatment.CARD):
            inset = min(round(0.6 * self._proportions.margin), min(window.size) // 12)
            region = window.expand(-inset, -inset).clip_to(self._content.safe_area)
            for side, _ in bands:
                if side % 2 == 0 and window.edges[side] == self._canvas.edges[side]:
                    region = region.replace_span(0, *arrangement.subject_region.get_span(0))
        fades = self._list_fades(bands) if treatment is Treatment.FULL_BLEED else {}
        # The photo must reach these coordinates; NaN where it may end anywhere.
        limits, region_edges = list[float](window.edges), list(region.edges)
        for side in Side:
            if side in fades:
                limits[side] = fades[side]
            elif scene.is_cropped[side]:
                region_edges[side] = window.edges[side]
            elif scene.is_extendable[side] or treatment is Treatment.CUTOUT:
                limits[side] = math.nan
        positions = self._list_positions(region_edges, window, limits)
        scores = self._scorer.score_positions(positions, treatment, window, region, bands, parts)
        if treatment is not Treatment.CUTOUT:
            # An extended backdrop or a fade is less convincing than the photo's own backdrop.
            weights = [
                (
                    0.3
                    if side in fades
                    else 0.15 * scene.is_extendable[side] * (not scene.has_blank_backdrop)
                )
                / self._content.size[side % 2]
                for side in Side
            ]
            gaps = (np.array(window.edges)[:, None] - positions) * _OUTWARD[:, None]
            scores -= np.array(weights) @ np.maximum(gaps, 0)
        best = int(scores.argmax())
        left, top, right, bottom = positions[:, best].tolist()
        photo = Box.from_edges(
            math.floor(left + 1e-6),
            math.floor(top + 1e-6),
            math.ceil(right - 1e-6),
            math.ceil(bottom - 1e-6),
        )
        faded_sides = tuple(
            s for s in fades if s.direction * (window.edges[s] - photo.edges[s]) > 0
        )
        score = float(scores[best]) - 0.03 * len(faded_sides)
        score -= self._compute_window_penalty(treatment, window, bands, fades)
        return CanvasProposal(treatment, photo, window, score, faded_sides)

    def _list_fades(self, bands: Sequence[Band]) -> dict[Side, int]:
        """Map each side where a busy photo may fade out to the coordinate that it must reach."""
        scene, axes = self._scene, {band.side % 2 for band in bands}
        # A figure on white would fade into a gray smear.
        if len(axes) != 1 or scene.has_blank_backdrop:
            return {}
        return {
            side: edge + side.direction * self._proportions.margin
            for side, edge in (*(self._control_bands if Y_AXIS in axes else ()), *bands)
            if not (scene.is_extendable[side] or scene.letterbox[side])
        }

    def _compute_window_penalty(
        self, treatment: Treatment, window: Box, bands: Sequence[Band], fades: Collection[Side]
    ) -> float:
        """Return the part of the score that does not depend on the photo's position."""
        scene, penalty = self._scene, 0.0
        if treatment in (Treatment.SPLIT, Treatment.CARD) and not self._proportions.is_strip:
            penalty += 1.1 * max(0.48 - window.area / self._canvas.area, 0)
            # A photo in a corner looks pasted on.
            is_narrow = window.width < self._canvas.width
            penalty += 0.2 * (is_narrow and any(band.side % 2 for band in bands))
        elif treatment is Treatment.FULL_BLEED and len(bands) > 1:
            # Scrims from two sides leave little of the photo.
            penalty += 0.1 * sum(not scene.is_extendable[band.side] for band in bands)
        # A dark scrim muddies a pale photo, and a pale one looks like haze.
        penalty += 0.12 * bool(fades and scene.has_pale_backdrop)
        # Beside a fade, a strip or a tall canvas shows only a sliver of the photo.
        penalty += 0.15 * bool(fades and self._proportions.is_strip)
        return penalty + 0.4 * (
            window.height > 1.5 * window.width and any(s % 2 == 0 for s in fades)
        )

    def score_fixed_photo(self, arrangement: Arrangement, parts: Sequence[Part]) -> CanvasProposal:
        """Return the proposal in which the photo is its own canvas."""
        window, treatment = self._canvas, Treatment.FULL_BLEED
        position = np.array(window.edges, float)[:, None]
        scores, _ = self._scorer.score_coverage(
            position, treatment, window, arrangement.bands, parts
        )
        return CanvasProposal(treatment, window, window, float(scores[0]))

    def _get_window(self, treatment: Treatment, arrangement: Arrangement) -> Box | None:
        edges, margin = list(self._canvas.edges), self._proportions.margin
        edges[Side.BOTTOM] = arrangement.footer_top or edges[Side.BOTTOM]
        bands, region = arrangement.bands, arrangement.subject_region
        if treatment is Treatment.FULL_BLEED:
            return Box.from_edges(*edges)
        if treatment is Treatment.CUTOUT:
            if not self._scene.has_matte:
                return None
            # Where the photo crops the subject on the side of the copy, a panel hides the edge.
            # In a story, a panel at the top needs the footer's as a counterweight.
            is_framed = (
                bool(self._control_bands)
                and self._is_cropped.top
                and not any(side is Side.TOP for side, _ in bands)
            )
            bands = tuple(
                b for b in bands if self._is_cropped[b.side] or (is_framed and b.side % 2)
            )
            if any(band.side % 2 == 0 for band in bands) and len(arrangement.bands) > 1:
                return None
        elif treatment is Treatment.CARD:
            obstacles = [
                part.outline.expand(margin // 2, margin // 2) for part in arrangement.parts
            ]
            return self._fit_card(next(iter(find_free_boxes(region, obstacles)), region))
        elif not (bands and arrangement.allows_panel):
            return None
        elif len({band.side % 2 for band in bands}) > 1:
            # A column of copy can stand on a plain backdrop, which keeps the photo out of a corner.
            bands = tuple(b for b in bands if b.side % 2 or not self._scene.is_extendable[b.side])
        for side, edge in bands:
            gap = round(0.8 * margin) if side % 2 and not self._control_bands else margin
            edges[side] = edge - side.direction * gap
        is_valid = min(edges[2] - edges[0], edges[3] - edges[1]) > margin
        return Box.from_edges(*edges) if is_valid else None

    def _fit_card(self, region: Box) -> Box:
        """Return the largest card in `region` that the photo fills without cropping the subject."""
        photo_size = self._inner_size
        scale = (region.size / np.minimum(_CARD_PADDING * self._subject_size, photo_size)).min()
        can_extend = np.logical_and(self._scene.is_extendable[:2], self._scene.is_extendable[2:])
        excess = (region.size - photo_size * scale).clip(0) * ~can_extend
        return region.expand(-int(excess[0] / 2), -int(excess[1] / 2))

    def _list_positions(
        self, region_edges: Sequence[int], window: Box, limits: Sequence[float]
    ) -> np.ndarray:
        """Return [4, N] edges of the photo. Each reaches the `limits` that are not NaN."""
        size = self._scene.size
        (region_start, region_end), (min_edges, max_edges), (subject_start, subject_end), inner = (
            np.array([region_edges, limits, self._subject, self._inner]).reshape(4, 2, 2, 1)
        )
        region_size = np.maximum(region_end - region_start, 1)
        subject_size = subject_end - subject_start
        fit_scale = min((region_size / subject_size).flat)
        max_scale = _MAX_ENLARGEMENT * max(1, max(window.size) / max(size) / 2)
        min_scale = np.fmax.reduce((max_edges - min_edges)[:, 0] / self._inner_size, initial=0)
        scales = np.maximum(np.minimum(_GROWTH * fit_scale, max_scale), min_scale)
        starts = (
            region_start + _ALIGN * (region_size - subject_size * scales) - subject_start * scales
        )
        starts = np.fmax(starts, max_edges - inner[1] * scales)
        starts = np.fmin(starts, min_edges - inner[0] * scales)
        return np.concatenate([starts, starts + np.array(size)[:, None] * scales])
