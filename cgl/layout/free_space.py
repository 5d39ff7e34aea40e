"""The free rectangles of a canvas."""

from collections.abc import Iterable

from cgl.core.box import Box

_Edges = tuple[int, int, int, int]


def find_free_boxes(within: Box, obstacles: Iterable[Box]) -> list[Box]:
    """Every largest rectangle that touches no obstacle, the biggest first. They may overlap."""
    spaces = [within.edges]
    for obstacle in obstacles:
        if obstacle.intersects(within):
            spaces = _subtract_obstacle(spaces, obstacle.edges)
    boxes = (Box(left, top, right - left, bottom - top) for left, top, right, bottom in spaces)
    return sorted(boxes, key=lambda box: (-box.area, box))


def _subtract_obstacle(spaces: list[_Edges], obstacle: _Edges) -> list[_Edges]:
    """Return the maximal rectangles in `spaces` that are disjoint from `obstacle`."""
    x_start, y_start, x_end, y_end = obstacle
    result, parts = [], set[_Edges]()
    for space in spaces:
        left, top, right, bottom = space
        if x_start < right and left < x_end and y_start < bottom and top < y_end:
            parts.add((left, top, x_start, bottom))
            parts.add((x_end, top, right, bottom))
            parts.add((left, top, right, y_start))
            parts.add((left, y_end, right, bottom))
        else:
            result.append(space)
    # In this order, a rectangle follows all that contain it.
    for part in sorted(parts, key=lambda edges: edges[0] + edges[1] - edges[2] - edges[3]):
        left, top, right, bottom = part
        if left < right and top < bottom:
            for other in result:
                if (
                    other[0] <= left
                    and other[1] <= top
                    and right <= other[2]
                    and bottom <= other[3]
                ):
                    break
            else:
                result.append(part)
    return result
