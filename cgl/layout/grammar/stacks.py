"""Rules that set the copy above or below the subject."""

import contextlib

from cgl.core.box import Box
from cgl.core.content import Role
from cgl.core.size import Size
from cgl.layout import proportions as ratios
from cgl.layout.arrangements import Arrangement, Band, Side
from cgl.layout.blocks import Block, stack_blocks
from cgl.layout.composition import Composer, DoesNotFitError
from cgl.layout.free_space import find_free_boxes
from cgl.layout.grammar.frame import (
    PORTRAIT_ASPECT,
    SKYSCRAPER_ASPECT,
    Frame,
    count_lines,
    get_align,
    position_block,
    trim_box,
)


def arrange_bottom(
    title_height: float, is_centered: bool, frame: Frame, composer: Composer
) -> Arrangement:
    """The logo at the top, then the subject, then all copy."""
    box, align = frame.find_free_box(frame.bounds), get_align(composer, is_centered)
    logo = composer.stack_role(Role.LOGO, box.width, align)
    copy = _compose_band(box, title_height, align, composer, box.height - 2 * logo.height)
    band = Band(Side.BOTTOM, box.bottom - copy.height)
    parts = (
        *position_block(logo, box, align, box.top),
        *position_block(copy, box, align, band.edge),
    )
    gap = round(0.7 * composer.proportions.margin)
    region = trim_box(frame.bounds, band, gap)
    if logo.height and (is_centered or logo.width > 0.4 * box.width):
        region = trim_box(region, Band(Side.TOP, box.top + logo.height), gap)
    # Under the copy, a story's lower safe zone stays empty.
    has_empty_footer = box.bottom < 0.85 * frame.size.height
    prior = (
        0.06 * (is_centered == (frame.size.aspect < SKYSCRAPER_ASPECT)) - 0.05 * has_empty_footer
    )
    return Arrangement("bottom", parts, region, (band,), prior)


def arrange_top(
    title_height: float, is_centered: bool, frame: Frame, composer: Composer
) -> Arrangement:
    """The logo and all copy, then the subject, which may run off the bottom."""
    box, align = frame.find_free_box(frame.bounds), get_align(composer, is_centered)
    logo = composer.stack_role(Role.LOGO, box.width, align)
    gap = composer.get_gap(ratios.OFFER_GAP)
    copy = _compose_band(box, title_height, align, composer, box.height - logo.height - round(gap))
    copy = stack_blocks([(0, logo), (gap, copy)], align)
    band = Band(Side.TOP, box.top + copy.height)
    region = trim_box(frame.bounds, band, round(0.7 * composer.proportions.margin))
    return Arrangement("top", position_block(copy, box, align, box.top), region, (band,), -0.06)


def arrange_header_and_footer(
    title_height: float, is_centered: bool, frame: Frame, composer: Composer
) -> Arrangement:
    """The logo and heading, then the subject, then the offer and the legal line."""
    box, align = frame.find_free_box(frame.bounds), get_align(composer, is_centered)
    header, footer = _compose_header(box, title_height, align, composer, box.width, True)
    top, bottom = (
        Band(Side.TOP, box.top + header.height),
        Band(Side.BOTTOM, box.bottom - footer.height),
    )
    gap = round(0.8 * composer.proportions.margin)
    return Arrangement(
        "header_and_footer",
        (
            *position_block(header, box, align, box.top),
            *position_block(footer, box, align, bottom.edge),
        ),
        trim_box(trim_box(frame.bounds, top, gap), bottom, gap),
        (top, bottom),
        _get_centering_prior(frame, is_centered),
    )


def arrange_corner(title_height: float, frame: Frame, composer: Composer) -> Arrangement:
    """The heading across the top, the offer in a bottom corner and the subject in the other."""
    box, align = frame.find_free_box(frame.bounds), composer.start_align
    offer_width = round(0.36 * box.width)
    header, footer = _compose_header(box, title_height, align, composer, offer_width, False)
    if count_lines(footer) > 2:
        raise DoesNotFitError
    top = Band(Side.TOP, box.top + header.height)
    side = (
        Band(Side.RIGHT, box.right - footer.width)
        if composer.is_right_to_left
        else Band(Side.LEFT, box.left + footer.width)
    )
    gap = round(0.8 * composer.proportions.margin)
    return Arrangement(
        "corner",
        (
            *position_block(header, box, align, box.top),
            *position_block(footer, box, align, box.bottom - footer.height),
        ),
        trim_box(trim_box(frame.bounds, top, gap), side, gap),
        (top, side),
        prior=-0.15 - 0.1 * (footer.height < 0.26 * box.height),
    )


def arrange_within(box: Box, frame: Frame, composer: Composer) -> Arrangement:
    """All elements inside `box`, which is a pinned underlay."""
    inset = min(composer.proportions.margin, min(box[2:]) // 8)
    inner = frame.find_free_box(box.expand(-inset, -inset))
    logo, gap = composer.stack_role(Role.LOGO, inner.width, 0.5), composer.get_gap(ratios.BODY_GAP)
    height = inner.height - (logo.height and logo.height + round(gap))
    copy = stack_blocks([(0, logo), (gap, _compose_band(inner, 1.0, 0.5, composer, height))], 0.5)
    parts = position_block(copy, inner, 0.5, inner.top + (inner.height - copy.height) // 2)
    free_boxes = find_free_boxes(frame.bounds, [box]) or [frame.bounds]
    return Arrangement("underlay", parts, free_boxes[0])


def _compose_band(
    box: Box, title_height: float, align: float, composer: Composer, max_height: int
) -> Block:
    """Return the heading, the offer and the legal line in one block of the width of `box`."""
    legal, gap = (
        _measure_legal(box.width, align, composer),
        composer.get_gap(ratios.BODY_GAP),
    )
    limit = Size(box.width, max_height - (legal.height and legal.height + round(gap)))
    max_title_height = _get_title_height(title_height, box, composer)
    heading, offer = composer.compose_copy(limit, max_title_height, align, True, box.width)
    offer_gap = composer.get_gap(ratios.BUTTON_GAP)
    copy = stack_blocks([(0, heading), (offer_gap, offer), (0.85 * gap, legal)], align)
    if not copy.height or copy.height > max_height:
        raise DoesNotFitError
    return copy


def _compose_header(
    box: Box, title_height: float, align: float, composer: Composer, offer_width: int, is_wide: bool
) -> tuple[Block, Block]:
    """Return the logo with the heading, and the offer with the legal line."""
    logo, gap = composer.stack_role(Role.LOGO, box.width, align), composer.get_gap(ratios.OFFER_GAP)
    is_logo_beside = (
        align != 0.5 and logo.width < 0.26 * box.width and box.height < 1.25 * box.width
    )
    width = box.width - is_logo_beside * (logo.width and logo.width + round(gap))
    max_title_height = _get_title_height(title_height, box, composer)
    heading, offer = composer.compose_copy(
        Size(width, box.height), max_title_height, align, True, offer_width
    )
    if is_logo_beside and heading.height:
        header = composer.join([heading, logo], gap, 0.0, box.width)
    else:
        header = stack_blocks([(0, logo), (gap, heading)], align)
    offer = composer.compose_offer(offer_width, align, is_wide)
    legal = (
        _measure_legal(offer_width, align, composer)
        if is_wide
        else composer.stack_role(Role.LEGAL, offer_width, align)
    )
    footer = stack_blocks([(0, offer), (composer.get_gap(ratios.KICKER_GAP), legal)], align)
    if not header.height or not footer.height or header.height + footer.height > box.height:
        raise DoesNotFitError
    return header, footer


def _measure_legal(width: int, align: float, composer: Composer) -> Block:
    """Return the legal line. It extends into the margins rather than take a third line."""
    overhang = round((1.4 if align == 0.5 else 0.8) * composer.proportions.margin)
    with contextlib.suppress(DoesNotFitError):
        if count_lines(legal := composer.stack_role(Role.LEGAL, width, align)) <= 2:
            return legal
    return composer.stack_role(Role.LEGAL, width + overhang, align)


def _get_title_height(fraction: float, box: Box, composer: Composer) -> float:
    """A skyscraper's title has short lines, so it needs a fraction of the height, not the unit."""
    return fraction * max(0.85 * box.height, composer.proportions.unit)


def _get_centering_prior(frame: Frame, is_centered: bool) -> float:
    return 0.06 * (is_centered == (frame.size.aspect < PORTRAIT_ASPECT))
