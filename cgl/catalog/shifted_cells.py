"""Detects rows whose cells an unquoted separator has shifted."""

import re
from collections import Counter
from collections.abc import Sequence

from cgl.catalog.records import is_price_column

# Each pattern matches two adjacent cells, joined by a comma. These could be one price:
_POSSIBLE_SPLIT = re.compile(r"\D{0,4}\d{1,3}(?:[. ]?\d{3})*,(?:\d\d?|\d{3}(?:\.\d\d)?)\D{0,4}")
# These are hardly two values, in any feed: 1,299.00 and 19,00.
_CERTAIN_SPLIT = re.compile(r"\D{0,4}\d{1,3},(?:\d{3}\.\d\d|0\d\d?)\D{0,4}")
# A price and a sale price would both have the currency, or neither: 49,20 EUR and €49,20.
_SPLIT_WITH_CURRENCY = re.compile(r"\d+,\d\d\D{1,4}|(?:R\$|[^\d$£]{1,3}) ?\d+,\d\d")
_INTEGER_WITH_CENTS = re.compile(r"\D{0,4}(\d+),(\d\d)\D{0,4}")
_SHORT_NOTATION = re.compile(r"\D{0,4}\d+(?:[.,]\d)?")
# A spreadsheet writes 19.99 next to 49, but no trailing zero and no suffix.
_FIXED_NOTATION = re.compile(r".*(?:[.,]\d0|\d\D+)")


class ShiftDetector:
    """Checks the rows of one table against the notation of its first rows.

    Args:
        columns: The normalized header.
        separator: The table's separator.
        sample: The cells of the first rows.
    """

    def __init__(
        self, columns: Sequence[str], separator: str, sample: Sequence[Sequence[str]]
    ) -> None:
        self._column_count, self._separator = len(columns), separator
        indices = [
            i for i, name in enumerate(columns) if separator == "," and is_price_column(name)
        ]
        # An extra empty cell is a trailing separator only if most rows without a split have it.
        unsplit_rows = [row for row in sample if not any(_may_be_split(row, i) for i in indices)]
        widths = Counter(sorted(max(len(row), len(columns)) for row in unsplit_rows))
        self._max_width = max(widths, key=widths.__getitem__, default=0)
        # Where rows omit their empty last cells, the cell count does not reveal a split price.
        is_ragged = any(len(row) < len(columns) for row in sample)
        self._patterns: list[tuple[int, re.Pattern[str]]] = []
        for index in (index for index in indices if index + 1 < len(columns)):
            if columns[index : index + 2] == ["price", "sale_price"]:
                is_unexpected = _has_fixed_notation(sample, index) or _is_always_split(
                    sample, index
                )
                pattern = _POSSIBLE_SPLIT if is_unexpected else _SPLIT_WITH_CURRENCY
                self._patterns.append((index, pattern))
            elif is_ragged and not is_price_column(columns[index + 1]):
                is_unexpected = _has_fixed_notation(sample, index)
                self._patterns.append((index, _POSSIBLE_SPLIT if is_unexpected else _CERTAIN_SPLIT))

    def find_error(self, row: Sequence[str]) -> str | None:
        """Return why the cells of `row` seem shifted, or None."""
        cause = None
        if len(row) > self._column_count and (
            len(row) > self._max_width or any(row[self._column_count :])
        ):
            cause = "more cells than the header has"
        for index, pattern in self._patterns:
            if not cause and pattern.fullmatch(text := _join_cells(row, index)):
                cause = f"the price {text} is split into two cells"
        return cause and f"{cause}; put quotes around values that contain {self._separator!r}"


def _join_cells(row: Sequence[str], index: int) -> str:
    return ",".join(row[index : index + 2]) if index + 1 < len(row) else ""


def _may_be_split(row: Sequence[str], index: int) -> bool:
    return bool(_POSSIBLE_SPLIT.fullmatch(_join_cells(row, index)))


def _list_unsplit_prices(sample: Sequence[Sequence[str]], index: int) -> list[str]:
    filled_rows = (row for row in sample if index < len(row) and row[index])
    return [row[index] for row in filled_rows if not _may_be_split(row, index)]


def _has_fixed_notation(sample: Sequence[Sequence[str]], index: int) -> bool:
    """Return whether column `index` writes even a whole amount with decimals or a suffix."""
    prices = _list_unsplit_prices(sample, index)
    has_short_notation = any(map(_SHORT_NOTATION.fullmatch, prices))
    return not has_short_notation and any(map(_FIXED_NOTATION.fullmatch, prices))


def _is_always_split(sample: Sequence[Sequence[str]], index: int) -> bool:
    """Return whether every price could be split, and one pair, as 19,99 or 19,00, is no sale."""
    matches = (_INTEGER_WITH_CENTS.fullmatch(_join_cells(row, index)) for row in sample)
    return not _list_unsplit_prices(sample, index) and any(
        match[2].startswith("0") or float(match[2]) > float(match[1]) for match in matches if match
    )
