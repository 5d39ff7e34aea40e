"""Ads as training data: their content, and where one or more layouts put each element."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa
from PIL import Image

from cgl.content.brief import Brief, BriefSpec, ElementSpec, Fractions
from cgl.content.resolution import resolve_content
from cgl.content.theme import DEFAULT_THEME
from cgl.core.box import Box
from cgl.core.candidate import Treatment
from cgl.core.content import AdContent
from cgl.core.layout import Kind
from cgl.core.size import Size
from cgl.layout.assets import BrandAssets
from cgl.layout.content_conditioning import Placement

_FLOATS = pa.list_(pa.float64())
_ELEMENT_TYPE = pa.struct(
    [
        ("kind", pa.string()),
        ("role", pa.string()),
        ("text", pa.string()),
        ("line_count", pa.int32()),
        ("font_size", pa.float64()),
        ("has_underlay", pa.bool_()),
        ("is_optional", pa.bool_()),
        ("image_aspect", pa.float64()),
        ("align", pa.string()),
        ("pin", _FLOATS),
    ]
)
_LAYOUT_TYPE = pa.struct([("treatment", pa.string()), ("placements", pa.list_(_FLOATS))])
AD_TYPE = pa.struct(
    [
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("elements", pa.list_(_ELEMENT_TYPE)),
        ("layouts", pa.list_(_LAYOUT_TYPE)),
        ("theme", pa.string()),
        ("zones", pa.list_(_FLOATS)),
    ]
)
_PLACEHOLDER_SIDE = 100


class ElementRecord(NamedTuple):
    """One element. `line_count` and `font_size` are as annotated; the rest is as in a brief."""

    kind: Kind
    role: str | None = None
    text: str | None = None
    line_count: int | None = None
    font_size: float | None = None
    has_underlay: bool | None = None
    is_optional: bool = False
    image_aspect: float | None = None
    align: str | None = None
    pin: Fractions | None = None


class LayoutRecord(NamedTuple):
    """`placements` has an entry for each element; None where it is dropped or pinned."""

    treatment: Treatment | None
    placements: tuple[Placement | None, ...]


class AdRecord(NamedTuple):
    """The content of an ad on a canvas of `size`. `zones` are keep-out zones."""

    size: Size
    elements: tuple[ElementRecord, ...]
    layouts: tuple[LayoutRecord, ...] = ()
    theme: str = DEFAULT_THEME
    zones: tuple[Fractions, ...] = ()

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "AdRecord":
        """Read a value of `AD_TYPE`."""
        elements = (
            ElementRecord(**e | {"kind": Kind(e["kind"]), "pin": e["pin"] and tuple(e["pin"])})
            for e in row["elements"]
        )
        layouts = (
            LayoutRecord(
                layout["treatment"] and Treatment(layout["treatment"]),
                tuple(p and Placement(Box(*map(int, p[:4])), p[4]) for p in layout["placements"]),
            )
            for layout in row["layouts"]
        )
        size, zones = Size(row["width"], row["height"]), tuple(map(tuple, row["zones"]))
        return cls(size, tuple(elements), tuple(layouts), row["theme"], zones)

    def to_row(self) -> dict[str, Any]:
        """Return a value of `AD_TYPE`."""
        layouts = [
            {"treatment": treatment, "placements": [p and (*p.box, p.align) for p in placements]}
            for treatment, placements in self.layouts
        ]
        elements = [element._asdict() for element in self.elements]
        return {
            **self.size.to_row(),
            "elements": elements,
            "layouts": layouts,
            "theme": self.theme,
            "zones": self.zones,
        }

    def build_content(self) -> tuple[AdContent, BrandAssets]:
        """Return the content of the equivalent brief, in the order of `elements`, and its assets.

        Raises:
            ImageError: Its pins cannot be met.
        """
        assets, specs = BrandAssets(Brief()), []
        for index, element in enumerate(self.elements):
            image_key = f"image-{index}" if element.image_aspect else None
            if image_key and (aspect := element.image_aspect):
                size = (max(1, round(aspect * _PLACEHOLDER_SIDE)), _PLACEHOLDER_SIDE)
                assets.images[image_key] = Image.new("1", size)
            specs.append(
                ElementSpec(
                    kind=element.kind,
                    role=element.role,
                    text=element.text and element.text.replace("{", "{{").replace("}", "}}"),
                    image=image_key,
                    box=element.pin,
                    underlay=element.has_underlay,
                    optional=element.is_optional,
                    align=element.align,  # type: ignore[arg-type]
                )
            )
        spec = BriefSpec(element=tuple(specs), theme=self.theme, keep_out=self.zones)
        return resolve_content(Brief(spec), self.size, {}), assets
