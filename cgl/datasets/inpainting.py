"""Inpainting methods, which remove a poster's elements from its image."""

from collections.abc import Callable

import cv2
import numpy as np

from cgl.config.training import INPAINTING_METHODS
from cgl.core.canvas import Pixels
from cgl.core.size import Size
from cgl.errors import CglError, UsageError
from cgl.imaging.resizing import resize_image
from cgl.model_io.runners import OnnxGraphRunner
from cgl.storage import Location

Inpainter = Callable[[Pixels, Pixels], Pixels]
"""Maps a uint8 image [H, W, 3] and a mask [H, W] to the image filled where the mask is not 0."""

OPENCV, LAMA, WHITE, _ = INPAINTING_METHODS
LAMA_SIZE = Size(512, 512)
_LAMA_HUB_FILE = ("opencv/inpainting_lama", "inpainting_lama_2025jan.onnx")


def inpaint_with_opencv(pixels: Pixels, mask: Pixels) -> Pixels:
    """Apply Telea's method at half size: the fill is smooth, so it needs no more pixels."""
    size = Size.from_array(pixels)
    half_size = size.scaled(0.5)
    half_mask = cv2.dilate(resize_image(mask, half_size), np.ones((2, 2), np.uint8))
    filled = cv2.inpaint(resize_image(pixels, half_size), half_mask, 3, cv2.INPAINT_TELEA)
    return np.where(mask[..., None] > 0, resize_image(filled, size), pixels)


def inpaint_with_white(pixels: Pixels, mask: Pixels) -> Pixels:
    """The ablation in the first row of the paper's table 3. The patches leak the boxes."""
    return np.where(mask[..., None] > 0, np.uint8(255), pixels)


class Lama:
    """OpenCV Zoo's file: `image` is RGB in 0..1, `mask` 0 or 1, and the output RGB in 0..255.

    The Zoo's demo passes BGR, but LaMa was trained on RGB, and its export swaps no channels.
    """

    def __init__(self, graph: bytes) -> None:
        self._runner = OnnxGraphRunner("inpainting", graph)
        if sorted(self._runner.inputs) != ["image", "mask"]:
            raise CglError(f"LaMa's inputs are image and mask, not {self._runner.inputs}")

    def __call__(self, pixels: Pixels, mask: Pixels) -> Pixels:
        # The image is stretched both ways, never padded, so it cannot shift against its boxes.
        inputs = {
            "image": resize_image(pixels, LAMA_SIZE).transpose(2, 0, 1) / 255,
            "mask": resize_image(mask, LAMA_SIZE)[None] > 0,
        }
        arguments = (np.ascontiguousarray(inputs[n][None], np.float32) for n in self._runner.inputs)
        output = self._runner(*arguments)[0][0].transpose(1, 2, 0)
        filled = resize_image(
            np.rint(output).clip(0, 255).astype(np.uint8), Size.from_array(pixels)
        )
        return np.where(mask[..., None] > 0, filled, pixels)


def load_lama_graph(method: str) -> bytes | None:
    """Return the content of the ONNX file that `method` names; None for a built-in method."""
    if method == LAMA:
        from huggingface_hub import hf_hub_download

        try:
            method = hf_hub_download(*_LAMA_HUB_FILE)
        except Exception as error:  # The hub's client raises its HTTP library's errors too.
            raise CglError(
                f"cannot download {'/'.join(_LAMA_HUB_FILE)} ({type(error).__name__}); "
                "pass the file's location to --inpaint"
            ) from error
    elif method in INPAINTING_METHODS:
        return None
    if not Location.parse(method).is_file():
        raise UsageError(
            f"--inpaint is {', '.join(INPAINTING_METHODS)} or an ONNX file, not {method!r}"
        )
    return Location.parse(method).read_bytes()


def create_inpainter(method: str, graph: bytes | None) -> Inpainter | None:
    """Return LaMa if there is a `graph`, else the inpainter for `method`; None for "none"."""
    return (
        Lama(graph)
        if graph
        else {OPENCV: inpaint_with_opencv, WHITE: inpaint_with_white}.get(method)
    )
