"""The mapping from annotation class names to the four kinds."""

from collections.abc import Mapping
from typing import Any

from cgl.core.layout import KINDS, Kind
from cgl.datasets.annotations.records import SKIPPED_BOX, Poster

CGL_CLASSES = {1: "logo", 2: "文字", 3: "衬底", 4: "符号元素", 5: "强调突出子部分文字"}
PKU_CLASSES = {0: "invalid", 1: "text", 2: "logo", 3: "underlay"}
IGNORE = "ignore"
_KIND_BY_NAME = {
    **{f"{kind}{plural}": kind for kind in KINDS for plural in ("", "s")},
    "文字": Kind.TEXT,
    "衬底": Kind.UNDERLAY,
    "符号元素": Kind.EMBELLISHMENT,
    # A highlighted part of a text lies within that text's box.
    "强调突出子部分文字": IGNORE,
    "highlighted text": IGNORE,
    "invalid": IGNORE,
}


def normalize_id(value: Any) -> str:
    """Map `1`, `"1"`, `1.0` and a spreadsheet's `1,0` to the same string."""
    return str(value).strip().replace(",", ".").removesuffix(".00").removesuffix(".0")


class ClassMap:
    """`names` are a file's classes by id; `aliases` are the user's kinds for class names."""

    def __init__(self, names: Mapping[Any, str], aliases: Mapping[str, str]) -> None:
        self._names = {normalize_id(key): str(name) for key, name in names.items()}
        self._kinds = _KIND_BY_NAME | {
            name.strip().casefold(): kind for name, kind in aliases.items()
        }

    def add_box(
        self,
        poster: Poster,
        class_id: Any,
        box: Any,
        as_corners: bool,
        annotation: Mapping[str, Any] | None = None,
    ) -> None:
        """Call `poster.add_box` with the kind of `class_id`, or add an issue if it has none."""
        name = self._names.get(normalize_id(class_id), normalize_id(class_id))
        kind = self._kinds.get(name.strip().casefold())
        # Both messages are hashed into stored fingerprints.
        if kind is None:
            message = f"no kind for the class {name!r}; give one with --class '{name}=text'"
            poster.add_issue(SKIPPED_BOX, "unknown_class", message)
        elif kind == IGNORE:
            poster.add_issue(SKIPPED_BOX, "ignored_class", f"the class {name!r} is not an element")
        else:
            poster.add_box(Kind(kind), box, as_corners, annotation)
