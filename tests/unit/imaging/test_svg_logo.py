import base64
import io

import pytest
from PIL import Image

from cgl.errors import ImageError
from cgl.imaging.svg_logo import MAX_SVG_BYTES, is_svg, rasterize_svg

RECTANGLE = '<rect width="20" height="10" fill="#c8102e"/>'
RED = (200, 16, 46, 255)


def build_svg(body, size='width="40" height="10"', prolog=""):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:x="http://www.w3.org/1999/xlink"'
    return f"{prolog}<svg {namespaces} {size}>{body}</svg>".encode()


def get_error_reason(content):
    with pytest.raises(ImageError) as error:
        rasterize_svg(content, 100)
    return error.value.reason


@pytest.mark.parametrize(
    "content",
    [
        build_svg(RECTANGLE),
        build_svg(RECTANGLE, 'viewBox="0 0 40 10"'),
        build_svg(RECTANGLE, 'width="4in" height="1in" viewBox="0 0 40 10"'),
        build_svg(RECTANGLE, prolog='\ufeff<?xml version="1.0"?>'),
        build_svg(f'<defs><g id="a">{RECTANGLE}</g></defs><use x:href="#a"/>'),
        build_svg('<style>rect{fill:#c8102e}</style><rect width="20" height="10"/>'),
        build_svg(
            RECTANGLE.replace("#c8102e", "&c;"), prolog='<!DOCTYPE svg [<!ENTITY c "#c8102e">]>'
        ),
        f'<svg viewBox="0 0 40 10">{RECTANGLE}</svg>'.encode(),
    ],
)
def test_rasterize_svg_scales_to_max_side(content):
    image = rasterize_svg(content, 400)
    assert is_svg(content)
    assert (image.mode, image.size, image.getbbox()) == ("RGBA", (400, 100), (0, 0, 200, 100))
    assert image.getpixel((50, 50)) == RED


def test_rasterize_svg_draws_embedded_image():
    stream = io.BytesIO()
    Image.new("RGBA", (4, 1), RED).save(stream, "PNG")
    uri = f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
    image = rasterize_svg(build_svg(f'<image width="40" height="10" href="{uri}"/>'), 40)
    assert image.getpixel((20, 5)) == RED


@pytest.mark.parametrize("family", ["", "Brand Sans", "sans-serif", "monospace"])
def test_rasterize_svg_draws_text_without_system_fonts(family):
    attribute = f'font-family="{family}"' if family else ""
    image = rasterize_svg(build_svg(f'<text y="9" font-size="10" {attribute}>ACME</text>'), 400)
    assert 250 < image.getbbox()[2] < 300


@pytest.mark.parametrize(
    "template",
    [
        '<image width="9" height="9" href="{}"/>',
        '<image width="9" height="9" x:href="file://{}"/>',
        '<filter id="f"><feImage href="{}"/></filter>',
        '<use href="{}#a"/>',
        '<image href="data:image/svg+xml;base64,PHN2Zy8+"/>',
    ],
)
def test_rasterize_svg_rejects_external_reference(template, tmp_path):
    path = tmp_path / "other.png"
    Image.new("RGB", (4, 4)).save(path)
    assert get_error_reason(build_svg(RECTANGLE + template.format(path))) == "external_reference"


def test_rasterize_svg_rejects_external_entity(tmp_path):
    path = tmp_path / "part.xml"
    path.write_text(RECTANGLE)
    prolog = f'<!DOCTYPE svg [<!ENTITY part SYSTEM "{path.as_uri()}">]>'
    assert get_error_reason(build_svg("&part;", prolog=prolog)) == "broken"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"<svg", "broken"),
        (b"<html/>", "not_an_image"),
        (build_svg(RECTANGLE, 'width="0" height="0"'), "broken"),
        (build_svg('<image href="data:image/png;base64,AAAA"/>'), "broken"),
        (build_svg(""), "empty"),
        (build_svg("<text>\u1200</text>"), "missing_glyph"),
        (build_svg("<g>" * 101 + "</g>" * 101), "too_large"),
        (build_svg("<g/>" * 100_001), "too_large"),
        (bytes(MAX_SVG_BYTES + 1), "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rasterize_svg_names_reason_for_invalid_input(content, reason):
    assert get_error_reason(content) == reason


def test_is_svg_rejects_png():
    assert not is_svg(b"\x89PNG\r\n\x1a\n")
