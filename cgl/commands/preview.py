"""`cgl preview`: a contact sheet of a few products' ads, without Ray or a run."""

import io
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from PIL import Image

from cgl.config.generation import PreviewCommand, PreviewSpec
from cgl.config.signature import implement_command
from cgl.content.brief import Brief
from cgl.errors import CglError, UsageError
from cgl.imaging.encoding import write_jpeg
from cgl.inference.preview_sheet import SheetRenderer
from cgl.storage import Location, PathLike

_POLL_INTERVAL_SECONDS = 0.3
# The JPEG comment that distinguishes a sheet from a user's photo.
_SHEET_COMMENT = b"cgl preview"


@dataclass(frozen=True)
class PreviewSummary:
    """The path of the `sheet`, its number of `ads`, and an error message by product id."""

    sheet: str
    ads: int
    failures: dict[str, str]

    def __str__(self) -> str:
        skipped = (f"Skipped {image_id!r}: {text}" for image_id, text in self.failures.items())
        return "\n".join([f"Drew {self.ads:,} ads in {self.sheet}", *skipped])


@implement_command(PreviewCommand)
def preview(
    source: PathLike, out: PathLike, spec: PreviewSpec, notify: Callable[[str], None]
) -> PreviewSummary:
    """Draw the best ad of the first `count` products. With `watch`, it runs until interrupted."""
    sheet_file = Location.parse(out)
    _check_target(sheet_file, spec.overwrite)
    write_sheet = partial(_write_sheet, SheetRenderer(source, sheet_file, spec), sheet_file)
    if spec.watch and spec.brief:
        _watch_brief(spec.brief, write_sheet, notify)
    return write_sheet(Brief.load(spec.brief))


def _check_target(file: Location, overwrite: bool) -> None:
    if file.suffix not in (".jpg", ".jpeg"):
        raise UsageError(f"OUT must be a .jpg file, not {file}")
    if overwrite or not file.is_file() or not (content := file.read_bytes()):
        return
    with suppress(OSError), Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
        if image.info.get("comment") == _SHEET_COMMENT:
            return
    raise UsageError(f"{file} exists and is not a preview; give a new name, or --overwrite")


def _write_sheet(renderer: SheetRenderer, file: Location, brief: Brief) -> PreviewSummary:
    sheet = renderer.draw_sheet(brief)
    sheet.image.info["comment"] = _SHEET_COMMENT
    write_jpeg(sheet.image, file)
    return PreviewSummary(str(file), sheet.ad_count, sheet.failures)


def _watch_brief(
    path: PathLike, write_sheet: Callable[[Brief], PreviewSummary], notify: Callable[[str], None]
) -> NoReturn:
    """Poll the loaded brief, which includes the content of its theme, fonts and images."""
    notify(f"Watching {path}. Press Ctrl-C to stop.")
    last_brief, last_error = None, None
    while True:
        brief = None
        try:
            if (brief := Brief.load(path)) != last_brief:
                notify(str(write_sheet(brief)))
                last_error = None
        except (CglError, OSError) as error:
            if str(error) != last_error:
                notify(f"The sheet is unchanged: {error}")
            last_error = str(error)
        last_brief = brief
        time.sleep(_POLL_INTERVAL_SECONDS)
