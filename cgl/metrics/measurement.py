"""All metrics of a batch of layouts."""

import numpy as np

from cgl.core.canvas import Canvas
from cgl.core.layout import LayoutBatch
from cgl.metrics.geometry import compute_geometry_metrics
from cgl.metrics.pixels import compute_pixel_metrics


def measure_layouts(layouts: LayoutBatch, *canvases: Canvas) -> dict[str, np.ndarray]:
    """Return each metric's values [N] for N `layouts`; NaN where it does not apply.

    `canvases` are one for all layouts, or N of the same size.
    """
    valid_layouts = layouts.drop_invalid()
    return compute_geometry_metrics(valid_layouts) | compute_pixel_metrics(valid_layouts, canvases)
