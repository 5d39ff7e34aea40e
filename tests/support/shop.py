"""A small feed with its photos and brief, and readers of what `publish` writes."""

import csv
import hashlib
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

import cgl
from tests.support.http_server import start_http_server

BRIEF = """
[[element]]
kind = "text"
role = "title"
text = "{title}"

[[element]]
kind = "text"
role = "price"
text = "{price}"
"""
COLUMN = "ad_300x250"


class Shop:
    """`products` maps each id to its cells. `publish` writes them to the feed first."""

    def __init__(self, directory, photo, product_count=10):
        self.directory = Path(directory)
        self.feed, self.brief, self.run, self.out = (
            self.directory / name for name in ("feed.csv", "brief.toml", "run", "out")
        )
        self.directory.mkdir(parents=True, exist_ok=True)
        self.brief.write_text(BRIEF)
        self.products = {}
        thumbnail = Image.open(photo).reduce(4)
        for index in range(product_count):
            thumbnail.save(self.directory / f"{index}.jpg")
            self.products[f"p{index}"] = {
                "image_link": f"{index}.jpg",
                "title": f"Mug {index}",
                "price": "10.00 USD",
                "sale_price": "",
                "sale_price_effective_date": "",
                "availability": "in stock",
            }

    def update_products(self, indices, **cells):
        for index in indices:
            self.products[f"p{index}"].update(cells)

    def remove_products(self, indices):
        for index in indices:
            del self.products[f"p{index}"]

    def write_feed(self):
        rows = [{"id": image_id, **cells} for image_id, cells in self.products.items()]
        with self.feed.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def get_options(self, **options):
        return {"brief": self.brief, "size": ["300x250"], "candidates": 1} | options

    def publish(self, **options):
        self.write_feed()
        return cgl.publish(self.feed, self.run, self.out, **self.get_options(**options))

    def generate(self, **options):
        """Fill the run as `generate` does, without starting Ray."""
        return self.publish(dry_run=True, **options).job

    def read_ads(self, column=COLUMN):
        """Return the listed file name of each product."""
        with (self.out / "ads.csv").open(newline="") as file:
            return {row["id"]: row[column] for row in csv.DictReader(file)}


def hash_files(directory):
    """Return a digest of each file below `directory`, hidden ones too, by relative path."""
    files = (path for path in Path(directory).rglob("*") if path.is_file())
    return {
        str(f.relative_to(directory)): hashlib.sha256(f.read_bytes()).hexdigest() for f in files
    }


@contextmanager
def serve_directory(directory):
    """Serve files with ETags on loopback. The server has `url`, and `responses` so far."""

    def handle_request(request):
        path = request.path.partition("?")[0]
        file = Path(directory, path.lstrip("/"))
        content = file.read_bytes() if file.is_file() else b""
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        status = 304 if request.headers.get("If-None-Match") == etag else 200 if content else 404
        server.responses.append((path, status))
        return status, {"ETag": etag}, content if status == 200 else b""

    with start_http_server() as server:
        server.handler, server.responses = handle_request, []
        yield server
