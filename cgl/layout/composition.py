"""The rules of the layout grammar that combine elements into a heading and an offer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cgl.core.content import ContentElement, Role
from cgl.core.size import Size
from cgl.layout import proportions as ratios
from cgl.layout.blocks import EMPTY_BLOCK, Block, join_blocks, stack_blocks
from cgl.layout.proportions import Proportions
from cgl.layout.typesetting import Typesetter


class DoesNotFitError(Exception):
    """The elements exceed the space of one arrangement."""


class Copy(NamedTuple):
    """`heading` has the kicker, title, body and rating; `offer` has the prices and the button."""

    heading: Block
    offer: Block


@dataclass
class Composer:
    """Sets one selection of elements at one scale. Its methods raise DoesNotFitError.

    Attributes:
        elements: Those to set; none is pinned, an underlay or a floating badge.
        scale: A factor on the sizes of all but the title.
        is_relaxed: Whether other texts may be hyphenated, shortened or set in more lines.
        can_cut_title: The same for the main title.
        title_size: The main title's font size, once it is set. It limits the other sizes.
    """

    typesetter: Typesetter
    proportions: Proportions
    elements: Sequence[ContentElement]
    scale: float
    min_title_size: float
    is_right_to_left: bool
    is_relaxed: bool = False
    can_cut_title: bool = False
    title_size: float = math.inf
    title: ContentElement | None = field(init=False)

    def __post_init__(self) -> None:
        self.title = next((e for e in self.elements if e.role is Role.TITLE), None)

    @property
    def start_align(self) -> float:
        return float(self.is_right_to_left)

    def get_gap(self, ratio: float) -> float:
        return max(3.0, ratio * ratios.TITLE_SIZE * self.proportions.unit * self.scale)

    def measure_role(self, role: Role, max_width: int, align: float) -> list[Block]:
        """Return a block for each element of `role`, apart from the main title."""
        blocks = []
        for element in self.elements:
            if element.role is role and element is not self.title:
                size = self.proportions.get_size(element, self.scale, self.title_size)
                block = self.typesetter.measure(element, size, max_width, align, self.is_relaxed)
                if block is None:
                    raise DoesNotFitError
                blocks.append(block)
        return blocks

    def stack_role(self, role: Role, max_width: int, align: float) -> Block:
        blocks = self.measure_role(role, max_width, align)
        if len(blocks) < 2:
            return blocks[0] if blocks else EMPTY_BLOCK
        return stack_blocks(((self.get_gap(ratios.KICKER_GAP), block) for block in blocks), align)

    def set_title(self, limit: Size, align: float, max_size: float = math.inf) -> Block:
        """Return the main title at its largest within `limit`, and record its `title_size`."""
        if self.title is None:
            return EMPTY_BLOCK
        max_size = min(max_size, ratios.MAX_TITLE_SIZE * self.proportions.unit)
        max_size = max(max_size * self.title.style.scale, math.ceil(self.min_title_size))
        size_range = (self.min_title_size, max_size)
        block = self.typesetter.measure_title(
            self.title, limit, size_range, align, self.can_cut_title
        )
        if block is None or block.part is None:
            raise DoesNotFitError
        self.title_size = block.part.font_size
        return block

    def compose_copy(
        self, limit: Size, max_title_height: float, align: float, is_wide: bool, offer_width: int
    ) -> Copy:
        """Return the heading and offer, whose heights and one gap add up to at most `limit`'s.

        Args:
            limit: The heading's width, and the total height.
            max_title_height: In pixels.
            align: 0 for left, 0.5 for centered and 1 for right.
            is_wide: Whether elements share rows where they fit.
            offer_width: In pixels.
        """
        placeholder = Block(1, 1) if self.title else EMPTY_BLOCK
        used_height = (
            self.compose_heading(placeholder, limit.width, align, is_wide).height
            + self.compose_offer(offer_width, align, is_wide).height
            + self.get_gap(ratios.OFFER_GAP)
        )
        if used_height > limit.height + self.get_gap(ratios.OFFER_GAP):
            raise DoesNotFitError
        title_height = int(min(max_title_height, limit.height - used_height))
        title = self.set_title(Size(limit.width, title_height), align)
        return Copy(
            self.compose_heading(title, limit.width, align, is_wide),
            self.compose_offer(offer_width, align, is_wide),
        )

    def compose_heading(self, title: Block, width: int, align: float, is_wide: bool) -> Block:
        kicker_gap, body_gap = self.get_gap(ratios.KICKER_GAP), self.get_gap(ratios.BODY_GAP)
        kicker = self.stack_role(Role.KICKER, width, align)
        rating = self.stack_role(Role.RATING, width, align)
        has_space = kicker.width + 2 * kicker_gap + rating.width <= width
        if is_wide and kicker.height and has_space and align != 0.5:
            kicker = self.join([kicker, rating], 1.3 * kicker_gap, 0.5)
            rating = EMPTY_BLOCK
        rows = [
            (0.0, self.stack_role(Role.BADGE, width, align)),
            (kicker_gap, kicker),
            (kicker_gap, title),
            *(
                (body_gap, block)
                for role in (Role.TITLE, Role.ORNAMENT, Role.BODY)
                for block in self.measure_role(role, width, align)
            ),
            (body_gap, rating),
        ]
        return stack_blocks(rows, align)

    def compose_prices(self, width: int, align: float) -> Block:
        """Return the prices in a row, or else with the old price above the current one."""
        prices = self.measure_role(Role.PRICE, width, align)
        old_prices = self.measure_role(Role.OLD_PRICE, width, align)
        row = self.join([*prices, *old_prices], self.get_gap(0.22), anchor=1.0)
        return row if row.width <= width else self._stack_prices(width, align)

    def compose_offer(self, width: int, align: float, is_wide: bool) -> Block:
        prices, button = self.compose_prices(width, align), self.stack_role(Role.CTA, width, align)
        gap = self.get_gap(ratios.BUTTON_GAP)
        is_band = width > 0.7 * self.proportions.unit
        if is_wide and is_band and prices.width + gap + button.width > width:
            # With the old price above the current one, the button may still fit beside them.
            stacked = self._stack_prices(width, self.start_align)
            prices = stacked if stacked.width + gap + button.width <= width else prices
        if is_wide and prices.width + gap + button.width <= width:
            is_justified = is_band and align != 0.5 and width <= 1.05 * self.proportions.unit
            return self.join([prices, button], gap, 0.5, width if is_justified else 0)
        return stack_blocks([(0, prices), (gap, button)], align)

    def _stack_prices(self, width: int, align: float) -> Block:
        roles = (Role.OLD_PRICE, Role.PRICE)
        blocks = (block for role in roles for block in self.measure_role(role, width, align))
        return stack_blocks(((self.get_gap(0.16), block) for block in blocks), align)

    def join(self, blocks: Sequence[Block], gap: float, anchor: float, width: int = 0) -> Block:
        return join_blocks(blocks, gap, anchor, width, self.is_right_to_left)
