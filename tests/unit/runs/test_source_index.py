"""What the index tells the planner about each product."""

from datetime import timedelta

import pytest

from cgl.content.brief import Brief
from cgl.errors import UsageError
from cgl.storage.digest import compute_digest
from tests.support.feeds import NOW, make_brief, read_feed, write_feed

URL = "https://shop.example/a.jpg"
HEADER = "id,image_link,title,price,availability"
STATES = [
    f"valid,{URL},Mug,5,",
    "unsellable,,Mug,0,out of stock",
    f"invalid,{URL},Mug,#REF!,",
    f"blank,{URL},Mug,,",
    "no-image,,Mug,5,",
    "no-file,a.jpg,Mug,5,",
]


def test_fingerprint_keeps_the_released_value(tmp_path):
    feed = write_feed(tmp_path, "id,image_link,title,price,category", f"1,{URL},Café,$24,Cups")
    [row] = read_feed(feed, "{title} {price}").rows.values()
    assert row["fingerprint"] == 7586413964610688230


def test_fingerprint_changes_only_for_a_product_whose_sale_ends(tmp_path):
    header = "id,image_link,price,sale_price,sale_price_effective_date"
    feed = write_feed(tmp_path, header, f"1,{URL},9,5,2027-03-01/2027-03-15", f"2,{URL},9,5,")
    before, after = (read_feed(feed, now=now).index for now in (NOW, NOW + timedelta(days=1)))
    assert (before.fingerprints != after.fingerprints).tolist() == [True, False]


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        ("is_unsellable", ["unsellable"]),
        ("is_product", ["valid", "invalid", "blank", "no-image", "no-file"]),
        ("is_valid", ["valid", "no-file"]),
        ("has_price_error", ["invalid", "blank"]),
        ("will_fail", ["invalid", "blank", "no-image", "no-file"]),
    ],
)
def test_mask_selects_products_by_state(tmp_path, mask, expected):
    brief = make_brief("{price}", optional=False)
    index = read_feed(write_feed(tmp_path, HEADER, *STATES), brief=brief).index
    assert index.keys[getattr(index, mask)].tolist() == list(map(compute_digest, expected))


def test_index_without_a_brief_fails_an_invalid_price_but_not_a_blank_one(tmp_path):
    result = read_feed(write_feed(tmp_path, HEADER, *STATES), brief=Brief())
    assert result.errors == {
        "invalid": "invalid_price: line 4: the price '#REF!' is not a price",
        "no-image": "no_image: line 6: the image cell is empty",
    }


def test_blank_price_is_left_to_the_worker_if_one_size_needs_none(tmp_path):
    size = {"728x90": {"element": [{"kind": "text", "text": "{title}"}]}}
    brief = make_brief("{price}", optional=False, size=size)
    index = read_feed(write_feed(tmp_path, HEADER, STATES[3]), brief=brief).index
    assert (index.is_valid[0], index.has_price_error[0]) == (True, True)


def test_include_unsellable_makes_them_products(tmp_path):
    feed = write_feed(tmp_path, HEADER, f"1,{URL},Mug,5,out of stock")
    result = read_feed(feed, include_unsellable=True)
    assert (result.texts, result.unsellable) == ({"1": "5"}, {})


@pytest.mark.parametrize("repeat", [f"1,{URL},Mug,5.00,", "1,,Mug,,", "1,,,,"])
def test_repeated_id_without_a_conflict_is_one_product(tmp_path, repeat):
    result = read_feed(write_feed(tmp_path, HEADER, repeat, f"1,{URL},Mug,5.0,"))
    assert (result.texts, result.errors) == ({"1": "5.00"}, {})


@pytest.mark.parametrize(
    ("repeat", "difference"),
    [
        (f"1,{URL}2,Mug,5,,Acme", "images"),
        (f"1,{URL},Cup,5,,Acme", "titles"),
        ("1,,,6,,", "prices"),
        (f"1,{URL},Mug,5,,Other", "copy"),
        (f"1,{URL},Mug,5,out of stock,Acme", "availability"),
    ],
)
def test_repeated_id_with_a_conflict_names_both_lines(tmp_path, repeat, difference):
    rows = [f"2,{URL},A,1,,", repeat, f"3,{URL},A,1,,", f"1,{URL},Mug,5,,Acme", f"2,{URL},B,1,,"]
    assert read_feed(write_feed(tmp_path, f"{HEADER},brand", *rows), "{brand}").errors == {
        "1": f"repeated_id: line 3 and line 5 list this id with different {difference}",
        "2": "repeated_id: line 2 and line 6 list this id with different titles",
    }


def test_index_selects_rows_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("cgl.runs.source_index._BATCH_SIZE", 2)
    rows = [f"{price},{URL},Mug,{price}," for price in (1, 2, -3, 4, -5)]
    result = read_feed(write_feed(tmp_path, HEADER, *rows))
    assert (list(result.texts), list(result.errors)) == (["1", "2", "4"], ["-3", "-5"])


def test_index_rejects_a_brief_field_that_the_feed_lacks(tmp_path):
    with pytest.raises(UsageError, match=r"uses \{old_price\}.*has only: id, image"):
        read_feed(write_feed(tmp_path, "id,image", "1,a.jpg"), "{old_price}")
