import csv
import io
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import cgl
from cgl.content.brief import Brief
from cgl.imaging.color import compute_contrast
from cgl.imaging.encoding import encode_image
from tests.support.helpers import run_cgl


def test_contrast_matches_wcag():
    assert compute_contrast((0, 0, 0), 1, 1) == pytest.approx(21)
    assert compute_contrast((118, 118, 118), 1, 1) == pytest.approx(4.54, abs=0.01)
    assert compute_contrast((118, 118, 118), 0, 1) == 1


def test_encoder_meets_a_size_limit_or_raises():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8))
    assert len(encode_image(noise, "jpeg", 30)) <= 30_000 < len(encode_image(noise, "jpeg"))
    with pytest.raises(cgl.ImageError, match="does not fit in 2 KB"):
        encode_image(noise, "png", 2)


def test_render_writes_the_same_files_on_threads_as_on_ray(ad_run, tmp_path):
    options = ("--format", "WebP", "--link-prefix", "https://cdn.example/ads/")
    assert run_cgl("render", ad_run, tmp_path / "here", *options).returncode == 0
    cgl.render(ad_run, tmp_path / "ray", format="webp", workers=1)
    with (tmp_path / "here/ads.csv").open() as file:
        table = {row.pop("id"): row for row in csv.DictReader(file)}
    assert len(table) == 6 and list(table["mug"]) == ["ad_1080x1350", "ad_300x250"]
    for column, url in table["mug"].items():
        name = url.removeprefix("https://cdn.example/ads/")
        image = Image.open(io.BytesIO((tmp_path / "here" / name).read_bytes()))
        assert (image.format, "ad_{}x{}".format(*image.size)) == ("WEBP", column)
        assert (tmp_path / "here" / name).read_bytes() == (tmp_path / "ray" / name).read_bytes()


def read_ad_names(directory):
    with (directory / "ads.csv").open() as file:
        return {row.pop("id"): row for row in csv.DictReader(file)}


def test_render_draws_what_designer_renders(designer, sample_brief, ad_run, tmp_path):
    cgl.render(ad_run, tmp_path, format="png", top=3)
    with (sample_brief.parent / "feed.csv").open() as file:
        fields = next(row for row in csv.DictReader(file) if row["id"] == "camera")
    photo, names = sample_brief.parent / fields["image_link"], read_ad_names(tmp_path)["camera"]
    expected_images = [
        designer.render(photo, candidate, sample_brief).tobytes()
        for size in ("1080x1350", "300x250")
        for candidate in designer.design(photo, size, brief=sample_brief, fields=fields)[:3]
    ]
    actual_images = [Image.open(tmp_path / name).tobytes() for name in names.values()]
    assert [a == b for a, b in zip(actual_images, expected_images, strict=True)] == [True] * 6


def test_render_writes_svg_within_the_display_limit(ad_run, tmp_path):
    assert cgl.render(ad_run, tmp_path, format="svg").pictures == 12
    file = tmp_path / read_ad_names(tmp_path)["mug"]["ad_300x250"]
    texts = [node.text for node in ElementTree.parse(file).iterfind("{*}text")]
    assert "$24" in texts and file.suffix == ".svg" and file.stat().st_size <= 150_000


def test_filter_exports_the_lines_and_treatment_without_the_document(ad_run, tmp_path):
    cgl.filter_run(ad_run, tmp_path / "best.jsonl", top=1)
    exported = map(json.loads, (tmp_path / "best.jsonl").read_text().splitlines())
    row = next(row for row in exported if row["image_id"] == "mug")
    price = next(content for content in row["contents"] if content["voice"] == "price")
    assert price["lines"] == ["$24"] and price["font_size"] >= 10
    assert row["treatment"] in ("full_bleed", "cutout", "split", "card") and "document" not in row


def test_render_draws_a_filtered_run_whose_origin_was_deleted(ad_run, tmp_path):
    cgl.filter_run(shutil.copytree(ad_run, tmp_path / "all"), tmp_path / "best", top=1)
    shutil.rmtree(tmp_path / "all")
    assert cgl.render(tmp_path / "best", tmp_path / "ads", top=3).pictures == 12


def test_render_rejects_a_run_without_copy(run, tmp_path):
    with pytest.raises(cgl.UsageError, match="--brief, or add --wireframe"):
        cgl.render(run, tmp_path / "none")


def test_designer_render_keeps_a_16_bit_logo_outside_the_keep_out_zone(designer, tmp_path):
    Image.fromarray(np.full((40, 120), 0x4000, np.uint16)).save(tmp_path / "gray.png")
    pale = Image.new("RGBA", (120, 40), "white")
    pale.paste((0, 0, 0, 0), (30, 10, 90, 30))
    pale.save(tmp_path / "pale.png")
    logos = [
        {"kind": "logo", "image": str(tmp_path / name), "box": [left, 0.2, 0.3, 0.1]}
        for name, left in (("gray.png", 0.1), ("pale.png", 0.6))
    ]
    brief = Brief.load({"keep_out": [[0, 0, 1, 0.2]], "element": logos})
    blank = Image.new("RGB", (400, 400), "white")
    ad = designer.render(blank, designer.design(blank, brief=brief)[0], brief)
    assert np.asarray(ad)[:80].min() == 255 and ad.getpixel((100, 100)) == (64, 64, 64)
    # The white frame is reversed to black on white.
    assert max(ad.getpixel((250, 100))) < 80


def test_render_reports_a_size_without_elements(catalog, without_ray, tmp_path):
    (tmp_path / "brief.toml").write_text('[[size.300x250.element]]\nkind = "text"\ntext = "{name}"')
    cgl.generate(
        catalog / "mug.jpg",
        tmp_path / "run",
        brief=tmp_path / "brief.toml",
        size=["300x250", "728x90"],
    )
    summary = cgl.render(tmp_path / "run", tmp_path / "ads")
    assert summary.pictures == 1 and "728x90: the brief has no" in summary.failures["mug.jpg"]
    assert cgl.report(tmp_path / "run", tmp_path / "page.html").shown == 1


def test_render_preserves_the_table_for_an_empty_run(ad_run, tmp_path):
    (tmp_path / "ads.csv").write_text("id,ad\n1,a.jpg\n")
    cgl.filter_run(ad_run, tmp_path / "none", where=["utilization>1"])
    with pytest.raises(cgl.CglError, match="holds no candidate"):
        cgl.render(tmp_path / "none", tmp_path)
    assert (tmp_path / "ads.csv").read_text() == "id,ad\n1,a.jpg\n"
