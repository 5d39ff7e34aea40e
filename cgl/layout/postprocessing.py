"""The generator's input and output for a canvas whose brief has no elements."""

from collections.abc import Sequence

import numpy as np

from cgl.core.box import Box
from cgl.core.candidate import UnscoredLayout
from cgl.core.canvas import Canvas
from cgl.core.content import AdContent
from cgl.core.layout import LayoutBatch, sort_in_paint_order
from cgl.core.size import Size
from cgl.layout.refinement import apply_margins, refine_layout


def build_avoidance_mask(canvas: Canvas, zones: Sequence[Box]) -> np.ndarray:
    """Return the saliency map with 1 in the `zones`, and on a photo that lies beside a panel."""
    boxes = list(zones)
    if canvas.photo_viewport and canvas.photo_viewport[2:] != canvas.size:
        boxes.append(canvas.photo_viewport)
    mask = canvas.saliency.copy() if boxes else canvas.saliency
    for box in boxes:
        mask[box.scaled(canvas.size, Size.from_array(mask)).slices] = 1
    return mask


def crop_to_safe_area(canvas: Canvas, safe_area: Box, avoidance_mask: np.ndarray) -> Canvas:
    """Return the safe area alone, since the generator aligns boxes with the edges that it sees."""
    slices = safe_area.scaled(canvas.size, Size.from_array(canvas.pixels)).slices
    return Canvas(Size(*safe_area[2:]), canvas.photo, canvas.pixels[slices], avoidance_mask[slices])


def postprocess_samples(
    samples: LayoutBatch, content: AdContent, raw: bool
) -> list[UnscoredLayout]:
    """Return the distinct samples that can meet the hard rules; with `raw`, all as they are."""
    safe_area = content.safe_area
    if raw:
        return [
            UnscoredLayout(sort_in_paint_order(s.values()))
            for s in samples.to_elements_by_slot(safe_area)
        ]
    layouts = (
        refine_layout(sample.values(), content.size, content.zones)
        for sample in apply_margins(samples, Size(*safe_area[2:])).to_elements_by_slot(safe_area)
    )
    return list(dict.fromkeys(UnscoredLayout(layout) for layout in layouts if layout))
