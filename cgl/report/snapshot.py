"""The data of `cgl report`: the responses of the review server, for a sample of a large run."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from cgl.errors import CglError, ImageError
from cgl.report.failures import describe_failures, iterate_csv_chunks
from cgl.report.images import DRAWING_THREAD_COUNT, AdRenderer, encode_thumbnail
from cgl.report.page import encode_data_uri
from cgl.report.products import ReviewedProduct
from cgl.report.review import Query, Review
from cgl.report.review_index import SORT_SIGNS
from cgl.runs.overrides_resolver import ResolvedAd
from cgl.storage.redaction import redact

_MAX_CANVASES, _MAX_CANDIDATES = 1000, 10_000
_SAMPLE_FRACTION = 0.25
"""Of those limits, for a run that exceeds them. Each sampled product costs a read of its part."""
_MAX_ALTERNATIVES = 500
_MAX_FAILURES = 5000
_WORST_CASE_COUNT = 4
_MAX_AD_PIXELS, _TOTAL_AD_PIXELS = 500_000, 120_000_000
_ALTERNATIVE_PIXELS, _SALIENCY_PIXELS = 110_000, 20_000
# The file is shared, and a feed's other columns may hold costs or margins.
_PUBLIC_COLUMNS = frozenset(
    {"category", "product_type", "google_product_category", "type", "brand", "vendor"}
    | {"color", "size", "material", "gender", "age_group", "condition", "availability"}
)


def build_snapshot(review: Review) -> dict[str, Any]:
    """Return the data that snapshot_source.js reads."""
    sampled, extra = _select_products(review)
    products = [review.read_product(index) for index in sorted({*sampled, *extra})]
    descriptions = []
    for product in products:
        description = review.products.describe_product(product)
        cells = {name: v for name, v in description["cells"].items() if name in _PUBLIC_COLUMNS}
        descriptions.append(description | {"cells": cells, "isSampled": product.index in sampled})
    index, feed_text, facets = review.index, review.products.feed_text, review.describe_facets()
    failures_csv = b"".join(iterate_csv_chunks(index, feed_text, _MAX_FAILURES))
    return {
        "run": review.describe_run(),
        "facets": facets | {"columns": sorted(_PUBLIC_COLUMNS.intersection(facets["columns"]))},
        "coverage": review.describe_coverage(Query()),
        "products": descriptions,
        "failures": describe_failures(
            index, feed_text, np.arange(len(index.errors))[:_MAX_FAILURES]
        ),
        "failureCount": len(index.errors),
        "failuresCsv": encode_data_uri(failures_csv, "text/csv"),
        "images": _draw_images(review.images, products),
    }


def _select_products(review: Review) -> tuple[set[int], set[int]]:
    """Return a random sample of the products, and the worst ones of the whole run."""
    index = review.index
    indices = np.random.default_rng(0).permutation(np.flatnonzero(index.is_listed))
    counts = index.counts[indices]
    costs = np.maximum(
        (counts > 0).sum(axis=1) / _MAX_CANVASES, counts.sum(axis=1) / _MAX_CANDIDATES
    )
    costs = np.cumsum(costs.clip(min=1 / _MAX_FAILURES))
    if not len(costs) or costs[-1] <= 1 + 1e-9:
        return set(indices.tolist()), set()
    worst = [review.select_products(Query.load(sort=n))[:_WORST_CASE_COUNT] for n in SORT_SIGNS]
    sample = indices[: max(1, np.searchsorted(costs, _SAMPLE_FRACTION))]
    return set(sample.tolist()), set(np.concatenate(worst).tolist())


def _draw_images(
    renderer: AdRenderer, products: list[ReviewedProduct]
) -> dict[str, dict[str, str]]:
    """Return, by candidate key, data URIs under "ad" and "saliency", or an "error" message."""
    ad_count = sum(len(product.resolved.ads) for product in products)
    pixel_count = min(_TOTAL_AD_PIXELS // max(1, ad_count), _MAX_AD_PIXELS)

    def draw_ad(keys: list[str], ad: ResolvedAd) -> dict[str, dict[str, str]]:
        """The published candidate comes first, and only it has a saliency map."""
        order = sorted(range(len(keys)), key=lambda row: row != ad.pick_index)
        order = order[: 1 + _MAX_ALTERNATIVES // ad_count]
        rows = ad.candidates.take(order)
        try:
            first, *others = renderer.encode_ads(rows)
        except ImageError as error:
            return {keys[row]: {"error": redact(error.message)} for row in order}
        uris = [{"ad": _encode_uri(first, pixel_count)}]
        uris += [{"ad": _encode_uri(file, _ALTERNATIVE_PIXELS)} for file in others]
        # The page is still useful if the run's model no longer exists.
        with suppress(CglError, OSError):
            [saliency] = renderer.encode_saliency_maps(rows[:1])
            uris[0]["saliency"] = _encode_uri(saliency, _SALIENCY_PIXELS)
        return {keys[row]: uri for row, uri in zip(order, uris, strict=True)}

    def draw_product(product: ReviewedProduct) -> list[dict[str, dict[str, str]]]:
        return [draw_ad(product.candidate_keys[s], ad) for s, ad in product.resolved.ads.items()]

    with ThreadPoolExecutor(DRAWING_THREAD_COUNT) as pool:
        drawn_ads = chain.from_iterable(pool.map(draw_product, products))
        return {key: uris for images in drawn_ads for key, uris in images.items()}


def _encode_uri(content: bytes, max_pixel_count: int) -> str:
    return encode_data_uri(encode_thumbnail(content, max_pixel_count), "image/webp")
