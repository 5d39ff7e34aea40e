"""Photos with subject masks, the training data of the saliency network."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from cgl.catalog.sources import list_photos
from cgl.core.canvas import Pixels
from cgl.core.size import Size
from cgl.errors import CglError, ImageError
from cgl.imaging.decoding import load_photo
from cgl.imaging.resizing import resize_image
from cgl.storage import Location
from cgl.storage.parquet import read_part

MAX_PRODUCT_SIDE = 384
# Soft shadows are in the alpha channel too, at low opacity.
_MAX_SHADOW_ALPHA = 190
_MIN_SUBJECT_FRACTION, _MAX_SUBJECT_FRACTION = 0.02, 0.95
_MIN_WHITE_BORDER, _MAX_ENCLOSED_WHITE = 0.5, 0.25


@dataclass(frozen=True)
class MaskedPhoto:
    """uint8 `pixels` [H, W, 3], and a uint8 `mask` [H, W] that is 255 on the subject."""

    pixels: Pixels
    mask: Pixels


def read_mask_rows(location: Location) -> Iterator[tuple[bytes, bytes]]:
    """Yield the encoded `image` and `mask` of each row of the Parquet files under `location`."""
    files = location.list_files(".parquet")
    if not files:
        raise CglError(f"{location} contains no Parquet file of photos with masks")
    for file in files:
        table = read_part(file)
        if not {"image", "mask"} <= set(table.column_names):
            raise CglError(f"{file} needs the columns 'image' and 'mask'")
        yield from zip(table["image"].to_pylist(), table["mask"].to_pylist(), strict=True)


def decode_masked_photo(image: bytes, mask: bytes) -> MaskedPhoto:
    """Decode a row of `read_mask_rows`, and resize the mask to the image."""
    pixels = load_photo(image).pixels
    return MaskedPhoto(
        pixels, resize_image(load_photo(mask).pixels[..., 0].copy(), Size.from_array(pixels))
    )


def load_self_masked_products(location: Location) -> Iterator[MaskedPhoto]:
    """Yield the photos under `location` that imply a mask: by alpha, or by a white backdrop.

    They are at most `MAX_PRODUCT_SIDE` pixels long. Raise CglError if one cannot be decoded.
    """
    for file in list_photos(location).values():
        try:
            photo = load_photo(file, MAX_PRODUCT_SIDE**2)
        except ImageError as error:
            raise CglError(f"cannot read the product photo {file}: {error}") from error
        size = photo.size.scaled(min(1, MAX_PRODUCT_SIDE / max(photo.size)))
        pixels = resize_image(photo.pixels, size)
        if photo.alpha is None:
            is_subject = ~_find_white_backdrop(pixels)
        else:
            is_subject = resize_image(photo.alpha, size) > _MAX_SHADOW_ALPHA
        if _MIN_SUBJECT_FRACTION < is_subject.mean() < _MAX_SUBJECT_FRACTION:
            yield MaskedPhoto(pixels, is_subject.astype(np.uint8) * 255)


def _find_white_backdrop(pixels: Pixels) -> np.ndarray:
    """Return the white pixels [H, W] if they surround the product, unlike a clock face's."""
    # Opening drops highlights on the product itself.
    white = cv2.morphologyEx(
        (pixels.min(axis=2) >= 251).astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)
    )
    components = cv2.connectedComponents(white)[1]
    border = np.concatenate([components[0], components[-1], components[:, 0], components[:, -1]])
    enclosed_fraction = white[~np.isin(components, border)].sum() / max(white.sum(), 1)
    is_backdrop = (
        border > 0
    ).mean() >= _MIN_WHITE_BORDER and enclosed_fraction <= _MAX_ENCLOSED_WHITE
    return np.asarray((white > 0) & is_backdrop)
