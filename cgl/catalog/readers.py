"""One streaming reader for each file format of a feed."""

import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from decimal import Decimal
from gzip import BadGzipFile
from itertools import islice, zip_longest
from typing import Any, NamedTuple
from warnings import catch_warnings
from xml.etree import ElementTree
from zipfile import BadZipFile

import ijson

from cgl.catalog.feed_files import JSON_LINES_SUFFIXES, TABLE_SUFFIXES, XML_SUFFIXES, FeedFile
from cgl.catalog.records import HeaderMatcher, Record, convert_to_cells, merge_repeated_columns
from cgl.catalog.spreadsheets import MAX_TITLE_LINES, read_table
from cgl.core.product import normalize_column_name
from cgl.errors import CglError

# LookupError and ValueError come from an unknown XML encoding, a workbook without a part, or Arrow.
PARSE_ERRORS = (
    *(EOFError, BadGzipFile, BadZipFile, zlib.error, NotImplementedError),
    *(ElementTree.ParseError, ijson.JSONError, LookupError, ValueError, RecursionError),
)
_GOOGLE_NAMESPACE = "{http://base.google.com/ns/1.0}"
_TWO_JSON_LINES = re.compile(r"\s*\{.*\}[ \r]*\n\s*\{")
# The elements of a longer slice live long enough for the garbage collector to scan them repeatedly.
_XML_SLICE_LENGTH = 4096
_MAX_JSON_SEARCH_OBJECTS = 100_000
_MAX_JSON_DEPTH = 100
_MAX_WORKSHEET_ROWS = 1 << 20


class FileFormat(NamedTuple):
    """A reader, the word for its positions, and whether all its records have the same columns."""

    read_records: Callable[[FeedFile, HeaderMatcher], Iterator[Record]]
    position_unit: str
    has_fixed_columns: bool


class _ItemCounter:
    """Numbers the items of a document, and limits the input consumed between two items."""

    def __init__(self, file: FeedFile) -> None:
        self._file, self._item_count, self._length = file, 0, 0

    def limit_chunks[Chunk: (str, bytes)](self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            self._length += len(chunk)
            self._file.check_record_length(self._length, f"item {self._item_count + 1}")
            yield chunk

    def count_item(self) -> int:
        self._item_count, self._length = self._item_count + 1, 0
        return self._item_count


def _read_xml(file: FeedFile, _: HeaderMatcher) -> Iterator[Record]:
    counter, ancestors = _ItemCounter(file), list[ElementTree.Element]()
    for event, node in _iterate_xml_events(file, counter):
        if event == "start":
            ancestors.append(node)
            continue
        ancestors.pop()
        if ancestors and node.tag.rpartition("}")[2] in ("item", "entry"):
            # Atom has its own id and title; Google's sort first, and so take precedence.
            children = sorted(node, key=lambda child: not child.tag.startswith(_GOOGLE_NAMESPACE))
            yield Record(counter.count_item(), merge_repeated_columns(map(_read_cell, children)))
            ancestors[-1].remove(node)


def _read_cell(element: ElementTree.Element) -> tuple[str, str]:
    text = "".join(element.itertext()) if len(element) else element.text or ""
    return normalize_column_name(element.tag.rpartition("}")[2]), text.strip()


def _iterate_xml_events(
    file: FeedFile, counter: _ItemCounter
) -> Iterator[tuple[str, ElementTree.Element]]:
    parser: Any = ElementTree.XMLPullParser(("start", "end"))
    # From bytes, the parser takes the encoding that the document declares.
    chunks: Any = file.iterate_text() if file.encoding else file.iterate_bytes()
    for chunk in counter.limit_chunks(chunks):
        for start in range(0, len(chunk), _XML_SLICE_LENGTH):
            parser.feed(chunk[start : start + _XML_SLICE_LENGTH])
            yield from parser.read_events()
    parser.close()
    yield from parser.read_events()


def _read_json_lines(file: FeedFile, _: HeaderMatcher) -> Iterator[Record]:
    decoder = json.JSONDecoder(parse_float=Decimal)
    for line_number, line in enumerate(file.iterate_lines(), 1):
        if not line.strip():
            continue
        try:
            item = decoder.decode(line)
            if "\\u" in line:
                # A lone surrogate is valid JSON, but cannot be stored as UTF-8.
                json.dumps(item, ensure_ascii=False, default=str).encode()
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise CglError(f"{file.name}, line {line_number} is not JSON: {error}") from error
        if not isinstance(item, dict):
            raise CglError(f"{file.name}, line {line_number} is not a JSON object")
        yield Record(line_number, convert_to_cells(item.items()))


def _read_json(file: FeedFile, matcher: HeaderMatcher) -> Iterator[Record]:
    """Read the first array in which an object has an id and an image."""
    if _TWO_JSON_LINES.match(next(file.iterate_text(), "")):
        yield from _read_json_lines(file, matcher)
        return
    selected_index = None
    for array_index, item in islice(_iterate_json_objects(file), _MAX_JSON_SEARCH_OBJECTS):
        if matcher.is_header(convert_to_cells(item.items())):
            selected_index = array_index
            break
        selected_index = selected_index or array_index
    items = (item for index, item in _iterate_json_objects(file) if index == selected_index)
    for position, item in enumerate(items, 1):
        yield Record(position, convert_to_cells(item.items()))


def _iterate_json_objects(file: FeedFile) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each object in an array that is in no such object, with the array's 1-based index."""
    counter = _ItemCounter(file)
    stream = ijson.from_iter(map(str.encode, counter.limit_chunks(file.iterate_text())))
    # The index of each open array, and 0 for each open object.
    ancestors: list[int] = []
    builder, item_depth, array_count = None, 0, 0
    # ijson.items would need memory quadratic in the nesting depth.
    for event, value in ijson.basic_parse(stream):
        if event == "start_map" and not builder and ancestors and ancestors[-1]:
            builder, item_depth = ijson.ObjectBuilder(), len(ancestors)
        if builder:
            builder.event(event, value)
        if event in ("start_map", "start_array"):
            array_count += event == "start_array"
            ancestors.append(array_count if event == "start_array" else 0)
            if len(ancestors) > _MAX_JSON_DEPTH:
                raise CglError(f"{file.name} is nested more than {_MAX_JSON_DEPTH} levels deep")
        elif event in ("end_map", "end_array"):
            ancestors.pop()
            if builder and len(ancestors) == item_depth:
                counter.count_item()
                yield ancestors[-1], builder.value
                builder = None


def _read_parquet(file: FeedFile, _: HeaderMatcher) -> Iterator[Record]:
    import pyarrow.parquet as pq

    batches = pq.ParquetFile(file.stream, pre_buffer=False).iter_batches(4096, use_threads=False)
    rows = (row for batch in batches for row in batch.to_pylist())
    for position, row in enumerate(rows, 1):
        yield Record(position, convert_to_cells(row.items()))


def _read_workbook(file: FeedFile, matcher: HeaderMatcher) -> Iterator[Record]:
    """Read the first visible worksheet that has a header."""
    import openpyxl

    # It warns about styles and extensions, which do not affect the values.
    with catch_warnings(action="ignore"):
        workbook: Any = openpyxl.load_workbook(file.stream, read_only=True, data_only=True)
    with closing(workbook):
        for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
            rows = _iterate_worksheet_rows(file, sheet)
            for _, header in islice(rows, MAX_TITLE_LINES):
                names = [str(value or "") for value in header]
                if matcher.is_header([normalize_column_name(name) for name in names]):
                    for position, values in rows:
                        cells = convert_to_cells(zip_longest(names, values[: len(names)]))
                        if any(cells.values()) and values != header:
                            yield Record(position, cells)
                    return
    raise CglError(f"{file.name} has no {matcher.description}")


def _iterate_worksheet_rows(file: FeedFile, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    # Some programs declare too small a size, which would drop rows.
    sheet.reset_dimensions()
    for position, row in enumerate(islice(sheet.iter_rows(), _MAX_WORKSHEET_ROWS), 1):
        values = [_get_cell_value(cell) for cell in row]
        length = sum(len(value) for value in values if isinstance(value, str))
        file.check_record_length(length, f"row {position}")
        yield position, values


def _get_cell_value(cell: Any) -> Any:
    is_percentage = isinstance(cell.value, int | float) and cell.number_format.endswith("%")
    return f"{cell.value * 100:g}%" if is_percentage else cell.value


FILE_FORMATS = {
    **dict.fromkeys(TABLE_SUFFIXES, FileFormat(read_table, "line", True)),
    **dict.fromkeys(XML_SUFFIXES, FileFormat(_read_xml, "item", False)),
    **dict.fromkeys(JSON_LINES_SUFFIXES, FileFormat(_read_json_lines, "line", False)),
    ".json": FileFormat(_read_json, "item", False),
    ".parquet": FileFormat(_read_parquet, "row", False),
    ".xlsx": FileFormat(_read_workbook, "row", True),
}
