"""Whatever the bytes, a parser gives a result or a message."""

import tempfile
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from cgl.content.brief import Brief
from cgl.core.size import Size
from cgl.errors import CglError, UsageError
from cgl.layout.assets import BrandAssets
from cgl.layout.copy_fitting import check_brief
from cgl.runs.thresholds import Threshold
from tests.support.feeds import OFFER_TEXT, read_feed
from tests.support.mutations import apply_mutations, mutations

FEEDS = {
    "a.csv": b"id,image_link,price,sale_price,sale_price_effective_date\n"
    b'1,a.jpg,"1,299.00 USD",5,2027-01-01T10:00Z/2027-12-31\n2,http://shop.example/b.jpg,5,,\n',
    "b.csv": b"ID,SKU,Regular price,Images,Parent\n1,a,,a.jpg,\n2,b,5,,id:1\n",
    "a.tsv": b"Handle\tPrice\tImage Src\n1\t5\ta.jpg\n1\t6\tb.jpg\n",
    "a.xml": b'<?xml version="1.0" encoding="utf-8"?>'
    b"<rss><item><id>1</id><image>a</image><price>5</price></item></rss>",
    "a.jsonl": b'{"id": 1, "image": "a.jpg", "price": 5.5}\n{"id": "2", "image": ["b.jpg"]}\n',
    "a.json": b'{"items": [{"id": 1, "image": "a.jpg", "price": 5.5}]}',
    "a.csv.gz": b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcbL\xd1\xc9\xccMLO\xe5\x02\x00",
}
BRIEF = b"""keep_out = [[0, 0, 1, 0.14]]
locale = "de-DE"
[[element]]
kind = "text"
text = "{title} now"
size = [0.5, 0.2]
[[element]]
kind = "logo"
box = [0.1, 0.2, 0.3, 0.1]
[size.300x250]
complete = true
"""


@settings(max_examples=400, derandomize=True, deadline=None)
@example("a.jsonl", [(21, 0, b"\\ud800")])
@example("a.json", [(31, 0, b"\\ud800")])
@example("a.xml", [(31, 0, b"9")])
@given(st.sampled_from(sorted(FEEDS)), mutations)
def test_feed_gives_each_id_one_result_or_names_the_file(name, edits):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, name).write_bytes(apply_mutations(FEEDS[name], edits))
        try:
            result = read_feed(Path(directory, name), OFFER_TEXT)
        except CglError as error:
            assert name in str(error)
        else:
            ids = [*result.rows, *result.errors, *result.unsellable]
            assert len(set(ids)) == len(ids) == len(set(result.index.keys))


@settings(max_examples=200, derandomize=True, deadline=None)
@example([(0, 0, b"\n")])
@given(mutations)
def test_brief_that_loads_survives_storage(edits):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "brief.toml").write_bytes(apply_mutations(BRIEF, edits))
        try:
            brief = Brief.load(Path(directory, "brief.toml"))
            check_brief(BrandAssets(brief), [Size(300, 250), Size(728, 90)])
        except UsageError:
            return
        Path(directory, "brief.json").write_bytes(brief.files()["brief.json"])
        assert Brief.load(Path(directory, "brief.json")) == brief


@settings(derandomize=True, deadline=None)
@given(mutations)
def test_threshold_parses_or_quotes_its_text(edits):
    text = apply_mutations(b"occlusion<=p2.5e1", edits).decode("latin-1")
    try:
        assert Threshold.parse(text).name == "occlusion"
    except UsageError as error:
        assert repr(text) in str(error)
