"""Designs single canvases of a finished run again, for the decisions of a review."""

import hashlib
import json
import threading
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from cgl.config.generation import DesignSpec
from cgl.core.metric_table import MODEL_BASED_METRIC_NAMES
from cgl.errors import CglError, ImageError
from cgl.imaging.photo_loading import PhotoRequest, load_photos
from cgl.layout.algorithm import LAYOUT_ALGORITHM_VERSION
from cgl.layout.assets import BrandAssets
from cgl.runs.overrides import load_overrides
from cgl.runs.overrides_resolver import OverrideResolver, RedesignRequest
from cgl.runs.product_states import STATE_DIRECTORY
from cgl.runs.run_directory import Run
from cgl.runs.schema import CANDIDATE_SCHEMA, candidate_to_row, migrate_candidates
from cgl.storage import PathLike
from cgl.storage.fetching import Fetcher
from cgl.storage.parquet import read_part

if TYPE_CHECKING:
    from cgl.inference.designer import Designer
    from cgl.inference.product_planner import ProductPhoto

_INPUTS_KEY = b"inputs"
_PHOTO_COLUMNS = ("fingerprint", "likeness", "link_version")


def load_resolver(run: Run, overrides_path: PathLike | None) -> OverrideResolver:
    """Return a resolver of the decisions in `overrides_path`, or else in the run's own file."""
    overrides = load_overrides(run.find_origin(), overrides_path)
    return OverrideResolver(run, overrides, Redesigner(run).design_canvas)


class Redesigner:
    """Uses the model and settings of `run`, and caches the results in it. Threads may share one."""

    def __init__(self, run: Run) -> None:
        self._run, self._lock = run, threading.Lock()
        self._load_photo = lru_cache(maxsize=1)(self._load_photo_uncached)

    def design_canvas(self, request: RedesignRequest) -> pa.Table:
        """Return rows of CANDIDATE_SCHEMA, or raise ImageError."""
        name = _compute_digest([request.row["image_id"], request.purpose])
        file = self._run.find_origin() / STATE_DIRECTORY / "redesigns-v1" / f"{name}.parquet"
        inputs_digest = self._compute_inputs_digest(request).encode()
        with suppress(CglError, FileNotFoundError):
            cached = read_part(file)
            if (cached.schema.metadata or {}).get(_INPUTS_KEY) == inputs_digest:
                return migrate_candidates(cached)
        with self._lock:
            table = self._design_uncached(request)
        # A read-only run can still be filtered and rendered.
        with suppress(OSError), file.open_atomic() as temp_file:
            annotated = table.replace_schema_metadata({_INPUTS_KEY: inputs_digest})
            pq.write_table(annotated, temp_file, compression="zstd")
        return table

    def _compute_inputs_digest(self, request: RedesignRequest) -> str:
        manifest = self._run.manifest
        return _compute_digest(
            [
                [manifest["settings"], manifest["model_digest"], LAYOUT_ALGORITHM_VERSION],
                [request.row[name] for name in _PHOTO_COLUMNS],
                [request.brief.spec.model_dump(mode="json"), request.candidate_count],
            ]
        )

    def _design_uncached(self, request: RedesignRequest) -> pa.Table:
        settings = self._run.manifest["settings"]
        spec = DesignSpec.load(
            size=request.size and [request.size],
            candidates=request.candidate_count,
            seed=settings["seed"],
            raw=settings["raw"],
        )
        product = self._load_photo(request.row["source"], request.row["likeness"])
        [[result]] = self._designer.design_products([product], spec, BrandAssets(request.brief))
        if isinstance(result, ImageError):
            raise result
        product_columns = request.row | dict.fromkeys(MODEL_BASED_METRIC_NAMES)
        rows = [product_columns | candidate_to_row(candidate) for candidate in result]
        return pa.Table.from_pylist(rows, CANDIDATE_SCHEMA)

    @cached_property
    def _designer(self) -> "Designer":
        # ONNX Runtime is slow to import, and most runs have no correction.
        from cgl.inference.designer import Designer

        try:
            return Designer(self._run.manifest["model"])
        except CglError as error:
            raise ImageError("no_model", f"the run's model is needed, but {error}") from error

    def _load_photo_uncached(self, uri: str, perceptual_hash: str) -> "ProductPhoto":
        from cgl.inference.designer import get_design_pixels
        from cgl.inference.product_planner import ProductPhoto

        spec = DesignSpec.load(size=self._run.manifest["settings"]["size"])
        request = PhotoRequest(
            uri, perceptual_hash, get_design_pixels(self._run.load_brief(), spec)
        )
        [loaded] = load_photos(
            Fetcher(self._run.allowed_hosts, self._run.allowed_buckets), [request]
        )
        if isinstance(loaded, ImageError):
            raise loaded
        return ProductPhoto(
            loaded.photo, {}, self._designer.compute_saliency_maps([loaded.photo])[0]
        )


def _compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
