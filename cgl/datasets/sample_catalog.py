"""A small catalog of drawn products, so that the demo and the tests need no download."""

import io
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from cgl.core.size import Size
from cgl.imaging.encoding import write_jpeg
from cgl.layout.text import load_font_family
from cgl.storage import Location

Color = tuple[int, int, int]
_DRAWING_SIDE = 1000
_DARK, _CREAM, _BRASS = (38, 40, 48), (246, 241, 230), (205, 164, 92)


def _draw_bottle(draw: ImageDraw.ImageDraw, color: Color) -> None:
    draw.rounded_rectangle((440, 110, 560, 400), 30, color)
    draw.rounded_rectangle((330, 300, 670, 1000), 110, color)
    draw.rounded_rectangle((425, 20, 575, 160), 18, _BRASS)
    draw.rectangle((330, 540, 670, 820), _CREAM)
    draw.ellipse((430, 610, 570, 750), color)


def _draw_mug(draw: ImageDraw.ImageDraw, color: Color) -> None:
    draw.ellipse((560, 450, 920, 860), outline=color, width=70)
    draw.rounded_rectangle((140, 330, 700, 1000), 110, color, corners=(False, False, True, True))
    draw.rectangle((140, 760, 700, 810), _CREAM)
    draw.ellipse((140, 270, 700, 390), _CREAM)
    draw.ellipse((175, 295, 665, 375), (86, 52, 34))


def _draw_lamp(draw: ImageDraw.ImageDraw, color: Color) -> None:
    draw.rectangle((482, 400, 518, 700), _BRASS)
    draw.ellipse((340, 580, 660, 980), _DARK)
    draw.rounded_rectangle((380, 950, 620, 1000), 16, _BRASS)
    draw.polygon([(350, 30), (650, 30), (780, 470), (220, 470)], color)


def _draw_bag(draw: ImageDraw.ImageDraw, color: Color) -> None:
    draw.ellipse((300, 120, 700, 700), outline=_DARK, width=36)
    draw.polygon([(190, 420), (810, 420), (900, 1000), (100, 1000)], color)
    draw.polygon([(190, 420), (810, 420), (840, 620), (500, 740), (160, 620)], _DARK)
    draw.rounded_rectangle((455, 670, 545, 780), 18, _BRASS)


def _draw_headphones(draw: ImageDraw.ImageDraw, color: Color) -> None:
    draw.arc((160, 150, 840, 1000), 170, 370, _DARK, 70)
    for left, pad in ((100, 240), (700, 630)):
        draw.rounded_rectangle((pad, 550, pad + 130, 1000), 60, _DARK)
        draw.rounded_rectangle((left, 590, left + 200, 960), 90, color)


def _draw_camera(draw: ImageDraw.ImageDraw, color: Color) -> None:
    draw.rounded_rectangle((370, 330, 630, 480), 30, _DARK)
    draw.rounded_rectangle((130, 385, 250, 460), 14, _BRASS)
    draw.rounded_rectangle((50, 420, 950, 1000), 70, _DARK)
    draw.rectangle((50, 570, 950, 890), color)
    for radius, fill in ((245, _CREAM), (215, _DARK), (140, (44, 84, 130)), (60, (12, 16, 30))):
        draw.ellipse((500 - radius, 720 - radius, 500 + radius, 720 + radius), fill)


class _Scene(NamedTuple):
    draw_product: Callable[[ImageDraw.ImageDraw, Color], None]
    color: Color
    backdrop: Color
    size: Size
    base_position: tuple[float, float]
    scale: float


_SCENES = {
    "bottle": _Scene(
        _draw_bottle, (24, 110, 84), (244, 214, 196), Size(900, 1200), (0.7, 0.92), 0.78
    ),
    "camera": _Scene(
        _draw_camera, (200, 88, 52), (204, 226, 232), Size(1500, 1000), (0.7, 0.8), 0.68
    ),
    "mug": _Scene(_draw_mug, (232, 168, 44), (176, 196, 220), Size(1000, 1000), (0.5, 0.92), 0.62),
    "lamp": _Scene(_draw_lamp, (226, 104, 80), (232, 228, 216), Size(900, 1200), (0.32, 0.9), 0.85),
    "bag": _Scene(_draw_bag, (168, 44, 72), (240, 226, 232), Size(1000, 1250), (0.5, 0.93), 0.68),
    "headphones": _Scene(
        _draw_headphones, (40, 110, 210), (250, 222, 140), Size(1400, 1000), (0.28, 0.84), 0.72
    ),
}


_FEED = """id,image_link,title,price,sale_price
bottle,photos/bottle.jpg,Cold-pressed olive oil,$24,$18
camera,photos/camera.jpg,"Rangefinder 35, made to travel",$799,$649
mug,photos/mug.jpg,Stoneware mug,$32,$24
lamp,photos/lamp.jpg,Warm light for long evenings,$129,
bag,photos/bag.jpg,The weekend bag,$300,$210
headphones,photos/headphones.jpg,Studio headphones with 40 hours of battery,$249,$179
"""
# It needs only `title` and `price`, so that it also works with the user's own feed.
_FEED_BRIEF = """[[rule]]
when = { id = "camera" }
theme = "bold"
treatments = ["cutout"]

[[rule]]
when = { id = "headphones" }
theme = "bold"

[[rule]]
when = { id = "lamp" }
theme = "editorial"

[[rule]]
when = { id = "bag" }
theme = "sale"
treatments = ["cutout"]

[[element]]
kind = "text"
role = "kicker"
text = "This week"
optional = true

[[element]]
kind = "text"
role = "title"
text = "{title}"

[[element]]
kind = "text"
role = "rating"
text = "4.8 (312)"
when = { id = ["bottle", "camera", "lamp"] }
optional = true

[[element]]
kind = "text"
role = "price"
text = "{price}"

[[element]]
kind = "text"
role = "old_price"
text = "{old_price}"
optional = true

[[element]]
kind = "text"
role = "badge"
text = "-{discount}%"
optional = true

[[element]]
kind = "text"
role = "legal"
text = "While stocks last."
optional = true
"""
_PHOTO_BRIEF = """[[element]]
kind = "text"
role = "kicker"
text = "Just in"

[[element]]
kind = "text"
role = "title"
text = "New this season"

[[element]]
kind = "text"
role = "body"
text = "Free delivery and returns"
"""
_SHARED_ELEMENTS = """
[[element]]
kind = "text"
role = "cta"
text = "Shop now"

[[element]]
kind = "logo"
role = "brand"
image = "logo.png"
"""


def write_sample_catalog(directory: Location) -> None:
    """Write six JPEG product photos to `directory`."""
    for name, scene in _SCENES.items():
        write_jpeg(_render_photo(scene), directory / f"{name}.jpg")


def write_sample_feed(directory: Location) -> Location:
    """Write feed.csv for a sample catalog in `directory`/photos, and return its location."""
    (directory / "feed.csv").write_bytes(_FEED.encode())
    return directory / "feed.csv"


def write_sample_brief(directory: Location, has_feed: bool) -> Location:
    """Write brief.toml and its logo. With `has_feed`, the texts come from the sample feed."""
    logo = Image.new("RGBA", (760, 200))
    draw = ImageDraw.Draw(logo)
    draw.rounded_rectangle((0, 20, 160, 180), 44, _DARK)
    draw.polygon([(80, 50), (130, 100), (80, 150), (30, 100)], _BRASS)
    font = ImageFont.truetype(io.BytesIO(load_font_family("Roboto", 700).content), 135)
    draw.text((195, 100), "SAMPLE", _DARK, font, "lm")
    file = io.BytesIO()
    logo.save(file, "PNG")
    (directory / "logo.png").write_bytes(file.getvalue())
    brief = (_FEED_BRIEF if has_feed else _PHOTO_BRIEF) + _SHARED_ELEMENTS
    (directory / "brief.toml").write_bytes(brief.encode())
    return directory / "brief.toml"


def _render_photo(scene: _Scene) -> Image.Image:
    width, height = scene.size
    light = np.array([[0.97, 1.03, 0.99], [0.98, 1.05, 1.0], [0.88, 0.94, 0.9]])[..., None]
    backdrop = cv2.resize(light * scene.backdrop, scene.size, interpolation=cv2.INTER_CUBIC)
    photo = Image.fromarray(backdrop.clip(0, 255).astype(np.uint8))

    side = round(scene.scale * min(scene.size))
    product = _render_product(scene).resize((side, side), Image.Resampling.LANCZOS)
    x, y = round(scene.base_position[0] * width), round(scene.base_position[1] * height)
    shadow = Image.new("L", scene.size)
    ImageDraw.Draw(shadow).ellipse((x - 0.36 * side, y - 16, x + 0.42 * side, y + 20), 90)
    photo.paste(_DARK, mask=shadow.filter(ImageFilter.GaussianBlur(16)))
    photo.paste(product, (x - side // 2, y - side), product)
    return photo


def _render_product(scene: _Scene) -> Image.Image:
    """Draw the product, shaded as a rounded object under a light at the upper left."""
    drawing = Image.new("RGBA", (_DRAWING_SIDE, _DRAWING_SIDE))
    scene.draw_product(ImageDraw.Draw(drawing), scene.color)
    pixels = np.array(drawing, np.float32)
    height_map = cv2.GaussianBlur(pixels[..., 3] / 255, (0, 0), 45)
    gradient_y, gradient_x = np.gradient(height_map)
    pixels[..., :3] *= (0.8 + 0.2 * height_map + 34 * gradient_x + 14 * gradient_y)[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
