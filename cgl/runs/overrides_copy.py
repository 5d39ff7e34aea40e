"""Which texts of an ad can be corrected, and how. Prices always come from the feed."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cgl.catalog.money import CURRENCY_SYMBOL_PATTERN, list_currency_codes
from cgl.catalog.records import is_price_column
from cgl.content.brief import Brief, ElementSpec, matches_condition
from cgl.content.prices import COMPUTED_FIELDS
from cgl.content.resolution import resolve_text_role
from cgl.core.content import Role
from cgl.core.size import Size
from cgl.errors import ImageError
from cgl.runs.overrides import Correction, build_text_key

_PRICE_ROLES = (Role.PRICE, Role.OLD_PRICE)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_PERCENTAGE = re.compile(rf"({_NUMBER.pattern})\s*(?:[%\u066a]|(?i:per ?cent|prozent))|%(\d+)")
_DECIMAL_AMOUNT = re.compile(r"\d+[.,](?:\d\d(?!\d)|[-\u2013])")
_CURRENCY = rf"(?<![^\W\d])(?:{CURRENCY_SYMBOL_PATTERN}|(?P<code>[A-Za-z]{{3}}))(?![^\W\d])"
_AMOUNT_PATTERNS = (
    re.compile(rf"{_CURRENCY}\s*{_NUMBER.pattern}"),
    re.compile(rf"{_NUMBER.pattern}\s*{_CURRENCY}"),
)
_PROBE_NUMBER = "7654321"
_LOWERCASE_CODES = frozenset({"eur", "usd", "gbp", "chf"})


class EditableText(NamedTuple):
    """A feed's `field`, or a literal text of the brief if `field` is None."""

    field: str | None
    original: str
    label: str
    is_optional: bool

    @property
    def key(self) -> str:
        return build_text_key(self.field, self.original)


def list_editable_texts(brief: Brief, fields: Mapping[str, str]) -> dict[str, EditableText]:
    """Return the texts of the product with `fields` that are no part of its price, by key."""
    elements = [e for e in brief.elements if e.text and matches_condition(e.when, fields)]
    price_fields = _list_price_fields(elements)
    texts: dict[str, EditableText] = {}
    for element in elements:
        sources = [(name, fields.get(name, "")) for name in element.columns]
        for name, original in sources or [("", element.copy_for(fields) or "")]:
            if name in price_fields or resolve_text_role(element.role) in _PRICE_ROLES:
                continue
            key = build_text_key(name, original)
            is_optional = element.optional and (key not in texts or texts[key].is_optional)
            label = name or element.role or "text"
            texts[key] = EditableText(name or None, original, label, is_optional)
    return texts


def find_correction_error(
    correction: Correction, brief: Brief, fields: Mapping[str, str]
) -> str | None:
    """Return why `correction` does not apply to the product with `fields`, or None if it does."""
    editable = list_editable_texts(brief, fields).get(correction.key)
    if not editable:
        return f"the brief has no editable text {correction.field or correction.original!r}"
    if editable.original != correction.original:
        return f"the feed's {editable.label} has changed to {editable.original!r}"
    if not (correction.text.strip() or editable.is_optional):
        return f"the brief requires the {editable.label}, so it cannot be empty"
    prices = [fields.get(name, "") for name in _list_price_fields(brief.elements)]
    if claim := find_price_claim(correction.text, correction.original, prices):
        return (
            f"{claim!r} reads as a price or a discount, which would not follow the feed. "
            "Change prices in the feed"
        )
    return None


def find_price_claim(text: str, original: str, prices: Iterable[str]) -> str | None:
    """Return the first part of `text` that states a price or a discount, if any.

    Args:
        text: A corrected text.
        original: The text that it replaces. Its numbers, as in "100% wool", may stay unless they
            have a currency.
        prices: The product's formatted price fields.
    """
    text, original = (unicodedata.normalize("NFKC", t) for t in (text, original))
    for amount in _iterate_amounts(text):
        # A model name such as R2 also reads as an amount.
        if not (amount.isalnum() and amount in original.split()):
            return amount
    original_percentages = {match[1] or match[2] for match in _PERCENTAGE.finditer(original)}
    for match in _PERCENTAGE.finditer(text):
        if (match[1] or match[2]) not in original_percentages:
            return match[0]
    for match in _DECIMAL_AMOUNT.finditer(text):
        if match[0] not in original:
            return match[0]
    amounts = {re.sub(r"[.,]00?$", "", n) for price in prices for n in _NUMBER.findall(price)}
    new_amounts = amounts - set(_NUMBER.findall(original))
    return next((number for number in _NUMBER.findall(text) if number in new_amounts), None)


def apply_corrections(
    brief: Brief, fields: Mapping[str, str], size: Size, corrections: Sequence[Correction]
) -> Brief:
    """Return a brief for one product and `size`, whose texts are literal and corrected.

    Conditions are evaluated on the feed's `fields`, so a correction never selects another rule.

    Raises:
        ImageError: `corrections` leave no element.
    """
    texts = {correction.key: correction.text for correction in corrections}
    corrected_fields = {name: texts.get(build_text_key(name, ""), v) for name, v in fields.items()}
    spec, elements = brief.resolve_spec(size, fields), []
    for element in spec.element:
        if not matches_condition(element.when, fields):
            continue
        text = element.copy_for(corrected_fields)
        if text and not element.columns:
            text = texts.get(build_text_key(None, text), text).strip() or None
        if text is not None:
            template = element.text and text.replace("{", "{{").replace("}", "}}")
            elements.append(element.model_copy(update={"text": template, "when": None}))
    if corrections and not elements:
        raise ImageError("missing_copy", "the corrections leave no element")
    update = {"element": tuple(elements), "rule": (), "size": {}}
    return Brief(spec.model_copy(update=update), brief.assets)


def _iterate_amounts(text: str) -> Iterator[str]:
    """Yield each number that has a currency, with it."""
    for match in (match for pattern in _AMOUNT_PATTERNS for match in pattern.finditer(text)):
        code = match["code"]
        if not code or code in list_currency_codes() or code.lower() in _LOWERCASE_CODES:
            yield match[0]


def _list_price_fields(elements: Iterable[ElementSpec]) -> set[str]:
    return {name for e in elements for name in e.columns if _is_price_field(e, name)}


def _is_price_field(element: ElementSpec, name: str) -> bool:
    """The brief may make a price of any column, as in "${cost}" or "{saving}% off"."""
    if name in COMPUTED_FIELDS or is_price_column(name):
        return True
    text = element.copy_for(dict.fromkeys(element.columns, "x") | {name: _PROBE_NUMBER}) or ""
    claims = [*_iterate_amounts(text), *(match[0] for match in _PERCENTAGE.finditer(text))]
    return resolve_text_role(element.role) in _PRICE_ROLES or any(
        _PROBE_NUMBER in c for c in claims
    )
