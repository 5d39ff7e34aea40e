"""Test photos with a known alpha: cut-outs composited onto plain backdrops."""

import io

from PIL import Image

Color = tuple[int, int, int]


def flatten_cutout(cutout: Image.Image, color: Color, quality: int | None = None) -> Image.Image:
    """Composite the RGBA `cutout` onto `color`. With `quality`, also compress it as a JPEG."""
    photo = Image.alpha_composite(Image.new("RGBA", cutout.size, color), cutout).convert("RGB")
    if quality is None:
        return photo
    buffer = io.BytesIO()
    photo.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer).convert("RGB")
