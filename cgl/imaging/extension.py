"""Extension of a photo's backdrop beyond its edges.

Lengths are fractions of the photo's longer side, so that every resolution gives the same image.
Thresholds are in 8-bit levels.
"""

import functools

import cv2
import numpy as np

from cgl.imaging.filters import (
    ByteImage,
    Edges,
    FloatImage,
    compute_local_range,
    dilate_mask,
    fit_size,
    orient_edges,
    reduce_channels,
    resample_image,
)

_ANALYSIS_SIDE = 256
_BAND_ROWS = 3
_HORIZON_ROWS = 14
_SMOOTH_RANGE = 7
_MAX_MEAN_TEXTURE = 1.2
_MAX_HORIZON_FRACTION = 0.08
_MAX_HORIZON_DRIFT = 0.3
_MAX_PROFILE_VARIATION = 300

_PROFILE_DEPTH = 0.004
_FEATHER_DEPTH = 0.01
_SLOPE_DEPTH = 0.05
_MAX_SLOPE_DIFFERENCE = 14
_SLOPE_DECAY_LENGTH = 0.06
# Blur sigma per unit of distance from the edge.
_DIFFUSION_RATE = 0.45
_HORIZON_DIFFUSION_RATE = 0.012
_PROFILE_SAMPLES = 256
_DISTANCE_SAMPLES = 64
_GRAIN_TILE_SIDE = 192
_MIN_GRAIN_SIGMA = 0.25
_MAX_GRAIN_SIGMA = 6.0


def find_extendable_edges(pixels: ByteImage, saliency: FloatImage) -> Edges[bool]:
    """Return the edges that `extend_photo` can continue without a visible seam or streak.

    Args:
        pixels: uint8 [H, W, 3].
        saliency: float32 [h, w] in 0..1 over the same extent, at any resolution.
    """
    size = fit_size(pixels.shape, _ANALYSIS_SIDE)
    views = orient_edges(resample_image(pixels, size))
    saliency_views = orient_edges(cv2.resize(saliency, size))
    return Edges(
        *(
            bool((saliency_view[0] > 0.5).mean() < 0.01)
            and _is_extendable(np.ascontiguousarray(view[:_HORIZON_ROWS]), is_lateral)
            for view, saliency_view, is_lateral in zip(
                views, saliency_views, (True, False, True, False), strict=True
            )
        )
    )


def extend_photo(pixels: ByteImage, padding: Edges[int]) -> ByteImage:
    """Return `pixels` with its backdrop continued outward by `padding` pixels.

    The outermost 1% of the photo is blended into the extension; the rest is unchanged.

    Args:
        pixels: uint8 [H, W, 3], at the scale at which it is drawn.
        padding: Not negative, and 0 at the edges that `find_extendable_edges` rejects.
    """
    if min(padding) < 0:
        raise ValueError(f"padding must not be negative, found {padding}")
    left, top, right, bottom = padding
    height, width = pixels.shape[:2]
    canvas = np.empty((top + height + bottom, left + width + right, 3), np.uint8)
    photo_rows = canvas[top : top + height]
    photo_rows[:, left : left + width] = pixels
    unit = max(height, width)
    depth = max(1, min(round(_SLOPE_DEPTH * unit), height, width))
    # The lateral edges come first, so that the top and bottom ones also fill the corners.
    if left:
        _fill_margin(photo_rows[:, : left + depth], "left", depth, unit)
    if right:
        _fill_margin(photo_rows[:, -right - depth :], "right", depth, unit)
    if top:
        _fill_margin(canvas[: top + depth], "top", depth, unit)
    if bottom:
        _fill_margin(canvas[-bottom - depth :], "bottom", depth, unit)
    return canvas


def _is_extendable(strip: ByteImage, allow_horizon: bool) -> bool:
    """Test a [depth, length, 3] strip whose row 0 is the edge."""
    band = strip[:_BAND_ROWS]
    is_rough = (reduce_channels(compute_local_range(band, 1)) > _SMOOTH_RANGE).any(axis=0)
    texture = reduce_channels(cv2.absdiff(band, cv2.blur(band, (7, 3))))
    profile = cv2.blur(band.mean(axis=0, dtype=np.float32)[None], (5, 1))[0]
    variation = np.abs(np.diff(profile, axis=0)).sum(axis=0).max()
    if is_rough.mean() > _MAX_HORIZON_FRACTION or variation > _MAX_PROFILE_VARIATION:
        return False
    if texture[:, ~is_rough].mean() > _MAX_MEAN_TEXTURE:
        return False
    if not is_rough.any():
        return True
    # Each rough run must be a step that stays level further inside: not a line, nor a slope.
    is_near = dilate_mask(is_rough[None], 2)[0]
    for start, stop in np.flatnonzero(np.diff(is_near, prepend=False, append=False)).reshape(-1, 2):
        patch = strip[:, start:stop].astype(np.float32)
        patch -= patch.mean(axis=1, keepdims=True)
        contrast = np.ptp(patch[:_BAND_ROWS], axis=1).max()
        if contrast <= 2 * _SMOOTH_RANGE and np.ptp(band[:, start:stop], axis=0).max() <= contrast:
            continue
        is_step = np.abs(patch[0, 0] - patch[0, -1]).max() > 0.6 * contrast
        drift = np.abs(patch - patch[0]).max(axis=2).mean(axis=1).max()
        if not (allow_horizon and is_step and drift * 2 <= _MAX_HORIZON_DRIFT * contrast):
            return False
    return True


def _fill_margin(region: ByteImage, edge: str, depth: int, unit: int) -> None:
    """Fill `region` in place, except for its `depth` innermost rows, which hold the photo."""
    is_lateral, is_leading = edge in ("left", "right"), edge in ("left", "top")
    view = getattr(orient_edges(region), edge)
    padding = len(view) - depth
    feather = min(depth, max(1, round(_FEATHER_DEPTH * unit)))

    def slice_rows(start: int, stop: int) -> ByteImage:
        """Return rows of `view` in the canvas's orientation, which OpenCV can write in place."""
        rows = np.s_[start:stop] if is_leading else np.s_[len(view) - stop : len(view) - start]
        return region[:, rows] if is_lateral else region[rows]

    def orient_to_canvas(array: np.ndarray) -> np.ndarray:
        array = array if is_leading else array[::-1]
        return np.ascontiguousarray(array.swapaxes(0, 1) if is_lateral else array)

    strip = view[padding:]
    step = (padding + feather) / _DISTANCE_SAMPLES
    distances = (padding - step * (np.arange(_DISTANCE_SAMPLES) + 0.5)) / unit
    field = orient_to_canvas(_extrapolate_strip(strip, distances, unit, is_lateral))
    overlap = slice_rows(padding, padding + feather)
    original = overlap.copy()
    grain = _synthesize_grain(original)

    target = slice_rows(0, padding + feather)
    cv2.resize(field, (target.shape[1], target.shape[0]), dst=target)
    if grain is not None:
        _add_tiled(target, grain)
    ramp = (np.arange(feather, dtype=np.float32) + 0.5) / feather
    weights = orient_to_canvas(np.broadcast_to(ramp[:, None], (feather, view.shape[1])))
    overlap[:] = cv2.blendLinear(original, overlap, weights, 1 - weights)


def _extrapolate_strip(
    strip: ByteImage, distances: np.ndarray, unit: int, keep_horizons: bool
) -> ByteImage:
    """Return [len(distances), _PROFILE_SAMPLES, 3] colors at `distances` beyond `strip[0]`.

    The edge's color profile diffuses with distance, so no detail persists as a streak. Its
    outward slope continues and decays, so a gradient has no crease at the edge.
    """
    row_count = max(1, round(_PROFILE_DEPTH * unit))
    profile, inner = (_sample_profile(rows) for rows in (strip[:row_count], strip[-row_count:]))
    length = strip.shape[1] / unit
    outward = np.maximum(distances, 0)

    difference = profile - inner
    # A large difference is the subject or a shadow, not the backdrop's gradient.
    weights = (np.abs(difference).max(axis=1, keepdims=True) < _MAX_SLOPE_DIFFERENCE).astype("f")
    sigma = np.array([0.08 / length])
    slope = _blur_profile(difference * weights, sigma) / (_blur_profile(weights, sigma) + 0.05)
    reach = _SLOPE_DECAY_LENGTH * -np.expm1(-distances / _SLOPE_DECAY_LENGTH) / _SLOPE_DEPTH
    field = slope * reach[:, None, None].astype(np.float32)

    if keep_horizons:
        steps = np.diff(profile, axis=0, prepend=profile[:1])
        is_horizon = dilate_mask(np.abs(steps).max(axis=1)[None] > _SMOOTH_RANGE / 2, 2)[0]
        horizons = (steps * is_horizon[:, None]).cumsum(axis=0)
        field += _blur_profile(horizons, _HORIZON_DIFFUSION_RATE * outward / length)
        profile = profile - horizons
    field += _blur_profile(profile, _DIFFUSION_RATE * outward / length)
    return np.rint(field).clip(0, 255).astype(np.uint8)


def _sample_profile(rows: ByteImage) -> FloatImage:
    mean = rows.mean(axis=0, dtype=np.float32, keepdims=True)
    return cv2.resize(mean, (_PROFILE_SAMPLES, 1), interpolation=cv2.INTER_AREA)[0].astype("f")


def _blur_profile(profile: FloatImage, sigmas: np.ndarray) -> FloatImage:
    """Blur [length, channels] to [len(sigmas), length, channels]. Sigmas are fractions of it."""
    frequencies = np.pi * np.arange(len(profile))
    # The exponent is bounded because denormal floats are slow.
    gains = np.exp(-np.minimum(0.5 * (sigmas[:, None] * frequencies) ** 2, 20)).astype(np.float32)
    spectra = cv2.dct(np.ascontiguousarray(profile.T), flags=cv2.DCT_ROWS)
    return np.dstack([cv2.idct(gains * spectrum, flags=cv2.DCT_ROWS) for spectrum in spectra])


def _synthesize_grain(sample: ByteImage) -> np.ndarray | None:
    """Return an int8 RGB noise tile with the strength and grain size of `sample`, if it has any."""
    gray = cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY).astype(np.float32)
    gray = gray if gray.shape[1] >= gray.shape[0] else gray.T
    residual = (gray - cv2.blur(gray, (15, 1))).clip(-2 * _MAX_GRAIN_SIGMA, 2 * _MAX_GRAIN_SIGMA)
    # The median over positions along the edge ignores a horizon.
    sigma = min(float(np.sqrt(np.median((residual**2).mean(axis=0)))), _MAX_GRAIN_SIGMA)
    if sigma < _MIN_GRAIN_SIGMA:
        return None
    # White noise blurred by s has a lag-1 autocorrelation of exp(-1 / (4 s^2)).
    correlation = (residual[:, 1:] * residual[:, :-1]).mean() / (residual**2).mean()
    blur = 0.5 / np.sqrt(-np.log(np.clip(correlation, 0.01, 0.95)))
    noise = cv2.GaussianBlur(_generate_noise(), (0, 0), float(blur))
    return cv2.merge([np.rint(noise * (sigma / noise.std())).astype(np.int8)] * 3)


@functools.cache
def _generate_noise() -> FloatImage:
    shape = (_GRAIN_TILE_SIDE, _GRAIN_TILE_SIDE)
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def _add_tiled(target: ByteImage, tile: np.ndarray) -> None:
    """Add the signed `tile` to `target` in place, repeated and with saturation."""
    positive, negative = (np.maximum(part, 0).view(np.uint8) for part in (tile, -tile))
    for top in range(0, target.shape[0], len(tile)):
        for left in range(0, target.shape[1], len(tile)):
            block = target[top : top + len(tile), left : left + len(tile)]
            height, width = block.shape[:2]
            cv2.add(block, positive[:height, :width], dst=block)
            cv2.subtract(block, negative[:height, :width], dst=block)
