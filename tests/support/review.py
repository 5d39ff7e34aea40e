"""A small run with failures, and a review server on it."""

import threading
from contextlib import contextmanager

from PIL import Image

from cgl.report.server import ReviewServer
from cgl.report.session import ReviewSession
from cgl.storage import Location
from tests.support.helpers import read_rows
from tests.support.shop import BRIEF, Shop

SIZES = ["300x250", "250x250"]
FAILED_COUNT = 27
MARKUP = "</script><img src=x onerror=alert(1)>"
SECRET_URL = "https://user:hunter2@shop.example/bowl?signature=f00dfeed"
_BUTTON = '[[element]]\nkind = "text"\nrole = "cta"\ntext = "Shop now"\n'


def create_shop(directory, catalog, product_count=3, has_failures=True):
    """Return a generated shop. Only its 300x250 ads have a button. `first_choices` are rows."""
    shop = Shop(directory, catalog / "mug.jpg", product_count)
    shop.brief.write_text(
        BRIEF + _BUTTON + BRIEF.replace("[[element]]", "[[size.250x250.element]]")
    )
    for index, photo in zip(range(product_count), sorted(catalog.iterdir()), strict=False):
        Image.open(photo).convert("RGB").reduce(4).save(directory / f"{index}.jpg")
        shop.update_products([index], brand=["Acme", "Corvo"][index % 2], cost="3.1415")
    if has_failures:
        missing = shop.products["p0"] | {"image_link": "gone.jpg", "title": "Bowl", "brand": ""}
        shop.products |= dict.fromkeys([MARKUP, SECRET_URL], missing)
        shop.products |= {f"f{index}": missing for index in range(FAILED_COUNT - 3)}
        shop.products["=1+1"] = missing | {"image_link": "0.jpg", "price": "call us"}
    publish_shop(shop)
    shop.first_choices = [row for row in read_rows(shop.run / "candidates") if row["rank"] == 0]
    return shop


def publish_shop(shop):
    shop.generate(size=SIZES, candidates=4)


@contextmanager
def serve_run(run):
    """Yield the URL of a review server in this process."""
    directory = Location.parse(run)
    with ReviewServer(ReviewSession(directory, directory / "overrides.json"), 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()
