"""Compares the layouts from another device with those from the CPU."""

from collections.abc import Iterable, Sequence

import numpy as np

from cgl.core.candidate import Candidate
from cgl.core.layout import LayoutBatch
from cgl.imaging.decoding import PhotoSource
from cgl.inference.designer import Designer

# Below 1, since rounding errors can move a sample across the boundary between two modes.
MIN_AGREEMENT = 0.9
# As a fraction of the canvas.
_EDGE_TOLERANCE = 0.01


def measure_agreement(
    results: Iterable[tuple[PhotoSource, Sequence[Candidate]]], cpu_designer: Designer
) -> float:
    """Return the fraction of candidates that `cpu_designer` also generates, or 0 if there are none.

    Args:
        results: Each photo with its candidates, generated with `raw=True` and default options.
        cpu_designer: The same model on the CPU.
    """
    matches = []
    for photo, candidates in results:
        references = cpu_designer.design(photo, raw=True)
        matches += [
            any(_is_same_layout(candidate, reference) for reference in references)
            for candidate in candidates
        ]
    return sum(matches) / max(len(matches), 1)


def _is_same_layout(candidate: Candidate, reference: Candidate) -> bool:
    actual = LayoutBatch.from_layouts([candidate.elements], candidate.size)
    expected = LayoutBatch.from_layouts([reference.elements], reference.size)
    return np.array_equal(actual.kinds, expected.kinds) and bool(
        np.abs(actual.edges - expected.edges).max(initial=0) <= _EDGE_TOLERANCE
    )
