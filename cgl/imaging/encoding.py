"""Image encoding, within a file size limit."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np
from PIL import Image

from cgl.core.size import Size
from cgl.errors import CglError, ImageError
from cgl.storage import Location

_QUALITIES = (90, 82, 74, 64, 54, 44, 34)
# Full chroma resolution keeps thin lines and small text sharp, at the cost of a larger file.
_MIN_FULL_CHROMA_QUALITY = 74
# Compression level 9 takes 7 times as long as level 3, and typically makes an ad 10% smaller.
_MAX_PNG_LEVEL_GAIN = 1.4


def write_jpeg(image: Image.Image, file: Location) -> None:
    """Write `image` to `file` at the highest of _QUALITIES, with its `info["comment"]`."""
    file.write_bytes(_save_image(image, "jpeg", quality=_QUALITIES[0], subsampling=0))


def encode_image(
    image: Image.Image | np.ndarray, image_format: str, max_kilobytes: int | None = None
) -> bytes:
    """Encode `image` at the highest quality that fits, or raise ImageError.

    Args:
        image: An RGB image, or uint8 [H, W, 3]. A PNG may also have 1 or 4 channels.
        image_format: "jpeg", "png" or "webp".
        max_kilobytes: The file size limit in units of 1,000 bytes, or None for no limit.
    """
    if image_format == "jpeg":
        files = iterate_jpeg_encodings(np.asarray(image))
    else:
        image = image if isinstance(image, Image.Image) else Image.fromarray(image)
        files = (
            _iterate_png_encodings(image, max_kilobytes)
            if image_format == "png"
            else (_save_image(image, "webp", quality=quality, method=2) for quality in _QUALITIES)
        )
    return select_within_limit(files, image_format, max_kilobytes)


def iterate_jpeg_encodings(pixels: np.ndarray) -> Iterator[bytes]:
    """Yield uint8 RGB [H, W, 3] at each quality, from the highest down.

    Unlike Pillow, OpenCV encodes an array directly, and releases the GIL.
    """
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    for quality in _QUALITIES:
        sampling = (
            cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
            if quality >= _MIN_FULL_CHROMA_QUALITY
            else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
        )
        options = (cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling)
        is_encoded, content = cv2.imencode(".jpg", bgr, options)
        if not is_encoded:
            size = Size.from_array(pixels)
            raise CglError(f"cannot encode {size} pixels as JPEG, whose sides are at most 65,500")
        yield content.tobytes()


def select_within_limit(
    files: Iterable[bytes], image_format: str, max_kilobytes: int | None
) -> bytes:
    """Return the first of `files` within `max_kilobytes`, or raise ImageError."""
    for content in files:
        if max_kilobytes is None or len(content) <= 1000 * max_kilobytes:
            return content
    raise ImageError("too_heavy", f"as {image_format} it does not fit in {max_kilobytes} KB")


def _iterate_png_encodings(image: Image.Image, max_kilobytes: int | None) -> Iterator[bytes]:
    yield (content := _save_image(image, "png", compress_level=3))
    if max_kilobytes and len(content) <= 1000 * max_kilobytes * _MAX_PNG_LEVEL_GAIN:
        yield _save_image(image, "png", compress_level=9)
    yield _save_image(image.quantize(), "png", compress_level=9)


def _save_image(image: Image.Image, image_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()
