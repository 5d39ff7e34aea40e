"""Detection of backdrop that a product encloses, such as the gap between an arm and a hip.

Saliency misses most such holes, so they are told from highlights and prints by their surroundings.
`matte_features` gives the units of the constants.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cgl.imaging.filters import (
    ByteImage,
    Mask,
    dilate_mask,
    erode_mask,
    find_bounds,
    select_components,
)
from cgl.imaging.matte_features import MatteFeatures

# These distances are in addition to the backdrop model's tolerance.
_CANDIDATE_DISTANCE, _SOFT_DISTANCE = 7, 16
_PALE_DISTANCE, _MAX_NEUTRAL_CHROMA = 60, 4
_MIN_AREA, _MIN_PLATEAU_AREA = 3, 12
_PLATEAU_FRACTION = 0.8
_MAX_DOUBTFUL_AREA = 150
_RING_RADIUS = 3
_HOLE_SALIENCY = 0.8
# Fractions of the product's greatest depth. A slit is upright, like the gap under an arm.
_MAX_DEPTH, _MAX_SLIT_DEPTH = 0.45, 0.75
_SHALLOW_DEPTH = 24
_MIN_SLIT_HEIGHT, _MAX_SLIT_WIDTH = 8, 22
_PRINT_RADIUS, _MIN_PRINT_COUNT, _MAX_AREA_RATIO = 24, 4, 8
_MIN_LETTER_COUNT, _MIN_LETTER_HEIGHT, _MAX_LETTER_SPACING = 3, 6, 44
_MAX_HOLE_COUNT = 40
_TAIL_LENGTH = 8


class _Regions(NamedTuple):
    """Connected regions of the backdrop's color. Except `labels`, arrays are [region count].

    A region's ring is the product's pixels at a distance of 2 to _RING_RADIUS from it.
    """

    labels: np.ndarray
    centers: np.ndarray
    """[region count, 2]."""
    area: np.ndarray
    height: np.ndarray
    thickness: np.ndarray
    """The area divided by the longer side of the bounding box."""
    depth: np.ndarray
    """The least distance to the outline or to the image's border."""
    is_deep: np.ndarray
    is_thick: np.ndarray
    mean_saliency: np.ndarray
    min_saliency: np.ndarray
    match_fraction: np.ndarray
    soft_fraction: np.ndarray
    """The fraction of the ring that nearly matches the backdrop, as around a highlight."""
    pale_fraction: np.ndarray
    """The fraction of the ring that is a shade of the backdrop's color."""


def find_holes(features: MatteFeatures, mask: Mask) -> Mask | None:
    """Return the backdrop that shows through `mask`, or None if it may be part of the product."""
    # Subsampled chroma bleeds into a narrow gap. Only white is identified by luma alone.
    distance = np.maximum(features.luma, features.chroma // (3 if features.is_white else 1))
    is_candidate = mask & (distance <= features.tolerance + _CANDIDATE_DISTANCE)
    if not is_candidate.any():
        return is_candidate
    regions = _measure_regions(features, mask, is_candidate, distance <= features.tolerance)
    is_hole, is_doubtful = _classify_regions(features, regions)
    is_enclosed = is_hole & (regions.depth > 1)
    # A mesh cannot be told from a pattern.
    if np.count_nonzero(is_enclosed | is_doubtful) > _MAX_HOLE_COUNT:
        return None
    is_print = regions.is_deep | _find_prints(regions, is_enclosed)
    if features.is_uniform and not features.is_white:
        is_print &= regions.match_fraction < _PLATEAU_FRACTION
    is_hole = is_hole & ~is_print | (regions.mean_saliency < 0.5) & (regions.area > 0)
    is_wide = (regions.thickness > _MAX_SLIT_WIDTH) & (regions.min_saliency > _HOLE_SALIENCY)
    is_doubtful &= ~is_hole & ~is_print & (regions.area > _MAX_DOUBTFUL_AREA) & features.is_uniform
    if (is_hole & is_wide | is_doubtful).any():
        return None
    if not is_hole.any():
        return np.zeros_like(mask)
    holes: Mask = is_hole.take(regions.labels)
    bounds = find_bounds(holes, _TAIL_LENGTH + 4)
    holes[bounds] = _extend_tails(features.distance[bounds], mask[bounds], holes[bounds])
    return holes


def _classify_regions(features: MatteFeatures, regions: _Regions) -> tuple[np.ndarray, np.ndarray]:
    """Return two [region count] masks: the regions that look like holes, and those that may."""
    match, soft, pale = regions.match_fraction, regions.soft_fraction, regions.pale_fraction
    # Metal and gloss mirror the backdrop's color, in thin or gradual highlights.
    is_hole = regions.is_thick & (soft < 0.04) & (pale < np.maximum(0.15, 1.3 * match))
    if features.is_white:
        # A lit product is seldom as bright as a white backdrop, so a thin region counts too.
        is_hole |= (soft < 0.1) & (match > 0.24) | (soft < 0.05) & (pale < 0.1)
    if features.is_uniform:
        # A hole is flat, except for its mixed edge pixels. A highlight is uneven, and lies beside
        # paler material.
        min_match = np.clip(0.09 * (regions.thickness - 1.5), 0, np.where(pale < 0.03, 0.15, 0.4))
        is_hole &= match > min_match + 0.28 * (pale > 0.1)
        is_hole |= (soft < 0.3) & (match > _PLATEAU_FRACTION) & (regions.area >= _MIN_PLATEAU_AREA)
    is_possible = (soft < 0.1) & (pale < 0.5) & (match > 0.24)
    is_visible = regions.area >= _MIN_AREA
    return is_hole & is_visible, is_possible & is_visible


def _measure_regions(
    features: MatteFeatures, mask: Mask, is_candidate: Mask, is_match: Mask
) -> _Regions:
    count, labels = cv2.connectedComponents(is_candidate.view(np.uint8), ltype=cv2.CV_16U)
    indices = np.flatnonzero(is_candidate)
    pixel_labels = labels.take(indices)
    area = np.bincount(pixel_labels, minlength=count)

    def compute_mean(values: np.ndarray, value_labels: np.ndarray = pixel_labels) -> np.ndarray:
        totals = np.bincount(value_labels, values, count)
        return totals / np.bincount(value_labels, minlength=count).clip(1)

    def compute_min(values: np.ndarray) -> np.ndarray:
        minima = np.full(count, values.max())
        np.minimum.at(minima, pixel_labels, values)
        return minima

    side = 2 * _RING_RADIUS + 1
    spread_labels = cv2.dilate(labels, np.ones((side, side), np.uint8))
    ring = np.flatnonzero((spread_labels > 0) & mask & ~dilate_mask(is_candidate, 1))
    ring_labels, ring_distance = spread_labels.take(ring), features.distance.take(ring)
    is_soft = ring_distance <= features.tolerance + _SOFT_DISTANCE
    is_neutral = features.chroma.take(ring) <= _MAX_NEUTRAL_CHROMA
    is_pale = is_neutral & (ring_distance <= _PALE_DISTANCE)

    depths = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L1, 3, None, cv2.CV_8U)
    coordinates = np.divmod(indices, mask.shape[1])
    depth = compute_min(depths[1:-1, 1:-1][coordinates])
    height, width = (1 - compute_min(-axis) - compute_min(axis) for axis in coordinates)
    is_slit = (height >= _MIN_SLIT_HEIGHT) & (height >= 3 * width)
    max_depth = np.where(is_slit, _MAX_SLIT_DEPTH, _MAX_DEPTH) * depths.max()
    saliency = features.saliency.take(indices)
    return _Regions(
        labels=labels,
        centers=np.column_stack([compute_mean(axis) for axis in coordinates]),
        area=area,
        height=height,
        thickness=area / np.maximum(height, width).clip(1),
        depth=depth,
        is_deep=depth > np.maximum(_SHALLOW_DEPTH, max_depth),
        is_thick=compute_mean(erode_mask(is_candidate, 2).take(indices)) > 0,
        mean_saliency=compute_mean(saliency),
        min_saliency=compute_min(saliency),
        match_fraction=compute_mean(is_match.take(indices)),
        soft_fraction=compute_mean(is_soft, ring_labels),
        pale_fraction=compute_mean(is_pale, ring_labels),
    )


def _find_prints(regions: _Regions, is_enclosed: np.ndarray) -> np.ndarray:
    """Return [region count]: whether a region is one of a cluster, as letters and patterns are."""
    is_print = np.zeros_like(is_enclosed)
    indices = np.flatnonzero(is_enclosed)
    offsets = np.abs(regions.centers[indices, None] - regions.centers[indices])
    area = regions.area[indices]
    is_near = offsets.max(axis=2, initial=0) <= _PRINT_RADIUS
    is_near &= (area[:, None] <= _MAX_AREA_RATIO * area) & (area <= _MAX_AREA_RATIO * area[:, None])
    # The fragments of one slit lie above each other, so they do not count.
    is_beside = is_near & (2 * offsets[..., 1] > offsets[..., 0])
    is_cluster_center = is_beside.sum(axis=1) >= _MIN_PRINT_COUNT - 1
    height = regions.height[indices]
    is_on_line = (offsets[..., 0] <= height / 2) & (offsets[..., 1] <= _MAX_LETTER_SPACING)
    is_on_line &= np.abs(height[:, None] - height) <= height / 3
    is_letter = (is_on_line.sum(axis=1) >= _MIN_LETTER_COUNT) & (height >= _MIN_LETTER_HEIGHT)
    is_print[indices] = (is_near | is_on_line)[is_cluster_center | is_letter].any(axis=0)
    return is_print


def _extend_tails(distance: ByteImage, mask: Mask, holes: Mask) -> Mask:
    """Add the tapered ends of `holes`, whose pixels mix the backdrop with both sides."""
    sides = cv2.morphologyEx(distance, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    is_tail = mask & (distance < sides // 2) & (sides > _PALE_DISTANCE)
    return select_components(holes | is_tail & dilate_mask(holes, _TAIL_LENGTH), holes)
