import pytest
import torch

from cgl.config.networks import NetworkSpec
from cgl.core.size import Size
from cgl.models.image_encoder import ImageEncoder
from cgl.models.transformer import DecoderLayer
from tests.support.helpers import TINY


@torch.no_grad()
@pytest.mark.parametrize("pre_norm", [True, False])
def test_decoder_layer_matches_pytorch(pre_norm):
    torch.manual_seed(0)
    layer = DecoderLayer(NetworkSpec.load(**TINY, pre_norm=pre_norm))
    reference = torch.nn.TransformerDecoderLayer(
        32, 2, 64, dropout=0, batch_first=True, norm_first=pre_norm
    )
    *attentions, feed_forward = (b if pre_norm else b.block for b in layer.children())
    for block, target in zip(
        attentions, (reference.self_attn, reference.multihead_attn), strict=True
    ):
        projections = (block.query, block.key, block.value)
        target.in_proj_weight.copy_(torch.cat([linear.weight for linear in projections]))
        target.in_proj_bias.copy_(torch.cat([linear.bias for linear in projections]))
        target.out_proj.load_state_dict(block.output_projection.state_dict())
    reference.linear1, _, reference.linear2 = feed_forward.layers
    slots, memory = torch.randn(2, 5, 32), torch.randn(2, 7, 32)
    torch.testing.assert_close(layer(slots[:, None], memory)[:, 0], reference(slots, memory))


@pytest.mark.parametrize("aspect_embedding", [True, False])
def test_image_encoder_reads_the_aspect_only_with_its_embedding(aspect_embedding):
    spec = NetworkSpec.load(**TINY, aspect_embedding=aspect_embedding)
    encoder = ImageEncoder(spec, Size(64, 64), pretrained=False).eval()
    images = torch.zeros(1, 64, 64, 4, dtype=torch.uint8)
    square, wide = (encoder(images, torch.tensor([value])) for value in (0.0, 1.0))
    assert torch.equal(square, wide) != aspect_embedding


def test_network_spec_stores_an_added_option_only_if_changed():
    assert "pre_norm" not in NetworkSpec.load(pre_norm=True).model_dump()
    assert NetworkSpec.load(pre_norm=False).model_dump()["pre_norm"] is False
