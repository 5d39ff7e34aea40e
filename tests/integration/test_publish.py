"""`publish`, and `filter` and `render` used apart, over a feed that changes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from types import SimpleNamespace
from unittest import mock

import boto3
import pytest
from PIL import Image

import cgl
from cgl.commands import render as render_module
from cgl.distributed import publish_job, render_job
from cgl.imaging.decoding import PhotoDecoder
from cgl.runs import withdrawal
from cgl.runs.output_directory import OutputDirectory
from cgl.storage import Location
from tests.support.helpers import ROOT, read_rows, run_cgl
from tests.support.servers import start_s3_server
from tests.support.shop import BRIEF, COLUMN, Shop, hash_files, serve_directory

SALE = {
    "sale_price": "8.00 USD",
    "sale_price_effective_date": "2020-01-01T00:00Z/2090-01-01T00:00Z",
}
AFTER_SALE = datetime(2091, 1, 1, tzinfo=UTC).timestamp()


@pytest.fixture(scope="module")
def published(catalog, tmp_path_factory):
    """A published shop and a copy of its files. Fingerprints depend on its path."""
    root = tmp_path_factory.mktemp("published")
    shop = Shop(root / "shop", catalog / "mug.jpg")
    shop.publish()
    return shop, shutil.copytree(shop.directory, root / "backup")


@pytest.fixture
def shop(published, catalog):
    """Ten products, each with one listed ad."""
    directory, backup = published[0].directory, published[1]
    shop = Shop(directory, catalog / "mug.jpg")
    shutil.rmtree(directory)
    shutil.copytree(backup, directory)
    return shop


@pytest.fixture
def set_clock(monkeypatch):
    """Sets the time at which ads are listed, but not that at which a feed is read."""

    def set_time(now):
        for module in (render_module, publish_job, render_job, withdrawal):
            monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: now))

    return set_time


def list_changed(old_ads, new_ads):
    return [key for key in sorted(old_ads | new_ads) if old_ads.get(key) != new_ads.get(key)]


def read_prices(run):
    contents = {row["image_id"]: row["contents"] for row in read_rows(run / "candidates")}
    return {key: next(c["text"] for c in v if c["voice"] == "price") for key, v in contents.items()}


def test_publish_writes_only_listed_ads_and_their_table(shop):
    ads = shop.read_ads()
    assert list(ads) == [f"p{index}" for index in range(10)]
    assert sorted(os.listdir(shop.out)) == sorted([*ads.values(), "ads.csv"])
    with Image.open(shop.out / ads["p3"]) as image:
        assert image.size == (300, 250)


def test_publish_touches_no_file_when_nothing_changed(shop):
    times = {path: path.stat().st_mtime_ns for path in shop.out.iterdir()}
    summary = shop.publish()
    assert (summary.job.reused, summary.rendered, summary.unchanged) == (10, 0, 10)
    assert {path: path.stat().st_mtime_ns for path in shop.out.iterdir()} == times


@pytest.mark.parametrize(
    ("options", "expected"), [({}, 3), ({"where": ["occlusion<=1"]}, 8), ({"top": 4}, 8)]
)
def test_publish_chooses_the_candidate_count_of_a_new_run(catalog, tmp_path, options, expected):
    shop = Shop(tmp_path, catalog / "mug.jpg", product_count=1)
    assert shop.generate(candidates=None, **options).candidates == expected


def test_publish_keeps_the_candidate_count_of_an_existing_run(shop):
    summary = shop.publish(candidates=None)
    assert (summary.job.reused, summary.job.candidates, summary.rendered) == (10, 10, 0)


def test_publish_raises_the_candidate_count_for_a_larger_top(catalog, tmp_path):
    shop = Shop(tmp_path, catalog / "mug.jpg", product_count=1)
    shop.generate(candidates=None)
    assert shop.publish(candidates=None, top=5).listed == 5


def test_generate_keeps_the_candidate_count_of_a_published_run(shop):
    summary = cgl.generate(shop.feed, shop.run, **shop.get_options(candidates=None))
    assert (summary.reused, summary.candidates) == (10, 10)


def test_publish_redoes_only_the_product_whose_price_changed(shop):
    old_ads = shop.read_ads()
    shop.update_products([3], price="12.50 USD")
    summary = shop.publish()
    assert (summary.job.reused, summary.rendered, summary.updated) == (9, 1, 1)
    assert list_changed(old_ads, shop.read_ads()) == ["p3"]
    assert read_prices(shop.run)["p3"] == "12.50 USD"


def test_publish_redraws_a_deleted_file(shop):
    expected = hash_files(shop.out)
    (shop.out / shop.read_ads()["p1"]).unlink()
    assert shop.publish().rendered == 1
    assert hash_files(shop.out) == expected


def test_publish_switches_to_a_new_brief_only_when_its_ads_exist(shop):
    old_ads, live_tables = shop.read_ads(), []
    shop.brief.write_text(BRIEF.replace("{title}", "New: {title}"))
    summary = shop.publish(progress=lambda *_: live_tables.append(shop.read_ads()))
    assert summary.job.regeneration_reason == "the setting brief has changed"
    assert len(list_changed(old_ads, shop.read_ads())) == 10
    assert live_tables == [old_ads] * len(live_tables)
    assert all((shop.out / name).exists() for name in old_ads.values())


def test_publish_does_not_count_a_dropped_size_as_shrinkage(shop):
    summary = shop.publish(size=["336x280"])
    assert (summary.added, summary.removed) == (10, 10)
    assert (shop.out / "ads.csv").read_text().splitlines()[0] == "id,ad_336x280"


def test_publish_redraws_without_redesigning_for_a_new_format(shop):
    summary = shop.publish(format="png")
    assert (summary.job.reused, summary.updated) == (10, 10)


def test_publish_lists_only_ads_that_pass_the_thresholds(shop):
    assert shop.publish(where="texts>9").removed == 10
    assert shop.read_ads() == {}


def test_dry_run_reports_changes_that_the_next_publish_reuses(shop):
    expected = hash_files(shop.out)
    shop.update_products([0], price="11.00 USD")
    shop.update_products([1], availability="out of stock")
    shop.products["new"] = shop.products["p2"]
    summary = shop.publish(dry_run=True)
    assert (summary.added, summary.updated, summary.removed, summary.unchanged) == (1, 1, 1, 8)
    assert hash_files(shop.out) == expected
    summary = shop.publish()
    assert (summary.job.reused, summary.rendered) == (10, 2)


def test_dry_run_does_not_create_the_output_directory(shop):
    shutil.rmtree(shop.out)
    assert shop.publish(dry_run=True).added == 10
    assert not shop.out.exists()


def test_publish_deletes_only_its_own_files_after_the_grace_period(shop, set_clock):
    old_file = shop.out / shop.read_ads()["p0"]
    user_files = [shop.out / "logo.jpg", old_file.with_suffix(".webp")]
    for file in user_files:
        file.write_text("not written by cgl")
    shop.update_products([0], price="11.00 USD")
    shop.publish()
    set_clock(time.time() + 6.9 * 86_400)
    assert shop.publish().deleted_files == 0
    set_clock(time.time() + 7.1 * 86_400)
    assert shop.publish().deleted_files == 1
    assert [file.exists() for file in (old_file, *user_files)] == [False, True, True]


def test_grace_period_restarts_for_a_file_that_was_listed_again(shop, set_clock):
    old_file = shop.out / shop.read_ads()["p0"]
    for day, price in enumerate(["11.00 USD", "10.00 USD", "12.00 USD"]):
        set_clock(time.time() + 4 * day * 86_400)
        shop.update_products([0], price=price)
        shop.publish()
    assert old_file.exists()


def truncate_feed(shop, indices):
    shop.remove_products(indices)


def blank_prices(shop, indices):
    shop.update_products(indices, price="")


def delete_photos(shop, indices):
    for index in indices:
        (shop.directory / f"{index}.jpg").unlink()


@pytest.mark.parametrize(
    ("break_products", "cause"),
    [(truncate_feed, "truncated feed"), (blank_prices, "blank price"), (delete_photos, "missing")],
)
def test_guard_keeps_over_20_percent_of_the_ads_until_allowed(shop, break_products, cause):
    expected = hash_files(shop.out)
    break_products(shop, [7, 8, 9])
    for _ in range(2):
        with pytest.raises(cgl.CglError, match=f"3 of the 10 listed ads.*{cause}.*--allow-shrink"):
            shop.publish(grace_days=0)
        assert hash_files(shop.out) == expected
    assert shop.publish(allow_shrink=True).removed == 3
    assert len(shop.read_ads()) == 7


def test_guard_permits_exactly_20_percent_besides_sold_out_products(shop):
    shop.update_products(range(5), availability="out of stock")
    truncate_feed(shop, [8, 9])
    shop.publish()
    assert list(shop.read_ads()) == ["p5", "p6", "p7"]


@pytest.mark.parametrize("keep_run", [True, False])
def test_guard_withdraws_ads_that_are_known_to_be_wrong(shop, keep_run):
    old_ads = shop.read_ads()
    if not keep_run:
        shutil.rmtree(shop.run)
    shop.update_products([0], availability="out of stock")
    shop.update_products([1, 2], price="11.00 USD")
    delete_photos(shop, [2, 3, 4, 5])
    with pytest.raises(cgl.CglError, match="3 of the 10 listed ads"):
        shop.publish()
    assert list_changed(old_ads, shop.read_ads()) == ["p0", "p1", "p2"]
    assert old_ads.keys() - shop.read_ads().keys() == {"p0", "p2"}


def test_guard_withdraws_an_ended_sale_of_a_product_that_the_feed_omits(shop, set_clock):
    shop.update_products([9], **SALE)
    shop.publish()
    truncate_feed(shop, [6, 7, 8, 9])
    set_clock(AFTER_SALE)
    with pytest.raises(cgl.CglError, match="3 of the 10 listed ads"):
        shop.publish()
    assert list(shop.read_ads()) == [f"p{index}" for index in range(9)]


def test_publish_reuses_the_rows_that_a_truncated_feed_omitted(shop):
    products = dict(shop.products)
    truncate_feed(shop, range(1, 10))
    with pytest.raises(cgl.CglError, match="truncated"):
        shop.publish()
    shop.products = products
    summary = shop.publish()
    assert (summary.job.reused, summary.rendered) == (10, 0)


def test_publish_withdraws_every_ad_of_a_sold_out_shop(shop):
    shop.update_products(range(10), availability="out of stock")
    assert shop.publish().job.unsellable == 10
    assert shop.read_ads() == {}


def test_publish_withdraws_an_ended_sale_although_the_feed_is_unreadable(shop, set_clock):
    shop.update_products([9], **SALE)
    shop.publish()
    shop.feed.unlink()
    set_clock(AFTER_SALE)
    with pytest.raises(cgl.CglError, match="does not exist"):
        cgl.publish(shop.feed, shop.run, shop.out, **shop.get_options())
    assert list(shop.read_ads()) == [f"p{index}" for index in range(9)]


def test_publish_writes_supplemental_feeds_with_exact_ids(shop):
    shop.products["-7"] = shop.products["p0"]
    shop.publish(link_prefix="https://cdn.example/ads/")
    url = shop.read_ads()["'-7"]
    google = (shop.out / "google-supplemental.tsv").read_text().splitlines()
    meta = (shop.out / "meta-supplemental.csv").read_text().splitlines()
    assert (google[1], meta[1]) == (f"-7\t{url}", f"-7,{url},{url},{COLUMN}")


def test_publish_deletes_supplemental_feeds_that_it_no_longer_updates(shop):
    expected = hash_files(shop.out)
    shop.publish(link_prefix="https://cdn.example")
    shop.publish()
    assert hash_files(shop.out) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"link_prefix": "https://user:secret@cdn.example"}, "password or query"),
        ({"where": "subject_shift<1"}, "needs --metric subject_shift"),
        ({"top": 1_000_000_000}, "top"),
        ({"brief": None}, "no copy to draw"),
    ],
)
def test_publish_rejects_invalid_options_before_any_work(shop, options, message):
    shutil.rmtree(shop.run)
    with pytest.raises(cgl.UsageError, match=message):
        shop.publish(**options)
    assert not shop.run.exists()


def test_publish_rejects_a_run_inside_the_public_directory(shop):
    shop.run = shop.out / "run"
    with pytest.raises(cgl.UsageError, match="RUN must be outside OUT"):
        shop.publish()


def test_publish_notices_a_photo_replaced_under_its_url(shop, catalog):
    shop.remove_products(range(2, 10))
    with serve_directory(shop.directory) as server:
        for index in range(2):
            shop.update_products([index], image_link=f"{server.url}/{index}.jpg")
        shop.publish(allow_host="127.0.0.1", allow_shrink=True)
        old_ads = shop.read_ads()
        shutil.copy(catalog / "bag.jpg", shop.directory / "1.jpg")
        server.responses.clear()
        shop.publish(allow_host="127.0.0.1")
    assert list_changed(old_ads, shop.read_ads()) == ["p1"]
    assert [status for path, status in server.responses if path == "/0.jpg"] == [304]


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [({}, 1), ({"top": 2, "where": "texts>1"}, 1), ({"where": "score>=p0"}, 2)],
)
def test_publish_opens_a_photo_once_unless_it_needs_a_percentile(shop, options, expected_count):
    shop.remove_products(range(1, 10))
    shutil.rmtree(shop.run)
    sizes = ["300x250", "336x280"]
    with mock.patch.object(
        PhotoDecoder, "__init__", autospec=True, side_effect=PhotoDecoder.__init__
    ) as open_photo:
        summary = shop.publish(size=sizes, candidates=2, allow_shrink=True, **options)
    assert open_photo.call_count == expected_count
    assert summary.rendered == summary.listed == 2 * options.get("top", 1)


def test_url_secrets_are_only_in_the_source_column_of_candidates(shop, caplog):
    shop.remove_products(range(2, 10))
    with serve_directory(shop.directory) as server:
        url = server.url.replace("//", "//user:SECRET@")
        shop.update_products([0], image_link=f"{url}/0.jpg?signature=SECRET")
        shop.update_products([1], image_link=f"{url}/absent.jpg?signature=SECRET")
        shop.write_feed()
        options = shop.get_options(allow_host="127.0.0.1", allow_shrink=True, prune=True)
        cgl.publish(f"{url}/feed.csv?key=SECRET", shop.run, shop.out, **options)
    for name in ("best.csv", "best.jsonl"):
        cgl.filter_run(shop.run, shop.out / name)
    [error], [candidate] = read_rows(shop.run / "errors"), read_rows(shop.run / "candidates")
    assert "SECRET" in candidate.pop("source")
    files = (path.read_bytes() for path in (shop.run / "run.json", *shop.out.iterdir()))
    assert "SECRET" not in repr([error, candidate, caplog.text, *files])


@pytest.mark.s3
def test_publish_on_s3_writes_what_it_writes_on_disk(shop, tmp_path):
    with start_s3_server(tmp_path):
        bucket = boto3.resource("s3").create_bucket(Bucket="shop")
        arguments = (shop.feed, "s3://shop/run", "s3://shop/out")
        cgl.publish(*arguments, **shop.get_options())
        shop.update_products([0], price="11.00 USD")
        shop.publish(grace_days=0)
        summary = cgl.publish(*arguments, **shop.get_options(grace_days=0))
        objects = bucket.objects.filter(Prefix="out/")
        actual = {item.key.removeprefix("out/"): item.get()["Body"].read() for item in objects}
    assert (summary.rendered, summary.deleted_files) == (1, 1)
    assert actual == {path.name: path.read_bytes() for path in shop.out.iterdir()}


def test_publish_recovers_from_a_kill_before_a_rename(shop):
    shop.update_products([0], price="11.00 USD")
    shop.update_products([1], availability="out of stock")
    shop.write_feed()
    command = [sys.executable, "-m", "tests.support.kill_points", shop.directory]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert output.returncode == 0, output.stderr
    results = json.loads(output.stdout)
    shop.publish(link_prefix="https://cdn.example", grace_days=0)
    assert len(results) >= 6
    for result in results:
        assert result["exit_code"] == -signal.SIGKILL
        assert result["missing_files"] == []
        assert result["files"] == hash_files(shop.out)


def test_publish_command_prints_the_changes_without_importing_ray(shop):
    shop.update_products([0], price="11.00 USD")
    shop.write_feed()
    options = ("--brief", shop.brief, "--size", "300x250", "--candidates", 1, "--recheck-links")
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = run_cgl("publish", shop.feed, shop.run, shop.out, *options, env=environment)
    assert result.returncode == 0
    assert "0 added, 1 updated, 9 unchanged, 0 removed" in result.stdout
    assert not {"ray", "torch"} & {line.split()[-1] for line in result.stderr.splitlines() if line}


def filter_and_render(shop):
    cgl.filter_run(shop.run, shop.directory / "best", top=1)
    return cgl.render(shop.directory / "best", shop.out)


def test_repeated_filter_and_render_give_the_new_price(shop):
    filter_and_render(shop)
    old_ads = shop.read_ads()
    shop.update_products([3], price="12.50 USD")
    shop.generate()
    filter_and_render(shop)
    assert read_prices(shop.directory / "best")["p3"] == "12.50 USD"
    assert list_changed(old_ads, shop.read_ads()) == ["p3"]


@pytest.mark.parametrize("changed_count", [1, 10])
def test_render_withdraws_products_that_changed_after_filter(shop, changed_count):
    filter_and_render(shop)
    shop.update_products(range(changed_count), title="Cup")
    shop.generate()
    with pytest.raises(cgl.CglError, match="run `filter` again"):
        cgl.render(shop.directory / "best", shop.out)
    assert list(shop.read_ads()) == [f"p{index}" for index in range(changed_count, 10)]


def test_render_rejects_a_filtered_run_whose_origin_has_a_new_brief(shop):
    filter_and_render(shop)
    shop.brief.write_text(BRIEF.replace("{title}", "New: {title}"))
    shop.generate()
    with pytest.raises(cgl.CglError, match="10 products are not listed"):
        cgl.render(shop.directory / "best", shop.out)


@pytest.mark.parametrize("run_name", ["run", "best"])
def test_render_omits_removed_sold_out_and_invalid_products(shop, run_name):
    cgl.filter_run(shop.run, shop.directory / "best")
    shop.remove_products(range(2, 8))
    shop.update_products([8], availability="out of stock")
    shop.update_products([9], price="#REF!")
    shop.generate()
    cgl.render(shop.directory / run_name, shop.out)
    assert list(shop.read_ads()) == ["p0", "p1"]


def test_render_withdraws_a_sale_that_ended_after_generate(shop, set_clock):
    shop.update_products([9], **SALE)
    shop.publish()
    set_clock(AFTER_SALE)
    with pytest.raises(cgl.CglError, match="sale that started or ended"):
        filter_and_render(shop)
    assert list(shop.read_ads()) == [f"p{index}" for index in range(9)]


def test_render_withdraws_a_product_that_changes_while_it_draws(shop):
    cgl.filter_run(shop.run, shop.directory / "best")
    shop.update_products([9], price="11.00 USD")
    with pytest.raises(cgl.CglError, match="changed while they were drawn"):
        cgl.render(shop.directory / "best", shop.out, progress=lambda n, _: n or shop.generate())
    assert "p9" not in shop.read_ads()


def test_render_keeps_only_correct_prices_listed_during_an_outage(shop):
    shop.update_products([9], price="11.00 USD")
    shop.generate()
    delete_photos(shop, range(10))
    assert len(cgl.render(shop.run, shop.out).failures) == 10
    assert list(shop.read_ads()) == [f"p{index}" for index in range(9)]


def test_render_rejects_a_second_writer(shop):
    output = OutputDirectory(Location.parse(shop.out), False, None)
    with output.open_locked(), pytest.raises(cgl.CglError, match="another job"):
        cgl.render(shop.run, shop.out)
