import pytest
from torch import nn

from cgl.config.networks import NetworkSpec
from cgl.model_io.weight_keys import get_stored_state, load_stored_state, map_weight_keys
from cgl.models.transformer import DecoderLayer


def test_map_weight_keys_renames_every_level_of_a_key():
    keys = map_weight_keys(nn.Sequential(DecoderLayer(NetworkSpec())))
    assert keys["0.cross_attention.output_projection.bias"] == "0.to_image.merge.bias"


def test_map_weight_keys_ignores_equal_names_in_other_module_types():
    network = nn.ModuleDict({"self_attention": nn.Linear(1, 1, bias=False)})
    assert map_weight_keys(network) == {"self_attention.weight": "self_attention.weight"}


def test_load_stored_state_rejects_a_missing_key():
    layer = DecoderLayer(NetworkSpec())
    state = get_stored_state(layer)
    del state["among_slots.key.bias"]
    with pytest.raises(RuntimeError, match=r"self_attention\.key\.bias"):
        load_stored_state(layer, state)
