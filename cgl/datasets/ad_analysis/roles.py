"""Assigns a role to each text block of an ad."""

from collections.abc import Sequence

from cgl.core.content import Role
from cgl.core.size import Size
from cgl.datasets.ad_analysis import text_patterns as patterns
from cgl.datasets.ad_analysis.blocks import TextBlock

_MAX_CTA_WORD_COUNT = 5
_MAX_BADGE_WORD_COUNT = 4
_MAX_BADGE_ASPECT = 1.6
_MAX_BUTTON_HEIGHT_EM = 6
_MAX_KICKER_WORD_COUNT = 8
_LEGAL_EDGE_FRACTION = 0.1
_MAX_LEGAL_FONT_FRACTION = 0.025


def assign_roles(blocks: Sequence[TextBlock], size: Size) -> list[Role]:
    """Return the role of each of `blocks`, in an image of `size`. At most one is the title."""
    roles = [recognize_role(block, blocks) for block in blocks]
    title_index = _select_title(blocks, roles)
    if title_index is not None:
        roles[title_index] = Role.TITLE
    price_indices = [index for index, role in enumerate(roles) if role is Role.PRICE]
    if len(price_indices) == 2 and Role.OLD_PRICE not in roles:
        smaller, larger = sorted(price_indices, key=lambda index: blocks[index].font_size)
        is_adjacent = (
            blocks[larger]
            .box.expand(*[blocks[larger].box.height] * 2)
            .intersects(blocks[smaller].box)
        )
        amounts = [patterns.parse_amount(blocks[index].text) for index in (smaller, larger)]
        if is_adjacent and amounts[0] > amounts[1]:
            roles[smaller] = Role.OLD_PRICE
    title = None if title_index is None else blocks[title_index]
    return [
        role or _infer_from_position(block, title, size)
        for block, role in zip(blocks, roles, strict=True)
    ]


def recognize_role(block: TextBlock, blocks: Sequence[TextBlock]) -> Role | None:
    """Return the role that the text or the underlay of `block`, one of `blocks`, indicates."""
    text, word_count = block.text, patterns.count_words(block.text)
    if patterns.is_price(text):
        return Role.OLD_PRICE if block.lines[0].is_struck else Role.PRICE
    if patterns.RATING.fullmatch(text):
        return Role.RATING
    if patterns.SMALL_PRINT.search(text):
        return Role.LEGAL
    if _is_call_to_action(block):
        return Role.CTA
    underlay = block.underlay
    if underlay is None or sum(other.underlay == underlay for other in blocks) > 1:
        return None
    if patterns.DISCOUNT.fullmatch(text) or (
        underlay.size.aspect < _MAX_BADGE_ASPECT and word_count <= _MAX_BADGE_WORD_COUNT
    ):
        return Role.BADGE
    is_button = _is_short(block) and underlay.height < _MAX_BUTTON_HEIGHT_EM * block.font_size
    # A label above an explicit call to action is a kicker. Beside one, it is a second button.
    is_label = any(
        other.box.top > underlay.bottom and _is_call_to_action(other) for other in blocks
    )
    return Role.CTA if is_button and not is_label else None


def _is_short(block: TextBlock) -> bool:
    return len(block.lines) == 1 and patterns.count_words(block.text) <= _MAX_CTA_WORD_COUNT


def _is_call_to_action(block: TextBlock) -> bool:
    return _is_short(block) and bool(patterns.CALL_TO_ACTION.match(block.text))


def _select_title(blocks: Sequence[TextBlock], roles: Sequence[Role | None]) -> int | None:
    """Return the index of the most prominent block. One with another role must stand out more."""

    def compute_prominence(index: int) -> float:
        block = blocks[index]
        prominence = block.font_size * min(len(block.text), 20) ** 0.3
        if roles[index] is None:
            return prominence
        return prominence * (0.5 if block.underlay else 0.8)

    eligible_roles = (None, Role.CTA, Role.LEGAL)
    indices = (index for index, role in enumerate(roles) if role in eligible_roles)
    return max(indices, key=compute_prominence, default=None)


def _infer_from_position(block: TextBlock, title: TextBlock | None, size: Size) -> Role:
    is_above_title = title is not None and block.box.center[1] < title.box.top
    if patterns.DISCOUNT.fullmatch(block.text) and not is_above_title:
        return Role.BADGE
    if is_above_title and patterns.count_words(block.text) <= _MAX_KICKER_WORD_COUNT:
        return Role.KICKER
    is_at_bottom = block.box.bottom > (1 - _LEGAL_EDGE_FRACTION) * size.height
    is_small = block.font_size < _MAX_LEGAL_FONT_FRACTION * min(size)
    return Role.LEGAL if is_at_bottom and is_small else Role.BODY
