"""Rasterizes an SVG logo with resvg, without reading any file or URL that it refers to."""

import base64
import io
import re
from importlib.resources import files
from xml.etree import ElementTree

from PIL import Image

from cgl.errors import ImageError

MAX_SVG_BYTES = 10 * 2**20
MAX_SVG_SIDE = 8192
MAX_ELEMENT_COUNT = 100_000
MAX_ELEMENT_DEPTH = 100
MAX_EMBEDDED_PIXELS = 50_000_000
_NAMESPACE = "{http://www.w3.org/2000/svg}"
_SVG_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:svg|\?xml|!--|!DOCTYPE\s+svg)")
_EMBEDDED_IMAGE = re.compile(r"data:image/(?:png|jpe?g|gif|webp);base64,")
_FONT_FILES = [str(files("font_roboto") / f"files/Roboto-{s}.ttf") for s in ("Regular", "Bold")]


def is_svg(content: bytes) -> bool:
    """Return whether `content` begins as an SVG file does."""
    return bool(_SVG_START.match(content))


def rasterize_svg(content: bytes, max_side: int) -> Image.Image:
    """Return the SVG as an RGBA image whose longer side has `max_side` pixels.

    Text that was not converted to outlines is set in Roboto, so that every node draws alike.

    Raises:
        ImageError: "not_an_image", "broken", "too_large", "external_reference", "missing_glyph"
            or "empty".
    """
    import resvg_py

    if not 1 <= max_side <= MAX_SVG_SIDE:
        raise ValueError(f"max_side must be from 1 to {MAX_SVG_SIDE}, not {max_side}")
    root = _parse_svg(content)
    _check_elements(root)
    try:
        # Serializing again removes the DTD, so resvg receives only what was checked.
        encoded = resvg_py.svg_to_bytes(
            ElementTree.tostring(root, encoding="unicode"),
            width=max_side,
            height=max_side,
            dpi=96,
            skip_system_fonts=True,
            font_files=_FONT_FILES,
            font_family="Roboto",
            serif_family="Roboto",
            sans_serif_family="Roboto",
        )
    except ValueError as error:
        raise ImageError("broken", f"the SVG cannot be drawn: {error}") from error
    image = Image.open(io.BytesIO(encoded)).convert("RGBA")
    if image.getbbox() is None:
        raise ImageError("empty", "the SVG has no visible content")
    return image


def _parse_svg(content: bytes) -> ElementTree.Element:
    if len(content) > MAX_SVG_BYTES:
        raise ImageError("too_large", f"the SVG has over {MAX_SVG_BYTES:,} bytes")
    try:
        # Expat never loads an external entity, and limits the expansion of internal ones.
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ImageError("broken", f"the SVG is not valid XML: {error}") from error
    if root.tag == "svg":
        # Markup copied from a web page has no namespace.
        root.set("xmlns", _NAMESPACE.strip("{}"))
    elif root.tag != f"{_NAMESPACE}svg":
        raise ImageError("not_an_image", f"the root element is {root.tag[:80]!r}, not 'svg'")
    return root


def _check_elements(root: ElementTree.Element) -> None:
    if sum(1 for _ in root.iter()) > MAX_ELEMENT_COUNT:
        raise ImageError("too_large", f"the SVG has over {MAX_ELEMENT_COUNT:,} elements")
    pending, pixel_count, characters = [(root, 1)], 0, set[str]()
    while pending:
        element, depth = pending.pop()
        if depth > MAX_ELEMENT_DEPTH:
            raise ImageError("too_large", f"the SVG nests over {MAX_ELEMENT_DEPTH} elements deep")
        pending += [(child, depth + 1) for child in element]
        tag = element.tag.rpartition("}")[2]
        if tag == "text":
            characters.update(*element.itertext())
        for name, value in element.items():
            if name.rpartition("}")[2] == "href" and tag in ("image", "feImage", "use"):
                pixel_count += _count_embedded_pixels(tag, value)
    if pixel_count > MAX_EMBEDDED_PIXELS:
        raise ImageError("too_large", f"the SVG embeds over {MAX_EMBEDDED_PIXELS:,} pixels")
    _check_characters(characters)


def _count_embedded_pixels(tag: str, reference: str) -> int:
    # resvg would read the reference of an <image>, or an unresolved one of <feImage>, as a path.
    if tag != "image" and re.fullmatch(r"#[^/\\]*", reference):
        return 0
    prefix = _EMBEDDED_IMAGE.match(reference)
    if not prefix:
        raise ImageError(
            "external_reference",
            f"the SVG's <{tag}> refers to {reference[:80]!r}; "
            "embed it as a PNG, JPEG, GIF or WebP image",
        )
    try:
        stream = io.BytesIO(base64.b64decode(reference[prefix.end() :]))
        width, height = Image.open(stream, formats=("PNG", "JPEG", "GIF", "WEBP")).size
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ImageError("broken", f"an image in the SVG cannot be read: {error}") from error
    return width * height


def _check_characters(characters: set[str]) -> None:
    if not characters:
        return

    from fontTools.ttLib import TTFont

    with TTFont(_FONT_FILES[0]) as font:
        code_points = font.getBestCmap()
    for character in sorted(characters):
        if not character.isspace() and ord(character) not in code_points:
            raise ImageError(
                "missing_glyph",
                f"the SVG's text has {character!r} (U+{ord(character):04X}), which Roboto lacks; "
                "convert the text to outlines",
            )
