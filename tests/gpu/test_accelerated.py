"""CUDA graphs, the copy stream and out-of-memory recovery."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from cgl.model_io.accelerated import AcceleratedRunner
from cgl.model_io.transfers import copy_to_device
from tests.support.networks import DoublingNetwork, make_column


class OversizedNetwork(DoublingNetwork):
    """Requests more than the device's memory for any batch of more than 2 rows."""

    def forward(self, inputs):
        if len(inputs) > 2:
            total_bytes = torch.cuda.get_device_properties(inputs.device).total_memory
            torch.empty(2 * total_bytes, dtype=torch.uint8, device=inputs.device)
        return super().forward(inputs)


def test_runner_replays_one_graph_with_changing_inputs(device):
    network = DoublingNetwork()
    runner = AcceleratedRunner(network, device, "fp32", 4)
    [first] = runner(make_column(1, 2, 3))
    call_count = len(network.batch_sizes)
    [second] = runner(make_column(4, 5, 6, 7, 8))
    assert first.ravel().tolist() == [2, 4, 6]
    assert second.ravel().tolist() == [8, 10, 12, 14, 16]
    # A replay does not call the module's Python code.
    assert len(network.batch_sizes) == call_count


def test_runner_captures_one_graph_per_input_shape(device):
    runner = AcceleratedRunner(DoublingNetwork(), device, "fp32", 2)
    for length in (1, 2, 3, 4, 5, 6, 1):
        inputs = np.full((2, length, 1), length, np.float32)
        np.testing.assert_array_equal(runner(inputs)[0], 2 * inputs)


def test_runners_are_thread_safe_during_capture(device):
    runners = [AcceleratedRunner(DoublingNetwork(), device, "fp32", 4) for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda v: runners[v % 3](make_column(v))[0].item(), range(600))
    assert list(results) == list(range(0, 1200, 2))


def test_runner_halves_the_batch_size_when_out_of_memory(device):
    runner = AcceleratedRunner(OversizedNetwork(), device, "fp32", 8)
    assert runner(make_column(1, 2, 3))[0].ravel().tolist() == [2, 4, 6]
    assert runner.batch_size == 2


def test_copy_to_device_preserves_values_and_dtypes(device):
    arrays = [np.arange(200, dtype=dtype) for dtype in (np.uint8, np.int64, np.float32)]
    for tensor, expected in zip(copy_to_device(arrays, device), arrays, strict=True):
        assert tensor.device == device
        np.testing.assert_array_equal(tensor.cpu().numpy(), expected, strict=True)


def test_copy_to_device_does_not_overwrite_memory_of_queued_kernels(device):
    matrix, sums = torch.ones(4096, 4096, device=device), []
    for value in range(20):
        [tensor] = copy_to_device([np.full(1 << 20, value, np.uint8)], device)
        # The products delay the sum until after `tensor` is freed and the next copy has run.
        for _ in range(5):
            torch.mm(matrix, matrix)
        sums.append(tensor.sum())
        del tensor
    assert torch.stack(sums).tolist() == [value << 20 for value in range(20)]
