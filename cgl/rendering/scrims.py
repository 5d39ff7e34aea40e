"""Bounds the colors of a photo behind a box, and chooses the scrims that make copy readable."""

import colorsys
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cgl.core.box import Box
from cgl.core.document import Scrim, compute_scrim_ramp
from cgl.imaging.color import Color, ColorRange, format_color, parse_color
from cgl.imaging.filters import orient_edges
from cgl.layout.arrangements import Band, Side
from cgl.layout.scene import Scene
from cgl.layout.scoring import AdLayout

# The working size averages away fine detail, so the drawn pixels may exceed its bounds. They are
# widened by this fraction of their spread, and by these many levels.
_DETAIL_ALLOWANCE, _LEVEL_ALLOWANCE, _EXTENSION_ALLOWANCE = 0.4, 3, 8
_DIFFUSION_REACH = 1.0
# A scrim over a wider spread of levels must also suppress the texture.
_BUSY_SPREAD = 110
_OPACITIES = (0.0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
_MIN_BUSY_OPACITY = {True: 0.6, False: 0.9}
# As a fraction of the window. A text further inside gets a patch of its own instead.
_MAX_SCRIM_DEPTH = 0.45
# As a fraction of the window's shorter side.
_MIN_GRADIENT_LENGTH = 0.2
# As fractions of the unit.
_MIN_RAMP, _MAX_RAMP, _RAMP_OVERLAP, _FADE_LENGTH = 0.13, 0.26, 0.07, 0.3


class TextRegion(NamedTuple):
    """A text that lies directly on the photo, and the contrast that it needs."""

    box: Box
    behind: ColorRange
    min_contrast: float


class ScrimPlan(NamedTuple):
    """`cost` grows with how much the scrims change the photo."""

    scrims: tuple[Scrim, ...]
    cost: float


def measure_photo_range(scene: Scene, photo: Box, box: Box, is_cutout: bool) -> list[Color]:
    """Return the low and high bounds of the photo and its extension in `box`, if it shows there."""
    height, width = scene.mask.shape
    left, top, right, bottom = (
        (edge - start) * scale
        for edge, start, scale in zip(
            box.edges, photo[:2] * 2, (width / photo.width, height / photo.height) * 2, strict=True
        )
    )
    rows = slice(max(math.floor(top) - 1, 0), max(math.ceil(bottom) + 1, 0))
    columns = slice(max(math.floor(left) - 1, 0), max(math.ceil(right) + 1, 0))
    pixels, bounds = scene.pixels[rows, columns], []
    pixels = pixels[scene.mask[rows, columns] > 0.25] if is_cutout else pixels
    if pixels.size:
        bounds += _compute_bounds(pixels, _DETAIL_ALLOWANCE, _LEVEL_ALLOWANCE)
    distances = (-left, -top, right - width, bottom - height)
    for side, distance in enumerate(distances):
        if distance > 0 and not is_cutout:
            # An edge's colors diffuse along it as they extend outward.
            start, end = (left, right) if side % 2 else (top, bottom)
            line, reach = orient_edges(scene.pixels)[side][0], _DIFFUSION_REACH * distance + 3
            first = min(max(int(start - reach), 0), len(line) - 1)
            pixels = line[first : max(int(end + reach), first) + 1]
            bounds += _compute_bounds(pixels, 0, _EXTENSION_ALLOWANCE)
    return bounds


def apply_scrims(behind: ColorRange, scrims: Sequence[Scrim], box: Box) -> ColorRange:
    """Return the bounds of `box` under `scrims`."""
    for scrim in scrims:
        first, last = (
            scrim.opacity * compute_scrim_ramp((edge - scrim.start) / (scrim.end - scrim.start))
            for edge in box.get_span(scrim.is_vertical)
        )
        color = parse_color(scrim.color)
        if first != last:
            behind = ColorRange.from_colors(*behind.cover(color, first), *behind.cover(color, last))
        elif first:
            behind = behind.cover(color, first)
    return behind


def plan_scrims(
    scene: Scene,
    layout: AdLayout,
    regions: Sequence[TextRegion],
    text_color: Color,
    is_dark: bool,
    unit: float,
) -> ScrimPlan:
    """Return the thinnest dark or light scrims on which `text_color` is readable in each band."""
    scrims, cost = list[Scrim](), 0.0
    subject = scene.get_subject_box(layout.canvas.photo)
    for band in _list_scrim_bands(layout, regions):
        mean = _compute_band_mean(scene, layout, band)
        hue, lightness, saturation = colorsys.rgb_to_hls(*mean / 255)
        target = min(0.1, lightness) if is_dark else max(0.955, lightness)
        channels = colorsys.hls_to_rgb(hue, target, min(1.5 * saturation, 0.6))
        red, green, blue = (round(255 * channel) for channel in channels)
        color = (red, green, blue)
        is_vertical, direction = bool(band.side % 2), band.side.direction
        # The ramp is shorter where the subject is near, and it ends inside the band.
        clearance = direction * (band.edge - subject.edges[band.side])
        length = min(max(clearance + _RAMP_OVERLAP * unit, _MIN_RAMP * unit), _MAX_RAMP * unit)
        start = band.edge - direction * math.ceil(length)
        ramp = Scrim(
            format_color(color),
            1.0,
            is_vertical,
            start,
            band.edge + direction * round(0.45 * length),
        )
        fades = []
        if band.side in layout.canvas.faded_sides:
            end = layout.canvas.photo.edges[band.side] - 2 * direction
            if direction * (end - start) > _FADE_LENGTH * unit:
                start = end - direction * math.ceil(_FADE_LENGTH * unit)
            fades.append(ramp._replace(start=start, end=end))
        opacity = 0.0
        for region in regions:
            if _is_in_band(region.box, band):
                opacity = _find_opacity(
                    region, ramp._replace(opacity=opacity), [*scrims, *fades], text_color, is_dark
                )
        if opacity == 1:
            ramp = ramp._replace(end=band.edge)
        scrims += [ramp._replace(opacity=opacity)] * bool(opacity) + fades
        opacity = max(opacity, 0.8 * bool(fades))
        # A pale scrim looks like haze sooner than a dark one looks like shade.
        cost += opacity * (0.1 + abs(lightness - target) * (1.0 if is_dark else 1.6))
    return ScrimPlan(tuple(scrims), cost)


def build_color_gradient(
    bands: Sequence[Band], subject: Box, window: Box, color: str
) -> tuple[Scrim, ...]:
    """Return scrims that tint a white backdrop with `color`, from each band to the `subject`."""
    scrims = []
    # Gradients on both axes would meet in a blotch.
    for side in (band.side for band in bands if band.side % 2 == bands[0].side % 2):
        start, edge = subject.edges[side], window.edges[side]
        if side.direction * (edge - start) > _MIN_GRADIENT_LENGTH * min(window.size):
            scrims.append(Scrim(color, 1.0, bool(side % 2), start, edge))
    return tuple(scrims)


def _list_scrim_bands(layout: AdLayout, regions: Sequence[TextRegion]) -> list[Band]:
    """Return the layout's bands, deepened or completed so that they hold the texts near an edge."""
    canvas, edges = layout.canvas, dict(layout.bands)
    window = canvas.window
    for region in regions:
        if not any(_is_in_band(region.box, Band(*item)) for item in edges.items()):
            inner_edges = {side: region.box.edges[(side + 2) % 4] for side in Side}
            depth, side = min(
                (abs(edge - window.edges[side]) / window[2 + side % 2], side)
                for side, edge in inner_edges.items()
            )
            if depth < _MAX_SCRIM_DEPTH:
                edges[side] = inner_edges[side]
    for side in canvas.faded_sides:
        edges.setdefault(side, canvas.photo.edges[side])
    return [Band(*item) for item in edges.items()]


def _find_opacity(
    region: TextRegion, ramp: Scrim, fades: Sequence[Scrim], text_color: Color, is_dark: bool
) -> float:
    """Return the lowest opacity, from that of `ramp` on, at which `region` is readable."""
    faded = apply_scrims(region.behind, fades, region.box)
    spread = max(high - low for low, high in zip(*faded, strict=True))
    min_opacity = _MIN_BUSY_OPACITY[is_dark] if spread > _BUSY_SPREAD else 0.0
    for opacity in _OPACITIES:
        if opacity >= max(min_opacity * bool(opacity), ramp.opacity):
            behind = apply_scrims(faded, [ramp._replace(opacity=opacity)], region.box)
            if behind.compute_contrast(text_color) >= region.min_contrast:
                return opacity
    return 1.0


def _is_in_band(box: Box, band: Band) -> bool:
    inner_edge = box.edges[(band.side + 2) % 4]
    return inner_edge >= band.edge if band.side >= Side.RIGHT else inner_edge <= band.edge


def _compute_band_mean(scene: Scene, layout: AdLayout, band: Band) -> np.ndarray:
    """Return the mean color of the photo from the band's edge outward."""
    photo, axis = layout.canvas.photo, band.side % 2
    view = orient_edges(scene.pixels)[band.side]
    depth = abs(photo.edges[band.side] - band.edge) / photo[2 + axis]
    is_inside = photo.edges[axis] < band.edge < photo.edges[axis + 2]
    row_count = max(4, round(depth * len(view) * is_inside))
    return np.array(cv2.mean(np.ascontiguousarray(view[:row_count:8, ::8]))[:3])


def _compute_bounds(
    pixels: np.ndarray, spread_allowance: float, level_allowance: int
) -> list[Color]:
    """Return the low and high bounds of `pixels` [..., 3], widened by both allowances."""
    channels, lows, highs = np.ascontiguousarray(pixels.reshape(-1, 3).T), [], []
    for low, high in zip(channels.min(axis=1).tolist(), channels.max(axis=1).tolist(), strict=True):
        allowance = spread_allowance * (high - low) + level_allowance
        lows.append(max(int(low - allowance), 0))
        highs.append(min(int(high + allowance), 255))
    return [(red, green, blue) for red, green, blue in (lows, highs)]
