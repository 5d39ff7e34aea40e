"""`cgl render`: a run's best candidates as finished ads, with a table that lists them."""

import time
from dataclasses import dataclass, field
from functools import partial

from cgl.config.generation import RenderCommand, RenderSpec
from cgl.config.signature import implement_command
from cgl.core.progress import ProgressCallback
from cgl.distributed.render_job import RenderJob
from cgl.errors import CglError, UsageError
from cgl.inference.redesign import load_resolver
from cgl.runs.ad_index import AdIndex
from cgl.runs.output_directory import OutputDirectory
from cgl.runs.run_directory import Run
from cgl.runs.withdrawal import withdraw_wrong_ads
from cgl.storage import Location, PathLike


@dataclass
class RenderSummary:
    """The result of one `render`.

    Attributes:
        table: The file that lists the ads.
        photos: The products that were to be drawn.
        pictures: The files written.
        failures: A message for each product of which an ad could not be drawn.
        skipped: The products that are no longer in the source, or no longer sellable.
    """

    table: str
    photos: int = 0
    pictures: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    skipped: int = 0


@implement_command(RenderCommand)
def render(
    run: PathLike, out: PathLike, spec: RenderSpec, progress: ProgressCallback
) -> RenderSummary:
    """Draw the `top` candidates of every current product and size, and list them in `ads.csv`."""
    opened = Run.open(run)
    if not spec.wireframe and not opened.load_brief().elements:
        raise UsageError(
            f"{opened.directory} has no copy to draw: generate it with --brief, or add --wireframe"
        )
    resolver = load_resolver(opened, spec.overrides)
    output = OutputDirectory(Location.parse(out), spec.wireframe, spec.url_prefix)
    with (
        output.open_locked(),
        AdIndex.open_temporary(output.read_rows()) as index,
        RenderJob.open_temporary(opened, spec, index) as job,
    ):
        index.insert_rejections(resolver.overrides)
        job.select_ads(partial(resolver.select_top, spec.top))
        resolver.log_flags()
        job.draw_ads(output.location, progress)
        # A `generate` may have finished, or a sale ended, while the ads were drawn.
        states = opened.read_states()
        outdated_count = index.discard_stale(states, time.time())
        index.build_next_table()
        if index.count_rows("next") or (job.product_count and not output.table.is_file()):
            output.switch_tables(job.columns, index.read_next_rows())
        elif states is not None:
            # An outage must not empty the table that users upload.
            withdraw_wrong_ads(output, index, states, keep_unlisted=False)
    _check_freshness(opened, job, outdated_count)
    return RenderSummary(
        str(output.table), job.product_count, job.drawn_count, job.failures, job.unlisted_count
    )


def _check_freshness(run: Run, job: RenderJob, outdated_count: int) -> None:
    origin = run.find_origin()
    regenerate = "run `generate` again" + (", then `filter`" if origin != run.directory else "")
    causes = {
        f"have changed in {origin} since it was filtered; run `filter` again": job.changed_count,
        f"have a sale that started or ended after `generate`; {regenerate}": job.expired_count,
        f"changed while they were drawn; {regenerate}": outdated_count,
    }
    for cause, count in causes.items():
        if count:
            raise CglError(
                f"{run.directory} is out of date: {count:,} products are not listed. They {cause}"
            )
    if not job.product_count:
        raise CglError(
            f"{run.directory} holds no candidate of a current product that is not rejected, so no "
            "ad was drawn"
        )
