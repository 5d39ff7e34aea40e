import pytest

from cgl.errors import ImageError
from cgl.layout.text import FONT_FAMILIES, load_font_family
from cgl.rendering.document_fonts import record_fonts
from cgl.rendering.raster import draw_document
from tests.support.documents import DOCUMENT, PHOTO, create_assets

# Stored runs name these files. A new version of a font needs a new family name.
STORED_DIGESTS = {
    "Manrope": "3ae11c49db04",
    "Inter": "29160a80ff49",
    "Anton": "a4ba3a92350e",
    "Oswald": "5b38c246e255",
    "Playfair Display": "c40f2293766a",
    "Rubik": "1b3a7437ba2a",
    "Roboto": "797e35f7f5d6",
    "Noto Sans Arabic": "4ffdc7ea5166",
    "Noto Sans Thai": "3316473046a1",
    "Noto Sans Devanagari": "4ae31507ca13",
    "Noto Color Emoji": "b43c36399ed9",
}


def test_bundled_fonts_keep_their_stored_digests():
    digests = {family: load_font_family(family).digest[:12] for family in FONT_FAMILIES}
    assert STORED_DIGESTS.items() <= digests.items()


def test_record_fonts_includes_fallbacks():
    expected = {STORED_DIGESTS[name] for name in ("Playfair Display", "Inter", "Noto Sans Arabic")}
    assert set(record_fonts(DOCUMENT, create_assets()).font_digests) == expected


def test_draw_document_rejects_a_font_with_another_digest():
    digests = (STORED_DIGESTS["Playfair Display"], STORED_DIGESTS["Inter"], "0" * 12)
    with pytest.raises(ImageError, match="'Noto Sans Arabic' on this machine is not the file"):
        draw_document(DOCUMENT._replace(font_digests=digests), PHOTO, create_assets())
