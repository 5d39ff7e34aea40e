"""Learning rates and loss weights as functions of `progress`, which runs from 0 to 1."""

import math

from cgl.config.training import ScheduleSpec

_STEP_DECAY_SCALE = 0.1
_LINEAR_FINAL_SCALE = 0.02
_COSINE_FINAL_SCALE = 0.01
_COSINE_WARM_UP = 0.02


def compute_lr_scale(schedule: ScheduleSpec, progress: float) -> float:
    """Return the factor on the GAN's base learning rates."""
    if schedule.decay == "step":
        scale = _STEP_DECAY_SCALE if progress > schedule.decay_from else 1.0
    else:
        scale = 1 - (1 - _LINEAR_FINAL_SCALE) * compute_ramp(progress, schedule.decay_from, 1)
    return scale * compute_ramp(progress, 0, schedule.warm_up)


def compute_cosine_lr_scale(progress: float) -> float:
    """Return the factor on a saliency network's base learning rates."""
    decay = math.cos(progress * math.pi / 2) ** 1.5
    scale = _COSINE_FINAL_SCALE + (1 - _COSINE_FINAL_SCALE) * decay
    return min(compute_ramp(progress, 0, _COSINE_WARM_UP), scale)


def compute_ramp(progress: float, start: float, end: float) -> float:
    """Return 0 up to `start`, 1 from `end`, and the linear interpolation between them."""
    if progress <= start:
        return 0.0
    return 1.0 if progress >= end else (progress - start) / (end - start)
