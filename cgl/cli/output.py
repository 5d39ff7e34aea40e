"""What the commands print."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

from cgl.core.progress import ProgressCallback
from cgl.errors import CglError

if TYPE_CHECKING:
    from cgl.commands.annotate import AnnotateSummary
    from cgl.commands.filter import FilterSummary
    from cgl.commands.prepare import PrepareSummary
    from cgl.distributed.publish_job import PublishSummary
    from cgl.runs.accounting import GenerateSummary

_MAX_FAILURES_SHOWN = 10
_MAX_FAILED_FRACTION = 0.05


@contextmanager
def show_progress_bar(unit: str) -> Iterator[ProgressCallback]:
    """Yield a callback that draws one bar. If stderr is not a terminal, it updates every 30 s."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    with logging_redirect_tqdm([logging.getLogger("cgl")]), ExitStack() as stack:
        bars: list[Any] = []

        def update_bar(completed: int, total: int) -> None:
            if not bars:
                seconds = 0.2 if sys.stderr.isatty() else 30
                bar = tqdm(total=total, unit=f" {unit}", mininterval=seconds, smoothing=0.1)
                bars.append(stack.enter_context(bar))
            if not completed:
                # The next stage of the same job starts.
                bars[0].total, bars[0].n = total, 0
            bars[0].update(completed - bars[0].n)

        yield update_bar


@contextmanager
def explain_interruption(saved_state: str = "Finished rows are kept") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt, SystemExit:
        print(f"cgl: stopped. {saved_state}; the same command resumes.", file=sys.stderr)
        raise


def print_generate_summary(summary: GenerateSummary, run: str) -> None:
    print(
        f"{run} has {summary.candidates:,} candidates; {summary.images - summary.failed_images:,} "
        f"of {summary.images:,} images are done, after {summary.seconds:.0f} s."
    )
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in summary.error_reasons.items())
    unsellable = ", ".join(f"{n:,} {reason}" for reason, n in summary.unsellable_reasons.items())
    removal_text = "dropped" if summary.pruned else "not advertised; --prune deletes their rows"
    for count, line in (
        (summary.reused, f"Finished before: {summary.reused:,}."),
        (
            summary.regeneration_reason,
            f"Regenerated: {summary.regenerated:,}, because {summary.regeneration_reason}. "
            "No earlier row is kept.",
        ),
        (
            summary.errors,
            f"Errors: {reasons}. `cgl review` shows them; {run.rstrip('/')}/errors has all.",
        ),
        (summary.departed, f"No longer in the source: {summary.departed:,} ({removal_text})."),
        (
            summary.unchecked_links,
            f"URLs that did not report whether they changed: {summary.unchecked_links:,} (kept).",
        ),
        (
            summary.unsellable,
            f"Skipped as unsellable: {unsellable}. --include-unsellable includes them.",
        ),
        (summary.repeated_rows, f"Rows that repeat an id: {summary.repeated_rows:,}."),
        (summary.skipped_files, f"Skipped files that are not photos: {summary.skipped_files:,}."),
    ):
        if count:
            print(line)


def print_publish_summary(summary: PublishSummary) -> None:
    print(
        f"{summary.table} {'would list' if summary.is_dry_run else 'lists'} {summary.listed:,} "
        f"ads: {summary.added:,} added, {summary.updated:,} updated, "
        f"{summary.unchanged:,} unchanged, {summary.removed:,} removed."
    )
    if summary.deleted_files:
        print(f"Superseded files deleted: {summary.deleted_files:,}.")
    if summary.shrink_message:
        print(f"A real publish would exit with an error: {summary.shrink_message}.")
    if summary.is_dry_run:
        print("This was a dry run: nothing was written to OUT.")
    print_failures(summary.failures)


def print_filter_summary(summary: FilterSummary, out: str) -> None:
    for threshold, count in summary.removed.items():
        print(f"{count:>12,} removed by {threshold}")
    print(
        f"Kept {summary.kept:,} of {summary.candidates:,} candidates, for "
        f"{summary.products_kept:,} of {summary.products:,} products, in {out}"
    )
    if uncovered_count := summary.canvases - summary.canvases_kept:
        print(
            f"Products and sizes left with none: {uncovered_count:,}, listed in {summary.uncovered}"
        )


def print_annotate_summary(summary: AnnotateSummary, out: str) -> None:
    counts = ", ".join(f"{count:,} {role}" for role, count in sorted(summary.role_counts.items()))
    print(f"{out} holds {summary.ad_count:,} ads: {counts}.")
    if summary.without_text:
        count, example = len(summary.without_text), summary.without_text[0]
        print(f"Skipped images without text: {count:,}, such as {example!r}.")
    print_failures(summary.failures)


def print_prepare_summary(summary: PrepareSummary, data: str) -> None:
    reused_text = f", {summary.finished:,} of them from before" if summary.finished else ""
    print(f"{data} holds {summary.posters:,} posters{reused_text}.")
    examples = {(issue.action, issue.reason): issue for issue in reversed(summary.issues)}
    for key, count in sorted(summary.counts.items()):
        poster, action, reason, message = examples[key]
        print(f"{count:>8,} {action}, {reason}. As in {poster!r}: {message}")
    if summary.issues:
        print(f"All are listed in {data.rstrip('/')}/problems.jsonl.")


def print_line(line: str) -> None:
    print(line, flush=True)


def check_failure_rate(failed_count: int, total_count: int) -> None:
    """Raise CglError if more than `_MAX_FAILED_FRACTION` of the images failed."""
    if failed_count > _MAX_FAILED_FRACTION * total_count:
        message = f"{failed_count:,} of {total_count:,} images failed"
        if failed_count < total_count:
            message += f", which is over {_MAX_FAILED_FRACTION:.0%}; the rest are written"
        raise CglError(message)


def print_failures(failures: Mapping[str, str]) -> None:
    for image_id, message in islice(failures.items(), _MAX_FAILURES_SHOWN):
        print(f"Skipped {image_id!r}: {message}")
    if len(failures) > _MAX_FAILURES_SHOWN:
        print(f"Skipped {len(failures) - _MAX_FAILURES_SHOWN:,} more.")


def print_epoch(epoch: Mapping[str, Any]) -> None:
    print(f"epoch {epoch['epoch']}")
    for part in ("losses", "validation"):
        metrics = (
            f"{name} {value:.3g}" for name, value in epoch[part].items() if value is not None
        )
        print_line(f"  {part}: {', '.join(metrics)}")
    for failed_check in epoch.get("problems", ()):
        print_line(f"  problem: {failed_check}")
