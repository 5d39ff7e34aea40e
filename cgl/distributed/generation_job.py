"""Bringing a run up to date with its source. Ray is imported only if the job needs it."""

import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import batched, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from cgl.catalog.sources import Source
from cgl.config.base import STARTER
from cgl.config.generation import GenerateSpec
from cgl.content.brief import Brief
from cgl.content.fields import FieldResolver
from cgl.core.progress import ProgressCallback
from cgl.distributed.shards import CommitShard
from cgl.distributed.thread_pool import map_rows_in_threads
from cgl.errors import CglError, UsageError
from cgl.inference.design_worker import DesignWorker
from cgl.layout.algorithm import LAYOUT_ALGORITHM_VERSION
from cgl.layout.assets import BrandAssets
from cgl.layout.copy_fitting import check_brief
from cgl.model_io.model_store import Model, resolve_model_location
from cgl.model_io.runners import create_cuda_runner
from cgl.runs.accounting import GenerateSummary, ResultRecorder
from cgl.runs.manifest import Manifest, ResumeDecision, decide_resume, describe_attention
from cgl.runs.planning import Plan, RunIndex, build_plan
from cgl.runs.product_states import ProductStates
from cgl.runs.product_table import write_product_table
from cgl.runs.run_directory import RunWriter, inspect_run_directory
from cgl.runs.schema import AD_FILE_SCHEMA, ERROR_SCHEMA
from cgl.runs.shard_writer import ShardWriter, register_job
from cgl.runs.shrink_guard import MAX_REMOVED_FRACTION
from cgl.runs.source_index import SourceIndex
from cgl.storage import Location, PathLike
from cgl.storage.fetching import Fetcher

if TYPE_CHECKING:
    from cgl.rendering.ad_drawer import AdDrawer

# Up to this many canvases, threads finish before Ray and its workers would have started.
_MAX_CANVASES_WITHOUT_RAY = 400
# A photo that kills this process must not stop every later attempt. Ray's actors isolate it.
_MAX_ATTEMPTS_WITHOUT_RAY = 2
_ACCESS_CHECK_ROW_COUNT = 20
_ERROR_BATCH_SIZE = 4096
# A shard is about 10 s of work. In a large job it is a thousandth of the job, for fewer parts.
_MIN_SHARD_CANVASES, _MAX_SHARD_CANVASES, _TARGET_SHARD_COUNT = 256, 2048, 1024
_MAX_SHARD_CANDIDATES = 16_384
# How many times as long a canvas takes with the model-based metrics.
_METRIC_COST = 32

_MapShards = Callable[[CommitShard], Generator[pa.Table]]


class AdDrawing(NamedTuple):
    """How the workers of `publish` draw the ads of the products that they design.

    Attributes:
        make_drawer: Called once in each worker.
        directory: Where that writes.
        record_files: Gets the written files in the driver, in AD_FILE_SCHEMA.
    """

    make_drawer: Callable[[], AdDrawer]
    directory: Location
    record_files: Callable[[pa.Table], None]


class GenerationJob:
    """Constructing it validates the inputs and writes nothing.

    Args:
        source: A photo, a directory of photos, or a feed.
        directory: The run directory.
        spec: The options.
        excluded: A directory whose files are not products. By default, `directory`.
        is_publishing: Run for `publish`, which has its own guard against mass deletion. New
            settings then regenerate the run, and a small change needs no Ray.
    """

    def __init__(
        self,
        source: PathLike,
        directory: Location,
        spec: GenerateSpec,
        excluded: Location | None = None,
        is_publishing: bool = False,
    ) -> None:
        self._start_time, self._timings = time.perf_counter(), dict[str, float]()
        self._directory, self._is_publishing = directory, is_publishing
        self.brief, self._model = Brief.load(spec.brief), Model.read(spec.model)
        check_brief(BrandAssets(self.brief), spec.size)
        self._resolver = FieldResolver(self.brief)
        self._size_count = len(spec.size) or 1
        self._source = Source(
            source,
            spec.id_column,
            spec.image_column,
            excluded or directory,
            encoding=spec.encoding,
            image_root=spec.image_root,
            allowed_hosts=spec.allow_host,
        )
        if self._source.location and (bucket := self._source.location.bucket):
            spec = spec.model_copy(update={"allow_bucket": (*spec.allow_bucket, bucket)})
        if "candidates" not in spec.model_fields_set:
            stored = {} if spec.overwrite else inspect_run_directory(directory)
            stored_count = stored["settings"]["candidates"] if stored else None
            count = spec.get_default_candidate_count(stored_count)
            spec = spec.model_copy(update={"candidates": count})
        self._spec = spec
        self._manifest = self._build_manifest()
        self._decide_resume()

    def update_run(
        self, writer: RunWriter, progress: ProgressCallback, drawing: AdDrawing | None = None
    ) -> GenerateSummary:
        """Design the new, changed and failed products, and store them through `writer`."""
        # Another job may have written to the run before `writer` got its lease.
        decision = self._decide_resume()
        with register_job(self._directory) as job_id, tempfile.TemporaryFile() as spool:
            index = SourceIndex(self._source, self._resolver, spool, self._spec.include_unsellable)
            stored = RunIndex.read(self._directory / "candidates" if decision.resumes else None)
            plan, prune = self._plan_work(index, stored, decision)
            is_kept = plan.is_reused | (plan.is_removed & (not prune))
            summary = _summarize_plan(index, stored, plan, prune, decision)
            summary.candidates = int(stored.row_counts[is_kept].sum())
            summary.skipped_files = self._source.skipped_file_count
            # No row is deleted until there are workers to replace it.
            with self._start_workers(index, plan.is_pending, progress, drawing) as map_shards:
                keep_candidates = decision.resumes and not decision.regeneration_reason
                brief = self.brief if self._spec.brief else None
                states = ProductStates.from_source(index)
                writer.begin_run(self._manifest, brief, states, keep_candidates)
                write_product_table(self._directory, index, self._resolver.columns)
                with self._record_results(writer, summary) as recorder:
                    used_indices = np.zeros(0, np.int64)
                    if keep_candidates:
                        used_indices = stored.keep_products(is_kept, writer.candidates)
                    for rows in batched(index.iterate_errors(), _ERROR_BATCH_SIZE, strict=False):
                        recorder.add_errors(pa.Table.from_pylist(list(rows), ERROR_SCHEMA))
                    shard_writer = ShardWriter(self._directory, job_id, used_indices)
                    with closing(map_shards(shard_writer.commit_shard)) as receipts:
                        _count_receipts(receipts, recorder, drawing, plan, progress)
        if not summary.images + summary.unsellable:
            raise self._source.make_empty_error()
        if self._spec.metric:
            # It imports PyTorch. Only reused products can lack values.
            from cgl.distributed.measure_job import measure_run

            measure_run(writer, self._spec, progress)
        return summary

    def _build_manifest(self) -> Manifest:
        spec = self._spec
        model_name = spec.model if spec.model == STARTER else resolve_model_location(spec.model)
        return {
            "cgl_version": version("cgl"),
            "source": self._source.name,
            "model": str(model_name),
            "allow_host": list(spec.allow_host),
            "allow_bucket": list(spec.allow_bucket),
            "model_digest": self._model.compute_digest(),
            "layout_algorithm_version": LAYOUT_ALGORITHM_VERSION,
            "settings": {
                "candidates": spec.candidates,
                "size": sorted(map(str, spec.size)),
                "seed": spec.seed,
                "raw": spec.raw,
                "brief": self.brief.digests if spec.brief else None,
            },
        }

    def _decide_resume(self) -> ResumeDecision:
        stored = inspect_run_directory(self._directory)
        is_interrupted = bool(stored) and not stored.get("finished")
        attempt_count = stored.get("interrupted_attempts", 0) + 1 if is_interrupted else 0
        self._manifest["interrupted_attempts"] = attempt_count
        stored = {} if self._spec.overwrite else stored
        self._is_measuring = bool(self._spec.metric)
        if "subject_attention" in self._spec.metric:
            settings = describe_attention(self._spec)
            # `measure_run` decides whether a run may switch to other settings.
            self._is_measuring = stored.get("attention", settings) == settings
            if self._is_measuring:
                self._manifest["attention"] = settings
        return decide_resume(self._directory, stored, self._manifest, self._is_publishing)

    def _plan_work(
        self, index: SourceIndex, stored: RunIndex, decision: ResumeDecision
    ) -> tuple[Plan, bool]:
        """Return the plan, and whether it deletes the products that have left the source."""
        spec = self._spec
        if "subject_attention" in spec.metric and not (
            spec.tag or "category" in index.column_names
        ):
            raise UsageError("subject_attention needs --tag, since the source has no category")
        fetcher = Fetcher(spec.allow_host, spec.allow_bucket)
        first_rows = islice(index.iterate_rows(index.is_valid), _ACCESS_CHECK_ROW_COUNT)
        fetcher.check_s3_access([row["source"] for row in first_rows])
        plan = build_plan(index, stored, self._size_count, fetcher)
        # A product that has left the source cannot be regenerated.
        prune = spec.prune or bool(decision.regeneration_reason)
        if self._is_publishing:
            # The rows that a truncated feed omits are kept for the complete one.
            prune |= bool(plan.is_removed.sum() <= MAX_REMOVED_FRACTION * len(stored.keys))
        else:
            plan.check_deletion_limit(prune)
        if decision.regeneration_reason:
            none = np.zeros_like(plan.is_reused)
            plan = replace(plan, is_pending=index.is_valid, is_reused=none, unchecked_count=0)
        return plan, prune

    @contextmanager
    def _start_workers(
        self,
        index: SourceIndex,
        is_pending: np.ndarray,
        progress: ProgressCallback,
        drawing: AdDrawing | None,
    ) -> Iterator[_MapShards]:
        """Connect to a cluster if the job needs one. Yield a function that starts the work."""
        spec, row_count = self._spec, int(is_pending.sum())
        if row_count:
            progress(0, row_count)
        if not self._needs_ray(row_count):
            yield lambda commit_shard: map_rows_in_threads(
                self._build_worker_factory("cpu", drawing),
                index.open_reader(is_pending),
                row_count,
                log_directory=self._directory,
                commit_shard=commit_shard,
            )
            return
        from cgl.distributed import actor_pool, cluster, shared_storage

        start_time = time.perf_counter()
        with cluster.connect_to_ray(spec.address):
            self._timings["ray_seconds"] = time.perf_counter() - start_time
            gpu_count = cluster.wait_for_device(spec.device, spec.cluster_timeout)
            first_uri = next(index.iterate_rows(is_pending))["source"]
            if self._source.location and first_uri.startswith("/"):
                shared_storage.require_shared_storage([self._source.location])
            if drawing and shared_storage.find_unshared_paths([], [drawing.directory]):
                # `publish` then draws few ads in this process, or reports the path.
                drawing = None
            yield lambda commit_shard: actor_pool.map_rows(
                self._build_worker_factory("cuda" if gpu_count else "cpu", drawing),
                index.open_reader(is_pending),
                *(row_count, spec.workers, gpu_count),
                log_directory=self._directory,
                is_slow=self._is_measuring,
                max_shard_size=self._choose_max_shard_size(row_count),
                commit_shard=commit_shard,
            )

    def _build_worker_factory(
        self, device: str, drawing: AdDrawing | None
    ) -> Callable[[], DesignWorker]:
        spec, runner_factory, make_metrics = self._spec, None, None
        if device == "cuda":
            runner_factory = partial(create_cuda_runner, precision=spec.precision)
        if self._is_measuring:
            from cgl.inference.metric_worker import MetricNetworks

            make_metrics = partial(MetricNetworks, spec, device)
        factories = (runner_factory, make_metrics, drawing.make_drawer if drawing else None)
        return partial(DesignWorker, self._model, spec, self.brief, *factories)

    def _choose_max_shard_size(self, row_count: int) -> int:
        min_count = _MIN_SHARD_CANVASES // (_METRIC_COST if self._is_measuring else 1)
        canvas_count = min(
            max(row_count * self._size_count // _TARGET_SHARD_COUNT, min_count),
            _MAX_SHARD_CANVASES,
            _MAX_SHARD_CANDIDATES // self._spec.candidates,
        )
        return max(1, canvas_count // self._size_count)

    def _needs_ray(self, row_count: int) -> bool:
        spec = self._spec
        return row_count > 0 and (
            not self._is_publishing
            or bool(spec.address or spec.workers)
            or spec.device == "cuda"
            or self._is_measuring
            or row_count * self._size_count > _MAX_CANVASES_WITHOUT_RAY
            or self._manifest["interrupted_attempts"] >= _MAX_ATTEMPTS_WITHOUT_RAY
        )

    @contextmanager
    def _record_results(
        self, writer: RunWriter, summary: GenerateSummary
    ) -> Iterator[ResultRecorder]:
        """End the run on exit. After an exception, it is saved as unfinished."""
        recorder = ResultRecorder(writer, summary, self._size_count)

        def end_run(is_complete: bool) -> None:
            summary.seconds = time.perf_counter() - self._start_time
            recorder.end_run(is_complete, self._timings | {"seconds": summary.seconds})

        try:
            yield recorder
        except BaseException:
            with suppress(OSError, CglError):
                end_run(is_complete=False)
            raise
        end_run(is_complete=True)


def _count_receipts(
    receipts: Iterator[pa.Table],
    recorder: ResultRecorder,
    drawing: AdDrawing | None,
    plan: Plan,
    progress: ProgressCallback,
) -> None:
    done_count, pending_count = 0, int(plan.is_pending.sum())
    for receipt in (row for table in receipts for row in table.to_pylist()):
        recorder.add_receipt(receipt)
        if drawing:
            drawing.record_files(pa.Table.from_pylist(receipt["ad_files"], AD_FILE_SCHEMA))
        progress(done_count := done_count + receipt["row_count"], pending_count)


def _summarize_plan(
    index: SourceIndex, stored: RunIndex, plan: Plan, prune: bool, decision: ResumeDecision
) -> GenerateSummary:
    summary = GenerateSummary(
        images=int(index.is_product.sum()),
        reused=int(plan.is_reused.sum()),
        repeated_rows=int((~index.is_first).sum()),
        unsellable=int(index.is_unsellable.sum()),
        unsellable_reasons=index.count_unsellable(),
        departed=int(plan.is_removed.sum()),
        pruned=int(plan.is_removed.sum()) * prune,
        unchecked_links=plan.unchecked_count,
        regeneration_reason=decision.regeneration_reason,
    )
    if decision.regeneration_reason:
        summary.regenerated = int(np.isin(index.keys[index.is_valid], stored.keys).sum())
    return summary
