"""Computing the model-based metrics for the candidates of a run that lack them."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.config.base import STARTER
from cgl.config.generation import DesignSpec, MeasureSpec
from cgl.core.metric_table import MODEL_BASED_METRIC_NAMES
from cgl.core.progress import ProgressCallback
from cgl.distributed import cluster
from cgl.distributed.actor_pool import map_rows
from cgl.errors import CglError, UsageError
from cgl.inference.designer import get_design_pixels
from cgl.inference.metric_worker import MetricWorker
from cgl.model_io.model_store import Model
from cgl.runs.manifest import Manifest, describe_attention
from cgl.runs.run_directory import Run, RunWriter
from cgl.runs.schema import Row, compute_product_indices, group_by_product, migrate_candidates
from cgl.storage import Location
from cgl.storage.parquet import PartWriter, list_parts, read_part

_SAVE_INTERVAL_SECONDS = 60
_ATTENTION = "subject_attention"


@dataclass
class MeasureSummary:
    products: int = 0
    failures: dict[str, str] = field(default_factory=dict)


def measure_run(writer: RunWriter, spec: MeasureSpec, progress: ProgressCallback) -> MeasureSummary:
    """Fill the columns `spec.metric` of the finished run whose lease `writer` holds."""
    run = Run.open(writer.directory)
    spec, model = run.extend_access(spec), _load_run_model(run)
    manifest = run.manifest | _check_attention_settings(run, spec)
    writer.write_manifest(manifest)
    files, summary = list_parts(run.directory / "candidates"), MeasureSummary()
    product_count = sum(
        pc.count_distinct(table["image_id"].filter(_find_unmeasured(table, spec))).as_py()
        for table in run.read_candidates(["image_id", "category", *spec.metric])
    )
    if product_count:
        progress(0, product_count)
        buffer = _MetricBuffer(files, writer.candidates)
        with cluster.connect_to_ray(spec.address):
            gpu_count = cluster.wait_for_device(spec.device, spec.cluster_timeout)
            device = "cuda" if gpu_count else "cpu"
            design_spec = DesignSpec.load(size=run.manifest["settings"]["size"])
            min_pixels = get_design_pixels(run.load_brief(), design_spec)
            make_stage = partial(MetricWorker, spec, model.saliency, min_pixels, device)
            rows = _read_unmeasured(files, spec)
            try:
                for results in map_rows(
                    make_stage,
                    rows,
                    product_count,
                    spec.workers,
                    gpu_count,
                    log_directory=run.directory,
                    is_slow=True,
                ):
                    buffer.add_results(results)
                    failures = results.drop_columns("values").filter(pc.field("error").is_valid())
                    summary.failures |= {r["image_id"]: r["error"] for r in failures.to_pylist()}
                    summary.products += len(results)
                    progress(summary.products, product_count)
            finally:
                buffer.save_values()
    if summary.failures:
        # A null would pass every threshold, so the run does not count as measured.
        image_id, message = next(iter(summary.failures.items()))
        raise CglError(
            f"{len(summary.failures):,} products could not be measured, such as {image_id!r}: "
            f"{message}. The other values are saved; run the same command to resume"
        )
    metric_names = sorted({*manifest.get("metrics", ()), *spec.metric})
    writer.write_manifest(manifest | {"metrics": metric_names})
    return summary


def _load_run_model(run: Run) -> Model:
    name = run.manifest["model"]
    model = Model.read(name)
    if model.compute_digest() == run.manifest["model_digest"]:
        return model
    if name == STARTER:
        raise CglError(
            f"the bundled model has changed since {run.directory} was made; run its `generate` "
            "again, which regenerates the rows, and then its `filter` if it had one"
        )
    raise CglError(
        f"the model {name} has changed since {run.directory} was made; "
        "run its `generate` again with --model naming the earlier one, or with --overwrite"
    )


def _check_attention_settings(run: Run, spec: MeasureSpec) -> Manifest:
    """Return the manifest's entry for subject_attention. Its settings cannot change in a run."""

    def has_values(column: str) -> bool:
        return any(t[column].null_count < len(t) for t in run.read_candidates([column]))

    if _ATTENTION not in spec.metric:
        return {}
    settings = describe_attention(spec)
    if has_values(_ATTENTION) and (stored := run.manifest.get("attention")) != settings:
        raise UsageError(f"{run.directory} has {_ATTENTION} from other settings: {stored}")
    if not spec.tag and not has_values("category"):
        raise UsageError(f"{_ATTENTION} needs --tag, since the source had no category column")
    return {"attention": settings}


def _find_unmeasured(table: pa.Table, spec: MeasureSpec) -> np.ndarray:
    """Return a mask of all rows of each product that has a value to compute."""
    is_missing = np.zeros(len(table), bool)
    for name in spec.metric:
        applies = name != _ATTENTION or bool(spec.tag) or table["category"].is_valid().to_numpy()
        is_missing |= table[name].is_null().to_numpy() & applies
    products = compute_product_indices(table)
    return np.isin(products, products[is_missing])


def _read_unmeasured(files: Sequence[Location], spec: MeasureSpec) -> Iterator[Row]:
    for file_index, file in enumerate(files):
        table = migrate_candidates(read_part(file)).drop_columns("document")
        if len(table) and (mask := _find_unmeasured(table, spec)).any():
            table = table.append_column("row_index", pa.array(np.arange(len(table))))
            for candidates in group_by_product(table.filter(mask)):
                yield {"file_index": file_index, "candidates": candidates}


class _MetricBuffer:
    """Collects values, and writes them into their files every minute."""

    def __init__(self, files: Sequence[Location], writer: PartWriter) -> None:
        self._files, self._writer, self._save_time = files, writer, time.monotonic()
        self._values: dict[int, list[Row]] = defaultdict(list)

    def add_results(self, results: pa.Table) -> None:
        for result in results.to_pylist():
            self._values[result["file_index"]] += result["values"]
        if time.monotonic() - self._save_time > _SAVE_INTERVAL_SECONDS:
            self.save_values()

    def save_values(self) -> None:
        while self._values:
            file_index, rows = self._values.popitem()
            table = read_part(self._files[file_index])
            for name in MODEL_BASED_METRIC_NAMES:
                values = {row["row_index"]: row[name] for row in rows if row[name] is not None}
                column = np.array(table[name])
                column[list(values)] = list(values.values())
                filled = pa.array(column, mask=np.isnan(column))
                table = table.set_column(table.schema.get_field_index(name), name, filled)
            self._writer.write_part(self._files[file_index], table)
        self._save_time = time.monotonic()
