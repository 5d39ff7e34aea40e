"""`cgl review` and `cgl report` in headless Chromium. The tests share one run and one browser."""

import csv
import json
import shlex
import shutil
from contextlib import ExitStack

import pytest
from click.testing import CliRunner
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import cgl
from cgl.cli.main import _parse_and_run
from tests.support.review import FAILED_COUNT, MARKUP, SIZES, create_shop, publish_shop, serve_run
from tests.support.shop import BRIEF

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def shop(catalog, tmp_path_factory):
    return create_shop(tmp_path_factory.mktemp("review"), catalog)


@pytest.fixture(scope="module")
def server_url(shop):
    with serve_run(shop.run) as url:
        yield url


@pytest.fixture(scope="module")
def report_url(shop):
    cgl.report(shop.run, shop.directory / "report.html")
    return (shop.directory / "report.html").as_uri()


@pytest.fixture(params=["server_url", "report_url"])
def url(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def context():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_context()


@pytest.fixture
def open_page(context, shop):
    """Opens a tab. A script error or a request to another origin fails the test."""
    unexpected_events = []

    def open_url(url):
        page = stack.enter_context(context.new_page())
        allowed = (url.partition("#")[0], "data:", "blob:")
        page.on("pageerror", unexpected_events.append)
        page.on("request", lambda r: r.url.startswith(allowed) or unexpected_events.append(r.url))
        page.goto(url)
        return page

    with ExitStack() as stack:
        yield open_url
    (shop.run / "overrides.json").unlink(missing_ok=True)
    assert not unexpected_events


def expect_ids(page, expected_ids):
    page.wait_for_function(
        "ids => [...document.querySelectorAll('.product')].map(n => n.dataset.id) + '' == ids",
        arg=",".join(expected_ids),
    )


def locate_ad(page, image_id, size=SIZES[0]):
    return page.locator(f"[data-id={image_id}] [data-size='{size}']")


def read_preview(page, image_id, size=SIZES[0]):
    source = locate_ad(page, image_id, size).locator("img").evaluate("image => image.src")
    return page.request.get(source).body()


def render_ad(shop, image_id, size=SIZES[0]):
    cgl.render(shop.run, shop.out)
    return (shop.out / shop.read_ads(f"ad_{size}")[image_id]).read_bytes()


def read_decisions(shop):
    decisions = json.loads((shop.run / "overrides.json").read_text())["decisions"]
    return [(decision["id"], decision["action"], decision.get("size")) for decision in decisions]


def correct_title(page, image_id, title):
    page.click(f"[data-id={image_id}] [name=correct]")
    page.fill("[name='field:title']", title)
    page.keyboard.press("Enter")


def test_page_lists_every_product_and_counts_failures_in_the_headline(url, open_page):
    page = open_page(url)
    expect(page.locator("#headline")).to_have_text(
        "3 of 30 products have an ad in every size; 27 failed"
    )
    expect(page.locator("[data-id=p0] .ad")).to_have_count(2)
    expect(page.locator(".product")).to_have_count(24)
    page.click("#next-page")
    expect(page.locator(".product")).to_have_count(6)


def test_page_filters_by_search_column_treatment_and_failure(url, shop, open_page):
    page = open_page(url)
    page.fill("#search", "MUG P1")
    expect_ids(page, ["p1"])
    page.click("#clear-filters")
    page.select_option("#column", "brand")
    page.fill("#value", "acme")
    expect_ids(page, ["p0", "p2"])
    page.click("#clear-filters")
    page.select_option("#reason", "invalid_price")
    expect_ids(page, ["=1+1"])
    page.click("#clear-filters")
    page.select_option("#size", SIZES[0])
    expect(page.locator("[data-id=p0] .ad")).to_have_count(1)
    first_choices = [row for row in shop.first_choices if row["width"] == 300]
    treatment = first_choices[0]["treatment"]
    page.select_option("#treatment", treatment)
    expect_ids(page, [row["image_id"] for row in first_choices if row["treatment"] == treatment])


def test_page_sorts_worst_first(url, shop, open_page):
    rows = sorted(shop.first_choices, key=lambda row: row["score"])
    page = open_page(f"{url}#search=mug")
    page.select_option("#sort", "score")
    expect_ids(page, dict.fromkeys(row["image_id"] for row in rows))


def test_page_lists_and_exports_every_failure(url, open_page):
    page = open_page(url)
    page.click("#tab-failures")
    expect(page.locator(".failure-group tbody tr")).to_have_count(FAILED_COUNT)
    expect(page.locator(".failure-group").first).to_contain_text("Correct its URL or path")
    with page.expect_download() as download:
        page.click("#download-failures")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert len(rows) == FAILED_COUNT
    assert (rows[-1]["id"], rows[-1]["cause"]) == ("'=1+1", "The price cannot be read")


def test_page_shows_feed_text_as_text(url, open_page):
    page = open_page(f"{url}#search=onerror")
    expect(page.locator(".product .heading")).to_contain_text(MARKUP)
    assert page.locator(".product img").count() == 0


def test_threshold_shows_the_loss_of_a_whole_size(url, open_page):
    page = open_page(f"{url}#thresholds=open&where=elements>%3D3")
    expect(page.locator("#coverage-rows tr")).to_have_text(["250×25003027", "300×25030027"])  # noqa: RUF001
    expect(page.locator("#headline")).to_contain_text("0 of 30")
    expect(page.locator(".slider:has(#limit-elements)")).to_contain_text("Removes 3 in 250")
    expect(locate_ad(page, "p0", "250x250")).to_have_attribute("data-outcome", "removed")


def test_threshold_survives_a_reload_and_gives_commands_that_render(
    url, open_page, tmp_path, monkeypatch
):
    page = open_page(url)
    page.click("#toggle-thresholds")
    page.press("#limit-utilization", "End")
    for _ in range(3):
        page.press("#limit-utilization", "PageDown")
    command = page.inner_text("#command")
    page.reload()
    expect(page.locator("#command")).to_have_text(command)
    expect(page.locator("#coverage-rows tr")).to_have_count(2)
    expect(page.locator(".ad")).to_have_count(6)
    served = page.locator("[data-outcome=served]").evaluate_all(
        "ads => ads.map(ad => [ad.closest('.product').dataset.id, `ad_${ad.dataset.size}`])"
    )
    counts = page.locator("#coverage-rows td:nth-child(2)").all_inner_texts()
    assert 0 < len(served) == sum(map(int, counts)) < 6
    monkeypatch.chdir(tmp_path)
    for line in (command, page.inner_text("#render-command")):
        assert CliRunner().invoke(_parse_and_run, shlex.split(line)[1:]).exit_code == 0
    with (tmp_path / "ads" / "ads.csv").open() as file:
        listed = [[r["id"], c] for r in csv.DictReader(file) for c in r if c != "id" and r[c]]
    assert sorted(served) == sorted(listed)


def test_viewer_shows_saliency(url, open_page):
    page = open_page(url)
    image = locate_ad(page, "p0").locator("img")
    ad_source = image.get_attribute("src")
    page.select_option("#view", "saliency")
    expect(image).not_to_have_attribute("src", ad_source)
    image.click()
    page.wait_for_function("() => document.querySelector('#stage img')?.naturalWidth")


def test_pick_makes_the_preview_the_rendered_file(server_url, shop, open_page):
    page = open_page(server_url)
    original = read_preview(page, "p0")
    assert original == render_ad(shop, "p0")
    locate_ad(page, "p0").locator("button").click()
    page.click("#candidates [name='2']")
    page.dblclick("#viewer [name=pick]")
    expect(locate_ad(page, "p0")).to_contain_text("Picked")
    assert original != read_preview(page, "p0") == render_ad(shop, "p0")


def test_correction_is_previewed_rendered_and_undone_after_a_reload(server_url, shop, open_page):
    page = open_page(server_url)
    original = read_preview(page, "p1")
    correct_title(page, "p1", "Tall cup")
    expect(page.locator("[data-id=p1]")).to_contain_text("Corrected")
    assert original != read_preview(page, "p1") == render_ad(shop, "p1")
    page.reload()
    page.click("#undo")
    expect(page.locator("#toast")).to_contain_text("Undone")
    assert render_ad(shop, "p1") == original


@pytest.mark.parametrize(
    ("title", "message"), [("Now $5", "reads as a price"), ("mug " * 400, "cannot be laid out")]
)
def test_editor_refuses_a_correction(server_url, shop, open_page, title, message):
    page = open_page(server_url)
    correct_title(page, "p0", title)
    expect(page.locator("#editor-error")).to_contain_text(message)
    assert not (shop.run / "overrides.json").exists()


def test_two_tabs_keep_each_others_decisions(server_url, shop, open_page):
    first, second = open_page(server_url), open_page(server_url)
    for page in (first, second):
        locate_ad(page, "p0").wait_for()
    first.click("[data-id=p0] [name=reject-product]")
    expect(first.locator("#toast")).to_contain_text("Saved")
    locate_ad(second, "p0").locator("button").press("x")
    expect(second.locator("[data-id=p0] [name=reject-product]")).to_have_text("Restore product")
    assert read_decisions(shop) == [("p0", "reject", None), ("p0", "reject", SIZES[0])]
    second.click("[data-id=p0] [name=reject-product]")
    expect(second.locator("#toast")).to_contain_text("Restored")
    first.click("#undo")
    expect(first.locator("#toast")).to_contain_text("changed in another tab")
    assert read_decisions(shop) == [("p0", "reject", SIZES[0])]


def test_keyboard_picks_rejects_and_undoes(server_url, shop, open_page):
    page = open_page(server_url)
    locate_ad(page, "p1").wait_for()
    for key, image_id, size in [("j", "p0", 1), ("j", "p1", 1), ("ArrowRight", "p1", 0)]:
        page.keyboard.press(key)
        expect(locate_ad(page, image_id, SIZES[size]).locator("button")).to_be_focused()
    for key in ("Enter", "ArrowRight", "Enter", "Shift+X", "u", "ArrowDown", "x", "Escape"):
        page.keyboard.press(key)
    expect(locate_ad(page, "p1", SIZES[1])).to_have_attribute("data-outcome", "rejected")
    expect(page.locator("[data-id=p1] [name=reject-product]")).to_have_text("Reject product")
    expect(locate_ad(page, "p1", SIZES[1]).locator("button")).to_be_focused()
    expect(page.locator("#statuses")).to_have_text("27 failed1 with a rejection1 with a pick")
    page.wait_for_function("() => pendingSave.then(() => true)")
    assert read_decisions(shop) == [("p1", "pick", SIZES[0]), ("p1", "reject", SIZES[1])]


def test_page_fits_a_phone(server_url, open_page):
    page = open_page(server_url)
    page.set_viewport_size({"width": 360, "height": 700})
    steps = ["#toggle-filters", "#toggle-thresholds", ".ad button >> nth=0", "#close-viewer"]
    for selector in [*steps, "#tab-failures"]:
        page.click(selector)
        page.evaluate("$('run-name').textContent = '/long/path'.repeat(20)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("viewer.product ? $('viewer').scrollWidth : 0") <= 360


def test_page_flags_a_changed_photo_after_a_publish(catalog, tmp_path, open_page):
    shop = create_shop(tmp_path, catalog, product_count=1, has_failures=False)
    with serve_run(shop.run) as url:
        page = open_page(url)
        page.click("[data-id=p0] [name=reject-product]")
        expect(page.locator("#toast")).to_contain_text("Saved")
        Image.open(tmp_path / "0.jpg").point(lambda level: level // 2).save(tmp_path / "0.jpg")
        publish_shop(shop)
        page.reload()
        page.click("#statuses [name=flagged]")
        expect(page.locator("[data-id=p0]")).to_contain_text("The photo has changed")
        page.click("[name=dismiss]")
        expect(page.locator("[data-id=p0] .notice")).to_have_count(0)
    assert read_decisions(shop) == [("p0", "reject", None)]


@pytest.fixture(scope="module")
def write_study(shop):
    """The other run has another theme for the brand Acme, so the ads of p1 are identical."""
    brief, other_run = shop.directory / "other.toml", shop.directory / "other"
    rule = '[[rule]]\nwhen = { brand = "Acme" }\ntheme = "sale"\n'
    brief.write_text(shop.brief.read_text().replace(BRIEF, rule + BRIEF, 1))
    options = {"brief": brief, "size": SIZES, "candidates": 4, "dry_run": True}
    cgl.publish(shop.feed, other_run, shop.out, **options)

    def write_page():
        cgl.report(shop.run, shop.directory / "study.html", against=other_run)
        return (shop.directory / "study.html").as_uri()

    return write_page


def test_study_has_only_different_ads_on_balanced_unnamed_sides(write_study, open_page):
    page = open_page(write_study())
    pairs = page.evaluate("data.pairs")
    assert sorted(pair["id"] for pair in pairs) == ["p0", "p0", "p2", "p2"]
    assert sorted(pair["sides"][0]["run"] for pair in pairs) == [0, 0, 1, 1]
    assert "/other" not in page.inner_text("body")


def test_study_exports_choices_ties_and_neither(write_study, open_page):
    page = open_page(write_study())
    sides = page.evaluate("data.pairs.map(pair => pair.sides.findIndex(side => side.run === 0))")
    arrows = [["ArrowLeft", "ArrowRight"][side] for side in sides]
    for side, key in zip(sides, [*arrows[:2], "t", "x"], strict=True):
        page.keyboard.press(str(side + 1))
        page.keyboard.press(key)
    page.click("#results summary")
    with page.expect_download() as download:
        page.click("#export")
    exported = json.loads(download.value.path().read_text())
    assert [(s["P_qs"], s["P_best"]) for s in exported["scores"]] == [(0.75, 0.625), (0, 0.125)]
    assert len(exported["votes"]) == 8


def test_study_counts_each_vote_once_and_only_in_its_study(write_study, open_page):
    url = write_study()
    first, second = open_page(url), open_page(url)
    first.dblclick("#best-0")
    expect(second.locator("#position")).to_contain_text("1 judged")
    second.click("#next")
    second.click("#next")
    second.click("#tie")
    expect(first.locator("#position")).to_contain_text("2 judged")
    first.click("#neither")
    expect(second.locator("#position")).to_contain_text("3 judged")
    expect(open_page(write_study()).locator("#position")).to_contain_text("0 judged")
