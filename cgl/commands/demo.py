"""`cgl demo`: a catalog and a brief to finished ads in three sizes, and a review page."""

import csv
import io
from dataclasses import dataclass
from itertools import islice

from PIL import Image

from cgl.commands.generate import generate
from cgl.commands.render import render
from cgl.commands.report import report
from cgl.config.generation import DemoCommand, DemoSpec
from cgl.config.signature import implement_command
from cgl.core.ad_names import ADS_TABLE
from cgl.core.progress import ProgressCallback
from cgl.datasets.sample_catalog import write_sample_brief, write_sample_catalog, write_sample_feed
from cgl.imaging.encoding import write_jpeg
from cgl.rendering.contact_sheet import build_contact_sheet
from cgl.runs.accounting import GenerateSummary
from cgl.storage import Location, PathLike

_SIZES = ("1080x1080", "1080x1350", "1200x628")
_MAX_PRODUCTS_SHOWN = 18


@dataclass(frozen=True)
class DemoSummary:
    """The result of `generate`, and the paths of the run, the contact sheet and the review page."""

    job: GenerateSummary
    run: str
    contact_sheet: str | None
    page: str

    @property
    def picture(self) -> str | None:
        """The released name of `contact_sheet`."""
        return self.contact_sheet


@implement_command(DemoCommand)
def demo(out: PathLike, spec: DemoSpec, progress: ProgressCallback) -> DemoSummary:
    """Make ads of drawn samples, or of `photos`. It replaces an earlier demo in `out`."""
    directory = Location.parse(out)
    inputs, run, ads, page = (
        directory / name for name in ("sample", "demo-run", "ads", "report.html")
    )
    if spec.photos is None:
        write_sample_catalog(inputs / "photos")
    source = spec.photos or write_sample_feed(inputs)
    brief = write_sample_brief(inputs, has_feed=spec.photos is None)
    job = generate(
        source, run, brief=brief, size=_SIZES, overwrite=True, progress=progress, excluded=directory
    )
    render(run, ads)
    report(run, page)
    contact_sheet = None
    if images := _read_ads(ads):
        contact_sheet = str(directory / "ads.jpg")
        write_jpeg(build_contact_sheet(images, width=1960, row_height=250), directory / "ads.jpg")
    return DemoSummary(job, str(run), contact_sheet, str(page))


def _read_ads(ads_directory: Location) -> list[Image.Image]:
    """Open the ads of the first `_MAX_PRODUCTS_SHOWN` products in ads.csv."""
    table = csv.reader(io.StringIO((ads_directory / ADS_TABLE).read_bytes().decode()))
    return [
        Image.open(io.BytesIO((ads_directory / file_name).read_bytes()))
        for _, *file_names in islice(table, 1, 1 + _MAX_PRODUCTS_SHOWN)
        for file_name in file_names
        if file_name
    ]
