"""The bundled model on CUDA against the CPU."""

import numpy as np
import pytest

import cgl
from cgl.inference.device_agreement import MIN_AGREEMENT, measure_agreement
from cgl.model_io.export import load_inference_network
from cgl.model_io.model_store import GENERATOR, read_network
from cgl.model_io.runners import create_cuda_runner
from cgl.model_io.torch_runner import TorchRunner
from tests.support.networks import INFERENCE_NETWORK_NAMES, make_network_inputs


def measure_catalog_agreement(cuda_designer, cpu_designer, catalog):
    photos = sorted(catalog.iterdir())
    results = [(photo, cuda_designer.design(photo, raw=True)) for photo in photos]
    return measure_agreement(results, cpu_designer)


@pytest.mark.parametrize("name", INFERENCE_NETWORK_NAMES)
def test_cuda_runner_matches_the_cpu_on_successive_batches(name):
    stored = read_network("starter", name)
    cuda_runner = create_cuda_runner(stored, "fp32")
    cpu_runner = TorchRunner(load_inference_network(stored))
    for seed, batch_size in enumerate((3, 1, 2)):
        inputs = make_network_inputs(stored, batch_size, seed)
        for actual, expected in zip(cuda_runner(*inputs), cpu_runner(*inputs), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=5e-3)


def test_designer_on_cuda_agrees_with_the_cpu(designer, catalog):
    agreement = measure_catalog_agreement(cgl.Designer(device="cuda"), designer, catalog)
    assert agreement >= MIN_AGREEMENT


def test_designer_on_cuda_disagrees_when_boxes_are_shifted(designer, catalog):
    def create_faulty_runner(stored):
        runner = create_cuda_runner(stored)

        def shift_boxes(*inputs):
            logits, boxes = runner(*inputs)
            return [logits, boxes + np.float32([0.05, 0, 0, 0])]

        return shift_boxes if stored.name == GENERATOR else runner

    faulty_designer = cgl.Designer(opener=create_faulty_runner)
    assert measure_catalog_agreement(faulty_designer, designer, catalog) < 0.1


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_saliency_on_cuda_is_close_to_the_cpu(designer, catalog, precision):
    cuda_designer = cgl.Designer(device="cuda", precision=precision)
    for photo in sorted(catalog.iterdir()):
        assert np.abs(cuda_designer.saliency(photo) - designer.saliency(photo)).mean() < 0.01
