"""Synthetic photos with exact saliency maps, and ads that are laid out without a network."""

import io
from functools import cache

import cv2
import numpy as np
from PIL import Image

from cgl.content.brief import Brief, BriefSpec
from cgl.content.resolution import resolve_content
from cgl.core.size import Size
from cgl.imaging.decoding import Photo
from cgl.imaging.resizing import resize_image
from cgl.layout.assets import BrandAssets
from cgl.layout.scene import Scene
from cgl.layout.search import LayoutSearch
from cgl.rendering.raster import draw_document
from cgl.rendering.styling import Styler

PHOTO_KINDS = ("packshot", "cutout", "busy", "figure")


def make_text(role, text=None, **keys):
    return {"kind": "text", "role": role, "text": text or f"{{{role}}}", **keys}


TITLE = make_text("title")
LOGO = {"kind": "logo", "role": "brand", "image": "logo.png"}
SALE_ELEMENTS = [
    LOGO,
    make_text("kicker", "Winter sale", optional=True),
    make_text("title", shorten=True),
    make_text("price", "$49.00"),
    make_text("old_price", "$69.00", optional=True),
    make_text("badge", "-28%", optional=True),
    make_text("rating", "4.5 (120)", optional=True),
    make_text("cta", "Shop now"),
    make_text("legal", "Offer ends 31 January. Terms apply."),
]


@cache
def make_logo(color=(20, 40, 140)):
    pixels = np.zeros((60, 200, 4), np.uint8)
    pixels[:, :60] = pixels[15:45, 80:] = (*color, 255)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def make_assets(elements, logo_color=(20, 40, 140), **keys):
    spec = BriefSpec.validate_config({"element": elements, **keys})
    return BrandAssets(Brief(spec, {"logo.png": make_logo(logo_color)}))


@cache
def make_scene(kind):
    """Return a 400x400 photo of a blue ellipse, and its scene. A figure runs off the bottom."""
    mask = np.zeros((400, 400), np.uint8)
    center, axes = ((200, 300), (110, 260)) if kind == "figure" else ((200, 200), (110, 140))
    cv2.ellipse(mask, center, axes, 0, 0, 360, 255, -1)
    if kind == "corded":
        mask[260:268, :200] = 255
    if kind == "hanging":
        mask[:100, 198:202] = 255
    pixels = np.full((400, 400, 3), 255, np.uint8)
    if kind in ("busy", "letterboxed"):
        noise = np.random.default_rng(0).integers(0, 256, (50, 50, 3), np.uint8)
        pixels = cv2.resize(noise, (400, 400))
    if kind == "letterboxed":
        pixels[:40] = pixels[-40:] = 255
    pixels[mask > 0] = (30, 90, 200)
    if kind == "cover":
        pixels[mask == 0] = (240, 190, 60)
        cv2.putText(pixels, "PUZZLE BOX", (60, 45), cv2.FONT_HERSHEY_SIMPLEX, 1.4, (0, 0, 0), 3)
    photo = Photo(Size(400, 400), pixels, mask if kind == "cutout" else None)
    saliency = resize_image(mask, photo.size.working_size) / np.float32(255)
    return photo, Scene.from_photo(photo, saliency)


def search_layouts(assets, size, kind="packshot", title="Trail runner", count=3):
    """Return the content and its best layouts. With `size` None, the photo is the canvas."""
    photo, scene = make_scene(kind)
    content = resolve_content(assets.brief, Size(*(size or photo.size)), {"title": title})
    return content, LayoutSearch(scene, content, assets, size is None).select_layouts(count)


def build_document(assets, size, kind="packshot", title="Trail runner", rank=0):
    content, layouts = search_layouts(assets, size, kind, title, rank + 1)
    return Styler(make_scene(kind)[1], assets).build_document(content, layouts[-1])


def draw_pixels(document, assets, kind="packshot"):
    return np.asarray(draw_document(document, make_scene(kind)[0], assets))


def get_parts_by_role(layout):
    return {part.element.role_name: part for part in layout.parts}
