"""Fits an ad's elements to each rule of the grammar, dropping optional ones where it must."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from cgl.content.resolution import resolve_content
from cgl.core.box import Box
from cgl.core.content import (
    MIN_FONT_SIZE,
    AdContent,
    ContentElement,
    Role,
    make_infeasible_error,
    make_overflow_error,
)
from cgl.core.layout import Kind
from cgl.core.size import Size
from cgl.errors import ImageError, UsageError
from cgl.layout import proportions as ratios
from cgl.layout.arrangements import Arrangement
from cgl.layout.assets import BrandAssets
from cgl.layout.blocks import Block, Part
from cgl.layout.composition import Composer, DoesNotFitError
from cgl.layout.free_space import find_free_boxes
from cgl.layout.grammar.frame import Frame
from cgl.layout.grammar.rules import ArrangementRule, iterate_rules
from cgl.layout.grammar.stacks import arrange_within
from cgl.layout.proportions import Proportions
from cgl.layout.text import is_right_to_left_locale
from cgl.layout.typesetting import Typesetter

_SCALES, _DISPLAY_SCALES = (1.0, 0.84), (1.0, 0.92)
_REDUCED_SCALES = (0.84, 0.6)
# An ad of few elements sets them larger.
_MAX_SPARSE_ELEMENTS, _SPARSE_SCALE = 5, 1.18
# As fractions of the unit. A smaller title gives the other elements the next scale.
_COMFORTABLE_TITLE_SIZE = 0.072
# In pixels: preferred, reduced and smallest.
_MIN_TITLE_SIZES = (19, 15, 11)
_PACKING_SCALES = (1.0, 0.7, 0.5, 0.3, 0.0)
_LONG_TEXT_WIDTH = 30
# They represent the photos' own sizes in a job that has no sizes.
_TYPICAL_SIZES = (Size(2000, 2000), Size(1500, 2400), Size(2400, 1500))


class _Attempt(NamedTuple):
    """Limits for fitting the copy. The other fields are those of `Composer`."""

    min_title_size: float
    scales: tuple[float, ...]
    is_relaxed: bool = False
    can_cut_title: bool = False


class CopyFitter:
    """Finds the arrangements of one `AdContent`.

    Attributes:
        pinned_parts: The pinned elements, which every layout includes.
        free_elements: The others, except underlays.
        bounds: The safe area within the margins.
        container: A pinned underlay that should hold all free elements.
    """

    def __init__(self, content: AdContent, assets: BrandAssets) -> None:
        self.content, self.proportions = content, Proportions.from_size(content.size)
        self.typesetter = Typesetter(content, assets)
        title = next((e for e in content.elements if e.role is Role.TITLE), None)
        wraps = self.typesetter.get_wraps(title) if title else ()
        has_right_to_left_title = bool(wraps) and wraps[0].style.direction == "rtl"
        self.is_right_to_left = has_right_to_left_title or is_right_to_left_locale(content.locale)
        self.bounds = compute_bounds(content)
        self.free_elements = [
            e for e in content.elements if not e.pin and e.kind is not Kind.UNDERLAY
        ]
        self.pinned_parts = [self._fit_pin(e, e.pin) for e in content.elements if e.pin]
        self._empty_underlays = self._list_empty_underlays()
        self.container = self._empty_underlays[0].pin if len(self._empty_underlays) == 1 else None

    def list_arrangements(self, has_fixed_photo: bool = False) -> list[Arrangement]:
        """Return at least one arrangement, or raise ImageError. Pinned parts are not included."""
        if pin := self.container:
            frame = self._build_frame([p for p in self.pinned_parts if p.box != pin])
            if arrangements := self._apply_rules([partial(arrange_within, pin)], frame, False):
                return arrangements
        self.assign_holders()
        rules = list(iterate_rules(self.content.size, self.proportions.is_strip, has_fixed_photo))
        frame = self._build_frame(self.pinned_parts)
        return self._apply_rules(rules, frame, not self.proportions.is_strip) or [self.pack()]

    def pack(self) -> Arrangement:
        """Put each element in the first free box that holds it: the fallback for tight briefs."""
        safe_area, gap = self.content.safe_area, self.proportions.margin // 3
        selections = list(self._iterate_selections(self.free_elements))
        # A small canvas has no space for optional elements once the grammar has failed.
        selections = selections[-1:] if self.proportions.is_display_size else selections
        for bounds, spacing in ((self.bounds, gap), (safe_area, 0)):
            for (elements, dropped), scale in itertools.product(selections, _PACKING_SCALES):
                if (parts := self._pack_elements(elements, bounds, spacing, scale)) is not None:
                    taken = [part.outline for part in (*parts, *self.pinned_parts)]
                    region = (find_free_boxes(self.bounds, taken) or [self.bounds])[0]
                    return Arrangement("packed", tuple(parts), region, dropped=dropped)
        for element in self.free_elements:
            wraps = self.typesetter.get_wraps(element) if element.text else ()
            if wraps and wraps[0].width > _LONG_TEXT_WIDTH and not element.can_shorten:
                raise make_overflow_error(element, self.content.size)
        raise make_infeasible_error(f"its elements do not fit together at {self.content.size}")

    def _apply_rules(
        self, rules: Sequence[ArrangementRule], frame: Frame, can_float_badge: bool
    ) -> list[Arrangement]:
        """Return the arrangements of the first stage in which any rule fits."""
        sticker = self.measure_sticker() if can_float_badge else None
        elements = [
            e
            for e in self.free_elements
            if not (sticker and sticker.part and sticker.part.element is e)
        ]
        for attempts in self._iterate_stages():
            results = (
                next(
                    filter(None, (self._apply_rule(rule, frame, elements, a) for a in attempts)),
                    None,
                )
                for rule in rules
            )
            if arrangements := [_add_sticker(result, sticker) for result in results if result]:
                return arrangements
        return []

    def _iterate_stages(self) -> Iterator[list[_Attempt]]:
        """Yield the attempts that each rule gets, with ever larger compromises."""
        shorter_side = min(self.content.size)
        preferred, reduced, smallest = (
            max(ratios.MIN_TITLE_SIZE * shorter_side, min(size, 0.28 * shorter_side), MIN_FONT_SIZE)
            for size in _MIN_TITLE_SIZES
        )
        scales: tuple[float, ...] = _DISPLAY_SCALES if self.proportions.is_display_size else _SCALES
        if len(self.content.elements) <= _MAX_SPARSE_ELEMENTS and not self.proportions.is_strip:
            scales = (_SPARSE_SCALE, *scales)
        yield [_Attempt(preferred, scales), _Attempt(reduced, _REDUCED_SCALES[:1])]
        yield [
            _Attempt(preferred, scales, is_relaxed=True),
            _Attempt(smallest, _REDUCED_SCALES, is_relaxed=True),
        ]
        yield [_Attempt(smallest, _REDUCED_SCALES, is_relaxed=True, can_cut_title=True)]

    def _apply_rule(
        self, rule: ArrangementRule, frame: Frame, free: Sequence[ContentElement], attempt: _Attempt
    ) -> Arrangement | None:
        """Return the rule's result for the largest selection of the `free` elements that fits."""
        selections = list(self._iterate_selections(free))
        for elements, dropped in selections[-1:] if attempt.can_cut_title else selections:
            best, best_title_size = None, 0.0
            for scale in attempt.scales:
                composer = Composer(
                    self.typesetter,
                    self.proportions,
                    elements,
                    scale,
                    attempt.min_title_size,
                    self.is_right_to_left,
                    attempt.is_relaxed,
                    attempt.can_cut_title,
                )
                try:
                    arrangement = rule(frame, composer)
                except DoesNotFitError:
                    continue
                # A shortened title has the minimum size, and more words at each smaller scale.
                if attempt.can_cut_title or composer.title_size > 1.12 * best_title_size:
                    best, best_title_size = arrangement, composer.title_size
                if best_title_size >= _COMFORTABLE_TITLE_SIZE * self.proportions.unit:
                    break
            if best:
                return best._replace(dropped=dropped)
        return None

    def list_droppable_elements(self, elements: Sequence[ContentElement]) -> list[ContentElement]:
        """Return the optional ones of `elements`, in the order in which they are dropped."""
        optional = [e for e in elements[::-1] if e.is_optional and e not in self.typesetter.holders]
        return sorted(optional, key=lambda element: element.priority)

    def _iterate_selections(
        self, elements: Sequence[ContentElement]
    ) -> Iterator[tuple[list[ContentElement], tuple[ContentElement, ...]]]:
        """Yield (kept, dropped), with one more optional element dropped each time."""
        optional = self.list_droppable_elements(elements)
        has_required = len(optional) < len(self.content.elements)
        for count in range(len(optional) + has_required):
            dropped = tuple(optional[:count])
            yield [element for element in elements if element not in dropped], dropped

    def _pack_elements(
        self, elements: Sequence[ContentElement], bounds: Box, gap: int, scale: float
    ) -> list[Part] | None:
        obstacles = [*self.content.zones, *(p.outline.expand(gap, gap) for p in self.pinned_parts)]
        roles, parts = list(Role), list[Part]()
        title_size = max(MIN_FONT_SIZE, ratios.TITLE_SIZE * self.proportions.unit * scale)
        align = float(self.is_right_to_left)

        def get_order(element: ContentElement) -> tuple[int, int]:
            fixed_size = self.typesetter.get_fixed_size(element)
            return -math.prod(fixed_size or (0,)), roles.index(element.role)

        for element in sorted(elements, key=get_order):
            size = self.proportions.get_size(element, scale, title_size)
            size = title_size if element.role is Role.TITLE else size
            for box in sorted(find_free_boxes(bounds, obstacles), key=lambda box: box.top):
                block = self.typesetter.measure(element, size, box.width, align, not scale)
                if not scale and element.can_shorten and not (block and block.height <= box.height):
                    limit = Size(box.width, box.height)
                    block = self.typesetter.measure_title(element, limit, (size, size), align, True)
                if block and block.height <= box.height:
                    left = box.left + round(align * (box.width - block.width))
                    parts += block.iterate_parts(left, box.top)
                    obstacles.append(parts[-1].outline.expand(gap, gap))
                    break
            else:
                return None
        return parts

    def _build_frame(self, parts: Sequence[Part]) -> Frame:
        gap = self.proportions.margin // 2
        zones = [zone for zone in self.content.zones if zone.intersects(self.content.safe_area)]
        obstacles = (box.expand(gap, gap) for box in (*zones, *(part.outline for part in parts)))
        return Frame(self.content.size, self.bounds, tuple(obstacles))

    def measure_sticker(self) -> Block | None:
        """Return the badge as a sticker of the default size, if it can be one."""
        badge = next(
            (element for element in self.free_elements if element.role is Role.BADGE), None
        )
        if badge is None or len(self.free_elements) == 1:
            return None
        return self.typesetter.measure_sticker(badge, self.proportions.get_sticker_diameter(badge))

    def _fit_pin(self, element: ContentElement, box: Box) -> Part:
        is_centered = abs(box.center[0] / self.content.size.width - 0.5) < 0.02
        align = 0.5 if is_centered else float(self.is_right_to_left)
        if part := self.typesetter.fit_to_box(element, box, align):
            return part
        raise make_overflow_error(element, self.content.size)

    def _list_empty_underlays(self) -> list[ContentElement]:
        """Return the brief's underlays that hold no pinned text or logo."""
        pins = [e.pin for e in self.content.elements if e.pin and e.kind in (Kind.TEXT, Kind.LOGO)]
        return [
            element
            for element in self.content.elements
            if element.kind is Kind.UNDERLAY
            and not (element.pin and any(map(element.pin.contains, pins)))
        ]

    def assign_holders(self) -> None:
        """Give each empty underlay a text or logo to hold; first those that ask for one."""
        underlays, self._empty_underlays = self._empty_underlays, []
        if not underlays:
            return
        holders: dict[ContentElement, ContentElement] = {}
        self.typesetter.holders = holders
        for underlay in sorted(
            underlays, key=lambda element: math.prod(element.size or [math.inf])
        ):
            for element in sorted(self.free_elements, key=lambda element: not element.has_underlay):
                if element in holders or element.kind is Kind.EMBELLISHMENT:
                    continue
                holders[element] = underlay
                width = self.content.size.width
                if block := self.typesetter.measure(element, MIN_FONT_SIZE, width, 0.5, True):
                    if underlay.pin:
                        self.free_elements.remove(element)
                        self.pinned_parts = [
                            p for p in self.pinned_parts if p.element is not underlay
                        ]
                        self.pinned_parts += block.iterate_parts(*underlay.pin[:2])
                    break
                del holders[element]
            else:
                self._wrap_pinned_part(underlay)

    def _wrap_pinned_part(self, underlay: ContentElement) -> None:
        for index, part in enumerate(self.pinned_parts):
            if part.element.kind in (Kind.TEXT, Kind.LOGO) and not (part.holder or underlay.size):
                self.pinned_parts[index] = part._replace(underlay=part.box, holder=underlay)
                return
        raise make_infeasible_error(f"{underlay.label} has no text or logo that it can hold")


def compute_bounds(content: AdContent) -> Box:
    """Return the safe area within the margins."""
    proportions = Proportions.from_size(content.size)
    margin = proportions.margin
    inset_y = round(0.8 * margin) if proportions.is_strip else margin
    return (
        Box(0, 0, *content.size)
        .expand(-margin, -inset_y)
        .clip_to(content.safe_area.expand(-(margin // 5), -(margin // 5)))
    )


def _add_sticker(arrangement: Arrangement, sticker: Block | None) -> Arrangement:
    """An optional sticker is dropped before any element of a higher priority."""
    badge = sticker.part.element if sticker and sticker.part else None
    if (
        badge
        and badge.is_optional
        and any(e.priority > badge.priority for e in arrangement.dropped)
    ):
        return arrangement._replace(dropped=(*arrangement.dropped, badge))
    return arrangement._replace(floating_badge=sticker)


def check_brief(assets: BrandAssets, sizes: Sequence[Size]) -> None:
    """Raise UsageError if no product could meet the brief in any of `sizes`."""
    shortest_fields = dict.fromkeys(assets.brief.columns, "0")
    errors = []
    for size in sizes or _TYPICAL_SIZES:
        try:
            content = resolve_content(assets.brief, size, shortest_fields)
            if content.elements:
                CopyFitter(content, assets).list_arrangements()
            return
        except ImageError as error:
            # The stand-in fields may match no element's `when`.
            if error.reason == "missing_copy":
                return
            errors.append(error)
    raise UsageError(errors[0].message)
