"""The baseline of `publish.speed`: a warm Chromium that fills one HTML template with products."""

import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.process_pool import Workload
from cgl.core.size import Size

JPEG_QUALITY = 90
_TEMPLATE = """<!doctype html>
<style>
  body { margin: 0; height: 100vh; display: flex; flex-direction: column; font: 5vmin sans-serif }
  #photo { flex: 1; min-height: 0; object-fit: cover }
  #logo { position: absolute; top: 4vmin; left: 4vmin; width: 20vmin }
  footer { padding: 4vmin; background: #123; color: white }
  h1 { margin: 0 0 2vmin; font-size: 7vmin }
  a { float: right; padding: 1vmin 3vmin; border-radius: 2vmin; background: #e63 }
</style>
<img id="photo"><img id="logo" src="logo.png">
<footer><h1 id="headline"></h1><a>Shop now</a><b id="price"></b></footer>
"""
_FILL_TEMPLATE = """product => {
  headline.textContent = product.title;
  price.textContent = product.price;
  photo.src = product.image_link;
  return photo.decode();
}"""


def create_browser_workload(directory: Path, sizes: Sequence[Size]) -> Workload:
    """Start a browser with a page for each size. The workload maps feed rows to JPEG files.

    Args:
        directory: Holds the photos and logo.png, and receives the screenshots in a subdirectory.
        sizes: The viewport sizes.
    """
    if not (executable := shutil.which("chromium")):
        raise RuntimeError("the part `publish.speed` requires `chromium` on the PATH")
    name = f"browser-{uuid.uuid4().hex}"
    template = directory / f"{name}.html"
    template.write_text(_TEMPLATE)
    # The browser exits with this process.
    browser = sync_playwright().start().chromium.launch(executable_path=executable)
    pages = {size: browser.new_page(viewport=size.to_row(), offline=True) for size in sizes}
    for page in pages.values():
        page.goto(template.as_uri())

    def capture_products(products: Sequence[dict[str, str]]) -> None:
        for product in products:
            for size, page in pages.items():
                page.evaluate(_FILL_TEMPLATE, product)
                path = directory / name / f"{product['id']}-{size}.jpg"
                page.screenshot(path=path, quality=JPEG_QUALITY)

    return capture_products
