"""PKU PosterLayout's CSV: one row for each element."""

from collections.abc import Iterator, Mapping

from cgl.catalog.spreadsheets import read_rows
from cgl.datasets.annotations.classes import PKU_CLASSES, ClassMap
from cgl.datasets.annotations.records import PAPER_SIZE, SKIPPED_BOX, AnnotationIssue, Poster
from cgl.storage import Location

COLUMNS = ("poster_path", "cls_elem", "box_elem")


def make_pku_poster(name: str) -> Poster:
    """Return a poster without boxes. PKU's coordinates refer to `PAPER_SIZE`."""
    return Poster(name, name, frame=PAPER_SIZE, frame_is_assumed=True)


def read_pku(file: Location, aliases: Mapping[str, str]) -> Iterator[Poster | AnnotationIssue]:
    """Yield the posters and issues in `file`. `aliases` maps class names to kinds."""
    classes = ClassMap(PKU_CLASSES, aliases)
    posters: dict[str, Poster] = {}
    expected_header = f"header with the columns {', '.join(COLUMNS)}"
    for line, row in read_rows(file, set(COLUMNS).issubset, expected_header):
        name, class_id, box = (row[column] for column in COLUMNS)
        if name and (class_id or box):
            classes.add_box(posters.setdefault(name, make_pku_poster(name)), class_id, box, True)
        else:
            yield AnnotationIssue(
                file.name, SKIPPED_BOX, "bad_row", f"line {line} is not an element"
            )
    yield from posters.values()
