"""Selects the rules that suit a canvas."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

from cgl.core.size import Size
from cgl.layout.arrangements import Arrangement
from cgl.layout.composition import Composer
from cgl.layout.grammar.columns import arrange_column, arrange_column_and_footer
from cgl.layout.grammar.frame import (
    LANDSCAPE_ASPECT,
    PORTRAIT_ASPECT,
    SKYSCRAPER_ASPECT,
    Frame,
)
from cgl.layout.grammar.stacks import (
    arrange_bottom,
    arrange_corner,
    arrange_header_and_footer,
    arrange_top,
)
from cgl.layout.grammar.strips import arrange_strip

_MIN_WIDE_STRIP = 600

type ArrangementRule = Callable[[Frame, Composer], Arrangement]


def iterate_rules(size: Size, is_strip: bool, has_fixed_photo: bool) -> Iterator[ArrangementRule]:
    """Yield the rules that suit a canvas. A fixed photo needs more sizes of copy to choose from."""
    if is_strip:
        for region_aspect in (0.95, 1.3, 1.9):
            for is_logo_stacked, is_price_stacked in ((False, False), (True, False), (True, True)):
                yield partial(
                    arrange_strip, region_aspect, is_logo_stacked, is_price_stacked, False
                )
        if size.width < _MIN_WIDE_STRIP:
            for is_logo_stacked, has_footer in itertools.product((False, True), repeat=2):
                yield partial(arrange_strip, 0.8, is_logo_stacked, True, has_footer)
        return
    is_landscape = size.aspect > LANDSCAPE_ASPECT
    if size.aspect > SKYSCRAPER_ASPECT:
        fractions = (0.43, 0.53) if size.aspect > PORTRAIT_ASPECT else (0.5,)
        for fraction in (0.26, 0.34, *fractions) if has_fixed_photo else fractions:
            yield partial(arrange_column, fraction, True)
            yield partial(arrange_column, fraction, False)
    if is_landscape and not has_fixed_photo:
        return
    for title_height in (0.08, 0.13, 0.19) if has_fixed_photo else (0.18,):
        for is_centered in (False, True):
            yield partial(arrange_bottom, title_height, is_centered)
            yield partial(arrange_header_and_footer, title_height, is_centered)
        yield partial(arrange_top, title_height, size.aspect < SKYSCRAPER_ASPECT)
    if size.aspect > SKYSCRAPER_ASPECT:
        yield partial(arrange_corner, 0.2)
    if SKYSCRAPER_ASPECT < size.aspect < PORTRAIT_ASPECT:
        for fraction in (0.46, 0.55):
            yield partial(arrange_column_and_footer, fraction)
