import errno
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageFile, ImageOps

from cgl.errors import CglError, ImageError
from cgl.imaging.decoding import PhotoDecoder, load_artwork, load_photo
from tests.support.helpers import encode_image

ROWS, COLUMNS = np.mgrid[:600, :800]
UPRIGHT = Image.fromarray(
    np.dstack([COLUMNS // 4, ROWS // 3, (ROWS + COLUMNS) // 8]).astype(np.uint8)
)
# UPRIGHT at a quarter of its size, stored sideways with a rotation, as phones do.
# Made by pillow-heif, since the decoder that cgl depends on has no encoder.
HEIC = (Path(__file__).parents[2] / "fixtures/rotated.heic").read_bytes()


def compute_decoding_error(content, reference=UPRIGHT):
    photo = load_photo(content)
    assert photo.size == reference.size
    expected = reference.convert("RGB").resize(photo.pixels.shape[1::-1])
    return np.abs(photo.pixels.astype(int) - np.asarray(expected)).mean()


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP"])
def test_load_photo_decodes_each_format(image_format):
    assert compute_decoding_error(encode_image(UPRIGHT, image_format)) < 4


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_load_photo_applies_each_orientation(image_format, orientation):
    exif = Image.Exif()
    exif[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    tagged = UPRIGHT.copy()
    tagged.info["exif"] = exif.tobytes()
    stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(tagged)))
    exif[0x0112] = orientation
    assert compute_decoding_error(encode_image(stored, image_format, exif=exif)) < 2


def test_load_photo_converts_color_modes():
    grayscale = UPRIGHT.convert("L")
    assert compute_decoding_error(encode_image(UPRIGHT.convert("CMYK"), "JPEG")) < 2
    assert compute_decoding_error(encode_image(grayscale, "JPEG"), grayscale) < 2
    assert (
        compute_decoding_error(
            encode_image(Image.fromarray(np.asarray(grayscale).astype(np.uint16) * 257)), grayscale
        )
        < 2
    )


@pytest.mark.parametrize("image_format", ["PNG", "WEBP"])
def test_load_photo_applies_the_icc_profile(image_format):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    renamed = srgb.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    swapped = renamed.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    stored = Image.merge("RGB", UPRIGHT.split()[::-1])
    assert compute_decoding_error(encode_image(stored, image_format, icc_profile=swapped)) < 2


def test_load_photo_ignores_an_invalid_icc_profile():
    assert compute_decoding_error(encode_image(UPRIGHT, icc_profile=b"nonsense")) < 2


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_load_photo_composites_cutouts_on_white(mode):
    cutout = Image.new("RGBA", (100, 100))
    cutout.paste((0, 0, 0, 255), (25, 25, 75, 75))
    photo = load_photo(encode_image(cutout.convert(mode)))
    assert (photo.pixels[0, 0].tolist(), photo.pixels[50, 50].tolist()) == ([255] * 3, [0] * 3)
    assert photo.alpha.mean() == 255 / 4


def test_load_photo_drops_an_opaque_alpha_channel():
    assert load_photo(encode_image(UPRIGHT.convert("RGBA"))).alpha is None


def test_load_photo_uses_the_first_webp_frame():
    frames = {"save_all": True, "append_images": [ImageOps.invert(UPRIGHT)]}
    assert compute_decoding_error(encode_image(UPRIGHT, "WEBP", **frames)) < 4


def test_load_photo_rejects_corrupt_webp_silently(capfd):
    content = encode_image(UPRIGHT, "WEBP", lossless=True)
    for damaged in (content[:-200], content[:30] + b"\xff" * (len(content) - 30)):
        with pytest.raises(ImageError, match="damaged"):
            load_photo(damaged)
    assert capfd.readouterr().err == ""


def make_png_header(width, height):
    png = encode_image(UPRIGHT)
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


INVALID_SOURCES = {
    "empty": b"",
    "not_an_image": b"<html>Not found</html>",
    "broken": encode_image(UPRIGHT, "JPEG")[:4000],
    "too_large": make_png_header(13_000, 13_000),
    "too_small": encode_image(Image.new("RGB", (1, 1))),
    "too_narrow": make_png_header(20, 4000),
    "missing": "no/such/photo.jpg",
}


@pytest.mark.parametrize("reason", INVALID_SOURCES)
def test_load_photo_reports_the_error_reason(reason):
    with pytest.raises(ImageError) as raised:
        load_photo(INVALID_SOURCES[reason])
    assert raised.value.reason == reason


def test_load_photo_accepts_100_megapixels():
    assert load_photo(encode_image(Image.new("L", (10_000, 10_000)), "JPEG")).size == (
        10_000,
        10_000,
    )


@pytest.mark.parametrize(
    ("dtype", "white"), [("float32", 1), ("float32", 255), ("int32", 255), ("int32", 65535)]
)
def test_load_photo_scales_32_bit_grayscale(dtype, white):
    grayscale = UPRIGHT.convert("L")
    deep = Image.fromarray((np.asarray(grayscale) * (white / 255)).astype(dtype))
    assert compute_decoding_error(encode_image(deep, "TIFF"), grayscale) < 1


def test_load_photo_keeps_16_bit_transparency():
    deep = Image.fromarray(np.pad(np.full((20, 20), 0x8000, np.uint16), 20))
    photo = load_photo(encode_image(deep, "PNG", transparency=0))
    assert (photo.pixels[0, 0, 0], photo.pixels[30, 30, 0]) == (255, 128)


def test_load_photo_decodes_heic_upright():
    assert compute_decoding_error(HEIC, UPRIGHT.reduce(4)) < 4


def test_load_photo_rejects_truncated_heic():
    with pytest.raises(ImageError, match=r"not a readable .* HEIC file"):
        load_photo(HEIC[:-100])


def test_load_artwork_rejects_162_megapixels_from_the_header():
    # The pixel data is too short for this header, so decoding it would give `broken`.
    with pytest.raises(ImageError, match="18000x9000 is over 150,000,000 pixels"):
        load_artwork(make_png_header(18_000, 9_000))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "^out of memory"),
        (OSError("out of memory when reading image file"), "^out of memory"),
        (cv2.error("(-4:Insufficient memory) Failed to allocate"), "^out of memory"),
        (OSError(errno.EMFILE, "Too many open files"), "^out of file descriptors"),
    ],
)
def test_load_photo_reports_exhausted_resources(monkeypatch, error, message):
    def raise_error(_):
        raise error

    monkeypatch.setattr(ImageFile.ImageFile, "load", raise_error)
    with pytest.raises(CglError, match=message):
        load_photo(INVALID_SOURCES["broken"])


@pytest.mark.parametrize("image_format", ["JPEG", "PNG"])
@pytest.mark.parametrize(("drawn_width", "expected_width"), [(430, 400), (450, 800), (1600, 800)])
def test_decode_photo_upscales_a_reduction_by_at_most_a_tenth(
    image_format, drawn_width, expected_width
):
    decoder = PhotoDecoder(encode_image(UPRIGHT, image_format))
    assert decoder.decode_photo(drawn_width**2 * 3 // 4).pixels.shape[1] == expected_width


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_photo_decoder_does_not_depend_on_earlier_calls(image_format):
    exif = Image.Exif()
    exif[274] = 6
    content = encode_image(UPRIGHT, image_format, exif=exif)
    decoder = PhotoDecoder(content)
    for pixel_count in (800 * 600, 400 * 300, 800 * 600):
        actual, expected = decoder.load_photo(pixel_count), load_photo(content, pixel_count)
        assert actual.size == expected.size == (600, 800)
        assert np.array_equal(actual.pixels, expected.pixels)
