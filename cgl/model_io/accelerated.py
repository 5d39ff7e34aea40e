"""Runs a network on a GPU: bf16, channels-last, and CUDA graphs at a fixed batch size."""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from cgl.config.options import Precision
from cgl.errors import CglError
from cgl.model_io.torch_runner import ensure_tuple
from cgl.model_io.transfers import copy_to_device

Forward = Callable[..., Sequence[Tensor]]
Shapes = tuple[tuple[torch.Size, torch.dtype], ...]

# With precision="auto", smaller networks run in fp32. CPU preprocessing limits their throughput,
# and fp32 output matches the CPU backend.
_BF16_MIN_PARAMETERS = 10_000_000
_WARM_UP_CALLS = 2
_MAX_CACHED_GRAPHS = 4
# A process captures one graph at a time, and its graphs share cuBLAS's workspace.
_COMPUTE_LOCK = threading.Lock()


def make_autocast_factory(
    precision: Precision, device: torch.device
) -> Callable[[], torch.autocast]:
    """Return a factory of autocast contexts. "auto" selects bf16 on GPUs that support it."""
    enabled = precision == "bf16" or (
        precision == "auto" and device.type == "cuda" and torch.cuda.is_bf16_supported(False)
    )
    # Autocast's weight cache is incompatible with CUDA graph capture.
    return partial(torch.autocast, device.type, torch.bfloat16, enabled, cache_enabled=False)


class AcceleratedRunner:
    """Pads every batch to one size, so that no result depends on its batch.

    Threads may share a runner: one's upload overlaps another's computation.

    Args:
        network: It is moved to `device`.
        device: On a CPU, everything but graph capture runs.
        precision: "auto" is bf16 for networks of at least 10 million parameters.
        batch_size: It is halved permanently whenever the device runs out of memory.
    """

    def __init__(
        self,
        network: nn.Module,
        device: torch.device,
        precision: Precision,
        batch_size: int,
    ) -> None:
        self._network = network.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self.batch_size = device, batch_size
        if (
            precision == "auto"
            and sum(map(Tensor.numel, network.parameters())) < _BF16_MIN_PARAMETERS
        ):
            precision = "fp32"
        self._autocast = make_autocast_factory(precision, device)
        self._get_program = lru_cache(_MAX_CACHED_GRAPHS)(self._build_program)

    def upload_batch(self, batch: np.ndarray) -> Tensor:
        """Copy `batch` to the device, so that it can be given to several runners."""
        return copy_to_device([batch], self._device)[0]

    def __call__(self, *batches: np.ndarray | Tensor) -> list[np.ndarray] | list[Tensor]:
        """Return arrays for arrays. For tensors on the device, the outputs stay there.

        Raises:
            CglError: The device has failed, which must not become a photo's error row.
        """
        try:
            if isinstance(batches[0], Tensor):
                return self._run_batches(batches)
            outputs = self._run_batches(copy_to_device(batches, self._device))
            return [output.cpu().numpy() for output in outputs]
        except RuntimeError as error:
            summary = str(error).strip().partition("\n")[0]
            raise CglError(f"a network failed on the device {self._device}: {summary}") from error

    def _run_batches(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        results, start = [], 0
        while start < len(inputs[0]):
            size = self.batch_size
            try:
                results.append(self._run_batch([t[start : start + size] for t in inputs], size))
                start += size
            except torch.OutOfMemoryError:
                if size == 1:
                    raise CglError("the GPU ran out of memory at batch size 1") from None
                with _COMPUTE_LOCK:
                    self.batch_size = min(self.batch_size, size // 2)
                    self._get_program.cache_clear()
        return [torch.cat(outputs) for outputs in zip(*results, strict=True)]

    @torch.inference_mode()
    def _run_batch(self, inputs: list[Tensor], size: int) -> list[Tensor]:
        row_count = len(inputs[0])
        shapes = tuple((torch.Size((size, *tensor.shape[1:])), tensor.dtype) for tensor in inputs)
        with _COMPUTE_LOCK:
            buffers, program = self._get_program(shapes)
            for buffer, tensor in zip(buffers, inputs, strict=True):
                buffer[:row_count] = tensor
            # The next replay overwrites the graph's outputs.
            return [output[:row_count].clone() for output in program()]

    def _build_program(self, shapes: Shapes) -> tuple[list[Tensor], Forward]:
        """Return static input buffers, and a function that runs the network on them."""
        buffers = [torch.zeros(shape, dtype=dtype, device=self._device) for shape, dtype in shapes]
        forward = partial(self._run_network, *buffers)
        return buffers, _capture_graph(forward) if self._device.type == "cuda" else forward

    def _run_network(self, *inputs: Tensor) -> list[Tensor]:
        with self._autocast(), torch.backends.cudnn.flags(True, benchmark=True, allow_tf32=False):
            outputs = self._network(*inputs)
        return [tensor.float() for tensor in ensure_tuple(outputs)]


def _capture_graph(forward: Forward) -> Forward:
    # The first calls select kernels and allocate workspaces, which is illegal during capture.
    torch.cuda.synchronize()
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        for _ in range(_WARM_UP_CALLS):
            forward()
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        outputs = forward()

    def replay_graph() -> Sequence[Tensor]:
        graph.replay()
        return outputs

    return replay_graph
