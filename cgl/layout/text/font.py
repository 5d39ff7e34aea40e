"""One font at one weight, identified by its content."""

import hashlib
import io
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import uharfbuzz as hb

from cgl.errors import UsageError

MAX_FONT_BYTES = 128 * 2**20
_OUTLINE_TABLES = frozenset({"glyf", "CFF ", "CFF2"})
_INVALID_FONT = "the font is not a readable TTF, OTF, TTC, WOFF or WOFF2 file"


@dataclass(frozen=True)
class Font:
    """A font instance. `load_font(font.content, font.weight)` returns an equal one on any node.

    Attributes:
        digest: SHA-256 of `content`, in hexadecimal.
        weight: The `wght` coordinate of a variable font, or a static font's own weight.
        content: The uncompressed OpenType file.
    """

    digest: str
    weight: int
    content: bytes = field(compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # HarfBuzz objects in the cached properties cannot be pickled.
        return load_font, (self.content, self.weight)

    @cached_property
    def harfbuzz_font(self) -> Any:
        """The HarfBuzz font, in font units. Other variation axes keep their defaults."""
        font = hb.Font(_open_face(self.content)[1])
        font.set_variations({"wght": self.weight})
        return font

    @cached_property
    def family_name(self) -> str:
        face, name_ids = self.harfbuzz_font.face, hb.OTNameIdPredefined
        return (
            face.get_name(name_ids.TYPOGRAPHIC_FAMILY) or face.get_name(name_ids.FONT_FAMILY) or ""
        )

    @cached_property
    def units_per_em(self) -> int:
        return self.harfbuzz_font.face.upem

    @cached_property
    def characters(self) -> frozenset[str]:
        return frozenset(map(chr, self.harfbuzz_font.face.unicodes))

    @cached_property
    def has_color(self) -> bool:
        return "COLR" in self.harfbuzz_font.face.table_tags

    @cached_property
    def cap_height(self) -> float:
        """The height of "H" in em units, or the font's declared cap height if it has no "H"."""
        font = self.harfbuzz_font
        if glyph_id := font.get_nominal_glyph(ord("H")):
            return font.get_glyph_extents(glyph_id).y_bearing / self.units_per_em
        declared = font.get_metric_position_with_fallback(hb.OTMetricsTag.CAP_HEIGHT)
        return declared / self.units_per_em

    @cached_property
    def glyph_extents(self) -> "_GlyphExtents":
        """Maps a glyph id to its ink (top, bottom) in em units; y points up from the baseline."""
        return _GlyphExtents(self.harfbuzz_font)


class _GlyphExtents(dict[int, tuple[float, float]]):
    def __init__(self, harfbuzz_font: Any) -> None:
        self._font = harfbuzz_font

    def __missing__(self, glyph_id: int) -> tuple[float, float]:
        extents, units_per_em = self._font.get_glyph_extents(glyph_id), self._font.face.upem
        top, height = (extents.y_bearing, extents.height) if extents else (0, 0)
        self[glyph_id] = top / units_per_em, (top + height) / units_per_em
        return self[glyph_id]


@lru_cache(maxsize=128)
def load_font(content: bytes, weight: int = 400) -> Font:
    """Open a TTF, OTF, WOFF or WOFF2 file, or the first font of a TTC file.

    Args:
        content: The file's bytes.
        weight: From 1 to 1000. A variable font clamps it to its range; a static font ignores it.

    Raises:
        UsageError: The file is not a font with outlines, or exceeds `MAX_FONT_BYTES`.
    """
    content, face, digest = _open_face(content)
    weight_axis = next((axis for axis in face.axis_infos if axis.tag == "wght"), None)
    if weight_axis:
        weight = round(min(max(weight, weight_axis.min_value), weight_axis.max_value))
    else:
        weight = round(hb.Font(face).get_style_value(hb.StyleTag.WEIGHT))
    return Font(digest, weight, content)


@lru_cache(maxsize=64)
def _open_face(content: bytes) -> tuple[bytes, Any, str]:
    """Return the uncompressed file, its HarfBuzz face and its digest."""
    is_woff = content[:4] in (b"wOFF", b"wOF2")
    byte_count = int.from_bytes(content[16:20]) if is_woff else len(content)
    if byte_count > MAX_FONT_BYTES:
        raise UsageError(f"the font has {byte_count:,} bytes; the limit is {MAX_FONT_BYTES:,}")
    if is_woff:
        content = _decompress_woff(content)
    face = hb.Face(content)
    if not face.glyph_count or not len(face.unicodes):
        raise UsageError(_INVALID_FONT)
    if not any(len(face.reference_table(tag)) for tag in _OUTLINE_TABLES):
        raise UsageError("the font has no glyph outlines: it is truncated, or has bitmaps only")
    return content, face, hashlib.sha256(content).hexdigest()


def _decompress_woff(content: bytes) -> bytes:
    from fontTools.ttLib import TTFont

    output = io.BytesIO()
    try:
        # A new timestamp would change the digest.
        font = TTFont(io.BytesIO(content), recalcTimestamp=False, recalcBBoxes=False)
        font.flavor = None
        font.save(output)
    except Exception as error:  # fontTools raises many types on damaged files.
        raise UsageError(f"{_INVALID_FONT}: {error}") from error
    return output.getvalue()
