from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from cgl.errors import CglError
from cgl.model_io.accelerated import AcceleratedRunner
from tests.support.networks import CPU, DoublingNetwork, make_column


def test_runner_pads_every_batch_to_one_size():
    network = DoublingNetwork()
    runner = AcceleratedRunner(network, CPU, "auto", 4)
    assert runner(make_column(1, 2, 3, 4, 5, 6))[0].ravel().tolist() == [2, 4, 6, 8, 10, 12]
    assert runner(make_column(7))[0].tolist() == [[14]]
    assert network.batch_sizes == [4, 4, 4]


def test_runner_halves_the_batch_size_when_out_of_memory():
    network = DoublingNetwork(max_batch_size=3)
    runner = AcceleratedRunner(network, CPU, "auto", 8)
    assert runner(make_column(1, 2, 3))[0].ravel().tolist() == [2, 4, 6]
    assert (network.batch_sizes, runner.batch_size) == ([8, 4, 2, 2], 2)


def test_runner_raises_when_one_row_is_out_of_memory():
    with pytest.raises(CglError, match="out of memory at batch size 1"):
        AcceleratedRunner(DoublingNetwork(max_batch_size=0), CPU, "auto", 4)(make_column(1))


@pytest.mark.parametrize(("precision", "expected"), [("bf16", 512), ("fp32", 514), ("auto", 514)])
def test_runner_applies_the_precision(precision, expected):
    [output] = AcceleratedRunner(DoublingNetwork(), CPU, precision, 4)(make_column(257))
    assert (output.item(), output.dtype) == (expected, np.float32)


def test_runner_is_thread_safe():
    runner = AcceleratedRunner(DoublingNetwork(), CPU, "auto", 4)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda value: runner(make_column(value))[0].item(), range(400))
    assert list(results) == list(range(0, 800, 2))


def test_runner_reports_a_device_failure_as_an_error_of_the_job():
    network = DoublingNetwork()
    network.register_forward_hook(lambda *_: torch.ones(2) + torch.ones(3))
    with pytest.raises(CglError, match="a network failed on the device cpu: The size of tensor"):
        AcceleratedRunner(network, CPU, "auto", 4)(make_column(1))
