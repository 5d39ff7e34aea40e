"""The layout search: each arrangement of the grammar with each treatment of the photo.

It is the content generator's teacher, and the fallback when no sample can be repaired.
"""

from collections.abc import Sequence
from functools import cached_property

from cgl.core.box import Box
from cgl.core.candidate import Treatment
from cgl.layout.arrangements import Arrangement
from cgl.layout.scoring import AdLayout, LayoutScorer
from cgl.layout.selection import select_distinct


class LayoutSearch(LayoutScorer):
    """Searches the layouts of one photo and one `AdContent`. Raises ImageError if none exists."""

    @cached_property
    def layouts(self) -> list[AdLayout]:
        return self._score_arrangements(self.copy_fitter.list_arrangements(self.has_fixed_photo))

    def select_layouts(self, count: int, priors: Sequence[float] | None = None) -> list[AdLayout]:
        """Return 1 to `count` layouts, best first. `priors` add to the scores of `layouts`."""
        remaining = [
            layout._replace(score=layout.score + prior)
            for layout, prior in zip(self.layouts, priors or [0.0] * len(self.layouts), strict=True)
        ]
        selected = select_distinct(remaining, count, self)
        return selected or self._score_arrangements([self.copy_fitter.pack()])[:1]

    def _score_arrangements(self, arrangements: Sequence[Arrangement]) -> list[AdLayout]:
        distinct: dict[tuple[Box, ...], Arrangement] = {}
        for arrangement in arrangements:
            key = (arrangement.subject_region, *(part.box for part in arrangement.parts))
            distinct.setdefault(key, arrangement)

        def score_all(treatments: Sequence[Treatment]) -> list[AdLayout]:
            return [x for a in distinct.values() for x in self.score_arrangement(a, treatments)]

        return score_all(self.list_treatments()) or score_all(tuple(Treatment))
