"""The brief keys `locale`, `currency` and `timezone`."""

from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from babel import Locale, UnknownLocaleError
from pydantic import AfterValidator

from cgl.catalog.money import list_currency_codes


@cache
def parse_locale(name: str) -> Locale:
    """Parse "de-DE" or "de_DE". Raises ValueError for an unknown locale."""
    try:
        return Locale.parse(name.replace("-", "_"))
    except (ValueError, UnknownLocaleError) as error:
        raise ValueError(f"{name!r} is not a known locale, such as 'de-DE'") from error


def _validate_locale(name: str) -> str:
    parse_locale(name)
    return name


def _validate_currency(code: str) -> str:
    if code.upper() not in list_currency_codes():
        raise ValueError(f"{code!r} is not an ISO 4217 currency code, such as 'EUR'")
    return code.upper()


def _validate_timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ValueError, OSError, ZoneInfoNotFoundError) as error:
        raise ValueError(f"{name!r} is not an IANA time zone, such as 'Europe/Berlin'") from error
    return name


LocaleName = Annotated[str, AfterValidator(_validate_locale)]
CurrencyCode = Annotated[str, AfterValidator(_validate_currency)]
TimezoneName = Annotated[str, AfterValidator(_validate_timezone)]
