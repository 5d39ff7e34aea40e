"""`cgl report`: a run as one HTML file."""

from dataclasses import dataclass

from cgl.config.generation import ReportCommand, ReportSpec
from cgl.config.signature import implement_command
from cgl.errors import UsageError
from cgl.report.feed_text import FeedTable
from cgl.report.page import GENERATOR_TAG, build_page
from cgl.report.review import Review
from cgl.report.review_index import ReviewIndex
from cgl.report.snapshot import build_snapshot
from cgl.report.study import build_study
from cgl.runs.overrides import load_overrides, locate_overrides
from cgl.runs.run_directory import Run
from cgl.storage import Location, PathLike


@dataclass(frozen=True)
class ReportSummary:
    """The run's count of `products` with candidates, how many are `shown`, and the file size."""

    products: int
    shown: int
    megabytes: float


@implement_command(ReportCommand)
def report(run: PathLike, out: PathLike, spec: ReportSpec) -> ReportSummary:
    """Write the review page for `run`, or with `against` a blind comparison of the two runs."""
    opened, file = Run.open(run), Location.parse(out)
    if file.suffix not in (".html", ".htm"):
        raise UsageError(f"{file} must end in .html")
    if file.exists() and not (spec.overwrite or GENERATOR_TAG.encode() in file.read_bytes()[:400]):
        raise UsageError(f"{file} was not written by cgl; choose another name, or pass --overwrite")
    if spec.against:
        study = build_study(opened, Run.open(spec.against))
        page, product_count, shown_count = (
            build_page("study", study),
            study["products"],
            study["shown"],
        )
    else:
        # An invalid file is reported before the run is read.
        load_overrides(opened.find_origin(), spec.overrides)
        index = ReviewIndex.build(opened)
        overrides_file = locate_overrides(opened.find_origin(), spec.overrides)
        snapshot = build_snapshot(
            Review(opened, index, FeedTable(opened.find_origin()), overrides_file)
        )
        page = build_page("snapshot", snapshot)
        product_count = int((index.is_listed & index.counts.any(axis=1)).sum())
        shown_count = sum(bool(product["ads"]) for product in snapshot["products"])
    file.write_bytes(page)
    return ReportSummary(product_count, shown_count, len(page) / 1e6)
