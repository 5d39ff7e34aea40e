"""How much of a photo's subject a candidate shows, and at what size."""

from typing import NamedTuple

import numpy as np

from cgl import Candidate


class SubjectExtent(NamedTuple):
    """`spans` [2] is the visible subject's width and height, as fractions of the canvas's."""

    visible_fraction: float
    spans: np.ndarray


def measure_subject(mask: np.ndarray, candidate: Candidate) -> SubjectExtent | None:
    """Return None if `mask` [H, W], which covers the whole photo, has no value above 0.5."""
    rows, columns = np.nonzero(mask > 0.5)
    if not len(rows):
        return None
    relative_points = (np.column_stack([columns, rows]) + 0.5) / mask.shape[::-1]
    points = relative_points * candidate.photo.size + candidate.photo.origin
    viewport_start, viewport_end = np.reshape(candidate.window.edges, (2, 2))
    visible = points[((points >= viewport_start) & (points <= viewport_end)).all(axis=1)]
    spans = np.ptp(visible, axis=0) / candidate.size if len(visible) else np.zeros(2)
    return SubjectExtent(len(visible) / len(points), spans)
