"""Makes edges, centers and baselines that are nearly aligned exactly so."""

from collections.abc import Sequence

from cgl.core.box import Box
from cgl.core.content import Role
from cgl.layout.blocks import Part
from cgl.layout.copy_fitting import CopyFitter

# As a fraction of the unit.
_SNAP_DISTANCE = 0.025
# In a row with its leader, an element moves with it, so that their gap stays as it was generated.
_LEADER_ROLES = {Role.OLD_PRICE: Role.PRICE, Role.RATING: Role.KICKER}


def snap_parts(parts: Sequence[Part], fitter: CopyFitter) -> list[Part]:
    """Move each part onto a guide of the bounds or of a larger part, if one is close."""
    tolerance = _SNAP_DISTANCE * fitter.proportions.unit
    copy_align = next((part.align for part in parts if part.element.role is Role.TITLE), 0.0)
    leaders = [_find_leader(part, parts) for part in parts]
    snapped: dict[int, Part] = {}
    for index in sorted(
        range(len(parts)), key=lambda i: (leaders[i] is not None, -parts[i].visible_box.area)
    ):
        part, others = parts[index], [p for i, p in snapped.items() if leaders[i] is None]
        if (leader := leaders[index]) is not None:
            dx: float = snapped[leader].box.left - parts[leader].box.left
            dy = _find_row_shift(part, snapped[leader])
        else:
            dx = _find_column_shift(part, others, fitter, copy_align, tolerance)
            dy = _find_vertical_shift(part, others, fitter, tolerance)
        snapped[index] = part.translate(round(dx), round(dy))
    return [snapped[index] for index in range(len(parts))]


def _find_leader(part: Part, parts: Sequence[Part]) -> int | None:
    role = _LEADER_ROLES.get(part.element.role)
    rows = (i for i, p in enumerate(parts) if p.element.role is role and _is_in_row(part, p))
    return next(rows, None) if role else None


def _is_in_row(part: Part, other: Part) -> bool:
    return other.visible_box.top < part.visible_box.center[1] < other.visible_box.bottom


def _find_column_shift(
    part: Part, others: Sequence[Part], fitter: CopyFitter, copy_align: float, tolerance: float
) -> float:
    box, is_text = part.visible_box, bool(part.wrap and not part.underlay)
    align = part.align if is_text else copy_align
    stacked = [other.visible_box for other in others if not _is_in_row(part, other)]

    def list_shifts(guides: Sequence[Box], align: float) -> list[float]:
        shifts = (g.left + align * g.width - box.left - align * box.width for g in guides)
        return [shift for shift in shifts if abs(shift) <= tolerance]

    # The element's own alignment comes first. The opposite edge can end a justified row.
    options = [
        list_shifts([*stacked, fitter.bounds], align),
        list_shifts([fitter.bounds], 1 - align),
    ]
    if fitter.proportions.is_strip and not is_text:
        options = [list_shifts(stacked, 0.5), options[1]]
    return min(next(filter(None, options), [0.0]), key=abs)


def _find_vertical_shift(
    part: Part, others: Sequence[Part], fitter: CopyFitter, tolerance: float
) -> float:
    """Return the move onto the row of the nearest neighbor; in a strip, onto the center line."""
    box = part.visible_box
    neighbors = [other for other in others if _is_in_row(part, other)]
    neighbors.sort(key=lambda other: abs(other.visible_box.center[0] - box.center[0]))
    shifts = [_find_row_shift(part, other) for other in neighbors[:1]]
    if fitter.proportions.is_strip:
        # Its columns are centered as wholes, so their rows do not line up.
        shifts = [fitter.bounds.center[1] - box.center[1]] if not part.wrap or part.underlay else []
    return next((s for s in shifts if abs(s) <= min(tolerance, 0.3 * box.height)), 0.0)


def _find_row_shift(part: Part, other: Part) -> float:
    """Return the move that gives two texts one baseline, and any other pair one center."""
    (top, baseline), (other_top, other_baseline) = _get_body(part), _get_body(other)
    if all(p.wrap and p.element.rating is None and not p.underlay for p in (part, other)):
        return other_baseline - baseline
    return (other_top + other_baseline - top - baseline) / 2


def _get_body(part: Part) -> tuple[float, float]:
    """Return the top and the bottom of a part without its descenders."""
    box = part.visible_box
    if part.wrap and not part.underlay and part.element.rating is None:
        return box.top, box.bottom - part.wrap.descent * part.font_size
    return box.top, box.bottom
