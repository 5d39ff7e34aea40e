"""The fonts of a document's lines, and the check that they are those it was laid out with."""

from functools import lru_cache

from cgl.core.document import AdDocument, TextLine
from cgl.errors import ImageError
from cgl.layout.assets import BrandAssets
from cgl.layout.text import Direction, Font, LineStyle, TextStyle
from cgl.layout.text.style import resolve_text

_DIGEST_LENGTH = 12


def record_fonts(document: AdDocument, assets: BrandAssets) -> AdDocument:
    """Return `document` with the digest of each font, fallbacks included, that its lines use."""
    digests = {
        font.digest[:_DIGEST_LENGTH]
        for line in document.lines
        for font in _resolve_line_style(line, document.locale, assets).fonts
    }
    return document._replace(font_digests=tuple(sorted(digests)))


def resolve_line_styles(document: AdDocument, assets: BrandAssets) -> list[LineStyle]:
    """Return the style with which to shape each of `document.lines`.

    Raises:
        ImageError: "font_changed" if a font is not among `document.font_digests`, and
            "missing_glyph" if a fallback font is not installed.
    """
    styles = [_resolve_line_style(line, document.locale, assets) for line in document.lines]
    for font in (font for style in styles for font in style.fonts):
        if document.font_digests and font.digest[:_DIGEST_LENGTH] not in document.font_digests:
            raise ImageError(
                "font_changed",
                f"the font {font.family_name!r} on this machine is not the file that the ad was "
                "laid out with; install the same packages on every node, or run `generate` again "
                "with --overwrite",
            )
    return styles


def _resolve_line_style(line: TextLine, locale: str, assets: BrandAssets) -> LineStyle:
    resolved = _resolve_fallbacks(
        line.text, assets.get_font(line.font, line.weight), line.weight, locale
    )
    direction: Direction = "rtl" if line.is_right_to_left else "ltr"
    return LineStyle(resolved.fonts, direction, resolved.locale, line.letter_spacing)


@lru_cache(maxsize=1024)
def _resolve_fallbacks(text: str, font: Font, weight: int, locale: str) -> LineStyle:
    return resolve_text(text, TextStyle((font,), weight, locale))[1]
