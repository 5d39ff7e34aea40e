"""The stage of the model-based metrics: stored candidates and their photo, to values."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np
import pyarrow as pa
import torch

from cgl.config.generation import MeasureSpec
from cgl.core.candidate import Candidate
from cgl.core.canvas import Canvas
from cgl.core.layout import LayoutBatch
from cgl.core.metric_table import MODEL_BASED_METRIC_NAMES
from cgl.errors import ImageError
from cgl.imaging.decoding import Photo
from cgl.imaging.photo_loading import PhotoRequest, load_photos
from cgl.inference.saliency_stage import SaliencyStage
from cgl.layout.framing import rebuild_canvas
from cgl.model_io.model_store import StoredSaliency
from cgl.models.metric_networks import SubjectAttention, SubjectShift
from cgl.runs.schema import Row, candidate_from_row
from cgl.storage.fetching import Fetcher

_VALUES_TYPE = pa.struct(
    [("row_index", pa.int64()), *((name, pa.float64()) for name in MODEL_BASED_METRIC_NAMES)]
)
METRIC_RESULT_SCHEMA = pa.schema(
    [
        ("file_index", pa.int64()),
        ("image_id", pa.string()),
        ("values", pa.list_(_VALUES_TYPE)),
        ("error", pa.string()),
    ]
)
"""One row for each product, with the values of its candidates or with an error."""


class MetricNetworks:
    """The networks of `spec.metric`, on `device`."""

    def __init__(self, spec: MeasureSpec, device: str) -> None:
        torch.set_num_threads(1)
        self._tag = spec.tag
        self._shift = (
            SubjectShift.load_pretrained(device) if "subject_shift" in spec.metric else None
        )
        needs_clip = "subject_attention" in spec.metric
        self._attention = (
            SubjectAttention.load_pretrained(spec.clip_model, device) if needs_clip else None
        )

    def compute_values(
        self,
        photo: Photo,
        saliency: np.ndarray,
        candidates: Iterable[Candidate],
        category: str | None,
    ) -> Iterator[dict[str, float]]:
        """Yield the metrics of each of one product's `candidates`, by name."""
        tag = self._tag or category
        for _, group in groupby(candidates, attrgetter("size", "photo", "window")):
            canvas_candidates = list(group)
            canvas = rebuild_canvas(photo, saliency, canvas_candidates[0])
            masks, values = _build_masks(canvas_candidates, canvas), {}
            if self._shift:
                values["subject_shift"] = self._shift(canvas, masks)
            if self._attention and tag:
                values["subject_attention"] = self._attention(canvas, masks, tag)
            for index in range(len(masks)):
                yield {name: float(column[index]) for name, column in values.items()}


class MetricWorker:
    """An input row has a `file_index` and one product's `candidates`, each with a `row_index`.

    `min_pixels` is that at which `generate` decoded the photos, so that both give the same values.
    """

    def __init__(
        self, spec: MeasureSpec, saliency: StoredSaliency, min_pixels: int, device: str
    ) -> None:
        self._fetcher, self._min_pixels = Fetcher(spec.allow_host, spec.allow_bucket), min_pixels
        self._saliency, self._networks = SaliencyStage(saliency), MetricNetworks(spec, device)

    def __call__(self, block: pa.Table) -> pa.Table:
        products = block.to_pylist()
        first_rows = (product["candidates"][0] for product in products)
        requests = [
            PhotoRequest(row["source"], row["likeness"], self._min_pixels) for row in first_rows
        ]
        results = []
        for product, loaded in zip(products, load_photos(self._fetcher, requests), strict=True):
            if isinstance(loaded, ImageError):
                results.append(_build_result(product, [], loaded.message))
                continue
            rows, [saliency] = product["candidates"], self._saliency([loaded.photo])
            candidates, category = map(candidate_from_row, rows), rows[0]["category"]
            computed = self._networks.compute_values(loaded.photo, saliency, candidates, category)
            measured = zip(rows, computed, strict=True)
            values = [{"row_index": row["row_index"], **metrics} for row, metrics in measured]
            results.append(_build_result(product, values))
        return pa.Table.from_pylist(results, METRIC_RESULT_SCHEMA)

    def build_error_output(self, block: pa.Table, error: ImageError) -> pa.Table:
        results = [_build_result(product, [], error.message) for product in block.to_pylist()]
        return pa.Table.from_pylist(results, METRIC_RESULT_SCHEMA)


def _build_masks(candidates: Sequence[Candidate], canvas: Canvas) -> list[np.ndarray]:
    """Return the pixels that each candidate covers, as bool [H, W] at the working size."""
    elements = [candidate.elements for candidate in candidates]
    layouts = LayoutBatch.from_layouts(elements, canvas.size).drop_invalid()
    height, width = canvas.saliency.shape
    masks = np.zeros((len(candidates), height, width), bool)
    edges = np.rint(layouts.edges * (width, height, width, height)).astype(int)
    for mask, boxes in zip(masks, edges, strict=True):
        for left, top, right, bottom in boxes:
            mask[top:bottom, left:right] = True
    return list(masks)


def _build_result(product: Row, values: list[Row], error: str | None = None) -> Row:
    return {
        "file_index": product["file_index"],
        "image_id": product["candidates"][0]["image_id"],
        "values": values,
        "error": error,
    }
