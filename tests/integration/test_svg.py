"""SVG ads in headless Chromium, compared with the raster back end."""

import io
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from cgl.content.brief import Brief
from cgl.imaging.decoding import load_photo
from cgl.layout.assets import BrandAssets
from cgl.rendering.raster import draw_document
from cgl.rendering.svg import encode_svg
from tests.support.documents import CUTOUT, DOCUMENT, PHOTO, create_assets

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
]
# In 8-bit levels, after a blur that removes the differences in antialiasing.
MAX_MEAN_ERROR, MAX_LOCAL_ERROR = 1.5, 32


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_context(offline=True).new_page()


def capture_svg(page, file, size):
    page.set_viewport_size(size.to_row())
    page.goto(file.as_uri())
    page.evaluate("document.fonts.ready")
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def compare_back_ends(page, directory, document, photo, assets):
    """Return the mean and the maximum of the blurred difference."""
    (directory / "ad.svg").write_bytes(encode_svg(document, photo, assets))
    actual = np.asarray(capture_svg(page, directory / "ad.svg", document.size), np.float32)
    difference = actual - np.asarray(draw_document(document, photo, assets))
    errors = np.abs(cv2.GaussianBlur(difference, (0, 0), 2))
    return errors.mean(), errors.max()


@pytest.mark.parametrize("layer", [DOCUMENT.photo, CUTOUT], ids=["card", "cutout"])
def test_svg_matches_the_raster_for_every_layer_type(page, tmp_path, layer):
    document = DOCUMENT._replace(photo=layer)
    mean_error, max_error = compare_back_ends(page, tmp_path, document, PHOTO, create_assets())
    assert mean_error < MAX_MEAN_ERROR and max_error < MAX_LOCAL_ERROR


@pytest.mark.parametrize(
    ("theme", "treatment"),
    [("clean", "full_bleed"), ("sale", "cutout"), ("bold", "split"), ("editorial", "card")],
)
def test_svg_matches_the_raster_for_a_designed_ad(
    page, tmp_path, designer, catalog, theme, treatment
):
    texts = {"title": "Stoneware mug", "badge": "-20%", "rating": "4.5 (12)", "cta": "Shop now"}
    elements = [{"kind": "text", "role": role, "text": text} for role, text in texts.items()]
    brief = Brief.load({"theme": theme, "treatments": [treatment], "element": elements})
    [best] = designer.design(catalog / "mug.jpg", "600x600", candidates=1, brief=brief)
    photo = load_photo(catalog / "mug.jpg", best.photo.area)
    errors = compare_back_ends(page, tmp_path, best.document, photo, BrandAssets(brief))
    assert best.treatment == treatment
    assert errors[0] < MAX_MEAN_ERROR and errors[1] < MAX_LOCAL_ERROR
