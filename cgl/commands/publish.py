"""`cgl publish`: a catalog to finished ads and their tables, in one incremental pass."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from cgl.catalog.sources import format_source_name
from cgl.config.generation import PublishCommand, PublishSpec
from cgl.config.signature import implement_command
from cgl.content.brief import Brief
from cgl.core.progress import ProgressCallback
from cgl.distributed.generation_job import GenerationJob
from cgl.distributed.publish_job import PublishSummary, update_output
from cgl.errors import CglError, UsageError
from cgl.runs.ad_index import AdIndex
from cgl.runs.output_directory import OutputDirectory
from cgl.runs.overrides import load_overrides
from cgl.runs.product_states import ProductStates
from cgl.runs.run_directory import RunWriter
from cgl.runs.shrink_guard import ShrinkError
from cgl.runs.thresholds import parse_thresholds
from cgl.runs.withdrawal import withdraw_wrong_ads
from cgl.storage import Location, PathLike


@implement_command(PublishCommand)
def publish(
    source: PathLike, run: PathLike, out: PathLike, spec: PublishSpec, progress: ProgressCallback
) -> PublishSummary:
    """Bring the ads in `out` up to date with `source`, doing only the work that has changed."""
    start_time, run_directory = time.perf_counter(), Location.parse(run)
    output = OutputDirectory(Location.parse(out), spec.wireframe, spec.url_prefix)
    _check_arguments(source, run_directory, output.location, spec)
    thresholds = parse_thresholds(spec.where, spec.metric)
    with nullcontext() if spec.dry_run else _withdraw_on_failure(run_directory, output, spec):
        # An invalid file is reported before any work is done.
        load_overrides(run_directory, spec.overrides)
        job = GenerationJob(source, run_directory, spec, is_publishing=True)
        with (
            RunWriter.open_locked(run_directory) as writer,
            nullcontext() if spec.dry_run else output.open_locked(),
        ):
            summary = update_output(job, writer, output, thresholds, spec, progress)
    summary.seconds = time.perf_counter() - start_time
    if summary.shrink_message and not spec.dry_run:
        raise ShrinkError(summary.shrink_message)
    return summary


def _check_arguments(
    source: PathLike, run_directory: Location, out: Location, spec: PublishSpec
) -> None:
    if (run_directory.resolve_symlinks() / "file").is_within(out.resolve_symlinks()):
        raise UsageError(
            f"RUN must be outside OUT ({out}), which is public: a run keeps whole image URLs"
        )
    if format_source_name(source) == str(out):
        raise UsageError("OUT is SOURCE itself, so the ads would become products; give another OUT")
    if not spec.wireframe and not Brief.load(spec.brief).elements:
        raise UsageError("there is no copy to draw: give a --brief with elements, or --wireframe")


@contextmanager
def _withdraw_on_failure(
    run_directory: Location, output: OutputDirectory, spec: PublishSpec
) -> Iterator[None]:
    """A sale also ends on a day when the feed is unreadable or the cluster is down."""
    try:
        yield
    except Exception:
        with suppress(CglError, OSError):
            states = ProductStates.read(run_directory)
            if states is not None and output.table.is_file():
                with output.open_locked(), AdIndex.open_temporary(output.read_rows()) as index:
                    with suppress(CglError):
                        index.insert_rejections(load_overrides(run_directory, spec.overrides))
                    withdraw_wrong_ads(output, index, states, keep_unlisted=True)
        raise
