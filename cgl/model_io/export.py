"""Converts PyTorch networks to stored networks, and back."""

import copy

import safetensors.torch
import torch
from torch import nn

from cgl.config.networks import GeneratorSpec, NetworkSpec
from cgl.model_io.model_store import (
    CONTENT_DISCRIMINATOR,
    CONTENT_GENERATOR,
    DISCRIMINATOR,
    GENERATOR,
    SALIENCY,
    SALIENCY_REFINER,
    StoredNetwork,
)
from cgl.model_io.onnx_export import export_graph
from cgl.model_io.quantization import dequantize_weights, quantize_for_export, quantize_kernels
from cgl.model_io.weight_keys import get_stored_state, load_stored_state
from cgl.models import content_encoding as columns
from cgl.models.constraints import FEATURES
from cgl.models.content_discriminator import ContentDiscriminator
from cgl.models.content_generator import ContentGenerator, ContentSampler
from cgl.models.discriminator import Discriminator
from cgl.models.generator import Generator, Sampler
from cgl.models.saliency import SaliencyModelBase, SaliencyNetwork
from cgl.models.saliency_refiner import SaliencyRefiner


def store_saliency(network: SaliencyModelBase, side: int, name: str = SALIENCY) -> StoredNetwork:
    """Serialize `network` for inputs of `side` x `side` pixels, under the file stem `name`."""
    example = (torch.zeros(1, side, side, 3, dtype=torch.uint8),)
    return StoredNetwork(
        name, {"side": side}, _encode_weights(network), *export_graph(network, example)
    )


def store_saliency_refiner(network: SaliencyRefiner, side: int) -> StoredNetwork:
    """Like `store_saliency`, with the transformer's matrices quantized to 8 bits."""
    network = copy.deepcopy(network)
    quantize_for_export(network.transformer.blocks)
    return store_saliency(network, side, SALIENCY_REFINER)


def store_generator(generator: Generator) -> StoredNetwork:
    spec, sampler = generator.spec, Sampler(generator)
    example = (
        torch.zeros(1, spec.input_size.height, spec.input_size.width, 4, dtype=torch.uint8),
        torch.zeros(1),
        torch.zeros(1, 3, spec.slots, FEATURES),
        torch.zeros(1, 3, spec.noise_width),
    )
    sample_axis = {1: torch.export.Dim("samples")}
    graph = export_graph(sampler, example, (None, None, sample_axis, sample_axis))
    return StoredNetwork(GENERATOR, spec.model_dump(mode="json"), _encode_weights(sampler), *graph)


def store_discriminator(discriminator: Discriminator, spec: NetworkSpec) -> StoredNetwork:
    """Its kernels are stored in 8 bits, since it only initializes fine-tuning."""
    weights = _encode_weights(discriminator, has_8_bit_kernels=True)
    return StoredNetwork(DISCRIMINATOR, spec.model_dump(mode="json"), weights)


def store_content_networks(
    generator: Generator, content: ContentGenerator, discriminator: ContentDiscriminator
) -> list[StoredNetwork]:
    """Serialize both. The graph includes the image encoder of `generator`, without its weights."""
    width, height = generator.spec.input_size
    example = (
        torch.zeros(1, height, width, 4, dtype=torch.uint8),
        torch.zeros(1),
        torch.ones(1, 3, 5, columns.SLOT_WIDTH),
        torch.ones(1, 3, columns.CONTEXT_WIDTH),
        torch.zeros(1, 3, columns.PLAN_COUNT),
        torch.zeros(1, 7, 2, dtype=torch.int64),
    )
    ads, slots, samples = (torch.export.Dim(name) for name in ("ads", "slots", "samples"))
    dynamic_shapes = (None, None, {1: ads, 2: slots}, {1: ads}, {1: ads}, {1: samples})
    graph = export_graph(ContentSampler(generator.encoder, content), example, dynamic_shapes)
    settings = content.spec.model_dump(mode="json")
    weights = _encode_weights(nn.ModuleDict({"content": content}))
    return [
        StoredNetwork(CONTENT_GENERATOR, settings, weights, *graph),
        StoredNetwork(CONTENT_DISCRIMINATOR, {}, _encode_weights(discriminator)),
    ]


def load_weights(network: nn.Module, stored: StoredNetwork) -> None:
    load_stored_state(network, dequantize_weights(safetensors.torch.load(stored.weights)))


def load_inference_network(stored: StoredNetwork) -> nn.Module:
    """Return the PyTorch module, in evaluation mode, that is equivalent to `stored.graph`."""
    network: nn.Module
    if stored.name == SALIENCY:
        network = SaliencyNetwork()
    elif stored.name == SALIENCY_REFINER:
        network = SaliencyRefiner()
    else:
        network = Sampler(Generator(GeneratorSpec.load(**stored.settings)))
    load_weights(network, stored)
    return network.eval()


def _encode_weights(network: nn.Module, has_8_bit_kernels: bool = False) -> bytes:
    """Store matrices and kernels as float16. Batch norm statistics can exceed its range."""
    weights = {key: tensor.cpu().contiguous() for key, tensor in get_stored_state(network).items()}
    weights = quantize_kernels(weights) if has_8_bit_kernels else weights
    float16_weights = {
        key: tensor.half()
        for key, tensor in weights.items()
        if tensor.ndim > 1 and tensor.is_floating_point() and not key.endswith("_scale")
    }
    return safetensors.torch.save(weights | float16_weights)
