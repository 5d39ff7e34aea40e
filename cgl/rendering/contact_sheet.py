"""Several images on one sheet."""

from collections.abc import Sequence

from PIL import Image, ImageOps

_SHEET_COLOR = (228, 230, 235)
_GUTTER = 10


def build_contact_sheet(images: Sequence[Image.Image], width: int, row_height: int) -> Image.Image:
    """Return `images` at `row_height`, in rows of at most `width` pixels."""
    bounds = (width - 2 * _GUTTER, row_height)
    thumbnails = [ImageOps.contain(image, bounds, Image.Resampling.LANCZOS) for image in images]
    return arrange_thumbnails(thumbnails, width)


def arrange_thumbnails(thumbnails: Sequence[Image.Image], width: int) -> Image.Image:
    """Return `thumbnails` at their own sizes, in rows of at most `width` pixels."""
    corners = []
    x = y = right = bottom = _GUTTER
    for thumbnail in thumbnails:
        if x + thumbnail.width + _GUTTER > width:
            x, y = _GUTTER, bottom
        corners.append((x, y))
        x += thumbnail.width + _GUTTER
        right, bottom = max(right, x), max(bottom, y + thumbnail.height + _GUTTER)
    sheet = Image.new("RGB", (right, bottom), _SHEET_COLOR)
    for thumbnail, corner in zip(thumbnails, corners, strict=True):
        sheet.paste(thumbnail, corner)
    return sheet
