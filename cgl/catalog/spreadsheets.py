"""Reads delimited text as spreadsheets save it: any separator, a title, padding, empty rows."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice, zip_longest

from cgl.catalog.feed_files import MAX_RECORD_LENGTH, FeedFile, open_feed_file
from cgl.catalog.records import Cells, HeaderMatcher, Record, merge_repeated_columns
from cgl.catalog.shifted_cells import ShiftDetector
from cgl.core.product import normalize_column_name
from cgl.errors import CglError
from cgl.storage import Location

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"
_MAX_COLUMNS = 16_384
_WIDTH_SAMPLE_ROWS = 200
_CELL_WITH_LEADING_QUOTATION = re.compile(r'(?<![^\t])"[^"\t]+" *[^"\s][^\t\r\n]*')


def escape_formula(value: str) -> str:
    """Return `value` as a cell that a spreadsheet does not evaluate."""
    return f"'{value}" if value.startswith(FORMULA_STARTS) else value


def read_rows(
    file: Location, is_header: Callable[[Collection[str]], bool], expected_header: str
) -> Iterator[tuple[int, Cells]]:
    """Yield each row's line number and cells. A row with shifted cells raises CglError.

    Args:
        file: The table.
        is_header: Recognizes the header by its normalized column names.
        expected_header: Completes the message "FILE has no ...".
    """
    with open_feed_file(file) as feed_file:
        for line, cells, error in read_table(feed_file, HeaderMatcher(is_header, expected_header)):
            if error:
                raise CglError(f"{file}, line {line}: {error}")
            yield line, cells


def read_table(file: FeedFile, matcher: HeaderMatcher) -> Iterator[Record]:
    """Yield the rows below the header, each with every column of the header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    lines = file.iterate_lines()
    header_line, separator, header = _find_header(lines, matcher, file.name)
    columns = [normalize_column_name(cell) for cell in header]
    column_count = len(columns)
    build_cells = merge_repeated_columns if len(set(columns)) < column_count else dict
    rows = _RowParser(file, lines, separator, header_line).iterate_rows(header)
    sample = list(islice(rows, _WIDTH_SAMPLE_ROWS))
    detector = ShiftDetector(columns, separator, [values for _, values in sample])
    for line, values in chain(sample, rows):
        error = detector.find_error(values)
        del values[column_count:]
        yield Record(line, build_cells(zip_longest(columns, values, fillvalue="")), error)


class _RowParser:
    """Splits lines into cells. Raises CglError for a stray quote or a truncated file."""

    def __init__(
        self, file: FeedFile, lines: Iterator[str], separator: str, header_line: int
    ) -> None:
        self._file, self._header_line = file, header_line
        self._row_line, self._row_length, self._last_line = header_line + 1, 0, ""
        # Tab-separated feeds have inch marks and quoted words, which are not CSV quoting.
        self._is_strict = separator != "\t"
        self._padding = re.compile(rf'"[ \t]+(?=[{separator}\r\n]|\Z)')
        self._reader = csv.reader(
            map(self._prepare_line, lines),
            delimiter=separator,
            skipinitialspace=True,
            strict=self._is_strict,
        )

    def iterate_rows(self, header: list[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the first line number and the cells of each row that is not empty or `header`."""
        is_ragged = False
        try:
            for raw_values in self._reader:
                values = list(map(str.strip, raw_values))
                if not self._is_strict and any("\t" in cell and "\n" in cell for cell in values):
                    raise csv.Error("a quote is never closed")
                if any(values) and values != header:
                    is_short, end = len(values) < len(header), self._last_line[-1]
                    if end == "\0" or (is_short and not is_ragged and end not in "\r\n"):
                        raise self._make_error(
                            "the file is truncated; if it is complete, end it with a newline"
                        )
                    is_ragged |= is_short
                    yield self._row_line, values
                self._row_line = self._header_line + self._reader.line_num + 1
                self._row_length = 0
        except csv.Error as error:
            raise self._make_error(f"{error}; look for a stray quote") from error

    def _prepare_line(self, line: str) -> str:
        self._last_line = line
        self._row_length += len(line)
        if self._row_length > MAX_RECORD_LENGTH:
            self._file.check_record_length(self._row_length, f"line {self._row_line}")
        if '"' not in line:
            return line
        if self._is_strict:
            return self._padding.sub('"', line)
        return _CELL_WITH_LEADING_QUOTATION.sub(_quote_match, line)

    def _make_error(self, message: str) -> CglError:
        return CglError(f"{self._file.name}, line {self._row_line}: {message}")


def _quote_match(match: re.Match[str]) -> str:
    return '"' + match[0].replace('"', '""') + '"'


def _find_header(
    lines: Iterator[str], matcher: HeaderMatcher, file_name: str
) -> tuple[int, str, list[str]]:
    """Return the header's line number, separator and cells."""
    line_number = 0
    for line_number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            if line.count(separator) >= _MAX_COLUMNS:
                continue
            rows = csv.reader([line], delimiter=separator, skipinitialspace=True)
            header = [cell.strip() for cell in next(rows, [])]
            if matcher.is_header([normalize_column_name(cell) for cell in header]):
                return line_number, separator, header
    cause = f"has no {matcher.description}" if line_number else "is empty"
    raise CglError(f"{file_name} {cause}")
