"""The font families that come with cgl. fonts/README.md gives their sources and licenses."""

import lzma
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.util import find_spec

from cgl.errors import UsageError
from cgl.layout.text.font import Font, load_font

EMOJI_FAMILY = "Noto Color Emoji"
FONT_FAMILIES = (
    "Manrope",
    "Inter",
    "Anton",
    "Oswald",
    "Playfair Display",
    "Rubik",
    "Roboto",
    "Noto Sans Arabic",
    "Noto Sans Thai",
    "Noto Sans Devanagari",
    EMOJI_FAMILY,
)
# Arabic precedes Rubik, which lacks Urdu letters: a change of font would break cursive joining.
_FALLBACK_FAMILIES = (
    "Inter",
    "Roboto",
    "Noto Sans Arabic",
    "Rubik",
    "Noto Sans Thai",
    "Noto Sans Devanagari",
)
_ROBOTO_STYLES = {300: "Light", 400: "Regular", 500: "Medium", 700: "Bold", 900: "Black"}


def load_font_family(family: str, weight: int = 400) -> Font:
    """Return one of `FONT_FAMILIES` at the available weight nearest to `weight`."""
    if family not in FONT_FAMILIES:
        raise UsageError(f"unknown font family {family!r}; use one of {', '.join(FONT_FAMILIES)}")
    if family == "Roboto":
        nearest = min(_ROBOTO_STYLES, key=lambda available: (abs(available - weight), -available))
        content = _read_font_file("font_roboto", f"files/Roboto-{_ROBOTO_STYLES[nearest]}.ttf")
    else:
        content = _read_font_file("cgl.layout.text", f"fonts/{family.replace(' ', '')}.ttf.xz")
    return load_font(content, weight)


def iterate_fallback_fonts(weight: int) -> Iterator[Font]:
    """Yield the default fallbacks for text in order, loading each only when it is reached."""
    for family in _FALLBACK_FAMILIES:
        yield load_font_family(family, weight)
    style = "Bold" if weight > 500 else "Regular"
    cjk_package = f"noto_cjk_sans_jp_{style.lower()}"
    if find_spec(cjk_package):
        yield load_font(_read_font_file(cjk_package, f"NotoSansCJKjp-{style}.otf"))


@cache
def _read_font_file(package: str, path: str) -> bytes:
    content = files(package).joinpath(path).read_bytes()
    return lzma.decompress(content) if path.endswith(".xz") else content
