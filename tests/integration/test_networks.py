"""The bundled and the paper's networks on the CPU, in PyTorch and in ONNX Runtime."""

from functools import partial

import numpy as np
import pytest
import torch

import cgl
from cgl.config.networks import GeneratorSpec, NetworkSpec
from cgl.config.training import TrainSpec
from cgl.model_io.export import load_inference_network, load_weights, store_discriminator
from cgl.model_io.model_store import DISCRIMINATOR, SALIENCY_REFINER, read_network
from cgl.model_io.runners import OnnxRunner
from cgl.model_io.torch_runner import TorchRunner
from cgl.model_io.weight_keys import get_stored_state
from cgl.models.discriminator import Discriminator, encode_prediction
from cgl.models.generator import Generator
from cgl.models.latent import Flow
from tests.support.helpers import ROOT, create_accelerated_cpu_runner
from tests.support.host_sync import HostSyncCounter
from tests.support.networks import (
    INFERENCE_NETWORK_NAMES,
    make_generator_inputs,
    make_network_inputs,
)


@pytest.fixture(scope="module", params=INFERENCE_NETWORK_NAMES)
def stored(request):
    return read_network("starter", request.param)


@pytest.fixture(scope="module")
def network(stored):
    return load_inference_network(stored)


def test_bundled_network_keeps_its_stored_keys(stored, network):
    expected_keys = {key for key in stored.decode_weights() if not key.endswith(".weight_scale")}
    assert get_stored_state(network).keys() == expected_keys


def test_bundled_discriminator_round_trips_its_weights():
    stored = read_network("starter", DISCRIMINATOR)
    network = Discriminator(NetworkSpec.load(**stored.settings), GeneratorSpec().input_size)
    load_weights(network, stored)
    actual = store_discriminator(network, NetworkSpec.load(**stored.settings)).decode_weights()
    assert actual.keys() == stored.decode_weights().keys()
    for key, expected in stored.decode_weights().items():
        np.testing.assert_allclose(actual[key], expected, rtol=1e-6)


def test_bundled_network_matches_its_onnx_graph(stored, network):
    inputs = make_network_inputs(stored)
    for actual, expected in zip(
        TorchRunner(network)(*inputs), OnnxRunner(stored)(*inputs), strict=True
    ):
        if stored.name == SALIENCY_REFINER:
            # Only the ONNX graph also quantizes its activations.
            assert np.abs(actual - expected).mean() < 0.15 * np.abs(expected).mean()
        else:
            np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_bundled_network_is_safe_for_cuda_graph_capture(stored, network):
    inputs = list(map(torch.from_numpy, make_network_inputs(stored, batch_size=1)))
    # `lift_fresh` creates a tensor from host data.
    with torch.no_grad(), HostSyncCounter("lift_fresh") as counter:
        network(*inputs)
        assert counter.count == 0
        torch.tensor(1.0).item()
    assert counter.count == 2


def test_bundled_saliency_in_bf16_is_close_to_fp32(designer, catalog):
    bf16_designer = cgl.Designer(opener=partial(create_accelerated_cpu_runner, precision="bf16"))
    expected, actual = (d.saliency(catalog / "camera.jpg") for d in (designer, bf16_designer))
    assert 0 < np.abs(actual - expected).mean() < 0.01


@torch.no_grad()
def test_paper_networks_have_the_published_shapes():
    spec = TrainSpec.load(ROOT / "jobs/train-paper.toml")
    generator = Generator(spec.generator).eval()
    discriminator = Discriminator(spec.discriminator, spec.generator.input_size).eval()
    images, log_aspects, constraints, noise = make_generator_inputs(spec.generator, batch_size=1)
    assert generator.encoder.backbone.conv1.weight.shape == (64, 4, 7, 7)
    assert generator.encoder.backbone.feature_info.channels() == [1024, 2048]
    assert generator.encoder(images, log_aspects).shape == (1, 22 * 15, 256)
    assert (len(generator.encoder.layers), len(generator.decoder)) == (6, 6)
    assert (len(discriminator.encoder.layers), len(discriminator.decoder)) == (4, 4)
    assert discriminator.encoder.backbone.feature_info.channels() == [256, 512]
    prediction = generator(images, log_aspects, constraints, noise).layer_outputs[-1]
    assert (prediction.logits.shape, prediction.boxes.shape) == ((1, 3, 10, 5), (1, 3, 10, 4))
    scores, _ = discriminator(images, log_aspects, constraints, encode_prediction(prediction))
    assert scores.shape == (1, 3)


def test_flow_learns_two_separate_modes():
    torch.manual_seed(0)
    flow, context = Flow(latent_width=1), torch.zeros(64, 256)
    optimizer = torch.optim.Adam(flow.parameters(), 1e-3)
    for _ in range(200):
        optimizer.zero_grad()
        flow.compute_loss(context, torch.randn(64, 1).sign()).backward()
        optimizer.step()
    points = flow(context, torch.randn(64, 1))
    assert (points.abs() > 0.6).float().mean() > 0.85
    assert 0.25 < (points > 0).float().mean() < 0.75
