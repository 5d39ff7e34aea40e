"""A hand-built ad document that has every type of layer."""

import io

import numpy as np
from PIL import Image

from cgl.content.brief import Brief, BriefSpec
from cgl.core.box import Box
from cgl.core.document import AdDocument, ImageLayer, PhotoLayer, Scrim, Shape, TextLine
from cgl.core.size import Size
from cgl.imaging.decoding import Photo
from cgl.imaging.mask_codec import encode_mask
from cgl.layout.assets import BrandAssets

_ROWS, _COLUMNS = np.mgrid[:300, :300]
_DISC = np.hypot(_ROWS - 150, _COLUMNS - 150) < 100
PHOTO = Photo(Size(300, 300), np.where(_DISC[..., None], (200, 40, 30), 250).astype(np.uint8))
CUTOUT = PhotoLayer(Box(180, 20, 240, 240), Box(0, 0, 400, 300), True, encode_mask(_DISC), 1.0)
DOCUMENT = AdDocument(
    width=400,
    height=300,
    locale="en-US",
    background="#ffe9c0",
    backdrop_shapes=(Shape(Box(150, -40, 300, 300), "#80c0ff", 150.0, clip=Box(0, 0, 380, 240)),),
    photo=PhotoLayer(Box(160, 30, 240, 240), Box(190, 20, 190, 200), corner_radius=24.0),
    scrims=(Scrim("#000000", 0.7, True, 150, 200), Scrim("#0000ff", 0.5, False, 260, 200)),
    shapes=(
        Shape(Box(20, 230, 160, 44), "#102030", 100.0),
        Shape(Box(20, 150, 60, 60), "#008000", points=(20, 210, 50, 150, 80, 210), opacity=0.5),
    ),
    images=(
        ImageLayer("logo.png", Box(20, 10, 60, 20)),
        ImageLayer("logo.png", Box(100, 10, 60, 20), "#000000"),
    ),
    lines=(
        TextLine("Trail <b> & co", 20.25, 80.0, 26.0, "#000000", "Playfair Display", 700),
        TextLine("SHOP NOW", 40.0, 259.0, 18.0, "#ffffff", "Inter", 600, 0.05),
        TextLine("\u062e\u0635\u0645 20", 20.0, 130.0, 28.0, "#800000", "Inter", 400, 0.0, True),
    ),
)


def create_assets():
    file = io.BytesIO()
    Image.new("RGBA", (120, 40), (220, 0, 120, 200)).save(file, "png")
    spec = BriefSpec.validate_config({"element": [{"kind": "logo", "image": "logo.png"}]})
    return BrandAssets(Brief(spec, {"logo.png": file.getvalue()}))
