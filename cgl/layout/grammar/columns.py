"""Rules that set the copy in a column beside the subject."""

from cgl.core.content import Role
from cgl.core.size import Size
from cgl.layout import proportions as ratios
from cgl.layout.arrangements import Arrangement, Band, Side
from cgl.layout.blocks import EMPTY_BLOCK, Part, stack_blocks
from cgl.layout.composition import Composer, DoesNotFitError
from cgl.layout.grammar.frame import (
    Frame,
    align_horizontally,
    count_lines,
    get_align,
    position_block,
    trim_box,
)


def arrange_column(
    fraction: float, is_leading: bool, frame: Frame, composer: Composer
) -> Arrangement:
    """The logo, copy and legal line in a column of `fraction` of the width, beside the subject."""
    size, bounds, margin = frame.size, frame.bounds, composer.proportions.margin
    is_left, align = is_leading != composer.is_right_to_left, get_align(composer, False)
    width = round(fraction * (bounds.width + 2 * margin)) - margin
    column = frame.find_free_box(align_horizontally(bounds, width, float(not is_left)))
    gap, parts, footer_top = round(composer.get_gap(ratios.OFFER_GAP)), list[Part](), None
    try:
        legal = composer.stack_role(Role.LEGAL, column.width, align)
        if count_lines(legal) > 2:
            raise DoesNotFitError
    except DoesNotFitError:
        row = frame.find_free_box(bounds)
        footer, legal = composer.stack_role(Role.LEGAL, row.width, 0.5), EMPTY_BLOCK
        padding = max(3, round(0.3 * margin))
        bottom = row.bottom + (margin - padding) * (row.bottom + margin == size.height)
        parts += position_block(footer, row, 0.5, bottom - footer.height)
        footer_top = bottom - footer.height - padding
        bottom = min(column.bottom, footer_top - round(0.8 * margin))
        column = column._replace(height=bottom - column.top)
    logo = composer.stack_role(Role.LOGO, column.width, align)
    top = column.top + (logo.height and logo.height + round(1.1 * gap))
    bottom = column.bottom - (legal.height and legal.height + round(0.7 * gap))
    is_wide = column.width > 0.8 * column.height
    limit = Size(column.width, bottom - top)
    max_title_height = (0.55 if column.width > 1.5 * column.height else 0.42) * column.height
    heading, offer = composer.compose_copy(limit, max_title_height, align, is_wide, column.width)
    copy = stack_blocks([(0, heading), (gap, offer)], align)
    if not copy.height or copy.height > bottom - top:
        raise DoesNotFitError
    width = max(copy.width, logo.width, legal.width, min(column.width, round(0.28 * size.width)))
    column = align_horizontally(column, width, float(not is_left))
    centered_top = column.top + (column.height - copy.height) // 2
    copy_top = top + (bottom - top - copy.height) // 2
    if not legal.height or not logo.height:
        copy_top = min(max(centered_top, top), bottom - copy.height)
    parts += position_block(logo, column, align, column.top)
    parts += position_block(copy, column, align, copy_top)
    parts += position_block(legal, column, align, column.bottom - legal.height)
    band = Band(Side.LEFT, column.right) if is_left else Band(Side.RIGHT, column.left)
    region = trim_box(bounds, band, round(0.8 * margin))
    if footer_top:
        region = trim_box(region, Band(Side.BOTTOM, footer_top), margin // 2)
    name, prior = ("leading_column", 0.0) if is_leading else ("trailing_column", -0.05)
    return Arrangement(name, tuple(parts), region, (band,), prior, footer_top=footer_top)


def arrange_column_and_footer(fraction: float, frame: Frame, composer: Composer) -> Arrangement:
    """The logo and heading in a column of `fraction` of the width, and the offer under both.

    A figure that is cropped at the bottom ends at the offer's panel, above a story's controls.
    """
    box, align = frame.find_free_box(frame.bounds), get_align(composer, False)
    margin, gap = composer.proportions.margin, composer.get_gap(ratios.OFFER_GAP)
    width = round(fraction * (box.width + 2 * margin)) - margin
    logo = composer.stack_role(Role.LOGO, width, align)
    title = composer.set_title(Size(width, round(0.36 * box.height)), align)
    heading = composer.compose_heading(title, width, align, False)
    offer = composer.compose_offer(box.width, align, True)
    legal = composer.stack_role(Role.LEGAL, box.width, align)
    footer = stack_blocks([(0, offer), (composer.get_gap(ratios.BODY_GAP), legal)], align)
    bottom = Band(Side.BOTTOM, box.bottom - footer.height)
    column = align_horizontally(trim_box(box, bottom, 2 * margin), width, composer.start_align)
    top = column.top + (logo.height and logo.height + round(gap))
    slack = column.bottom - top - heading.height
    if not heading.height or not offer.height or slack < 0:
        raise DoesNotFitError
    width = max(heading.width, logo.width)
    side = (
        Band(Side.RIGHT, box.right - width)
        if composer.is_right_to_left
        else Band(Side.LEFT, box.left + width)
    )
    parts = (
        *position_block(logo, column, align, column.top),
        *position_block(heading, column, align, top + round(0.4 * slack)),
        *position_block(footer, box, align, bottom.edge),
    )
    region = trim_box(trim_box(frame.bounds, side, round(0.6 * margin)), bottom, margin)
    return Arrangement("column_and_footer", parts, region, (side, bottom), 0.12)
