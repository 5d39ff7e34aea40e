"""Separates an ad's copy from text in its photo, such as a label on the product."""

from collections.abc import Sequence

import numpy as np

from cgl.core.size import Size
from cgl.datasets.ad_analysis.blocks import TextBlock
from cgl.datasets.ad_analysis.roles import recognize_role

_MIN_SUBJECT_SALIENCY = 0.5
# In em units of the larger block.
_MAX_STACK_GAP = 2.5
_MAX_MISALIGNMENT = 0.3


def remove_scene_text(
    blocks: Sequence[TextBlock], saliency: np.ndarray, size: Size
) -> list[TextBlock]:
    """Drop the blocks that lie on the subject, unless they are stacked with the other copy.

    Args:
        saliency: [h, w] in 0..1, of the image without its text.
        size: The image's size in the coordinates of `blocks`.
    """
    map_size = Size.from_array(saliency)
    has_role = [recognize_role(block, blocks) is not None for block in blocks]
    is_copy = [
        flag or saliency[block.box.scaled(size, map_size).slices].mean() < _MIN_SUBJECT_SALIENCY
        for block, flag in zip(blocks, has_role, strict=True)
    ]
    # If every possible title lies on the subject, the largest one is the title.
    title_indices = [index for index, flag in enumerate(has_role) if not flag]
    if title_indices and not any(is_copy[index] for index in title_indices):
        is_copy[max(title_indices, key=lambda index: blocks[index].font_size)] = True
    pending = [block for block, flag in zip(blocks, is_copy, strict=True) if flag]
    while pending:
        anchor = pending.pop()
        for index, block in enumerate(blocks):
            if not is_copy[index] and _is_stacked(anchor, block):
                is_copy[index] = True
                pending.append(block)
    return [block for block, flag in zip(blocks, is_copy, strict=True) if flag]


def _is_stacked(first: TextBlock, second: TextBlock) -> bool:
    a, b, font_size = first.box, second.box, max(first.font_size, second.font_size)
    misalignment = min(abs(a.left - b.left), abs(a.right - b.right), abs(a.center[0] - b.center[0]))
    gap = max(a.top, b.top) - min(a.bottom, b.bottom)
    return misalignment < _MAX_MISALIGNMENT * font_size and gap < _MAX_STACK_GAP * font_size
