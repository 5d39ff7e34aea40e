import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import cgl
from cgl.inference.saliency_stage import SaliencyStage

THEME = """[[palette]]
background = "#eeeeee"
shape = "{}"
text = "#ffffff"
accent = "#ffffff"
badge = "#ffffff"
"""
BRIEF = """theme = "theme.toml"
treatments = ["card"]
[[element]]
kind = "text"
text = "{name}"
"""


def read_pixels(file):
    with Image.open(file) as image:
        return np.asarray(image, int)


def test_preview_draws_the_ads_that_publish_draws(sample_brief, tmp_path):
    feed, options = sample_brief.parent / "feed.csv", {"brief": sample_brief, "size": ["300x250"]}
    summary = cgl.preview(feed, tmp_path / "sheet.jpg", count=2, **options)
    cgl.publish(feed, tmp_path / "run", tmp_path / "ads", format="png", **options)
    sheet = read_pixels(tmp_path / "sheet.jpg")
    assert (summary.ads, summary.failures, sheet.shape) == (2, {}, (270, 630, 3))
    for name, left in (("bottle", 10), ("camera", 320)):
        [file] = (tmp_path / "ads").glob(f"{name}-*.png")
        assert np.abs(sheet[10:260, left : left + 300] - read_pixels(file)).mean() < 3


def test_preview_imports_neither_ray_nor_torch(catalog, tmp_path):
    code = "import cgl, sys; cgl.preview(*sys.argv[1:]); print({'ray', 'torch'} & {*sys.modules})"
    command = [sys.executable, "-c", code, catalog / "mug.jpg", tmp_path / "sheet.jpg"]
    assert subprocess.check_output(command, text=True) == "set()\n"


def test_preview_reports_invalid_products_and_skips_unsellable_ones(catalog, tmp_path):
    shutil.copy(catalog / "mug.jpg", tmp_path)
    (tmp_path / "feed.csv").write_text(
        "id,image_link,price,availability\nfree,mug.jpg,0,in stock\ngone,none.jpg,5,in stock\n"
        "sold,mug.jpg,5,out of stock\nmug,mug.jpg,5,in stock\n"
    )
    (tmp_path / "brief.toml").write_text('[[element]]\nkind = "text"\ntext = "{price}"')
    summary = cgl.preview(tmp_path / "feed.csv", tmp_path / "a.jpg", brief=tmp_path / "brief.toml")
    assert (summary.ads, list(summary.failures)) == (1, ["free", "gone"])


def test_preview_replaces_its_own_sheet_among_the_photos(catalog, tmp_path):
    shutil.copy(catalog / "mug.jpg", tmp_path)
    assert [cgl.preview(tmp_path, tmp_path / "sheet.jpg").ads for _ in range(2)] == [1, 1]


def test_preview_never_replaces_a_photo(catalog, tmp_path):
    photo = shutil.copy(catalog / "mug.jpg", tmp_path)
    with pytest.raises(cgl.UsageError, match="is not a preview"):
        cgl.preview(catalog, photo)


def test_preview_watch_survives_an_invalid_brief_and_follows_the_theme(
    catalog, tmp_path, monkeypatch
):
    brief, theme, sheet = (tmp_path / name for name in ("brief.toml", "theme.toml", "sheet.jpg"))
    brief.write_text(BRIEF)
    theme.write_text(THEME.format("#000080"))
    edits = iter([(brief, "[[element"), (brief, BRIEF), (theme, THEME.format("#800000"))])
    events, photo_counts, compute_saliency = [], [], SaliencyStage.__call__

    def count_photos(stage, photos):
        photo_counts.append(len(photos))
        return compute_saliency(stage, photos)

    def apply_next_edit(line):
        if line.startswith("Watching"):
            return
        pixels = read_pixels(sheet).reshape(-1, 3)
        # Only the theme's shape has one dark channel and two that are zero.
        shape_color = pixels[(pixels.max(axis=1) > 100) & (pixels.sum(axis=1) < 150)].mean(axis=0)
        events.append((line.split()[0], int(shape_color.argmax())))
        if not (edit := next(edits, None)):
            raise KeyboardInterrupt
        edit[0].write_text(edit[1])

    monkeypatch.setattr(SaliencyStage, "__call__", count_photos)
    with pytest.raises(KeyboardInterrupt):
        cgl.preview(catalog / "mug.jpg", sheet, brief=brief, watch=True, notify=apply_next_edit)
    red, blue = 0, 2
    assert events == [("Drew", blue), ("The", blue), ("Drew", blue), ("Drew", red)]
    assert sum(photo_counts) == 1
