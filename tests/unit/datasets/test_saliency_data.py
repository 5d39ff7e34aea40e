import cv2
import pytest
from PIL import ExifTags, Image, ImageCms

from cgl.datasets.saliency_data import load_self_masked_products
from cgl.errors import CglError
from cgl.storage import Location

WHITE, BLUE = (255, 255, 255), (20, 40, 200)


def load_masks(directory, background, *boxes):
    photo = Image.new("RGB", (100, 100), background)
    for color, box in boxes:
        photo.paste(color, box)
    photo.save(directory / "photo.png")
    return [product.mask for product in load_self_masked_products(Location.parse(directory))]


def test_load_self_masked_products_masks_non_white_pixels(tmp_path):
    [mask] = load_masks(tmp_path, WHITE, (BLUE, (20, 20, 80, 100)), (WHITE, (40, 40, 60, 60)))
    assert (mask == 255).sum() == 60 * 80 - 20 * 20


@pytest.mark.parametrize(
    ("background", "boxes"),
    [
        pytest.param(BLUE, [(WHITE, (30, 30, 70, 70))], id="a clock face"),
        pytest.param(BLUE, [(WHITE, (20, 0, 80, 40))], id="a window"),
        pytest.param(WHITE, [(BLUE, (6, 6, 94, 94)), (WHITE, (15, 15, 85, 50))], id="a label"),
    ],
)
def test_load_self_masked_products_skips_white_that_is_not_a_backdrop(tmp_path, background, boxes):
    assert load_masks(tmp_path, background, *boxes) == []


def test_load_self_masked_products_uses_alpha_without_soft_shadows(tmp_path):
    image = Image.new("RGBA", (100, 100))
    image.paste((*BLUE, 255), (20, 20, 80, 80))
    image.paste((0, 0, 0, 100), (20, 80, 80, 90))
    image.save(tmp_path / "photo.png")
    [product] = load_self_masked_products(Location.parse(tmp_path))
    assert (product.mask == 255).sum() == 60 * 60


def test_load_self_masked_products_applies_exif_orientation(tmp_path):
    image, exif = Image.new("RGB", (200, 100), WHITE), Image.Exif()
    image.paste(BLUE, (10, 10, 50, 40))
    exif[ExifTags.Base.Orientation] = 6
    image.save(tmp_path / "photo.png", exif=exif)
    [product] = load_self_masked_products(Location.parse(tmp_path))
    assert product.mask.shape == (200, 100)
    assert cv2.boundingRect(product.mask) == (60, 10, 30, 40)


def test_load_self_masked_products_applies_the_icc_profile(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Swapping two colorant tags gives a profile whose first channel is blue.
    profile = profile.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    image = Image.new("RGB", (100, 100), WHITE)
    image.paste((255, 0, 0), (20, 20, 80, 80))
    image.save(tmp_path / "photo.png", icc_profile=profile)
    [product] = load_self_masked_products(Location.parse(tmp_path))
    assert product.pixels[50, 50].tolist() == pytest.approx([0, 0, 255], abs=2)


def test_load_self_masked_products_limits_the_longer_side(tmp_path):
    image = Image.new("RGB", (1200, 800), WHITE)
    image.paste(BLUE, (300, 200, 900, 600))
    image.save(tmp_path / "photo.jpg")
    [product] = load_self_masked_products(Location.parse(tmp_path))
    assert product.pixels.shape == (256, 384, 3)


def test_load_self_masked_products_rejects_too_many_pixels(tmp_path):
    Image.new("1", (12_500, 12_500)).save(tmp_path / "huge.png")
    with pytest.raises(CglError, match=r"huge\.png.*150,000,000"):
        list(load_self_masked_products(Location.parse(tmp_path)))
