"""The price digest, by which `publish` knows that a listed ad is wrong."""

import tempfile

from cgl.catalog.sources import Source
from cgl.content.fields import FieldResolver
from cgl.runs.source_index import SourceIndex
from tests.support.feeds import NOW, make_brief, write_feed


def test_price_digest_depends_on_the_amount_and_the_currency_only(tmp_path):
    prices = ("19.9 EUR", "EUR 19.90", "19.90 USD", "19.91 EUR")
    rows = (f"{index},https://x.example/a,{price}" for index, price in enumerate(prices))
    source = Source(write_feed(tmp_path, "id,image_link,price", *rows))
    with tempfile.TemporaryFile() as spool:
        index = SourceIndex(source, FieldResolver(make_brief("{price}"), NOW), spool)
    assert (index.price_digests == index.price_digests[0]).tolist() == [True, True, False, False]
