"""The small shapes that styling adds: stickers, stars and ornaments."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

from cgl.core.box import Box
from cgl.core.content import BadgeShape
from cgl.core.document import Shape
from cgl.layout.typesetting import STARS_HEIGHT, STARS_WIDTH

_BURST_POINTS, _BURST_DEPTH = 16, 0.86
_STAR_DEPTH, _EMPTY_STAR_OPACITY = 0.46, 0.28


def build_sticker(kind: BadgeShape, color: str, box: Box) -> Shape:
    """Return a badge's underlay in the square `box`."""
    if kind == "burst":
        return _build_star(box.center, box.width / 2, _BURST_DEPTH, _BURST_POINTS, color)
    if kind == "square":
        inset = round(0.15 * box.height)
        (left, top, right, bottom), skew = box.expand(0, -inset).edges, 0.07 * box.width
        points = [(left + skew, top), (right, top), (right - skew, bottom), (left, bottom)]
        return build_polygon(points, color)
    return Shape(box, color, box.width / 2)


def build_rating_stars(
    rating: float, left: float, center_y: float, font_size: float, color: str, reverse: bool
) -> list[Shape]:
    """Return five stars from `left` on, filled up to `rating`; from the right if `reverse`."""
    radius = 0.55 * STARS_HEIGHT * font_size
    pitch = (STARS_WIDTH * font_size - 1.9 * radius) / 4
    shapes = []
    for index in range(5):
        x = left + 0.95 * radius + pitch * (4 - index if reverse else index)
        star = _build_star((x, center_y + 0.09 * radius), radius, _STAR_DEPTH, 5, color)
        fill = min(rating - index, 1.0)
        if fill < 1:
            shapes.append(star._replace(opacity=_EMPTY_STAR_OPACITY))
        if (width := round(fill * star.box.width)) > 0:
            clip_left = star.box.right - width if reverse else star.box.left
            clip = star.box._replace(left=clip_left, width=width)
            shapes.append(star._replace(clip=clip if fill < 1 else None))
    return shapes


def build_ornament(box: Box, color: str) -> Shape:
    """Return a rule for a long box, and a four-pointed sparkle for any other."""
    if max(box[2:]) > 2.5 * min(box[2:]):
        return Shape(box, color, min(box[2:]) / 2)
    return _build_star(box.center, min(box[2:]) / 2, 0.3, 4, color)


@lru_cache(maxsize=256)
def _build_star(
    center: tuple[float, float], radius: float, depth: float, point_count: int, color: str
) -> Shape:
    points = []
    for index in range(2 * point_count):
        angle, length = math.pi * index / point_count, radius * (depth if index % 2 else 1)
        points.append((center[0] + length * math.sin(angle), center[1] - length * math.cos(angle)))
    return build_polygon(points, color)


def build_polygon(points: Iterable[Sequence[float]], color: str) -> Shape:
    # Eighths of a pixel are exact in 32-bit floats.
    flat = tuple(round(8 * value) / 8 for point in points for value in point)
    xs, ys = flat[::2], flat[1::2]
    edges = math.floor(min(xs)), math.floor(min(ys)), math.ceil(max(xs)), math.ceil(max(ys))
    return Shape(Box.from_edges(*edges), color, points=flat)
