"""An `AdContent` as the content generator's input. Training and inference both build it here."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cgl.core.box import Box
from cgl.core.candidate import Treatment
from cgl.core.content import MIN_FONT_SIZE, ContentElement, Role
from cgl.core.layout import Kind
from cgl.layout import proportions as ratios
from cgl.layout.blocks import Block
from cgl.layout.copy_fitting import CopyFitter
from cgl.models import content_encoding as columns
from cgl.models.content_encoding import ALIGNMENTS, ROLES, TREATMENTS, WRAP_COUNT

_MAX_LOG_SCALE = 2.0
# A target's font size may follow its box's height until its width exceeds the box's by this factor.
_MAX_WIDTH_EXCESS = 1.05
# As a fraction of the unit.
_MAX_NEIGHBOR_GAP = 0.15
# Copy that spans more of the width is a band, not a column.
_MIN_WIDE_SPAN = 0.62
# These divide designers' layouts on a fixed photo into about equal halves.
_MEDIAN_SPAN, _MEDIAN_TITLE_LOG_SCALE = 0.42, -0.15
_ACTION_ROLES = (Role.CTA, Role.PRICE)
_PERIPHERAL_ROLES = (Role.LOGO, Role.BADGE, Role.LEGAL)


class Placement(NamedTuple):
    """Where a finished ad has an element: the box of its underlay, or else of its ink."""

    box: Box
    align: float


class ContentSample(NamedTuple):
    """One output of the content generator. `decisions` is [S or more, DECISION_WIDTH]."""

    treatment: Treatment | None
    decisions: np.ndarray
    log_probability: float


class Conditioning:
    """The slots and the context of one ad. A right-to-left ad is mirrored in them.

    Attributes:
        elements: Those that the generator positions, in slot order. Obstacles follow them.
        sticker: The badge among them that is drawn as a sticker.
        default_sizes: The size of each of `elements` at log scale 0.
        min_sizes: The smallest size that each may have.
        slots: float32 [S, SLOT_WIDTH].
    """

    def __init__(self, fitter: CopyFitter) -> None:
        self.fitter, self.is_mirrored = fitter, fitter.is_right_to_left
        self.elements = sorted(fitter.free_elements, key=lambda element: ROLES.index(element.role))
        self.title = next((e for e in self.elements if e.role is Role.TITLE), None)
        sticker = fitter.measure_sticker()
        self.sticker = sticker.part.element if sticker and sticker.part else None
        self.default_sizes = [self._get_default_size(element) for element in self.elements]
        min_title_size = max(MIN_FONT_SIZE, ratios.MIN_TITLE_SIZE * min(fitter.content.size))
        self.min_sizes = [
            math.ceil(min_title_size) if element is self.title else MIN_FONT_SIZE
            for element in self.elements
        ]
        safe_area = fitter.content.safe_area
        obstacles = [
            *((part.element.role, part.outline) for part in fitter.pinned_parts),
            *((Role.UNDERLAY, zone) for zone in fitter.content.zones if zone.intersects(safe_area)),
        ]
        self.slots = np.zeros((len(self.elements) + len(obstacles), columns.SLOT_WIDTH), np.float32)
        self.slots[:, columns.IS_PRESENT] = 1
        drop_order = fitter.list_droppable_elements(fitter.free_elements)
        for index in range(len(self.elements)):
            self._encode_element(index, drop_order)
        for slot, (role, box) in zip(self.slots[len(self.elements) :], obstacles, strict=True):
            slot[[ROLES.index(role), columns.IS_PINNED, columns.FIXED_ALIGNMENT.start + 1]] = 1
            slot[columns.PIN_CENTER] = self.convert_to_fractions(*box.center)
            slot[columns.EXTENTS][:2] = np.divide(box.size, fitter.bounds.size)

    @property
    def is_supported(self) -> bool:
        """False if no element is free, or if a text is so long that it must be shortened."""
        return bool(self.elements) and bool(self.slots[:, columns.EXTENTS.start].all())

    def build_context(self, treatment: Treatment | None) -> np.ndarray:
        """Return float32 [CONTEXT_WIDTH]. `treatment` is None if the photo is its own canvas."""
        size, bounds = self.fitter.content.size, self.fitter.bounds
        proportions = self.fitter.proportions
        context = np.zeros(columns.CONTEXT_WIDTH, np.float32)
        context[TREATMENTS.index(treatment)] = 1
        left = size.width - bounds.right if self.is_mirrored else bounds.left
        context[columns.BOUNDS] = np.divide((left, *bounds[1:]), size * 2)
        context[columns.CANVAS] = (
            math.log(size.aspect),
            math.log(bounds.size.aspect),
            math.log(proportions.unit / bounds.width),
            math.log(proportions.unit / bounds.height),
            # Minimum sizes in pixels change the proportions only on small canvases.
            math.log(min(proportions.unit / 700, 1)),
            proportions.is_strip,
            proportions.is_display_size,
        )
        return context

    def convert_to_fractions(self, x: float, y: float) -> tuple[float, float]:
        """Return a point in canvas pixels as the generator's coordinates."""
        left, top, width, height = self.fitter.bounds
        return self.mirror_fraction((x - left) / width), (y - top) / height

    def convert_to_pixels(self, x: float, y: float) -> tuple[float, float]:
        left, top, width, height = self.fitter.bounds
        return left + self.mirror_fraction(x) * width, top + y * height

    def mirror_fraction(self, fraction: float) -> float:
        """Convert a horizontal position or an alignment to or from the generator's direction."""
        return 1 - fraction if self.is_mirrored else fraction

    def measure_element(
        self, element: ContentElement, wrap_index: int, size: float, align: float
    ) -> Block | None:
        """Return `element` at exactly `size`, or None if it has no such wrap."""
        typesetter = self.fitter.typesetter
        if element is self.sticker:
            return None if wrap_index else typesetter.measure_sticker(element, round(size))
        return typesetter.measure_wrap(element, wrap_index, round(size), align)

    def encode_targets(
        self, placements: Mapping[ContentElement, Placement], treatment: Treatment | None
    ) -> tuple[int, np.ndarray]:
        """Return the plan and the decisions [S, DECISION_WIDTH] that best reproduce a layout.

        Args:
            placements: For those of `elements` that the layout keeps, at least one.
            treatment: As for `build_context`.
        """
        decisions = np.zeros((len(self.slots), columns.DECISION_WIDTH), np.float32)
        obstacles = decisions[len(self.elements) :]
        obstacles[:, [columns.IS_KEPT, columns.ALIGNMENT]] = 1
        obstacles[:, columns.ANCHOR] = self.slots[len(self.elements) :, columns.PIN_CENTER]
        boxes: dict[ContentElement, Box] = {}
        max_gap = _MAX_NEIGHBOR_GAP * self.fitter.proportions.unit
        for slot, decision, element in zip(self.slots, decisions, self.elements, strict=False):
            if element not in placements:
                continue
            box, align = placements[element]
            align = align if element.style.align is None else element.style.align
            is_floating = element is self.sticker and not self.fitter.proportions.is_strip
            decision[:] = (
                1,
                *_fit_extents(slot, np.divide(box.size, self.fitter.bounds.size)),
                ALIGNMENTS.index(self.mirror_fraction(align)),
                0 if is_floating else _classify_neighbors(box, boxes.values(), max_gap),
                *self.convert_to_fractions(box.left + align * box.width, box.center[1]),
            )
            if not is_floating or len(placements) == 1:
                boxes[element] = box
        title = self.title if self.title in boxes else next(iter(boxes))
        title_decision = decisions[self.elements.index(title)]
        actions = (box for role in _ACTION_ROLES for e, box in boxes.items() if e.role is role)
        action = next(actions, [*boxes.values()][-1])
        copy = [box for e, box in boxes.items() if e is title or e.role not in _PERIPHERAL_ROLES]
        span = (max(b.right for b in copy) - min(b.left for b in copy)) / self.fitter.bounds.width
        plan = columns.encode_plan(
            title_decision,
            np.array(self.convert_to_fractions(*action.center)),
            span > (_MIN_WIDE_SPAN if treatment else _MEDIAN_SPAN),
            # Where the photo can move, the space decides the title's size.
            treatment is None and title_decision[columns.LOG_SCALE] < _MEDIAN_TITLE_LOG_SCALE,
        )
        return plan, decisions

    def _get_default_size(self, element: ContentElement) -> int:
        proportions = self.fitter.proportions
        if element is self.sticker:
            return proportions.get_sticker_diameter(element)
        if element is self.title:
            size = ratios.TITLE_SIZE * proportions.unit * element.style.scale
            return max(MIN_FONT_SIZE, round(size))
        return round(proportions.get_size(element, 1.0, math.inf))

    def _encode_element(self, index: int, drop_order: list[ContentElement]) -> None:
        slot, element, size = self.slots[index], self.elements[index], self.default_sizes[index]
        slot[ROLES.index(element.role)] = 1
        slot[columns.IS_STICKER] = element is self.sticker
        slot[columns.HAS_UNDERLAY] = (
            element.has_underlay or element in self.fitter.typesetter.holders
        )
        slot[columns.IS_REPEATED_ROLE] = min(
            2, sum(other.role is element.role for other in self.elements[:index])
        )
        slot[columns.LOG_SIZE] = math.log(size / self.fitter.proportions.unit / 0.05)
        slot[columns.LOG_STYLE_SCALE] = math.log(element.style.scale)
        if element in drop_order:
            slot[columns.IS_OPTIONAL], slot[columns.DROP_RANK] = 1, drop_order.index(element)
        if element.style.align is not None:
            align = self.mirror_fraction(element.style.align)
            slot[columns.FIXED_ALIGNMENT][ALIGNMENTS.index(align)] = 1
        if not self.fitter.typesetter.get_fixed_size(element):
            slot[columns.MIN_LOG_SCALE] = math.log(self.min_sizes[index] / size)
            slot[columns.MAX_LOG_SCALE] = _MAX_LOG_SCALE
        extents, bounds = list[float](), self.fitter.bounds
        for wrap_index in range(WRAP_COUNT if element.kind is Kind.TEXT else 1):
            block = self.measure_element(element, wrap_index, size, 0.0)
            if block is None or block.part is None:
                break
            box = block.part.visible_box
            extents += (box.width / bounds.width, box.height / bounds.height)
        slot[columns.EXTENTS][: len(extents)] = extents


def _fit_extents(slot: np.ndarray, size: np.ndarray) -> tuple[int, float]:
    """Return the wrap of `slot` with the nearest aspect ratio to `size`, and its log scale."""
    extents = slot[columns.EXTENTS].reshape(-1, 2)
    log_ratios = np.log(size / extents[extents[:, 0] > 0])
    wrap_index = int(np.abs(log_ratios[:, 0] - log_ratios[:, 1]).argmin())
    x, y = log_ratios[wrap_index].tolist()
    # In the same font, the width gives the size more exactly than the rounded height does.
    log_scale = x if abs(x - y) < 0.1 else min((x + y) / 2, x + math.log(_MAX_WIDTH_EXCESS))
    return wrap_index, min(max(log_scale, slot[columns.MIN_LOG_SCALE]), slot[columns.MAX_LOG_SCALE])


def _classify_neighbors(box: Box, others: Iterable[Box], max_gap: float) -> int:
    """Return the value of the column NEIGHBORS."""
    flags = 0
    for other in others:
        x_overlap = min(box.right, other.right) - max(box.left, other.left)
        y_overlap = min(box.bottom, other.bottom) - max(box.top, other.top)
        if y_overlap > 0.5 * min(box.height, other.height):
            flags |= 1
        elif x_overlap > 0 and y_overlap > -max_gap:
            flags |= 2
    return flags
