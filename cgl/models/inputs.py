"""Pre- and postprocessing of the networks' arrays, shared by training and inference."""

import cv2
import numpy as np

from cgl.config.networks import GeneratorSpec
from cgl.core.canvas import Pixels
from cgl.core.size import Size
from cgl.imaging.resizing import resize_image

# Scales the logits: unscaled probabilities are soft at edges, and leave a halo around the subject.
SALIENCY_SHARPNESS = 4.0
_ZEROED_CHANNELS = {"both": slice(0), "image": slice(3, 4), "saliency": slice(3)}


def build_saliency_input(pixels: Pixels, side: int) -> Pixels:
    """Return uint8 RGB [side, side, 3]."""
    return resize_image(pixels, Size(side, side))


def decode_saliency_logits(logits: np.ndarray, size: Size) -> np.ndarray:
    """Return a float32 map of `size` in 0..1. Resizing before the sigmoid keeps edges sharp."""
    return np.asarray(0.5 + 0.5 * np.tanh(resize_image(logits, size) * (SALIENCY_SHARPNESS / 2)))


def build_generator_input(pixels: Pixels, saliency: np.ndarray, spec: GeneratorSpec) -> Pixels:
    """Return uint8 [H, W, 4] at `spec.input_size`: blurred RGB and dilated saliency (paper 4.1).

    Args:
        pixels: uint8 RGB of any size.
        saliency: A map in 0..1 of any size.
        spec: Its `channels` selects an ablation, which zeroes the other channels.
    """
    blurred = cv2.GaussianBlur(resize_image(pixels, spec.input_size), (3, 3), 0.6)
    mask = cv2.convertScaleAbs(resize_image(saliency, spec.input_size), alpha=255)
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    channels = np.dstack([blurred, cv2.dilate(closed, np.ones((3, 3), np.uint8))])
    channels[..., _ZEROED_CHANNELS[spec.channels]] = 0
    return channels
