"""Writes lines of text as editable SVG elements, with the fonts that they need."""

import base64
import html
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import uharfbuzz as hb

from cgl.layout.text import Font, LineStyle
from cgl.layout.text.itemization import itemize_line
from cgl.rendering.glyphs import snap_origin

_UNSAFE_NAME_CHARACTERS = re.compile(r"[^\w .-]")
_TEXT_CSS = "font-synthesis:none;font-variant-numeric:lining-nums;text-spacing-trim:space-all"


def build_svg_text(
    text: str, style: LineStyle, font_size: float, origin: tuple[float, float], fill: str
) -> str:
    """Return a `<text>` element that a browser draws as `rasterize_line` does.

    Args:
        text: One line of a `WrappedText`, in logical order.
        style: The wrap's style.
        font_size: In pixels.
        origin: The position (x, y) of the baseline's left end, in either direction.
        fill: An SVG paint, such as "#ffffff".
    """
    x, y = snap_origin(origin)
    primary = style.fonts[0]
    attributes = {
        "x": f"{x:g}",
        "y": f"{y}",
        **_get_font_attributes(primary),
        "font-size": f"{font_size:g}",
        "fill": fill,
        "text-rendering": "geometricPrecision",
        "style": _TEXT_CSS,
    }
    if style.direction == "rtl":
        attributes |= {"direction": "rtl", "text-anchor": "end"}
    if style.letter_spacing:
        attributes["letter-spacing"] = f"{style.letter_spacing * font_size:.4f}"
    if style.locale:
        attributes["xml:lang"] = style.locale
    content = "".join(
        html.escape(span)
        if font == primary
        else build_element("tspan", _get_font_attributes(font), html.escape(span))
        for font, span in _split_by_font(text, style)
    )
    return build_element("text", attributes, content)


def build_svg_font_style(lines: Iterable[tuple[str, LineStyle]]) -> str:
    """Return a `<style>` element that embeds a subset of each font that `lines` use.

    Args:
        lines: The (text, style) of every `build_svg_text` call for one document.
    """
    characters: defaultdict[Font, set[str]] = defaultdict(set)
    for text, style in lines:
        for font, span in _split_by_font(text, style):
            characters[font].update(span)
    rules = (_build_font_face(font, frozenset(used)) for font, used in characters.items())
    return f"<style>{''.join(rules)}</style>"


def _split_by_font(text: str, style: LineStyle) -> list[tuple[Font, str]]:
    return [
        (font, "".join(text[run.start : run.end] for run in runs))
        for font, runs in itertools.groupby(itemize_line(text, style), key=lambda run: run.font)
    ]


def build_element(tag: str, attributes: dict[str, str], content: str = "") -> str:
    """Return an XML element. It escapes the attributes' values; `content` is markup."""
    markup = "".join(f' {name}="{html.escape(value)}"' for name, value in attributes.items())
    return f"<{tag}{markup}>{content}</{tag}>"


def _get_embedded_name(font: Font) -> str:
    return f"cgl-{font.digest[:12]}-{font.weight}"


def _get_font_attributes(font: Font) -> dict[str, str]:
    # The real name serves editors that ignore @font-face, and characters added in editing.
    family_name = _UNSAFE_NAME_CHARACTERS.sub("", font.family_name)
    return {
        "font-family": f"{_get_embedded_name(font)}, '{family_name}', sans-serif",
        "font-weight": str(font.weight),
    }


@lru_cache(maxsize=128)
def _build_font_face(font: Font, characters: frozenset[str]) -> str:
    face = font.harfbuzz_font.face
    options = hb.SubsetInput()
    # Shapers decompose characters such as Thai U+0E33, and derive missing spaces from U+0020.
    text = "".join(characters)
    options.unicode_set.update(list(map(ord, f"{text}{unicodedata.normalize('NFKD', text)} ")))
    options.layout_feature_tag_set.add(int.from_bytes(b"lnum"))
    options.flags = hb.SubsetFlags.NO_HINTING | hb.SubsetFlags.SET_OVERLAPS_FLAG
    if face.has_var_data:
        options.pin_all_axes_to_default(face)
        options.pin_axis_location(face, "wght", font.weight)
    encoded = base64.b64encode(hb.subset(face, options).blob.data).decode()
    return (
        f"@font-face{{font-family:{_get_embedded_name(font)};font-weight:{font.weight};"
        f"src:url(data:font/otf;base64,{encoded})}}"
    )
