"""The theme's large shapes: behind a cut-out, on a panel's edge, and in a story's empty footer."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cgl.core.box import Box
from cgl.core.content import BackdropShape
from cgl.core.document import Shape
from cgl.imaging.color import format_color, mix_colors, parse_color
from cgl.layout.arrangements import Band, Side
from cgl.rendering.geometry import build_polygon

_RAY_COUNT = 14
_SLANT = 0.14
_ARC_SEGMENTS = 24
# The radius of the ring around a disc, relative to the disc's, and its share of the disc's color.
_RING_SCALE, _RING_OPACITY = 1.2, 0.4
# Trial discs as (x offset, y offset, radius), relative to the preferred radius.
_DISC_TRIALS = np.array(
    list(itertools.product(*[(-0.24, -0.12, 0, 0.12, 0.24)] * 2, (1.0, 1.1, 0.92, 0.84, 0.76)))
)
_DISC_COSTS = np.hypot(*_DISC_TRIALS[:, :2].T) + np.abs(1 - _DISC_TRIALS[:, 2])


@lru_cache(maxsize=1024)
def mix_color_codes(first: str, second: str, fraction: float) -> str:
    """Return the "#rrggbb" color `first` under `second` at an opacity of `fraction`."""
    return format_color(mix_colors(parse_color(first), parse_color(second), fraction))


def build_subject_shapes(
    kind: BackdropShape,
    colors: tuple[str, str],
    subject: Box,
    window: Box,
    bands: Sequence[Band],
    obstacles: Sequence[Box],
    is_rectangular: bool,
) -> list[Shape]:
    """Return the shapes behind a cut-out, from the bottom up.

    Args:
        kind: The theme's shape.
        colors: Those of the background and of the shape.
        subject: The visible bounds of the product.
        window: Clips the shapes.
        bands: Where the copy lies; may be empty.
        obstacles: The elements' boxes, with the distance that an outline keeps from them.
        is_rectangular: Whether the product fills `subject`, and would hide most of a small disc.
    """
    color = colors[1]
    if kind == "none":
        return []
    if kind == "rays":
        return [_build_rays(color, subject, window)]
    if kind == "slant":
        return [_build_slant(color, window, bands or _list_free_bands(subject, window))]
    disc = _find_disc(subject, window, obstacles, is_rectangular)
    if kind == "arch":
        base = Box.from_edges(disc.left, disc.center[1], disc.right, window.bottom)
        bottom = min((box.top for box in obstacles if box.intersects(base)), default=base.bottom)
        if bottom >= max(disc.bottom - 1, subject.bottom):
            base = base._replace(height=bottom - base.top)
            return [_build_disc(disc, color, window), Shape(base, color, clip=window)]
    width = round((_RING_SCALE - 1) * disc.width / 2)
    ring = _build_disc(disc.expand(width, width), mix_color_codes(*colors, _RING_OPACITY), window)
    return [ring, _build_disc(disc, color, window)]


def build_panel_edge(
    kind: BackdropShape, color: str, window: Box, side: Side, depth: float
) -> Shape:
    """Return the part of a split's panel that overlaps the photo, and shapes their common edge.

    Args:
        kind: A disc curves the edge, an arch rounds its corners, and any other kind slants it.
        color: The panel's color.
        window: Where the photo shows.
        side: The side of `window` that the panel touches.
        depth: The largest overlap, in pixels.
    """
    axis, direction = side % 2, -side.direction
    start, length = window[1 - axis], window[3 - axis]
    steps = [index / _ARC_SEGMENTS for index in range(_ARC_SEGMENTS + 1)]
    # Each point is (depth into the photo, distance along the edge).
    if kind == "disc":
        half = [(depth * (1 - step) ** 2, step * length / 2) for step in steps]
    else:
        angles = (step * math.pi / 2 for step in steps)
        half = [(depth * (1 - math.sin(a)), depth * (1 - math.cos(a))) for a in angles]
    points = [*half, *((inset, length - distance) for inset, distance in half[::-1])]
    if kind not in ("disc", "arch"):
        points = [(0, 0), (depth, length)]
    # The outline starts inside the panel, so that no antialiased seam shows.
    points += [(-2, length), (-2, 0)]
    vertices = ((window.edges[side] + direction * inset, start + d) for inset, d in points)
    return build_polygon((vertex[:: -1 if axis else 1] for vertex in vertices), color)


@lru_cache(maxsize=256)
def build_footer_pattern(kind: BackdropShape, colors: tuple[str, str], box: Box) -> Sequence[Shape]:
    """Return the theme's pattern in `box`, in tones between the two `colors`, from the first on."""
    left, top, right, bottom = box.edges
    tones = [mix_color_codes(*colors, fraction) for fraction in (0.35, 0.65, 1.0)]
    if kind == "disc":
        center = Box(left + round(0.84 * box.width), bottom, 0, 0)
        radii = (round(scale * min(box.height, 0.42 * box.width)) for scale in (1, 0.72, 0.44))
        discs = [
            _build_disc(center.expand(r, r), c, box) for r, c in zip(radii, tones, strict=True)
        ]
        pitch, diameter = round(0.045 * box.width), 2 * math.ceil(0.006 * box.width)
        first = Box(
            left + round(0.08 * box.width), round(box.center[1]) - pitch, diameter, diameter
        )
        dots = itertools.product(range(0, 6 * pitch, pitch), range(0, 3 * pitch, pitch))
        return discs + [_build_disc(first.translate(*dot), tones[2], box) for dot in dots]
    if kind == "arch":
        width = math.ceil(box.width / 4)
        arches = (
            Box(left + index * width, top + round(drop * box.height), width, box.height + width)
            for index, drop in enumerate((0.55, 0.35, 0.15, 0.35))
        )
        return [
            Shape(arch, tones[tone], width / 2, clip=box)
            for arch, tone in zip(arches, (0, 1, 2, 0), strict=True)
        ]
    shapes = []
    for index, tone in enumerate(tones if kind != "none" else ()):
        y = top + 0.24 * index * box.height
        edge = [(left, y + 0.45 * box.height), (right, y)]
        if kind == "rays":
            xs = np.linspace(left, right, 17).tolist()
            edge = [(x, y + (0.14 + 0.16 * (i % 2)) * box.height) for i, x in enumerate(xs)]
        shapes.append(build_polygon([*edge, (right, bottom), (left, bottom)], tone))
    return shapes


def build_drop_shadow(box: Box, corner_radius: float = 0.0) -> list[Shape]:
    """Return translucent layers that add up to a soft shadow behind the flat `box`."""
    step = max(1, round(0.005 * max(box.size)))
    return [
        Shape(
            box.expand(i * step, i * step).translate(0, 2 * step),
            "#000000",
            corner_radius + i * step,
            (),
            0.05,
        )
        for i in range(4)
    ]


def _build_disc(box: Box, color: str, clip: Box) -> Shape:
    return Shape(box, color, box.width / 2, clip=clip)


def _find_disc(subject: Box, window: Box, obstacles: Sequence[Box], is_rectangular: bool) -> Box:
    """Return the disc nearest to the subject's own bounds that, if it can, avoids `obstacles`."""
    diameter = min(1.06 * max(subject.size), 1.3 * math.sqrt(subject.area))
    if is_rectangular:
        diameter = math.hypot(*subject.size)
    elif subject.height > subject.width:
        # A thin product needs a shape with some weight.
        diameter = max(diameter, 0.84 * subject.height)
    # In a strip, the disc runs off both long edges.
    radius = max(diameter, 1.25 * window.height * (window.width > 3 * window.height)) / 2
    centers, radii = subject.center + _DISC_TRIALS[:, :2] * radius, _DISC_TRIALS[:, 2] * radius
    # A smaller disc would show only as slivers beside the subject.
    cost = _DISC_COSTS + (radii < (0.68 if is_rectangular else 0.6) * min(subject.size))
    if obstacles:
        edges = np.array([box.edges for box in obstacles])
        gap_x, gap_y = (
            np.maximum(np.maximum(edges[:, axis] - c, c - edges[:, axis + 2]), 0)
            for axis, c in enumerate(centers.T[:, :, None])
        )
        depth = np.maximum(1 - np.sqrt((gap_x**2 + gap_y**2).min(axis=1)) / radii, 0)
        cost += 0.25 * (depth > 0) + 0.5 * depth
    best = cost.argmin()
    side = max(2, 2 * round(radii[best]))
    left, top = (round(value - side / 2) for value in centers[best])
    return Box(left, top, side, side)


def _list_free_bands(subject: Box, window: Box) -> list[Band]:
    """Return the wider of the empty columns beside `subject`."""
    if subject.center[0] >= window.center[0]:
        return [Band(Side.LEFT, subject.left - subject.width // 8)]
    return [Band(Side.RIGHT, subject.right + subject.width // 8)]


def _build_slant(color: str, window: Box, bands: Sequence[Band]) -> Shape:
    """Return the window beyond the copy, with parallel diagonal edges along the bands."""
    left, top, right, bottom = window.edges
    corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
    # For each side, the corner that stays at the band, and the one that leans away from it.
    moved = {Side.LEFT: (3, 0), Side.TOP: (1, 0), Side.RIGHT: (1, 2), Side.BOTTOM: (3, 2)}
    for side, edge in bands:
        axis, direction = side % 2, -side.direction
        if axis == bands[0].side % 2:
            near, far = moved[side]
            corners[near][axis] = edge + direction * round(0.035 * min(window.size))
            corners[far][axis] = corners[near][axis] + direction * round(_SLANT * window[3 - axis])
    return build_polygon(corners, color)


def _build_rays(color: str, subject: Box, window: Box) -> Shape:
    (x, y), radius = subject.center, 1.1 * math.hypot(*window[2:])
    points = []
    for index in range(2 * _RAY_COUNT):
        angle = math.pi * (index - 0.5) / _RAY_COUNT
        points += [(x, y)] * (1 - index % 2)
        points.append((x + radius * math.sin(angle), y - radius * math.cos(angle)))
    return build_polygon(points, color)._replace(clip=window)
