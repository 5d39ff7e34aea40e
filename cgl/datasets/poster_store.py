"""The training data directory: canvases without elements, their saliency and target layouts."""

from collections.abc import Collection, Sequence
from typing import Any

import cv2
import numpy as np
import pyarrow as pa

from cgl.config.stored_settings import check_settings_match
from cgl.core.box import Box
from cgl.core.canvas import Canvas
from cgl.core.layout import ELEMENT_TYPE, Element, Layout
from cgl.core.size import Size
from cgl.datasets.ad_records import AD_TYPE, AdRecord
from cgl.datasets.annotations.records import ISSUE_TYPE
from cgl.errors import CglError, UsageError
from cgl.storage import Location
from cgl.storage.manifests import read_manifest
from cgl.storage.parquet import PartWriter, list_parts, read_part

FORMAT_VERSION = 2
"""Format 1 lacks the column `ads`."""
MANIFEST = "data.json"
POSTERS = "posters"
SCHEMA = pa.schema(
    [
        ("photo_id", pa.string()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("image", pa.binary()),
        ("saliency", pa.binary()),
        ("layouts", pa.list_(pa.list_(ELEMENT_TYPE))),
        ("fingerprint", pa.string()),
        ("problems", pa.list_(ISSUE_TYPE)),
        ("ads", pa.list_(AD_TYPE)),
    ]
)
# Training reads whole row groups, so small ones let it mix many into a batch.
_ROWS_PER_GROUP = 32


class PosterWriter:
    """Appends to a new `directory`, or to one that was written with the same `settings`.

    Attributes:
        was_interrupted: Whether the previous writer left the directory unfinished.
    """

    def __init__(self, directory: Location, settings: dict[str, Any]) -> None:
        self.was_interrupted = not self.check_directory(directory, settings).get("finished", True)
        self.directory = directory
        self._manifest = {"format_version": FORMAT_VERSION, "finished": False, "settings": settings}
        (directory / MANIFEST).write_json(self._manifest)
        self._parts = PartWriter(directory / POSTERS, SCHEMA, _ROWS_PER_GROUP)
        self._parts.prepare_directory(truncate=False)
        self._parts.migrate_parts()
        self._kept_count = 0

    @staticmethod
    def check_directory(directory: Location, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the stored manifest, or {} if `directory` is empty.

        Raises:
            UsageError: `directory` has other files, or was written with other `settings`.
        """
        if not (directory / MANIFEST).is_file():
            if directory.list_files():
                raise UsageError(f"{directory} is not empty; use a new directory")
            return {}
        manifest = read_manifest(directory / MANIFEST, "training data", FORMAT_VERSION)
        check_settings_match(directory, manifest["settings"], settings, "use a new directory")
        return manifest

    def keep_only(self, fingerprints: Collection[str]) -> set[str]:
        """Delete the rows that are not in `fingerprints`. Return the remaining fingerprints."""
        kept: set[str] = set()
        for file in list_parts(self.directory / POSTERS):
            stored = read_part(file, ["fingerprint"])["fingerprint"].to_pylist()
            is_current = np.array([fingerprint in fingerprints for fingerprint in stored], bool)
            if not is_current.all():
                self._parts.keep_rows([file], is_current)
            kept.update(fingerprint for fingerprint in stored if fingerprint in fingerprints)
        self._kept_count = len(kept)
        return kept

    def add_rows(self, rows: pa.Table) -> None:
        self._parts.append_table(rows)

    def close(self, finished: bool = True) -> int:
        """Flush the rows, write the manifest, and return the canvas count of the directory."""
        self._parts.flush_rows()
        canvas_count = self._kept_count + self._parts.row_count
        manifest = self._manifest | {"finished": finished, "canvases": canvas_count}
        (self.directory / MANIFEST).write_json(manifest)
        return canvas_count


def build_poster_row(
    photo_id: str, canvas: Canvas, layouts: Sequence[Layout], ads: Sequence[AdRecord] | None = None
) -> dict[str, Any]:
    """Return a row of `SCHEMA` with `canvas` encoded, and its target `layouts` in pixels.

    `ads` are the content generator's targets. Without them, training infers roles from `layouts`.
    """
    bgr = cv2.cvtColor(canvas.pixels, cv2.COLOR_RGB2BGR)
    saliency = cv2.convertScaleAbs(canvas.saliency, alpha=255)
    return {
        "photo_id": photo_id,
        **canvas.size.to_row(),
        "image": cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes(),
        "saliency": cv2.imencode(".png", saliency)[1].tobytes(),
        "layouts": [[element.to_row() for element in layout] for layout in layouts],
        "ads": None if ads is None else [ad.to_row() for ad in ads],
    }


def list_data_directories(location: Location) -> list[Location]:
    """Return every data directory at or under `location`. Raise CglError for an unfinished one."""
    manifests = [file for file in location.list_files() if file.name == MANIFEST]
    if not manifests:
        raise CglError(
            f"{location} contains no training data; create it with `cgl prepare` or `synth`"
        )
    for manifest in manifests:
        if not read_manifest(manifest, "training data", FORMAT_VERSION)["finished"]:
            raise CglError(f"{manifest.parent} is unfinished; rerun the command that created it")
    return [manifest.parent for manifest in manifests]


def decode_canvas(row: dict[str, Any]) -> Canvas:
    """Decode the canvas in a row of `SCHEMA`."""
    size = Size(row["width"], row["height"])
    pixels = cv2.imdecode(np.frombuffer(row["image"], np.uint8), cv2.IMREAD_COLOR_RGB)
    saliency = cv2.imdecode(np.frombuffer(row["saliency"], np.uint8), cv2.IMREAD_GRAYSCALE)
    if pixels is None or saliency is None:
        raise CglError(f"the training data is damaged at photo {row['photo_id']!r}")
    return Canvas(size, Box.from_size(size), pixels, saliency * np.float32(1 / 255))


def decode_layout(elements: list[dict[str, Any]]) -> Layout:
    """Decode one entry of a row's `layouts`."""
    return tuple(map(Element.from_row, elements))
