"""`publish`, `filter` and `render` with the decisions of a review."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest
from PIL import Image

import cgl
from cgl.runs.overrides import Correction, Pick, Rejection, edit_overrides, read_overrides
from cgl.runs.overrides_layout import build_signatures
from cgl.storage import Location
from tests.support.helpers import read_rows
from tests.support.shop import BRIEF, Shop

OPTIONS = {"size": ["300x250", "250x250"], "candidates": 4}
CORRECTION = Correction(id="p0", field="title", original="Mug 0", text="Tall {mug}")


@pytest.fixture(scope="module")
def published(catalog, tmp_path_factory):
    """A published shop and a copy of its files. Fingerprints depend on its path."""
    root = tmp_path_factory.mktemp("overrides")
    shop = Shop(root / "shop", catalog / "mug.jpg", product_count=2)
    shop.publish(**OPTIONS)
    return shop.directory, shutil.copytree(shop.directory, root / "backup")


@pytest.fixture
def shop(published, catalog):
    shop = Shop(published[0], catalog / "mug.jpg", product_count=2)
    shutil.rmtree(shop.directory)
    shutil.copytree(published[1], shop.directory)
    return shop


def save_decisions(file, *decisions):
    with edit_overrides(Location.parse(file)) as overrides:
        for decision in decisions:
            overrides.setdefault(decision.id, {})[decision.key] = decision


def save_last_pick(shop):
    """Pick the lowest-ranked candidate of p0 in 300x250, and return its row."""
    table = pq.read_table(shop.run / "candidates")
    rows = list(zip(table.to_pylist(), build_signatures(table), strict=True))
    row, layout = [(r, s) for r, s in rows if r["image_id"] == "p0" and r["width"] == 300][-1]
    assert row["rank"] > 0
    pick = Pick(id="p0", photo=row["likeness"], size="300x250", layout=layout)
    save_decisions(shop.run / "overrides.json", pick)
    return row


def read_first_row(shop, **options):
    """Return the candidate of p0 in 300x250 that `filter` puts first."""
    cgl.filter_run(shop.run, shop.directory / "kept", top=1, overwrite=True, **options)
    rows = read_rows(shop.directory / "kept" / "candidates")
    return next(row for row in rows if row["image_id"] == "p0" and row["width"] == 300)


def list_texts(row):
    return sorted(content["text"] for content in row["contents"] if content["text"])


def render_ads(shop, run):
    cgl.render(run, shop.out)
    return shop.read_ads()


def test_publish_removes_rejected_ads_without_allow_shrink(shop):
    save_decisions(
        shop.run / "overrides.json", Rejection(id="p0"), Rejection(id="p1", size="250x250")
    )
    assert shop.publish(**OPTIONS).removed == 3
    assert shop.read_ads("ad_250x250") == {"p1": ""}


@pytest.mark.parametrize("failure", ["missing photo", "unreadable feed"])
def test_publish_removes_a_rejected_ad_despite_a_failure(shop, failure):
    save_decisions(shop.run / "overrides.json", Rejection(id="p0", size="300x250"))
    (shop.directory / ("0.jpg" if failure == "missing photo" else "feed.csv")).unlink()
    with pytest.raises(cgl.CglError):
        cgl.publish(shop.feed, shop.run, shop.out, **shop.get_options(**OPTIONS))
    assert shop.read_ads()["p0"] == ""
    assert shop.read_ads("ad_250x250")["p0"]


def test_render_of_a_filtered_run_obeys_a_later_rejection(shop):
    cgl.filter_run(shop.run, shop.directory / "kept")
    save_decisions(shop.run / "overrides.json", Rejection(id="p0"))
    assert list(render_ads(shop, shop.directory / "kept")) == ["p1"]


def test_overrides_option_replaces_the_default_file(shop):
    save_decisions(shop.run / "overrides.json", Rejection(id="p0"))
    save_decisions(shop.directory / "other.json", Rejection(id="p1"))
    shop.publish(overrides=shop.directory / "other.json", **OPTIONS)
    assert list(shop.read_ads()) == ["p0"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        ("{", "is damaged"),
        ('{"format_version": 2}', "upgrade cgl"),
        ('{"format_version": 1, "decisions": [{"id": "p0", "action": "drop"}]}', "decisions.1"),
    ],
)
def test_publish_rejects_an_unusable_overrides_file(shop, content, message):
    file, ads = shop.directory / "other.json", shop.read_ads()
    if content:
        file.write_text(content)
    with pytest.raises(cgl.CglError, match=message):
        shop.publish(overrides=file, **OPTIONS)
    assert shop.read_ads() == ads


def test_pick_comes_first_despite_thresholds(shop):
    picked = save_last_pick(shop)
    assert read_first_row(shop, where="score>1000")["elements"] == picked["elements"]


def test_pick_survives_a_new_price_and_brief(shop, caplog):
    picked = save_last_pick(shop)
    shop.update_products([0], price="12.00 USD")
    shop.brief.write_text(f'[colours]\naccent = "#aa0000"\n{BRIEF}')
    shop.publish(**OPTIONS | {"candidates": 1})
    row = read_first_row(shop)
    assert list_texts(row) == ["12.00 USD", "Mug 0"]
    assert row["treatment"] == picked["treatment"]
    assert row["photo"] == pytest.approx(picked["photo"], abs=25)
    assert row["elements"][0]["top"] == pytest.approx(picked["elements"][0]["top"], abs=25)
    assert "review again" not in caplog.text


def test_pick_is_flagged_when_the_photo_changes(shop, catalog, caplog):
    save_last_pick(shop)
    Image.open(catalog / "mug.jpg").reduce(4).point(lambda v: v // 2).save(shop.directory / "0.jpg")
    shop.publish(**OPTIONS)
    assert "'p0': The photo has changed" in caplog.text
    assert read_first_row(shop)["elements"] in [
        row["elements"] for row in read_rows(shop.run / "candidates") if row["rank"] == 0
    ]


def test_correction_gives_the_same_ad_in_every_command(shop):
    original = shop.read_ads()
    save_decisions(shop.run / "overrides.json", CORRECTION)
    assert list_texts(read_first_row(shop)) == ["10.00 USD", "Tall {mug}"]
    shop.publish(**OPTIONS)
    corrected = shop.read_ads()
    assert (corrected["p0"] != original["p0"], corrected["p1"]) == (True, original["p1"])
    assert render_ads(shop, shop.run) == render_ads(shop, shop.directory / "kept") == corrected


def test_correction_follows_the_price(shop):
    save_decisions(shop.run / "overrides.json", CORRECTION)
    shop.publish(**OPTIONS)
    shop.update_products([0], price="12.00 USD")
    shop.publish(**OPTIONS)
    assert list_texts(read_first_row(shop)) == ["12.00 USD", "Tall {mug}"]


def test_correction_is_flagged_when_its_field_changes(shop, caplog):
    save_decisions(shop.run / "overrides.json", CORRECTION)
    shop.update_products([0], title="Teapot")
    shop.publish(**OPTIONS)
    assert list_texts(read_first_row(shop)) == ["10.00 USD", "Teapot"]
    assert "the feed's title has changed to 'Teapot'" in caplog.text


def test_correction_that_does_not_fit_withholds_the_ad(shop, caplog):
    save_decisions(
        shop.run / "overrides.json", CORRECTION.model_copy(update={"text": "mug " * 400})
    )
    assert list(render_ads(shop, shop.run)) == ["p1"]
    assert "cannot be laid out" in caplog.text


def test_correction_that_leaves_no_element_withholds_the_ad(shop, caplog):
    shop.brief.write_text('[[element]]\nkind = "text"\ntext = "{title}"\noptional = true\n')
    save_decisions(shop.run / "overrides.json", CORRECTION.model_copy(update={"text": ""}))
    shop.publish()
    assert list(shop.read_ads()) == ["p1"]
    assert "the corrections leave no element" in caplog.text


def test_edit_overrides_keeps_concurrent_decisions(tmp_path):
    file, ids = tmp_path / "overrides.json", [f"p{index}" for index in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda image_id: save_decisions(file, Rejection(id=image_id)), ids))
    assert set(read_overrides(Location.parse(file))) == set(ids)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == [file.name]


def test_read_overrides_opens_format_version_1(tmp_path):
    layout = {"treatment": "card", "boxes": {"photo": [0, 0, 9, 9]}, "background": "#ffffff"}
    decisions = [
        {"id": "a", "action": "reject"},
        {"id": "a", "action": "reject", "size": "original", "photo": "80" * 49},
        {"id": "a", "action": "pick", "size": "300x250", "layout": layout},
        {"id": "a", "action": "correct", "field": "title", "original": "Mgu", "text": "Mug"},
        {"id": "a", "action": "correct", "original": "Shop now", "text": "Order now"},
    ]
    file = Location.parse(tmp_path / "overrides.json")
    file.write_json({"format_version": 1, "decisions": decisions})
    with edit_overrides(file):
        pass
    assert json.loads(file.read_bytes()) == {"format_version": 1, "decisions": decisions}
