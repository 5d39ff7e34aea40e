"""Parses the start and the end of a sale."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

_DATE_TIME = re.compile(
    r"(?P<first>\d{4}|\d{1,2})(?P<separator>[-./])(?P<second>\d{1,2})[-./](?P<third>\d{4}|\d{1,2})"
    r"(?:(?:T|,?\s+)(?P<hour>\d{1,2})(?P<minutes>:\d\d(?::\d\d(?:\.\d+)?)?)\s*(?P<half>[AP]M)?)?"
    r"\s*(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
_PERIOD = re.compile(r"([^/]*|(?:[^/]*/){2}[^/]*)/([^/]*|(?:[^/]*/){2}[^/]*)")


def split_period(period: str) -> tuple[str, str]:
    """Return the two ends of an ISO 8601 interval. Raises ValueError for any other text."""
    if not (match := _PERIOD.fullmatch(period)):
        raise ValueError(f"the sale period {period[:80]!r} is not of the form START/END")
    return match[1].strip(), match[2].strip()


def parse_sale_date(text: str, is_end: bool) -> tuple[datetime, ...]:
    """Return the values of `Offer.sale_start` or `Offer.sale_end`.

    Args:
        text: A date with an optional time and UTC offset; may be empty.
        is_end: Whether the sale ends then. An end without a time includes that whole day.

    Raises:
        ValueError: `text` is not a date.
    """
    if not text:
        return ()
    values = []
    if match := _DATE_TIME.fullmatch(text):
        for year, month, day in _list_date_orders(match):
            with suppress(ValueError):
                value = datetime.combine(date(year, month, day), _parse_time(match))
                if is_end and not match["hour"] and value.date() < date.max:
                    value += timedelta(days=1)
                values.append(value)
    if not values:
        raise ValueError(f"the sale date {text[:80]!r} is not a date such as 2027-01-31")
    return tuple(dict.fromkeys(values))


def _list_date_orders(match: re.Match[str]) -> list[tuple[int, int, int]]:
    first, second, third = (int(match[name]) for name in ("first", "second", "third"))
    if len(match["first"]) == 4:
        return [(first, second, third)]
    year = third if third > 99 else 2000 + third
    # No locale writes the month first with dots.
    month_first = [] if match["separator"] == "." else [(year, first, second)]
    return [*month_first, (year, second, first)]


def _parse_time(match: re.Match[str]) -> time:
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
    zone = (match["zone"] or "").upper().replace("UTC", "Z")
    return time.fromisoformat(f"{hour:02}{match['minutes'] or ':00'}{zone}")
