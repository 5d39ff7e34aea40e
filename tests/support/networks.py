"""Small networks and random inputs for the tests of networks, runners and the training step."""

import itertools

import numpy as np
import torch

from cgl.config.networks import GeneratorSpec
from cgl.config.training import TrainSpec
from cgl.core.box import Box
from cgl.core.canvas import Canvas
from cgl.core.layout import LOGO, Element, Kind
from cgl.core.size import Size
from cgl.datasets.poster_store import build_poster_row
from cgl.model_io.model_store import GENERATOR, SALIENCY, SALIENCY_REFINER
from cgl.models.constraints import FEATURES
from cgl.training.content_gan import ContentGan
from cgl.training.examples import build_examples
from cgl.training.gan import Batch, Gan
from cgl.training.gan_trainer import move_to_device
from cgl.training.training_run import create_content_networks, create_networks
from tests.support.helpers import TINY_TRAINING

CPU = torch.device("cpu")
INFERENCE_NETWORK_NAMES = [SALIENCY, SALIENCY_REFINER, GENERATOR]


class DoublingNetwork(torch.nn.Linear):
    """Doubles [B, 1], records each batch size, and runs out of memory above `max_batch_size`."""

    def __init__(self, max_batch_size=1000):
        super().__init__(1, 1, bias=False)
        torch.nn.init.constant_(self.weight, 2)
        self.max_batch_size, self.batch_sizes = max_batch_size, []

    def forward(self, inputs):
        self.batch_sizes.append(len(inputs))
        if len(inputs) > self.max_batch_size:
            raise torch.OutOfMemoryError
        return super().forward(inputs)


def make_column(*values):
    return np.array(values, np.float32)[:, None]


def load_tiny_spec(**overrides):
    return TrainSpec.load(**TINY_TRAINING | overrides)


def make_generator_inputs(spec, batch_size=2, layout_count=3, seed=0):
    """Return random images, log aspects, empty constraints and noise."""
    torch.manual_seed(seed)
    width, height = spec.input_size
    return (
        torch.randint(256, (batch_size, height, width, 4), dtype=torch.uint8),
        torch.randn(batch_size),
        torch.zeros(batch_size, layout_count, spec.slots, FEATURES),
        torch.randn(batch_size, layout_count, spec.noise_width),
    )


def make_network_inputs(stored, batch_size=2, seed=0):
    """Return random NumPy inputs for any stored inference network."""
    if stored.name != GENERATOR:
        shape = (batch_size, stored.settings["side"], stored.settings["side"], 3)
        return [np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)]
    inputs = make_generator_inputs(GeneratorSpec.load(**stored.settings), batch_size, 5, seed)
    inputs[2][:, 1, 8, LOGO] = 1
    return [tensor.numpy() for tensor in inputs]


def make_examples(spec):
    """Return a batch of four noise images, each with its own layout."""
    rng, size, rows = np.random.default_rng(0), Size(200, 200), []
    for index in range(4):
        pixels = rng.integers(256, size=(64, 64, 3), dtype=np.uint8)
        canvas = Canvas(size, Box(0, 0, *size), pixels, rng.random((64, 64), np.float32))
        layout = (
            Element(Kind.UNDERLAY, 10, 30 * index, 180, 50),
            Element(Kind.TEXT, 20, 30 * index + 10, 160, 30),
            Element(Kind.LOGO, 10 + 40 * index, 170, 40, 20),
        )
        rows.append(build_poster_row(str(index), canvas, [layout]))
    return build_examples(rows, spec, rng)


def create_tiny_gan(device=CPU, **overrides):
    """Return a seeded `Gan` and one batch, both on `device`."""
    spec = load_tiny_spec(**overrides)
    networks = create_networks(spec, load_initial_weights=True)
    move_to_device(networks, device, use_compile=False)
    return Gan(spec, *networks), Batch.from_examples(make_examples(spec), device)


def create_content_gan(device=CPU, **overrides):
    """Return a seeded `ContentGan`, its networks and one step's inputs, all on `device`."""
    spec = load_tiny_spec(transfer_share=0, **overrides)
    free_networks = create_networks(spec, load_initial_weights=True)
    move_to_device(free_networks, device, use_compile=False)
    networks = create_content_networks(spec, load_initial_weights=True)
    torch.nn.ModuleList(networks).to(device)
    batch = Batch.from_examples(make_examples(spec), device)
    gan = ContentGan(spec, free_networks[0].encoder, *networks)
    return gan, networks, (batch.images, batch.log_aspects, batch.content)


def stream_in_process(loader, step_ranges):
    return itertools.chain.from_iterable(map(loader.load_examples, step_ranges))
