"""The saliency stage: photos to saliency maps."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cgl.config.networks import CustomSaliencySpec
from cgl.core.canvas import Pixels
from cgl.core.size import Size
from cgl.errors import CglError
from cgl.imaging.decoding import Photo
from cgl.imaging.resizing import resize_image
from cgl.model_io.model_store import SALIENCY, CustomSaliency, SaliencyCascade, StoredSaliency
from cgl.model_io.runners import (
    OnnxGraphRunner,
    RunnerFactory,
    get_cpu_runner,
    move_to_host,
    move_to_runner,
)
from cgl.models.inputs import build_saliency_input, decode_saliency_logits

_UNCERTAINTY_THRESHOLD = 0.0125
_REFINER_WEIGHT = 2 / 3


def estimate_uncertainty(logits_bhw: Any) -> Any:
    """Return [B]: each photo's expected fraction of misclassified pixels, by the logits alone.

    It uses only operations that arrays and tensors share.
    """
    odds = math.e ** -abs(logits_bhw)
    return (odds / (1 + odds)).mean((1, 2))


class SaliencyStage:
    """Computes saliency maps.

    Args:
        stored: The saliency networks of a model.
        runner_factory: Runs cgl's own networks. A custom ONNX model always runs on the CPU.
    """

    def __init__(
        self, stored: StoredSaliency, runner_factory: RunnerFactory = get_cpu_runner
    ) -> None:
        self._predictor = (
            _CustomPredictor(stored)
            if isinstance(stored, CustomSaliency)
            else CascadePredictor(stored, runner_factory)
        )

    def __call__(
        self, photos: Sequence[Photo], sizes: Sequence[Size] | None = None
    ) -> list[np.ndarray]:
        """Return a float32 [H, W] map in 0..1 for each photo.

        Args:
            photos: The alpha channel of a cut-out replaces the prediction, since it is exact.
            sizes: The size of each map. The default is each photo's working size.
        """
        opaque_images = [photo.pixels for photo in photos if photo.alpha is None]
        outputs = iter(self._predictor.predict_batch(opaque_images) if opaque_images else ())
        sizes = sizes or [photo.size.working_size for photo in photos]
        return [
            self._predictor.decode_output(next(outputs), size)
            if photo.alpha is None
            else resize_image(photo.alpha, size).astype(np.float32) / 255
            for photo, size in zip(photos, sizes, strict=True)
        ]


class CascadePredictor:
    """Runs the primary network on every image, and the refiner on the uncertain ones."""

    def __init__(self, cascade: SaliencyCascade, runner_factory: RunnerFactory) -> None:
        self._side: int = cascade.primary.settings["side"]
        self._primary = runner_factory(cascade.primary)
        self._refiner = runner_factory(cascade.refiner) if cascade.refiner else None

    def predict_batch(self, images: Sequence[Pixels]) -> np.ndarray:
        """Return logits [B, side / 2, side / 2] for RGB images of any size."""
        batch = np.stack([build_saliency_input(pixels, self._side) for pixels in images])
        # On a GPU, the batch and the logits stay there until both networks have run.
        inputs = move_to_runner(self._primary, batch)
        logits = self._primary(inputs)[0]
        is_uncertain = estimate_uncertainty(logits) > _UNCERTAINTY_THRESHOLD
        if self._refiner and is_uncertain.any():
            refined = self._refiner(inputs[is_uncertain])[0]
            logits[is_uncertain] += _REFINER_WEIGHT * (refined - logits[is_uncertain])
        return move_to_host(logits)

    decode_output = staticmethod(decode_saliency_logits)


class _CustomPredictor:
    """Runs a user's network. A trial call reports a wrong `saliency.toml` before the job starts."""

    def __init__(self, stored: CustomSaliency) -> None:
        self._spec = CustomSaliencySpec.load(**stored.settings)
        self._runner = OnnxGraphRunner(SALIENCY, stored.graph)
        trial_image = np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8)
        try:
            [output] = self.predict_batch([trial_image])
        except Exception as error:  # ONNX Runtime's errors have no common base class.
            raise CglError(
                f"the saliency network does not turn a [1, 3, H, W] input of "
                f"{self._spec.input_size} into one map: {error}"
            ) from error
        if self._spec.output == "probabilities" and np.abs(output - 0.5).max() > 0.501:
            raise CglError('the saliency network gives values outside 0..1; set output = "logits"')

    def predict_batch(self, images: Sequence[Pixels]) -> np.ndarray:
        spec = self._spec
        batch = np.stack([resize_image(pixels, spec.input_size) for pixels in images])
        if spec.channels == "bgr":
            batch = batch[..., ::-1]
        normalized = ((batch / 255 - spec.mean) / spec.std).astype(np.float32)
        maps = self._runner(np.ascontiguousarray(normalized.transpose(0, 3, 1, 2)))[0]
        return maps.reshape(len(images), *maps.shape[-2:]).astype(np.float32)

    def decode_output(self, output: np.ndarray, size: Size) -> np.ndarray:
        if self._spec.output == "logits":
            output = 0.5 + 0.5 * np.tanh(output / 2)
        return resize_image(output, size).clip(0, 1)
