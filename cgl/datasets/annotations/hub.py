"""The Parquet copies of CGL and PKU on the Hugging Face hub, which embed their images."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from cgl.datasets.annotations.classes import CGL_CLASSES, PKU_CLASSES, ClassMap
from cgl.datasets.annotations.coco import parse_coco_image
from cgl.datasets.annotations.image_finder import is_inpainted_name
from cgl.datasets.annotations.pku import make_pku_poster
from cgl.datasets.annotations.records import Poster
from cgl.errors import CglError, ImageError
from cgl.storage import Location
from cgl.storage.parquet import open_part

_INPAINTED_COLUMN = "inpainted_poster"
_IMAGE_COLUMNS = (_INPAINTED_COLUMN, "original_poster", "image")
_SHIFTED_PKU_CLASSES = {(key - 1) % 4: name for key, name in PKU_CLASSES.items()}


def read_hub(file: Location, aliases: Mapping[str, str]) -> Iterator[Poster]:
    """Yield the posters in `file` without reading their images; see `read_embedded_image`."""
    with open_part(file) as part:
        columns = set(part.schema_arrow.names)
        if "annotations" not in columns or columns.isdisjoint(_IMAGE_COLUMNS):
            raise CglError(f"{file} has neither the columns of CGL nor those of PKU")
        rows = part.read(list(columns & {"file_name", "width", "height", "annotations"}))
    is_pku = "image" not in columns
    classes = ClassMap(_SHIFTED_PKU_CLASSES if is_pku else CGL_CLASSES, aliases)
    for row_index, row in enumerate(rows.to_pylist()):
        boxes, default_name = _transpose_annotations(row["annotations"]), f"{file.name}#{row_index}"
        if is_pku:
            poster = make_pku_poster((boxes and boxes[0].get("poster_path")) or default_name)
        else:
            poster = parse_coco_image(row | {"id": default_name})
        poster.image, poster.row = str(file), row_index
        poster.inpainted = is_inpainted_name(poster.name)
        for box in boxes:
            if is_pku:
                classes.add_box(poster, box.get("cls_elem"), box.get("box_elem"), True)
            else:
                category = box.get("category") or {}
                classes.add_box(poster, category.get("category_id"), box.get("bbox"), False)
        yield poster


def _transpose_annotations(annotations: Any) -> list[dict[str, Any]]:
    """Convert a struct of parallel lists to a list of structs."""
    if not isinstance(annotations, dict):
        return annotations or []
    lists = {key: value for key, value in annotations.items() if isinstance(value, list)}
    count = max(map(len, lists.values()), default=0)
    return [{k: v[index] for k, v in lists.items() if index < len(v)} for index in range(count)]


def read_embedded_image(file: Location, row: int) -> tuple[bytes, bool]:
    """Return the encoded image in `row` of `file`, and whether it is the inpainted version."""
    starts = _read_row_group_starts(file)
    group = int(np.searchsorted(starts, row, side="right")) - 1
    [cells] = _read_image_columns(file, group).slice(row - starts[group], 1).to_pylist()
    for column in _IMAGE_COLUMNS:
        cell = cells.get(column)
        if content := cell.get("bytes") if isinstance(cell, dict) else cell:
            return content, column == _INPAINTED_COLUMN
    raise ImageError("missing", f"row {row} of {file} has no image")


@lru_cache(maxsize=1)
def _read_row_group_starts(file: Location) -> np.ndarray:
    with open_part(file) as part:
        sizes = [part.metadata.row_group(group).num_rows for group in range(part.num_row_groups)]
    return np.cumsum([0, *sizes[:-1]])


@lru_cache(maxsize=1)
def _read_image_columns(file: Location, group: int) -> pa.Table:
    with open_part(file) as part:
        return part.read_row_group(
            group, [c for c in _IMAGE_COLUMNS if c in part.schema_arrow.names]
        )
