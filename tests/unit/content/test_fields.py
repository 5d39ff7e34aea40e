"""The text that a brief draws for each field."""

from datetime import datetime
from decimal import Decimal

import pytest
from babel.numbers import format_currency
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.catalog.money import parse_money
from cgl.content.fields import resolve_fields
from cgl.errors import ImageError, UsageError
from cgl.layout.text import list_shortened_texts
from tests.support.feeds import NOW, OFFER_TEXT, make_brief

GERMAN, AMERICAN = {"locale": "de-DE"}, {"locale": "en-US"}


def resolve_text(text, fields, now=NOW, **keys):
    """Return the filled template, with ordinary spaces."""
    values = resolve_fields(make_brief(text, **keys), fields, now)
    return text.format(**values).replace("\u00a0", " ").replace("\u202f", " ")


@pytest.mark.parametrize(
    "price",
    [
        *("49", "$18", "49.00 EUR", "EUR 49.00", "1,299.00 USD", "1.299,00 €", "1 299,00 €"),
        *("$1,299", "1.299 €", "CHF 1'299.50", "R$ 19,90", "₹1,29,999.00", "¥1,980", "1980円"),
        *("199 kr", "49,- €", "49,90 zł", "Rs. 499", "from $19", "$9.99/month", "1.250 KWD"),
    ],
)
def test_price_keeps_the_feeds_notation(price):
    assert resolve_text("{price}", {"price": price}) == price


@pytest.mark.parametrize(
    ("price", "keys", "expected"),
    [
        ("19.9", {}, "19.90"),
        ("19.900000", {}, "19.90"),
        (59.699999999999996, {}, "59.70"),
        ("79,9 €", {}, "79,90 €"),
        ("99.9950", {}, "100.00"),
        ("12\uff0e5", {}, "12.50"),
        ("$.99", {}, "$0.99"),
        ("&pound;12.00", {}, "£12.00"),
        ("<bdi><span>$</span>12.5</bdi>", {}, "$12.50"),
        ("49.5", {"currency": "eur"}, "49.50 EUR"),
        ("1299.5 EUR", GERMAN, "1.299,50 €"),
        ("1299.5", GERMAN, "1.299,50"),
        ("1299", GERMAN | {"currency": "EUR"}, "1.299,00 €"),
        ("5 USD", GERMAN | {"currency": "EUR"}, "5,00 $"),
        ("$5", GERMAN | {"currency": "EUR"}, "5,00 $"),
        ("ab 49,- €", GERMAN, "ab 49,00 €"),
        ("1.299 €", GERMAN, "1.299,00 €"),
        ("1,299", AMERICAN | {"currency": "USD"}, "$1,299.00"),
        ("1299 CHF", AMERICAN, "CHF 1,299.00"),
        ("1.250", AMERICAN | {"currency": "KWD"}, "KWD 1.250"),
        ("1299.00 EUR", {"locale": "fr_FR"}, "1 299,00 €"),
        ("1980.00 JPY", AMERICAN, "¥1,980"),
        ("19.990", {"locale": "es-CL", "currency": "CLP"}, "$19.990"),
    ],
)
def test_price_prints_as_money(price, keys, expected):
    assert resolve_text("{price}", {"price": price}, **keys) == expected


@pytest.mark.parametrize(
    ("text", "price", "keys", "expected"),
    [
        ("${price}", "49.00", {}, "$49.00"),
        ("${price}", "$49.00", {}, "$49.00"),
        ("${price}", "49 USD", AMERICAN, "$49.00"),
        ("${price}", "49.00 USD", {}, "$49.00"),
        ("${price}", "49", {"currency": "ARS"}, "$49"),
        ("ALL {price}", "$5", {}, "ALL $5"),
        ("{price} Euro", "49", {"currency": "EUR"}, "49 Euro"),
        ("{price} kr", "49", {"currency": "SEK"}, "49 kr"),
        ("{price} €", "49", GERMAN | {"currency": "EUR"}, "49,00 €"),
        ("NOW {price}", "49", GERMAN | {"currency": "EUR"}, "NOW 49,00 €"),
    ],
)
def test_price_does_not_repeat_the_briefs_currency(text, price, keys, expected):
    assert resolve_text(text, {"price": price}, **keys) == expected


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("${price}", {"price": "19.90 EUR"}),
        ("${price}", {"price": "£19.90"}),
        ("${price}", {"price": "1990", "currency": "JPY"}),
        ("{price} €", {"price": "199 kr"}),
        ("{price} USD", {"price": "19.90 CAD"}),
    ],
)
def test_price_rejects_another_currency_than_the_briefs(text, fields):
    with pytest.raises(ImageError, match="next to a price in"):
        resolve_text(text, fields)


def test_price_takes_the_currency_column_only_with_a_locale():
    fields = {"price": "5.00", "currency": "GBP"}
    assert resolve_text("{price}", fields) == "5.00"
    assert resolve_text("{price}", fields, **AMERICAN, currency="USD") == "£5.00"


@pytest.mark.parametrize(
    ("price", "keys", "message"),
    [
        *((price, {}, "is zero") for price in ("0", "0.00 EUR")),
        *((price, {}, "is negative") for price in ("-5", "-$5", "$-5", "'-5")),
        *((price, {}, "not a price") for price in ("#REF!", "3 seats", "1.2E+3", "10-20", "5%")),
        *((price, {}, "not a price") for price in ("1,2,3", "1.234.56", "5 XXL", "9" * 30, "(5)")),
        *((price, {}, "is ambiguous") for price in ("1.234", "1,234", "$1.234", "19.900 EUR")),
        ("19.900", GERMAN | {"currency": "EUR"}, "is ambiguous"),
        ("1,234 €", GERMAN, "is ambiguous"),
        ("0.0040", {}, "rounds to zero"),
    ],
)
def test_price_rejects_an_invalid_value(price, keys, message):
    with pytest.raises(ImageError, match=message) as error:
        resolve_text("{price}", {"price": price}, **keys)
    assert error.value.reason == "invalid_price"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 10**10), st.sampled_from(["en_US", "de_DE", "fr_FR", "de_CH", "en_IN"]))
def test_parse_money_inverts_babel(cents, locale):
    amount = Decimal(cents) / 100
    assert parse_money(format_currency(amount, "EUR", locale=locale)).amount == amount


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"price": "49.00 EUR", "sale_price": "29.00 EUR"}, "29.00 EUR|49.00 EUR|40"),
        ({"price": "49.00 EUR", "sale_price": "29.00"}, "29.00 EUR|49.00 EUR|40"),
        ({"price": "$1,299", "sale_price": "$999"}, "$999|$1,299|23"),
        ({"price": "100.00", "sale_price": "99.01"}, "99.01|100.00|"),
        ({"price": "1.00", "sale_price": "0.71"}, "0.71|1.00|29"),
        ({"price": "49", "sale_price": "49.00"}, "49||"),
        ({"price": "49", "sale_price": "0.00"}, "49||"),
        ({"price": "49", "sale_price": float("nan")}, "49||"),
        ({"price": "49", "sale_price": "NULL"}, "49||"),
        ({"price": "15", "compare_at_price": "30"}, "15|30|50"),
        ({"price": "40", "sale_price": "20", "old_price": "80.0"}, "20|80.00|75"),
        ({"price": "40", "sale_price": "20", "discount": "half"}, "20|40|half"),
        ({"price": "40", "old_price": "40.00"}, "40||"),
        ({"price": "40", "old_price": "30"}, "40||"),
        ({"price": "40", "discount": "0.0"}, "40||"),
        ({"price": "40", "discount": "-20%"}, "40||-20%"),
        ({"price": "40", "salePrice": {"value": "20"}}, "20|40|50"),
        (
            {"price": "9", "sale_price": "6", "special_to_date": "2020-01-01", "discount": "33"},
            "9||",
        ),
    ],
)
def test_offer_gives_the_price_the_old_price_and_the_discount(fields, expected):
    assert resolve_text(OFFER_TEXT, fields) == expected


@pytest.mark.parametrize("discount", ["20", "20%", "-20", "-20 %"])
def test_discount_column_does_not_repeat_the_briefs_signs(discount):
    assert resolve_text("-{discount}%", {"price": "8", "discount": discount}) == "-20%"


@pytest.mark.parametrize("discount", ["0.2", "150"])
def test_discount_column_rejects_a_number_that_is_no_percentage(discount):
    with pytest.raises(ImageError, match="not a percentage"):
        resolve_text("-{discount}%", {"price": "8", "discount": discount})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sale_price": "#N/A"}, "the sale price '#N/A' is not a price"),
        ({"sale_price": "5 USD"}, "mix the currencies EUR and USD"),
        ({"old_price": "19 USD"}, "mix the currencies EUR and USD"),
        ({"old_price": "#REF!"}, "'#REF!' is not a price"),
        ({"sale_price": "5", "sale_price_effective_date": "soon"}, "START/END"),
        ({"sale_price": "5", "Date sale price ends": "2027-02-30"}, "is not a date"),
        ({"sale_price": "5", "Date sale price ends": "03/04/2027"}, "month or the day first"),
    ],
)
def test_offer_rejects_an_invalid_sale(fields, message):
    with pytest.raises(ImageError, match=message):
        resolve_text(OFFER_TEXT, {"price": "9 EUR"} | fields)


@pytest.mark.parametrize(
    ("period", "now", "keys", "is_active"),
    [
        ("2027-03-01T13:00-0800/2027-03-02T15:30-0800", "2027-03-01T20:59Z", {}, False),
        ("2027-03-01T13:00-0800/2027-03-02T15:30-0800", "2027-03-01T21:00Z", {}, True),
        ("2027-03-01T13:00-0800/2027-03-02T15:30-0800", "2027-03-02T23:30Z", {}, False),
        ("2027-03-01/2027-03-02", "2027-03-02T23:59Z", {}, True),
        ("2027-03-01/2027-03-02", "2027-03-02T23:00Z", {"timezone": "Europe/Berlin"}, False),
        ("2027-03-01/2027-03-02", "2027-02-28T23:00Z", {"timezone": "Europe/Berlin"}, True),
        ("01.03.2027/02.03.2027", "2027-03-02T12:00Z", {}, True),
        ("1/20/27/3/20/27, 1:00 PM", "2027-03-20T12:59Z", {}, True),
        ("1/2/27/3/4/27", "2027-05-01T00:00Z", {}, False),
        ("1/2/27/3/4/27", "2027-03-15T00:00Z", AMERICAN, False),
        ("1/2/27/3/4/27", "2027-03-15T00:00Z", {"locale": "en-GB"}, True),
        ("/9999-12-31", "2027-03-15T00:00Z", {}, True),
    ],
)
def test_sale_applies_only_within_its_dates(period, now, keys, is_active):
    fields = {"price": "9.00", "sale_price": "5.00", "sale_price_effective_date": period}
    now = datetime.fromisoformat(now)
    assert resolve_text("{price}", fields, now, **keys) == ("5.00" if is_active else "9.00")
    assert resolve_text("{sale_price}", fields, now, **keys) == ("5.00" if is_active else "")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Hill &amp; Dale", "Hill & Dale"),
        ("Hill &amp;amp; Dale", "Hill & Dale"),
        ('Bag <small>XL</small> <font color="red">new</font>', "Bag XL new"),
        ("<p>One</p>\n<ul><li>Two</li></ul>Three<BR/>four", "One Two Three four"),
        ("<style>p { a: b }</style><!-- c -->&lt;b&gt;Mug&lt;/b&gt;", "Mug"),
        ("Size <M> or <S>, 1 < 2 > 0, R&D, this&nothing", None),
        ("'=Mug", "=Mug"),
        ("#N/A", ""),
    ],
)
def test_field_is_plain_text(cell, expected):
    assert resolve_text("{brand}", {"Brand": cell}) == (cell if expected is None else expected)


def test_brief_with_price_and_sale_price_is_rejected_with_the_upgrade_step():
    # Loading must succeed, since `render` loads the briefs of stored runs.
    brief = make_brief("{sale_price} was {price}")
    with pytest.raises(UsageError, match=r"Replace \{price\} with \{old_price\}"):
        resolve_fields(brief, {"price": "9", "sale_price": "5"})


@pytest.mark.parametrize("keys", [{"locale": "xx-YY"}, {"currency": "€"}, {"timezone": "Berlin"}])
def test_brief_rejects_an_unknown_locale_currency_or_timezone(keys):
    with pytest.raises(UsageError, match="such as"):
        make_brief("{price}", **keys)


@pytest.mark.parametrize("price", ["1 299,00 €", "EUR 1,299.00", "$1299.99", "100 000", "25 %"])
def test_list_shortened_texts_never_cuts_a_price(price):
    for padding in range(30):
        text = f"{'x' * padding} {price} xxxxx"
        shortened_texts = list_shortened_texts(text, "")
        assert shortened_texts or not padding
        for shortened in shortened_texts:
            assert shortened.strip("x …") in ("", price)
