"""Per-epoch TensorBoard events and a contact sheet of sample layouts."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter

from cgl.core.canvas import Canvas
from cgl.core.layout import LayoutBatch
from cgl.imaging.encoding import write_jpeg
from cgl.rendering.contact_sheet import build_contact_sheet
from cgl.rendering.wireframe import draw_wireframe
from cgl.storage import Location
from cgl.training.state import EpochRecord

_CANVASES_SHOWN = 6
_SAMPLES_SHOWN = 3


def write_epoch_summary(
    model_directory: Location,
    record: EpochRecord,
    canvases: Sequence[Canvas],
    samples: Sequence[LayoutBatch],
) -> None:
    """Write one file of each type per epoch, so that a repeated epoch replaces its data.

    Args:
        model_directory: The training run's directory.
        record: The epoch's losses and validation metrics.
        canvases: Validation canvases, of which the first are drawn.
        samples: The generated layouts of each canvas.
    """
    epoch = record["epoch"]
    images = [
        draw_wireframe(canvas.pixels, layout, canvas.size)
        for canvas, layouts in zip(canvases[:_CANVASES_SHOWN], samples, strict=False)
        for layout in layouts[:_SAMPLES_SHOWN].to_layouts(canvas.size)
    ]
    sheet = build_contact_sheet(images, width=1200, row_height=170)
    write_jpeg(sheet, model_directory / f"samples/epoch-{epoch:04}.jpg")
    with tempfile.TemporaryDirectory() as temporary_directory:
        with SummaryWriter(temporary_directory) as writer:
            for group, values in (
                ("losses", record["losses"]),
                ("validation", record["validation"]),
            ):
                for name, value in values.items():
                    if value is not None:
                        writer.add_scalar(f"{group}/{name}", value, epoch)
            writer.add_image("samples", np.asarray(sheet.reduce(2)), epoch, dataformats="HWC")
        [event_file] = Path(temporary_directory).iterdir()
        (model_directory / f"tensorboard/events.out.tfevents.{epoch:06}").write_bytes(
            event_file.read_bytes()
        )
