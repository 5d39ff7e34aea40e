"""Runners: callables that apply a network to NumPy batches. Importing this loads no PyTorch."""

import threading
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime

from cgl.config.options import Precision
from cgl.errors import CglError
from cgl.model_io.model_store import SALIENCY_REFINER, StoredNetwork

Runner = Callable[..., list[np.ndarray]]
"""Takes one array per network input and returns one per output. Axis 0 is the batch."""
RunnerFactory = Callable[[StoredNetwork], Runner]

GPU_BATCH = 32
# Batches are padded, and about a quarter of the photos need the refiner.
_REFINER_GPU_BATCH = GPU_BATCH // 4


def move_to_runner(runner: Runner, batch: np.ndarray) -> Any:
    """Return `batch` as a tensor on the device of `runner`, or as it is if that has none.

    A runner that is given such a tensor leaves its outputs on the device too.
    """
    return runner.upload_batch(batch) if hasattr(runner, "upload_batch") else batch


def move_to_host(batch: Any) -> np.ndarray:
    """Return an array or a tensor as an array."""
    return batch if isinstance(batch, np.ndarray) else batch.cpu().numpy()


def create_cuda_runner(stored: StoredNetwork, precision: Precision = "auto") -> Runner:
    """Load `stored` into PyTorch on the current CUDA device. Raises CglError if there is none."""
    # Importing PyTorch takes seconds, and CPU workers do not need it.
    import torch

    from cgl.model_io.accelerated import AcceleratedRunner
    from cgl.model_io.export import load_inference_network

    if not torch.cuda.is_available():
        raise CglError("the device is cuda, but PyTorch finds no GPU")
    device = torch.device("cuda", torch.cuda.current_device())
    batch_size = _REFINER_GPU_BATCH if stored.name == SALIENCY_REFINER else GPU_BATCH
    return AcceleratedRunner(load_inference_network(stored), device, precision, batch_size)


class OnnxGraphRunner:
    """Runs an ONNX graph on one CPU thread, row by row, so that no result depends on its batch.

    Args:
        name: The network's name, for error messages.
        graph: A serialized ONNX model.
        weights: The values of its external initializers, if it has any.
    """

    def __init__(
        self, name: str, graph: bytes, weights: Mapping[str, np.ndarray] | None = None
    ) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._weights = {
            key: onnxruntime.OrtValue.ortvalue_from_numpy(array)
            for key, array in (weights or {}).items()
        }
        if self._weights:
            options.add_external_initializers(list(self._weights), list(self._weights.values()))
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors have no common base class.
            raise CglError(f"the {name} network is not usable ONNX: {error}") from error
        self.inputs = [entry.name for entry in self._session.get_inputs()]

    def __call__(self, *batches: np.ndarray) -> list[np.ndarray]:
        inputs = dict(zip(self.inputs, batches, strict=True))
        results = [
            self._session.run(None, {name: batch[row : row + 1] for name, batch in inputs.items()})
            for row in range(len(batches[0]))
        ]
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]


class OnnxRunner(OnnxGraphRunner):
    """The CPU runner of a stored network."""

    def __init__(self, stored: StoredNetwork, base: StoredNetwork | None = None) -> None:
        """`base` is a network whose weights the graph of `stored` shares."""
        # ONNX Runtime rejects weights that the graph does not use, such as the posterior's.
        arrays = (base.decode_weights() if base else {}) | stored.decode_weights()
        super().__init__(
            stored.name, stored.graph, {key: arrays[key] for key in stored.graph_weights}
        )


_shared_runners: WeakValueDictionary[tuple[bytes, ...], OnnxRunner] = WeakValueDictionary()
_shared_runners_lock = threading.Lock()


def get_cpu_runner(stored: StoredNetwork, base: StoredNetwork | None = None) -> Runner:
    """The default `RunnerFactory`. Callers in one process share the runner of equal networks.

    ONNX Runtime holds the GIL while it loads a network, which takes up to 0.3 s.
    """
    with _shared_runners_lock:
        key = stored.graph, stored.weights, base.weights if base else b""
        return _shared_runners.get(key) or _shared_runners.setdefault(key, OnnxRunner(stored, base))
