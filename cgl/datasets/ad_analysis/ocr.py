"""Text detection and recognition with RapidOCR, an optional dependency."""

import math
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from cgl.core.box import Box
from cgl.core.canvas import Pixels
from cgl.core.size import Size
from cgl.errors import CglError

_MODEL_FILES = {"Det": "PP-OCRv6_det_small.onnx", "Rec": "PP-OCRv6_rec_small.onnx"}
_PARAMETERS = {
    "Global.log_level": "error",
    # The 180-degree classifier is not needed for upright copy.
    "Global.use_cls": False,
    # The caller chooses the resolution. RapidOCR's default enlarges a narrow banner 8 times.
    "Global.use_preprocess_img": False,
    "Global.use_vertical_padding": False,
    "Det.limit_type": "max",
    "Det.limit_side_len": 1 << 16,
    # A batch is padded to its longest line, which is slower on a CPU.
    "Rec.rec_batch_num": 1,
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
}


class OcrLine(NamedTuple):
    """A recognized line.

    Attributes:
        box: The detector's bounds, which include a margin around the glyphs.
        confidence: The recognizer's mean character probability.
        angle_degrees: The absolute angle between the line's longer side and the x axis.
    """

    box: Box
    text: str
    confidence: float
    angle_degrees: float = 0.0


class OcrEngine:
    """Runs the models in RapidOCR's wheel on one thread. It must not be shared among threads."""

    def __init__(self) -> None:
        try:
            from rapidocr import RapidOCR
        except ImportError as error:
            raise CglError(f"`annotate` needs the extra: pip install '.[ocr]' ({error})") from error
        # Without explicit paths, RapidOCR downloads any model whose file is missing or differs.
        paths = {
            f"{task}.model_path": str(files("rapidocr") / "models" / name)
            for task, name in _MODEL_FILES.items()
        }
        self._engine = RapidOCR(params=_PARAMETERS | paths)

    def recognize_lines(self, pixels: Pixels) -> list[OcrLine]:
        """Return the lines in the RGB image `pixels` [H, W, 3]."""
        result: Any = self._engine(np.ascontiguousarray(pixels[..., ::-1]))
        # Without any text, RapidOCR returns another class, or None in each field.
        if not getattr(result, "txts", None):
            return []
        bounds = Box.from_size(Size.from_array(pixels))
        return [
            OcrLine(
                Box.from_edges(*corners.min(axis=0), *corners.max(axis=0)).clip_to(bounds),
                text,
                float(confidence),
                _compute_angle(corners),
            )
            for corners, text, confidence in zip(
                result.boxes.astype(float), result.txts, result.scores, strict=True
            )
        ]


def _compute_angle(corners: np.ndarray) -> float:
    """Return `OcrLine.angle_degrees` for `corners` [4, 2], clockwise from the top left."""
    top_side, left_side = corners[1] - corners[0], corners[3] - corners[0]
    # One or two upright characters may be somewhat taller than wide.
    is_vertical = np.hypot(*left_side) > 2 * np.hypot(*top_side)
    dx, dy = np.abs(left_side if is_vertical else top_side)
    return math.degrees(math.atan2(dy, dx))
