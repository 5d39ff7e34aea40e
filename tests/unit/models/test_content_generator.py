import numpy as np
import pytest
import torch

from cgl.config.networks import ContentSpec
from cgl.models import content_encoding as columns
from cgl.models.content_generator import Ads, ContentGenerator
from tests.support.ads import LOGO, SALE_ELEMENTS, TITLE
from tests.support.content import make_conditioning


def decide_randomly(conditioning, slot_count=None, seed=0):
    """Return the decisions [S, DECISION_WIDTH] of an untrained generator."""
    torch.manual_seed(seed)
    generator = ContentGenerator(ContentSpec(width=16, heads=2, feed_forward=16), 8).eval()
    torch.nn.init.normal_(generator.position_head.weight, std=0.1)
    slots = columns.pad_slots([conditioning.slots], slot_count or len(conditioning.slots))
    ads = Ads(torch.tensor(slots)[None], torch.tensor(conditioning.build_context(None))[None, None])
    with torch.no_grad():
        encoded = generator.encode_ads(torch.randn(1, 4, 8), torch.rand(1, 2, 16, 16), ads)
        sizes = generator.predict_sizes(encoded, torch.tensor([[7]]))
        return generator.complete_decisions(encoded, *sizes)[0, 0].numpy()


def test_content_generator_ignores_padding():
    conditioning = make_conditioning(SALE_ELEMENTS)
    padded = decide_randomly(conditioning, 14)
    np.testing.assert_allclose(padded[:9], decide_randomly(conditioning), atol=1e-5)
    assert not padded[9:, columns.IS_KEPT].any()


def test_content_generator_copies_what_the_brief_fixes():
    title = TITLE | {"size": [0.5, 0.2], "align": "right"}
    conditioning = make_conditioning([title, LOGO | {"box": [0.1, 0.1, 0.2, 0.1]}])
    title, logo = decide_randomly(conditioning)
    assert title[[columns.WRAP, columns.LOG_SCALE, columns.ALIGNMENT]].tolist() == [0, 0, 2]
    assert conditioning.convert_to_pixels(*logo[columns.ANCHOR]) == pytest.approx((200, 150))


def test_content_generator_drops_optional_elements_by_priority():
    conditioning, order = (
        make_conditioning(SALE_ELEMENTS),
        ["rating", "kicker", "badge", "old_price"],
    )
    counts = set()
    for seed in range(12):
        is_kept = decide_randomly(conditioning, seed=seed)[:, columns.IS_KEPT]
        dropped = {
            e.role for e, kept in zip(conditioning.elements, is_kept, strict=True) if not kept
        }
        assert dropped == set(order[: len(dropped)])
        counts.add(len(dropped))
    assert len(counts) > 2
