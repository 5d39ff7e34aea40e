"""Image decoding to upright sRGB, at no more resolution than the job needs."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from cgl.core.canvas import Pixels
from cgl.core.size import MIN_SIDE, WORKING_PIXELS, Size
from cgl.errors import ImageError
from cgl.imaging.color import WHITE
from cgl.imaging.compositing import composite_pixels, create_filled_image
from cgl.storage import PathLike
from cgl.storage.exhaustion import check_file_descriptors, is_out_of_memory
from cgl.storage.fetching import read_photo_file

PhotoSource = PathLike | bytes | Image.Image

MAX_PIXELS = 150_000_000
MAX_ASPECT = 100
PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP")
_MAX_HASH_COLOR_DIFFERENCE = 16
_WHITE_LEVELS = (1, 2**8 - 1, 2**16 - 1, 2**32 - 1)
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
# A smaller transparent fraction indicates rounded corners or a soft border, not a cut-out subject.
_MIN_CUTOUT_TRANSPARENCY = 0.1
# A 2000-pixel photo is drawn at 1080 pixels from its half-size decode, at under half the cost.
_MAX_DRAWN_UPSCALE = 1.1
_DRAFT_FORMATS = ("JPEG", "MPO")


@dataclass(frozen=True, eq=False)
class Photo:
    """A decoded photo.

    Attributes:
        size: The full upright size. The arrays may be smaller.
        pixels: sRGB uint8 [H, W, 3], composited on white.
        alpha: uint8 [H, W] if the file is a cut-out, else None.
    """

    size: Size
    pixels: Pixels
    alpha: Pixels | None = None

    @property
    def perceptual_hash(self) -> str:
        """The aspect ratio and 4x4 mean colors, which survive re-encoding by a CDN."""
        step = max(1, min(self.pixels.shape[:2]) // 150)
        thumbnail = Image.fromarray(self.pixels[::step, ::step]).resize(
            (4, 4), Image.Resampling.BOX
        )
        return (bytes([round(128 + 25 * math.log(self.size.aspect))]) + thumbnail.tobytes()).hex()

    def verify_perceptual_hash(self, expected_hash: str) -> None:
        """Raise ImageError unless this is the photo for which a layout was generated."""
        if not are_hashes_similar(expected_hash, self.perceptual_hash):
            raise ImageError("changed", "the photo has changed since the run; run `generate` again")


def are_hashes_similar(first_hash: str, second_hash: str) -> bool:
    """Return whether two values of `Photo.perceptual_hash` are of the same photo."""
    first, second = (np.frombuffer(bytes.fromhex(h), np.uint8) for h in (first_hash, second_hash))
    differences = np.abs(first.astype(int) - second)
    return bool(differences[0] <= 1 and differences.max() <= _MAX_HASH_COLOR_DIFFERENCE)


def load_photo(source: PhotoSource, min_pixels: float = WORKING_PIXELS) -> Photo:
    """Decode a photo, or raise ImageError.

    Args:
        source: A local path, an s3:// URI, a file's content or a Pillow image.
        min_pixels: A larger photo is reduced by an integer factor, to no fewer pixels than this.
    """
    return PhotoDecoder(source).load_photo(min_pixels)


class _LoadedImage(NamedTuple):
    """A decompressed image before reduction, and its full size in the same orientation."""

    image: Image.Image
    full_size: Size


class PhotoDecoder:
    """Decodes one photo at several resolutions. Its methods raise ImageError.

    A JPEG is decompressed once for each DCT scale, and any other format once in all. A result does
    not depend on earlier calls, so an ad is the same whichever others are drawn.
    """

    def __init__(self, source: PhotoSource) -> None:
        if not isinstance(source, bytes | Image.Image):
            source = read_photo_file(source).content
        with _translate_decoder_errors(source):
            self._header = _open_image(source) if isinstance(source, bytes) else source
        self._source, self._size = source, Size(*self._header.size)
        _check_photo_size(self._size)
        self._images: dict[Size, _LoadedImage] = {}
        self._photos: dict[tuple[Size, int], Photo] = {}

    def load_photo(self, min_pixels: float) -> Photo:
        """Return the photo, reduced by an integer factor to no fewer than `min_pixels`."""
        scale = min(1, math.sqrt(min_pixels / (self._size.width * self._size.height)))
        return self._load_reduced(self._size.scaled(scale))

    def decode_photo(self, drawn_pixels: int) -> Photo:
        """Return the photo for drawing in a box of `drawn_pixels`, reduced by a power of two."""
        # Below WORKING_PIXELS, neither the perceptual hash nor a matte would be reproduced.
        min_pixels = max(drawn_pixels / _MAX_DRAWN_UPSCALE**2, WORKING_PIXELS)
        max_factor = math.sqrt(self._size.width * self._size.height / min_pixels)
        factor = 2 ** max(0, math.floor(math.log2(max_factor)))
        return self._load_reduced(Size(*(max(1, side // factor) for side in self._size)))

    def _load_reduced(self, min_size: Size) -> Photo:
        with _translate_decoder_errors(self._source):
            image, full_size = self._load_image(min_size)
            if full_size != self._size:
                min_size = Size(*min_size[::-1])
            factor = max(1, min(image.width // min_size.width, image.height // min_size.height))
            if (key := (Size(*image.size), factor)) not in self._photos:
                self._photos[key] = _convert_to_photo(image, factor, full_size)
        return self._photos[key]

    def _load_image(self, min_size: Size) -> _LoadedImage:
        image, source, key = self._header, self._source, self._size
        if isinstance(source, bytes) and image.format in _DRAFT_FORMATS:
            image = _open_image(source)
            image.draft(None, min_size)
            key = Size(*image.size)
        if key not in self._images:
            if isinstance(source, bytes) and image.format == "WEBP" and image.mode == "RGB":
                image = _decode_opaque_webp(source, image)
            # The TIFF plugin applies the orientation while loading, and drops its orientation tag.
            image.load()
            full_size = self._size if image.size == key else Size(*self._size[::-1])
            self._images[key] = _LoadedImage(image, full_size)
        return self._images[key]


def load_artwork(content: bytes) -> Image.Image:
    """Decode a logo or other brand image to upright RGBA in sRGB, or raise ImageError."""
    with _translate_decoder_errors(content):
        image = _open_image(content)
        ImageOps.exif_transpose(image, in_place=True)
        profile, image = image.info.get("icc_profile"), _convert_to_8_bit(image)
        has_alpha = image.has_transparency_data
        colors = image.convert(image.mode[:-1]) if has_alpha else image.copy()
        artwork = _convert_to_srgb(colors, profile)
        artwork.putalpha(image.getchannel("A") if has_alpha else 255)
        return artwork


@contextmanager
def _translate_decoder_errors(source: bytes | Image.Image) -> Iterator[None]:
    if source == b"":
        raise ImageError("empty", "the file is empty")
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        raise ImageError("too_large", f"the image has over {MAX_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        formats = ", ".join(PILLOW_FORMATS)
        raise ImageError("not_an_image", f"not a readable {formats} or HEIC file") from error
    except Exception as error:  # Pillow's decoders raise many types on corrupt files.
        check_file_descriptors(error)
        if is_out_of_memory(error):
            raise ImageError("out_of_memory", "out of memory while decoding the image") from error
        raise ImageError("broken", f"the image is damaged: {error}") from error


def _open_image(content: bytes) -> Image.Image:
    """Read only the header, so that an oversized image is rejected before any allocation."""
    formats: tuple[str, ...] = PILLOW_FORMATS
    # HEIC and AVIF files both start with the ISO base media `ftyp` box.
    if content[4:8] == b"ftyp":
        _register_heif_plugin()
        formats += ("HEIF",)
    image = Image.open(io.BytesIO(content), formats=formats)
    _check_pixel_count(Size(*image.size))
    return image


@cache
def _register_heif_plugin() -> None:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _convert_to_photo(image: Image.Image, factor: int, size: Size) -> Photo:
    """Reduce `image` by `factor`, and leave it unchanged. `size` is its size before any draft."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    profile = image.info.get("icc_profile")
    reduced = _convert_to_8_bit(image)
    if factor > 1 or orientation != 1:
        reduced = reduced.reduce(factor)
    if orientation != 1:
        reduced.getexif()[ExifTags.Base.Orientation] = orientation
        reduced = ImageOps.exif_transpose(reduced)
        size = Size(*size[::-1]) if orientation in _TRANSPOSING_ORIENTATIONS else size
    if not reduced.has_transparency_data:
        return Photo(size, np.asarray(_convert_to_srgb(reduced, profile)))

    alpha = np.asarray(reduced.getchannel("A"))
    colors = np.asarray(_convert_to_srgb(reduced.convert(reduced.mode[:-1]), profile))
    flattened = create_filled_image(alpha.shape, WHITE)
    composite_pixels(flattened, colors, alpha)
    is_cutout = _MIN_CUTOUT_TRANSPARENCY <= np.count_nonzero(alpha < 128) / alpha.size < 1
    return Photo(size, flattened, alpha if is_cutout else None)


def _decode_opaque_webp(content: bytes, original: Image.Image) -> Image.Image:
    """OpenCV is up to twice as fast as Pillow, which decodes every WebP as an animation."""
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise ImageError("broken", "the image is damaged: its WebP data cannot be decoded")
    image = Image.fromarray(pixels)
    image.info = original.info
    return image


def _check_pixel_count(size: Size) -> None:
    if size.width * size.height > MAX_PIXELS:
        raise ImageError("too_large", f"{size} is over {MAX_PIXELS:,} pixels")


def _check_photo_size(size: Size) -> None:
    _check_pixel_count(size)
    if min(size) < MIN_SIDE:
        raise ImageError("too_small", f"{size} has a side under {MIN_SIDE} pixels")
    if max(size) > MAX_ASPECT * min(size):
        raise ImageError("too_narrow", f"{size} is over {MAX_ASPECT} times as long as it is wide")


def _convert_to_8_bit(image: Image.Image) -> Image.Image:
    if image.mode[0] in "IF":
        return _scale_grayscale_to_8_bit(image)
    if image.mode in ("L", "LA", "RGB", "RGBA", "CMYK") and "transparency" not in image.info:
        return image
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _scale_grayscale_to_8_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns the image white or black."""
    values = np.asarray(image)
    if image.mode.startswith("I;16"):
        levels = values >> 8
    else:
        # A 32-bit file does not record which of _WHITE_LEVELS it uses.
        values = values.view(np.uint32) if image.mode == "I" else np.nan_to_num(values)
        max_value = values.max()
        white = next((level for level in _WHITE_LEVELS if max_value <= 2 * level), max_value)
        levels = (values.astype(np.float32) * np.float32(255 / white)).round().clip(0, 255)
    grayscale = Image.fromarray(levels.astype(np.uint8))
    if (transparent_level := image.info.get("transparency")) is not None:
        grayscale.putalpha(Image.fromarray((values != transparent_level).astype(np.uint8) * 255))
    return grayscale


def _convert_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Return an RGB image, which is `image` itself if it needs no conversion."""
    if profile and (transform := _build_srgb_transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _build_srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if `profile` is sRGB, or is invalid, which browsers also treat as sRGB."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
