"""Synthetic posters: composed layouts drawn on their photos, with COCO annotations."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageStat

from cgl.core.canvas import Pixels
from cgl.core.layout import KINDS, Element, Kind, Layout
from cgl.core.size import Size
from cgl.imaging.encoding import write_jpeg
from cgl.storage import Location

_WORDS = (
    "NEW Sale Fresh Summer Style Deal Today Only Save 30% Free Shipping Shop Now Best Price "
    "Limited Edition Made For You Comfort $49 Classic Essentials Spring Collection Hot 2x"
)
_ACCENT_COLORS = ((214, 40, 57), (20, 33, 61), (252, 191, 73), (255, 255, 255), (0, 109, 119))


class DrawnPosterWriter:
    """Writes images/ and annotations.json, which records `settings`, to `directory`."""

    def __init__(self, directory: Location, settings: dict[str, Any]) -> None:
        self._directory, self._settings = directory, settings
        self._images: list[dict[str, Any]] = []
        self._boxes: list[dict[str, Any]] = []

    def add_poster(self, photo_id: str, backdrop: Pixels, layout: Layout) -> None:
        """Draw `layout` on `backdrop`, uint8 [H, W, 3] at the canvas size, and write it."""
        image_index = len(self._images)
        name = f"{image_index:06}.jpg"
        poster = draw_poster(backdrop, layout, np.random.default_rng(image_index))
        write_jpeg(poster, self._directory / "images" / name)
        self._images.append(
            {
                "id": image_index,
                "file_name": name,
                "photo": photo_id,
                **Size.from_array(backdrop).to_row(),
            }
        )
        for element in layout:
            self._boxes.append(
                {
                    "id": len(self._boxes),
                    "image_id": image_index,
                    "category_id": KINDS.index(element.kind) + 1,
                    "bbox": list(element.box),
                    "area": element.box.area,
                    "iscrowd": 0,
                    **({"role": element.role} if element.role else {}),
                }
            )

    def close(self) -> None:
        (self._directory / "annotations.json").write_json(
            {
                "info": {
                    "description": "Posters composed by cgl synth",
                    "settings": self._settings,
                },
                "categories": [{"id": i + 1, "name": kind} for i, kind in enumerate(KINDS)],
                "images": self._images,
                "annotations": self._boxes,
            }
        )


def draw_poster(backdrop: Pixels, layout: Layout, rng: np.random.Generator) -> Image.Image:
    """Draw placeholder content for `layout` on `backdrop`, uint8 [H, W, 3]."""
    poster = Image.fromarray(backdrop)
    draw = ImageDraw.Draw(poster)
    accent = _ACCENT_COLORS[rng.integers(len(_ACCENT_COLORS))]
    for element in layout:
        box = (element.left, element.top, element.right - 1, element.bottom - 1)
        is_light = ImageStat.Stat(poster.crop(element.edges).convert("L")).mean[0] > 140
        text_color = (24, 24, 32) if is_light else (255, 255, 255)
        color = accent if (sum(accent) > 450) != is_light else text_color
        if element.kind is Kind.TEXT:
            _draw_filler_text(poster, element, text_color, rng)
        elif element.kind is Kind.LOGO:
            side = min(element.height, element.width // 3)
            top = element.top + (element.height - side) // 2
            draw.ellipse((element.left, top, element.left + side, top + side), fill=color)
            name = element._replace(left=element.left + side, width=element.width - side)
            _draw_filler_text(poster, name, color, rng)
        else:
            radius = 0 if element.left == 0 else min(element.height, element.width, 60) // 3
            draw.rounded_rectangle(box, radius, fill=color)
    return poster


def _draw_filler_text(
    poster: Image.Image, box: Element, text_color: tuple[int, int, int], rng: np.random.Generator
) -> None:
    """Draw random words that fill `box`, as text fills its box in an annotated poster."""
    line_count = 2 if box.height > 0.14 * (poster.width * poster.height) ** 0.5 else 1
    letter_count = 1.7 * line_count * box.width / box.height
    font = ImageFont.load_default(48)
    lines = []
    for _ in range(line_count):
        line = ""
        while len(line) < max(letter_count - 3, 1):
            line += " " + rng.choice(_WORDS.split())
        lines.append(line.strip())
    text = "\n".join(lines)
    mask = Image.new("L", (48 * max(map(len, lines)), 72 * line_count))
    ImageDraw.Draw(mask).text((2, 2), text, 255, font, stroke_width=1)
    poster.paste(text_color, box.edges, mask.crop(mask.getbbox()).resize((box.width, box.height)))
