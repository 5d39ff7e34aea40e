"""Bringing a run and its output directory up to date."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from cgl.config.generation import PublishSpec
from cgl.core.progress import ProgressCallback
from cgl.distributed.generation_job import AdDrawing, GenerationJob
from cgl.distributed.render_job import RenderJob
from cgl.inference.redesign import load_resolver
from cgl.rendering.ad_drawer import AdDrawer
from cgl.runs.accounting import GenerateSummary
from cgl.runs.ad_index import AdIndex
from cgl.runs.output_directory import OutputDirectory
from cgl.runs.overrides import load_overrides
from cgl.runs.publish_state import AdJournal, PublishState
from cgl.runs.run_directory import Run, RunWriter
from cgl.runs.thresholds import Threshold

_SECONDS_PER_DAY = 86_400


@dataclass
class PublishSummary:
    """The result of one `publish`. After a dry run, what a real one would do.

    Attributes:
        job: The counts of the generation stage.
        table: The file that lists the ads.
        is_dry_run: Whether the output directory was left unchanged.
        added: Ads for a product and size that had none.
        updated: Ads that replace another. A dry run counts each one that it would draw again.
        unchanged: Ads that stay listed.
        removed: Ads that are no longer listed, and have no replacement.
        rendered: The ads that were drawn.
        deleted_files: Superseded files whose grace period had ended.
        failures: A message for each product of which an ad could not be drawn.
        shrink_message: Why the removal of too many ads was rejected, if it was.
    """

    job: GenerateSummary
    table: str
    is_dry_run: bool
    added: int
    updated: int
    unchanged: int
    removed: int
    rendered: int
    deleted_files: int
    failures: dict[str, str]
    shrink_message: str | None
    seconds: float = 0.0

    @property
    def listed(self) -> int:
        return self.added + self.updated + self.unchanged


def update_output(
    job: GenerationJob,
    writer: RunWriter,
    output: OutputDirectory,
    thresholds: Sequence[Threshold],
    spec: PublishSpec,
    progress: ProgressCallback,
) -> PublishSummary:
    """Update the run, draw the missing ads, switch the tables, and delete expired files.

    Args:
        job: Updates the run. Its workers also draw most ads.
        writer: Holds the lease of the run.
        output: The output directory, locked unless `spec.dry_run` is set.
        thresholds: The conditions that a candidate must pass.
        spec: The options.
        progress: Counts the products that are designed, and then those that are left to draw.
    """
    journal, drawing = AdJournal(writer.directory, output, writer.check_lease), None
    with journal.open_recorder() as record_files:
        # A percentile is known only once the whole run is.
        if not (spec.dry_run or any(threshold.is_percentile for threshold in thresholds)):
            overridden_ids = frozenset(load_overrides(writer.directory, spec.overrides))
            arguments = (spec, job.brief, output.location, thresholds, overridden_ids)
            drawing = AdDrawing(partial(AdDrawer, *arguments), output.location, record_files)
        generated = job.update_run(writer, progress, drawing)
    run = Run.open(writer.directory)
    resolved = [threshold.resolve_percentile(run) for threshold in thresholds]
    resolver = load_resolver(run, spec.overrides)
    with (
        AdIndex.open_temporary(output.read_rows()) as index,
        RenderJob.open_temporary(run, spec, index) as render_job,
    ):
        state = PublishState(journal, output, index, writer.check_lease)
        index.insert_rejections(resolver.overrides)
        render_job.select_ads(partial(resolver.select_passing, resolved, spec.top))
        resolver.log_flags()
        if not spec.dry_run:
            with journal.open_recorder() as record_files:
                render_job.draw_ads(output.location, progress, record_files)
        shrink_message = _build_next_table(run, index, spec)
        deleted_count = 0
        if not spec.dry_run:
            now = time.time()
            state.save_before_switch(now)
            output.switch_tables(index.list_columns(render_job.columns), index.read_next_rows())
            deleted_count = state.delete_superseded(now - spec.grace_days * _SECONDS_PER_DAY)
        return PublishSummary(
            generated,
            str(output.table),
            spec.dry_run,
            *index.count_changes(),
            rendered=render_job.pending_count if spec.dry_run else journal.writer.row_count,
            deleted_files=deleted_count,
            failures=render_job.failures,
            shrink_message=shrink_message,
        )


def _build_next_table(run: Run, index: AdIndex, spec: PublishSpec) -> str | None:
    """Return a message if the guard against mass removal has kept ads in the table."""
    states, now = run.read_states(), time.time()
    assert states is not None
    # A sale may have ended while the ads were drawn.
    index.discard_stale(states, now)
    index.build_next_table(include_unrendered=spec.dry_run)
    for errors in run.read_errors():
        index.insert_table("failures", errors.select(["image_id", "reason"]))
    shrinkage = index.find_doubtful_ads(states, now)
    if spec.allow_shrink or not shrinkage.exceeds_limit:
        return None
    index.keep_doubtful_ads()
    return shrinkage.describe_causes()
