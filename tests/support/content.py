"""The content generator's conditioning and decisions, built by hand."""

from cgl.content.resolution import resolve_content
from cgl.core.box import Box
from cgl.core.size import Size
from cgl.layout.content_conditioning import Conditioning, Placement
from cgl.layout.copy_fitting import CopyFitter
from tests.support.ads import make_assets


def make_conditioning(elements, size=(1000, 1000), title="Trail runner", **keys):
    assets = make_assets(elements, **keys)
    content = resolve_content(assets.brief, Size(*size), {"title": title})
    return Conditioning(CopyFitter(content, assets))


def make_decisions(conditioning, origins):
    """Put each role of `origins` at that left and top, in one line of its default size."""
    placements = {}
    for element, size in zip(conditioning.elements, conditioning.default_sizes, strict=True):
        if element.role_name in origins:
            box = conditioning.measure_element(element, 0, size, 0.0).part.visible_box
            placements[element] = Placement(Box(*origins[element.role_name], *box.size), 0.0)
    return conditioning.encode_targets(placements, None)[1]


def get_boxes_by_role(parts):
    return {part.element.role_name: part.visible_box for part in parts}
