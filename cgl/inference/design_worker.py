"""The stage that turns a block of products into candidates and error rows, and maybe into ads."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from cgl.config.generation import GenerateSpec
from cgl.content.brief import Brief
from cgl.errors import ImageError
from cgl.imaging.photo_loading import LoadedPhoto, PhotoRequest, load_photos
from cgl.inference.designer import Designer, get_design_pixels
from cgl.inference.product_planner import DesignResult, ProductPhoto
from cgl.layout.assets import BrandAssets
from cgl.model_io.model_store import Model
from cgl.model_io.runners import GPU_BATCH, RunnerFactory
from cgl.runs.schema import RESULT_SCHEMA, Row, candidate_to_row
from cgl.storage.digest import compute_digest
from cgl.storage.fetching import Fetcher

if TYPE_CHECKING:
    from cgl.inference.metric_worker import MetricNetworks
    from cgl.rendering.ad_drawer import AdDrawer

# Each stage processes several photos in a row, while its weights are in the CPU's caches.
_CPU_BATCH_SIZE = 8
# A photo that is to be drawn stays in memory at up to its full size.
_MAX_BATCH_PIXELS = 50_000_000

_Input = tuple[Row, LoadedPhoto | ImageError]


class DesignWorker:
    """Maps rows of a `SourceIndex` to RESULT_SCHEMA.

    Args:
        model: The networks.
        spec: The options of the job.
        brief: The elements of each ad.
        runner_factory: Runs the networks on a GPU. By default they run on the CPU.
        make_metrics: Loads the networks of the model-based metrics, if those are to be computed.
        make_drawer: Creates what draws the products' ads, if those are to be drawn.
    """

    def __init__(
        self,
        model: Model,
        spec: GenerateSpec,
        brief: Brief,
        runner_factory: RunnerFactory | None = None,
        make_metrics: "Callable[[], MetricNetworks] | None" = None,
        make_drawer: "Callable[[], AdDrawer] | None" = None,
    ) -> None:
        self._drawer = make_drawer() if make_drawer else None
        self._metrics = make_metrics() if make_metrics else None
        self._designer = Designer(model, opener=runner_factory)
        self._spec, self._assets, self._field_names = spec, BrandAssets(brief), brief.columns
        self._fetcher = Fetcher(spec.allow_host, spec.allow_bucket)
        self._min_pixels = get_design_pixels(brief, spec)
        self._batch_size = GPU_BATCH if runner_factory else _CPU_BATCH_SIZE

    def prefetch_block(self, block: pa.Table) -> None:
        self._fetcher.prefetch_files(block["source"].to_pylist())

    def __call__(self, block: pa.Table) -> pa.Table:
        rows = block.to_pylist()
        options = (None, self._min_pixels, bool(self._drawer))
        photos = load_photos(self._fetcher, [PhotoRequest(row["source"], *options) for row in rows])
        batches = self._split_batches(zip(rows, photos, strict=True))
        return pa.concat_tables(map(self._process_batch, batches))

    def build_error_output(self, block: pa.Table, error: ImageError) -> pa.Table:
        results = [_build_failure(row, error) for row in block.to_pylist()]
        return pa.Table.from_pylist(results, RESULT_SCHEMA)

    def _split_batches(self, inputs: Iterable[_Input]) -> Iterator[list[_Input]]:
        batch, pixel_count = [], 0
        for row, loaded in inputs:
            batch.append((row, loaded))
            if isinstance(loaded, LoadedPhoto) and loaded.decoder:
                pixel_count += math.prod(loaded.photo.size)
            if len(batch) == self._batch_size or pixel_count > _MAX_BATCH_PIXELS:
                yield batch
                batch, pixel_count = [], 0
        if batch:
            yield batch

    def _process_batch(self, batch: list[_Input]) -> pa.Table:
        failures = [
            _build_failure(row, item) for row, item in batch if isinstance(item, ImageError)
        ]
        inputs = [(row, loaded) for row, loaded in batch if isinstance(loaded, LoadedPhoto)]
        results = self._design_photos(inputs) if inputs else []
        table = pa.Table.from_pylist(results + failures, RESULT_SCHEMA)
        if not (self._drawer and inputs):
            return table
        # Every run retries a product of which a size has failed, and must not rewrite its files.
        products = {
            row["image_id"]: (loaded.decoder, row["price_digest"])
            for (row, loaded), result in zip(inputs, results, strict=True)
            if loaded.decoder and not result["errors"]
        }
        candidates = pa.Table.from_struct_array(table["candidates"].combine_chunks().flatten())
        files = self._drawer.draw_ads(candidates, products)
        column = [files.get(row["image_id"]) for row, _ in inputs] + [None] * len(failures)
        field = RESULT_SCHEMA.field("ad_files")
        return table.drop_columns(field.name).append_column(field, pa.array(column, field.type))

    def _design_photos(self, inputs: list[tuple[Row, LoadedPhoto]]) -> list[Row]:
        rows = [row | _describe_photo(loaded, row["is_remote"]) for row, loaded in inputs]
        photos = [loaded.photo for _, loaded in inputs]
        fields = (dict(zip(self._field_names, row["field_values"], strict=False)) for row in rows)
        saliency_maps = self._designer.compute_saliency_maps(photos)
        products = list(map(ProductPhoto, photos, fields, saliency_maps))
        designs = self._designer.design_products(products, self._spec, self._assets)
        return list(map(self._build_result, rows, products, designs))

    def _build_result(self, row: Row, product: ProductPhoto, designs: list[DesignResult]) -> Row:
        """`designs` has one entry for each size."""
        candidates, errors = [], []
        for size, design in zip(self._spec.size or [None], designs, strict=True):
            if isinstance(design, ImageError):
                size_columns = {"width": size.width, "height": size.height} if size else {}
                errors.append(row | size_columns | _describe_error(design))
            else:
                candidates += design
        rows = [row | candidate_to_row(candidate) for candidate in candidates]
        if self._metrics:
            photo, saliency = product.photo, product.saliency
            values = self._metrics.compute_values(photo, saliency, candidates, row["category"])
            rows = list(map(operator.or_, rows, values))
        return {"candidates": rows, "errors": errors}


def _describe_photo(loaded: LoadedPhoto, is_remote: bool) -> Row:
    """The version of a local photo is in its fingerprint."""
    versions = {"photo_version": loaded.version, "link_version": compute_digest(loaded.version)}
    return {"likeness": loaded.photo.perceptual_hash, **(versions if is_remote else {})}


def _build_failure(row: Row, error: ImageError) -> Row:
    is_skipped = row["skip_if_not_image"] and error.reason in ("not_an_image", "empty")
    return {"candidates": [], "errors": [] if is_skipped else [row | _describe_error(error)]}


def _describe_error(error: ImageError) -> Row:
    return {"reason": error.reason, "message": error.message}
