"""The mapping between module attribute names and the weight keys of format version 1.

Model files, ONNX initializers and checkpoints are read and written with the stored keys.
"""

from collections.abc import Mapping

from torch import Tensor, nn

from cgl.models.generator import Generator
from cgl.models.image_encoder import ImageEncoder
from cgl.models.latent import Latent
from cgl.models.saliency import SelfAttentionBlock
from cgl.models.transformer import Attention, DecoderLayer

# By module type, so that an equal attribute name inside a timm backbone is not affected.
_STORED_NAMES: dict[type[nn.Module], dict[str, str]] = {
    Attention: {"output_projection": "merge"},
    DecoderLayer: {"self_attention": "among_slots", "cross_attention": "to_image"},
    Generator: {"constraint_embedding": "given"},
    ImageEncoder: {"aspect_embedding": "shape"},
    Latent: {
        "constraint_embedding": "given",
        "query_projection": "to_slots",
        "token_projection": "squeeze",
    },
    SelfAttentionBlock: {"qkv_projection": "project", "output_projection": "merge"},
}


def map_weight_keys(network: nn.Module) -> dict[str, str]:
    """Return the stored key for each key of `network.state_dict()`."""
    stored_keys = {}
    for key in network.state_dict():
        *path, tensor_name = key.split(".")
        module, stored_path = network, []
        for name in path:
            stored_path.append(_STORED_NAMES.get(type(module), {}).get(name, name))
            module = module.get_submodule(name)
        stored_keys[key] = ".".join([*stored_path, tensor_name])
    return stored_keys


def get_stored_state(network: nn.Module) -> dict[str, Tensor]:
    """Return the state of `network` under its stored keys."""
    stored_keys = map_weight_keys(network)
    return {stored_keys[key]: tensor for key, tensor in network.state_dict().items()}


def load_stored_state(network: nn.Module, state: Mapping[str, Tensor]) -> None:
    """Load `state`, which has stored keys. A missing or unknown key raises RuntimeError."""
    module_keys = {stored: key for key, stored in map_weight_keys(network).items()}
    network.load_state_dict({module_keys.get(key, key): tensor for key, tensor in state.items()})
