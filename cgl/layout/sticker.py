"""Positions a badge's sticker against the subject's outline, clear of its core and of the copy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cgl.core.box import Box, compute_intersection_areas
from cgl.core.content import AdContent, Role
from cgl.layout.blocks import Part
from cgl.layout.photo_fitting import CanvasProposal
from cgl.layout.scene import Scene

_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 21)] * 2), axis=-1).reshape(-1, 2)
_INWARD = np.array([1, 1, -1, -1])
# Distances in margins. A logo or button competes with the sticker, so it needs more than a text.
_MIN_GAP, _TEXT_CLEARANCE, _EMBLEM_CLEARANCE = 0.6, 2.0, 4.0
# Repair moves a sticker by this many diameters at most, to uncover its whole area of the subject.
_COVER_WEIGHT = 9.0


class StickerPosition(NamedTuple):
    left: int
    top: int
    cost: float


def find_sticker_position(
    scene: Scene,
    canvas: CanvasProposal,
    parts: Sequence[Part],
    bounds: Box,
    zones: Sequence[Box],
    diameter: int,
    margin: int,
) -> StickerPosition | None:
    """Return the best position within `bounds` that is clear of `parts` and `zones`, or None.

    The sticker belongs at an upper corner of the subject, on the side away from the copy.
    """
    if diameter > min(bounds.size):
        return None
    starts = np.rint(bounds.origin + _GRID * np.subtract(bounds.size, diameter))
    edges = _remove_collisions(np.hstack([starts, starts + diameter]), parts, zones, margin)
    if not len(edges):
        return None
    window = np.array(canvas.window.edges)
    covered, nearby = (_measure_subject(scene, canvas, edges, inset) for inset in (-0.04, -0.45))
    subject = scene.get_subject_box(canvas.photo).clip_to(canvas.window)
    x, y = edges[:, :2].T + diameter / 2
    # A figure that the photo crops at the bottom has its face at the top.
    is_figure = scene.is_cropped.bottom and not scene.is_cropped.top
    is_near_face = is_figure & (y < subject.top + 0.3 * subject.height)
    target_y = subject.top + (0.24 if is_figure else 0.12) * subject.height
    distance = np.hypot(np.minimum(abs(x - subject.right), abs(x - subject.left)), y - target_y)
    is_inside = (
        compute_intersection_areas(edges + 0.12 * diameter * -_INWARD, window)
        > (1.23 * diameter) ** 2
    )
    is_central = (np.abs(x - subject.center[0]) < 0.25 * subject.width) & (
        y > subject.top + 0.1 * subject.height
    )
    cost = (
        6 * covered
        + 10 * np.minimum(covered, 0.04)
        + np.where(is_near_face, 0.4 * nearby, -1.5 * np.minimum(nearby, 0.1))
        + 0.5 * ((y - subject.center[1]) / subject.height).clip(0)
        + 0.28 * distance / diameter
        + 1.6 * _compute_crowding(edges, parts, margin)
        + 0.8 * ~is_inside
        + 1.2 * is_central
    )
    best = int(cost.argmin())
    return StickerPosition(int(edges[best, 0]), int(edges[best, 1]), float(cost[best]))


def repair_sticker(
    sticker: Part,
    scene: Scene,
    canvas: CanvasProposal,
    parts: Sequence[Part],
    content: AdContent,
    margin: int,
) -> Part | None:
    """Return `sticker` at the nearest position that is clear of the subject and of `parts`."""
    box, inset = sticker.outline, 2 * margin // 3
    bounds = Box.from_size(content.size).expand(-inset, -inset).clip_to(content.safe_area)
    if box.width > min(bounds.size):
        return None
    # The offsets are dense near the sampled position, and sparse far from it.
    offsets = 4 * box.width * (2 * _GRID - 1) * np.abs(2 * _GRID - 1) ** 1.5
    starts = np.rint(box.origin + offsets).clip(
        bounds.origin, np.subtract(bounds.edges[2:], box.size)
    )
    edges = _remove_collisions(np.hstack([starts, starts + box.size]), parts, content.zones, margin)
    if not len(edges):
        return None
    covered = _measure_subject(scene, canvas, edges, -0.06)
    distances = np.hypot(*(edges[:, :2] - box.origin).T) / box.width
    left, top = edges[
        (distances + _COVER_WEIGHT * (covered + 2 * covered.clip(max=0.03))).argmin(), :2
    ].tolist()
    return sticker.translate(int(left) - box.left, int(top) - box.top)


def _remove_collisions(
    edges: np.ndarray, parts: Sequence[Part], zones: Sequence[Box], margin: int
) -> np.ndarray:
    gap = round(_MIN_GAP * margin)
    obstacles = [*(part.outline.expand(gap, gap) for part in parts), *zones]
    obstacle_edges = np.reshape([box.edges for box in obstacles], (-1, 1, 4))
    return np.asarray(edges[~compute_intersection_areas(obstacle_edges, edges).any(axis=0)])


def _measure_subject(
    scene: Scene, canvas: CanvasProposal, edges: np.ndarray, inset: float
) -> np.ndarray:
    """Return [N]: the subject's area in each square of `edges` [N, 4], relative to the square's.

    Each square first shrinks by `inset` times its side.
    """
    diameter, window = edges[0, 2] - edges[0, 0], np.array(canvas.window.edges)
    boxes = (edges + inset * diameter * _INWARD).clip(window[[0, 1, 0, 1]], window[[2, 3, 2, 3]])
    sums = scene.sum_maps(np.array([canvas.photo.edges], float), boxes)[:2, 0].max(axis=0)
    return np.asarray(sums * scene.subject_fraction * canvas.photo.area / diameter**2)


def _compute_crowding(edges: np.ndarray, parts: Sequence[Part], margin: int) -> np.ndarray:
    """Return [N] in 0..1: the fraction of a part's clearance that each of `edges` [N, 4] takes."""
    outlines = np.reshape([part.outline.edges for part in parts], (-1, 4))
    gaps = np.maximum(outlines[:, :2] - edges[:, None, 2:], edges[:, None, :2] - outlines[:, 2:])
    clearances = [
        margin * (_EMBLEM_CLEARANCE if p.element.role in (Role.LOGO, Role.CTA) else _TEXT_CLEARANCE)
        for p in parts
    ]
    return np.asarray(
        (1 - np.linalg.norm(gaps.clip(0), axis=2) / clearances).max(axis=1, initial=0)
    )
