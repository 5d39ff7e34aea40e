"""Fits the photo to positioned copy, and scores the result."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cgl.core.candidate import Treatment
from cgl.core.content import AdContent, Role
from cgl.layout import proportions as ratios
from cgl.layout.arrangements import Arrangement, Band
from cgl.layout.assets import BrandAssets
from cgl.layout.blocks import Block, Part
from cgl.layout.copy_fitting import CopyFitter
from cgl.layout.photo_fitting import CanvasProposal, PhotoFitter
from cgl.layout.repair import RepairedLayout
from cgl.layout.scene import Scene

_TREATMENT_PRIORS = {
    Treatment.FULL_BLEED: 0.1,
    Treatment.CUTOUT: 0.1,
    Treatment.SPLIT: -0.22,
    Treatment.CARD: -0.9,
}
_SEPARATED_PRICES_PENALTY = 0.5
_BLANK_BACKDROP_PENALTY, _COLORLESS_PENALTY = 0.27, 0.2


class AdLayout(NamedTuple):
    """A complete layout: every element's geometry, and the photo's.

    Attributes:
        name: That of its arrangement.
        bands: Where the copy lies, for scrims.
        repaired: The generator's sample that it comes from; None for a layout of the search.
    """

    name: str
    parts: tuple[Part, ...]
    bands: tuple[Band, ...]
    canvas: CanvasProposal
    score: float
    floating_badge: Block | None = None
    repaired: RepairedLayout | None = None


class LayoutScorer:
    """Scores layouts of one photo and one `AdContent`, the generator's and the search's alike."""

    def __init__(
        self, scene: Scene, content: AdContent, assets: BrandAssets, has_fixed_photo: bool = False
    ) -> None:
        """With `has_fixed_photo`, the photo is its own canvas and only the copy moves."""
        self.scene, self._content, self.has_fixed_photo = scene, content, has_fixed_photo
        self.copy_fitter = CopyFitter(content, assets)
        self._proportions = self.copy_fitter.proportions
        self._photo_fitter = PhotoFitter(scene, content, self._proportions)

    def list_treatments(self) -> list[Treatment]:
        """Return the allowed treatments that can win. If none applies, all others are allowed."""
        applicable = [t for t in Treatment if self.scene.has_matte or t is not Treatment.CUTOUT]
        treatments = [t for t in dict.fromkeys(self._content.treatments) if t in applicable]
        if len(treatments) == len(Treatment):
            # The last resort cannot win against three other treatments.
            treatments.remove(Treatment.CARD)
        return treatments or applicable

    def score_arrangement(
        self, arrangement: Arrangement, treatments: Sequence[Treatment]
    ) -> Iterator[AdLayout]:
        """Yield a layout for each of `treatments` that applies, or one if the photo is fixed."""
        fitter, parts = self._photo_fitter, (*self.copy_fitter.pinned_parts, *arrangement.parts)
        copy_score = self._score_copy(arrangement)
        proposals = (
            [fitter.score_fixed_photo(arrangement, parts)]
            if self.has_fixed_photo
            else [fitter.propose_canvas(t, arrangement, parts) for t in treatments]
        )
        for canvas in filter(None, proposals):
            score = copy_score + canvas.score + self.get_treatment_prior(canvas.treatment)
            name, bands, badge = arrangement.name, arrangement.bands, arrangement.floating_badge
            yield AdLayout(name, parts, bands, canvas, score, badge)

    def get_treatment_prior(self, treatment: Treatment) -> float:
        scene, prior = self.scene, _TREATMENT_PRIORS[treatment]
        if treatment is Treatment.CUTOUT:
            # A backdrop that the photographer chose, and its real shadows, are worth keeping.
            return prior - 0.1 * (not scene.has_blank_backdrop)
        if scene.has_blank_backdrop and scene.has_matte:
            return prior - _BLANK_BACKDROP_PENALTY
        if scene.has_blank_backdrop and treatment is Treatment.FULL_BLEED:
            # Without a matte, a gradient gives the ad less color than a panel.
            return prior - _COLORLESS_PENALTY
        return prior

    def _score_copy(self, arrangement: Arrangement) -> float:
        """Reward a large title in few lines, and every optional element that is kept."""
        drop_penalty = 0.06 if self._proportions.is_display_size else 0.4
        score = arrangement.prior - drop_penalty * sum(
            0.5 + element.priority / 40 for element in arrangement.dropped
        )
        score -= 0.1 * (arrangement.footer_top is not None)
        score -= _SEPARATED_PRICES_PENALTY * _measure_price_separation(arrangement.parts)
        for part in arrangement.parts:
            line_count = len(part.wrap.lines) if part.wrap else 0
            if part.element.role is Role.TITLE and part.font_size:
                full_size = ratios.TITLE_SIZE * self._proportions.unit * part.element.style.scale
                ratio = part.font_size / full_size
                score += 0.55 * math.log(min(ratio, 1.05)) - 1.5 * max(0, 0.58 - ratio)
                score -= 0.07 * max(0, line_count - 3)
                score -= (
                    3 * (len(part.element.text) - len(part.text)) / max(1, len(part.element.text))
                )
            elif line_count > 1 and part.element.role is not Role.BODY:
                score -= 0.08 if part.element.role is Role.KICKER else 0.02
        return score


def _measure_price_separation(parts: Sequence[Part]) -> float:
    """Return 0 if the old price is within its font size of the price, up to 1 at 3 times that."""
    by_role = {part.element.role: part for part in parts}
    if not ((price := by_role.get(Role.PRICE)) and (old := by_role.get(Role.OLD_PRICE))):
        return 0.0
    union = price.outline.union(old.outline)
    gap = max(
        union.size[axis] - price.outline.size[axis] - old.outline.size[axis] for axis in (0, 1)
    )
    return min(max(gap / max(old.font_size, 1) - 1, 0) / 2, 1)
