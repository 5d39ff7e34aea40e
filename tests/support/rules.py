"""The hard rules, stated independently of the code that enforces them."""

from itertools import combinations


def contains_box(outer, inner):
    return (
        outer.left <= inner.left
        and outer.top <= inner.top
        and inner.right <= outer.right
        and inner.bottom <= outer.bottom
    )


def boxes_intersect(a, b):
    return a.left < b.right and b.left < a.right and a.top < b.bottom and b.top < a.bottom


def list_violations(layout, size):
    width, height = size
    texts = [e for e in layout if e.kind == "text"]
    content = [e for e in layout if e.kind in ("text", "logo")]
    rules = {
        "inside": all(
            0 <= e.left < e.right <= width and 0 <= e.top < e.bottom <= height for e in layout
        ),
        "valid": all(e.width * e.height >= 0.001 * width * height for e in layout),
        "has a text": bool(texts),
        "no overlap": not any(boxes_intersect(a, b) for a, b in combinations(content, 2)),
        "no empty underlay": all(
            any(contains_box(u, e) for e in content) for u in layout if u.kind == "underlay"
        ),
        "readable": all(e.height >= 0.025 * min(size) for e in texts),
    }
    return [name for name, is_met in rules.items() if not is_met]
