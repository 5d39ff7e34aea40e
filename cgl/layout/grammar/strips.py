"""The rule for low, wide banners."""

from cgl.core.content import Role
from cgl.core.size import Size
from cgl.layout.arrangements import Arrangement, Band, Side
from cgl.layout.blocks import EMPTY_BLOCK, Block, Part, stack_blocks
from cgl.layout.composition import Composer, DoesNotFitError
from cgl.layout.grammar.frame import (
    Frame,
    align_horizontally,
    intersect_band,
    position_block,
    trim_box,
)


def arrange_strip(
    region_aspect: float,
    is_logo_stacked: bool,
    is_price_stacked: bool,
    has_footer: bool,
    frame: Frame,
    composer: Composer,
) -> Arrangement:
    """One row: the subject, the heading, the prices, the button and the logo.

    Args:
        region_aspect: The width of the subject's region, in canvas heights.
        is_logo_stacked: Whether the logo is above the button, not after it.
        is_price_stacked: Whether the prices are under the heading, not after it.
        has_footer: Whether the legal line runs along the whole bottom edge.
    """
    size, margin, align = frame.size, composer.proportions.margin, composer.start_align
    region_width = round(region_aspect * size.height)
    region = align_horizontally(frame.bounds.expand(margin // 2, 0), region_width, align)
    band = (
        Band(Side.LEFT, region.left - margin) if align else Band(Side.RIGHT, region.right + margin)
    )
    box = frame.find_free_box(intersect_band(frame.bounds, band))
    gap, row_gap = round(1.25 * margin), max(3, int(0.07 * size.height))
    footer_parts, footer_top = tuple[Part, ...](), None
    if has_footer:
        row_box = frame.find_free_box(frame.bounds)
        footer = composer.stack_role(Role.LEGAL, row_box.width, 0.5)
        if not footer.height:
            raise DoesNotFitError
        is_at_edge = size.height - row_box.bottom <= margin
        top = (size.height - 2 if is_at_edge else row_box.bottom) - footer.height
        footer_parts, footer_top = position_block(footer, row_box, 0.5, top), top - 1
        composer.elements = [e for e in composer.elements if e.role is not Role.LEGAL]
        box, region = (
            trim_box(b.expand(0, 2 * (b.top <= margin)), Band(Side.BOTTOM, footer_top), 2)
            for b in (box, region)
        )

    def compose_actions() -> Block:
        button = composer.stack_role(Role.CTA, box.width // 2, 0.5)
        logo = composer.stack_role(Role.LOGO, box.width // 4, 0.5)
        if is_logo_stacked:
            return stack_blocks([(0, logo), (row_gap, button)], 0.5)
        return composer.join([button, logo], gap, 0.5)

    def compose_prices() -> Block:
        if is_price_stacked:
            return composer.compose_prices(box.width // 2, align)
        roles = (Role.OLD_PRICE, Role.PRICE)
        blocks = (composer.stack_role(role, box.width // 3, 0.5) for role in roles)
        return stack_blocks(((row_gap, block) for block in blocks), 1 - align)

    badges = [element for element in composer.elements if element.role is Role.BADGE]
    sticker = badges and composer.typesetter.measure_sticker(badges[0], round(0.7 * box.height))
    if sticker:
        composer.elements = [element for element in composer.elements if element is not badges[0]]
    sticker, actions, prices = sticker or EMPTY_BLOCK, compose_actions(), compose_prices()
    width = box.width - (actions.width and actions.width + gap)
    legal = composer.stack_role(Role.LEGAL, width, align)
    height = box.height - (legal.height and legal.height + row_gap)
    offer = composer.join([sticker, EMPTY_BLOCK if is_price_stacked else prices], 0.8 * gap, 0.5)
    title_width = width - (offer.width and offer.width + gap)
    title_height = (
        height + 1 - composer.compose_heading(Block(1, 1), title_width, align, True).height
    )
    title_height -= is_price_stacked * (prices.height and prices.height + row_gap)
    title = composer.set_title(Size(title_width, title_height), align, 0.36 * size.height)
    heading = composer.compose_heading(title, title_width, align, True)
    # The title's size limits that of the prices.
    prices = compose_prices()
    if is_price_stacked:
        heading = stack_blocks([(0, heading), (row_gap, prices)], align)
    else:
        offer = composer.join([sticker, prices], 0.8 * gap, 0.5)
    if legal.width <= title_width:
        heading, legal = stack_blocks([(0, heading), (1.3 * row_gap, legal)], align), EMPTY_BLOCK
    copy = stack_blocks(
        [(0, composer.join([heading, offer], gap, 0.5, width)), (row_gap, legal)], align
    )
    row = composer.join([copy._replace(descent=0), actions], gap, 0.5, box.width)
    if not row.height or row.height > box.height or row.width > box.width:
        raise DoesNotFitError
    parts = position_block(row, box, align, box.top + (box.height - row.height) // 2)
    # A short heading leaves a hole in the row. A legal line under the prices pushes them off
    # the center line.
    slack = (width - heading.width - offer.width - gap) / size.width
    prior = (
        -0.8 * slack - 0.1 * is_price_stacked - 0.04 * is_logo_stacked - 0.3 * bool(legal.height)
    )
    return Arrangement("strip", parts + footer_parts, region, (band,), prior, footer_top=footer_top)
