"""The data of a blind study: pairs of two runs' first choices for the same product and size."""

import uuid
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cgl.errors import CglError, ImageError
from cgl.report.failures import redact_image_id
from cgl.report.feed_text import FeedTable
from cgl.report.images import AdRenderer, encode_thumbnail
from cgl.report.page import encode_data_uri
from cgl.report.products import ProductReader
from cgl.report.review_index import ReviewIndex
from cgl.runs.run_directory import Run

_MAX_PAIRS = 100
_MAX_COMPARED_PRODUCTS = 500
_AD_PIXELS = 300_000
_APPEARANCE_COLUMNS = ["likeness", "photo", "window", "elements", "contents", "document"]


class _Pair(NamedTuple):
    """`images` has a file of each run."""

    image_id: str
    size: str
    images: list[bytes]


def build_study(first: Run, second: Run) -> dict[str, Any]:
    """Return the data that study.js reads. Each call starts a new study, in a new order."""
    runs = (first, second)
    indices = [ReviewIndex.build(run) for run in runs]
    pairs, rng = list(islice(_iterate_pairs(runs, indices), _MAX_PAIRS)), np.random.default_rng()
    swaps = rng.permutation(len(pairs)) % 2
    described = [
        {
            "id": redact_image_id(pair.image_id),
            "size": pair.size,
            "sides": [
                {"run": run_index, "image": encode_data_uri(pair.images[run_index], "image/webp")}
                for run_index in ((1, 0) if swap else (0, 1))
            ],
        }
        for pair, swap in zip(pairs, swaps, strict=True)
    ]
    return {
        "studyId": uuid.uuid4().hex,
        "runs": [str(run.directory) for run in runs],
        "products": min(int(index.counts.any(axis=1).sum()) for index in indices),
        "shown": len({pair.image_id for pair in pairs}),
        "pairs": [described[index] for index in rng.permutation(len(pairs))],
    }


def _iterate_pairs(runs: tuple[Run, Run], indices: list[ReviewIndex]) -> Iterator[_Pair]:
    """Yield pairs of different ads, for a random sample of the products that both runs have."""
    readers = [
        ProductReader(run, index, FeedTable(run.find_origin()))
        for run, index in zip(runs, indices, strict=True)
    ]
    # An ad beside a wireframe would reveal its run.
    is_wireframe = not all(reader.brief.elements for reader in readers)
    renderers = [AdRenderer(run, is_wireframe) for run in runs]
    keys = np.intersect1d(*(index.keys[index.counts.any(axis=1)] for index in indices))
    keys = np.random.default_rng(0).permutation(keys)[:_MAX_COMPARED_PRODUCTS]
    has_common_canvas = False
    for product_indices in zip(*(i.find_products(keys).tolist() for i in indices), strict=True):
        products = [r.read_product(i, {}) for r, i in zip(readers, product_indices, strict=True)]
        first_choices = [
            {
                f"{ad.candidates['width'][0]}x{ad.candidates['height'][0]}": ad.candidates[:1]
                for ad in product.resolved.ads.values()
            }
            for product in products
        ]
        for size in sorted(first_choices[0].keys() & first_choices[1].keys()):
            has_common_canvas, rows = True, [choices[size] for choices in first_choices]
            if rows[0].select(_APPEARANCE_COLUMNS).equals(rows[1].select(_APPEARANCE_COLUMNS)):
                continue
            try:
                files = [r.encode_ads(row)[0] for r, row in zip(renderers, rows, strict=True)]
            except ImageError:
                continue
            if files[0] != files[1]:
                images = [encode_thumbnail(file, _AD_PIXELS) for file in files]
                yield _Pair(products[0].image_id, size, images)
    if not has_common_canvas:
        raise CglError("the two runs have no product and size in common")
