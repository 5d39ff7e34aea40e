import json
import os
import shutil

import pytest

import cgl
from cgl.catalog.sources import Source
from cgl.runs.run_directory import RunWriter
from cgl.storage import Location
from tests.support.helpers import read_rows

pytestmark = pytest.mark.usefixtures("without_ray")


def read_sorted_candidates(run):
    return sorted(
        read_rows(run / "candidates"), key=lambda row: (row["image_id"], row["width"], row["rank"])
    )


def test_incremental_run_equals_a_fresh_run(sample_brief, tmp_path):
    shop, run = shutil.copytree(sample_brief.parent, tmp_path / "shop"), tmp_path / "run"
    options = {"brief": shop / "brief.toml", "size": ["300x250", "728x90"], "candidates": 2}

    def run_incremental(directory, *lines, **more):
        (shop / "feed.csv").write_text("\n".join(["id,image_link,title,price", *lines]))
        return cgl.generate(shop / "feed.csv", directory, **options, **more)

    same, gone = "same,photos/mug.jpg,Mug,$1", "gone,photos/bag.jpg,Bag,$1"
    rest = ["shot,photos/lamp.jpg,Lamp,$1", "late,photos/late.jpg,Late,$1"]
    rest += [
        f"long,photos/mug.jpg,{'word ' * 210},$1",
        "twice,photos/mug.jpg,A,$1",
        "twice,photos/bag.jpg,A,$1",
    ]
    first = run_incremental(
        run, "same,,Mug,$1", same, same, gone, "copy,photos/camera.jpg,Camera,$1", *rest
    )
    assert (first.images, first.repeated_rows) == (7, 3)
    assert first.error_reasons == {"missing": 1, "copy_too_long": 2, "repeated_id": 1}
    (run / "candidates/_mine.txt").write_text("keep")

    shutil.copy(shop / "photos/bottle.jpg", shop / "photos/lamp.jpg")
    shutil.copy(shop / "photos/bottle.jpg", shop / "photos/late.jpg")
    new_lines = (same, "copy,photos/camera.jpg,Camera,$2", *rest)
    second = run_incremental(run, *new_lines)
    assert (second.reused, second.departed, second.candidates) == (1, 1, 5 * 2 * 2)
    books = json.loads((run / "run.json").read_text())["books"]
    assert books == {"canvases": 12, "in_candidates": 8, "in_errors": 4, "balanced": True}
    assert run_incremental(run, *new_lines, prune=True).pruned == 1
    run_incremental(tmp_path / "fresh", *new_lines)
    assert (
        read_sorted_candidates(run) == read_sorted_candidates(tmp_path / "fresh")
        and len(read_rows(run / "errors")) == 3
    )
    assert (run / "candidates/_mine.txt").read_text() == "keep"

    (shop / "brief.toml").write_text((shop / "brief.toml").read_text().replace("Shop now", "Buy"))
    with pytest.raises(cgl.UsageError, match=r"brief\.element was"):
        run_incremental(run, *new_lines)


def test_generate_preserves_output_when_all_images_are_missing(catalog, tmp_path):
    shop, run = shutil.copytree(catalog, tmp_path / "shop"), tmp_path / "run"
    feed, ads = shop / "feed.csv", shop / "ads"
    feed.write_text("id,image\n1,mug.jpg\n2,bag.jpg\n3,lamp.jpg\n")
    cgl.generate(feed, run)
    cgl.render(run, ads, wireframe=True)
    ids = [entry.image_id for entry in Source(Location.parse(shop)).products]
    assert sorted(ids) == sorted(os.listdir(catalog))

    def read_files():
        return {f: f.read_bytes() for d in (run, ads) for f in d.rglob("*") if f.is_file()}

    before = read_files()
    for photo in shop.glob("*.jpg"):
        photo.unlink()
    with pytest.raises(cgl.CglError, match="3 have lost their photo"):
        cgl.generate(feed, run)
    assert len(cgl.render(run, ads, wireframe=True).failures) == 3
    feed.write_text("id,image\n1,\n4,other.jpg\n")
    with pytest.raises(cgl.CglError, match="2 have left the source and 1 have lost"):
        cgl.generate(feed, run, prune=True)
    assert read_files() == before


def test_generate_regenerates_duplicated_rows_once(catalog, tmp_path):
    cgl.generate(catalog / "mug.jpg", tmp_path)
    before = read_sorted_candidates(tmp_path)
    shutil.copy(
        tmp_path / "candidates/part-000000.parquet", tmp_path / "candidates/part-000001.parquet"
    )
    assert cgl.generate(catalog / "mug.jpg", tmp_path).reused == 0
    assert read_sorted_candidates(tmp_path) == before


def test_generate_regenerates_a_damaged_part_once_it_is_deleted(catalog, tmp_path):
    cgl.generate(catalog / "mug.jpg", tmp_path)
    before, part = read_sorted_candidates(tmp_path), tmp_path / "candidates/part-000000.parquet"
    part.write_bytes(b"PAR1")
    with pytest.raises(cgl.CglError, match=r"part-000000\.parquet is damaged.*Delete it"):
        cgl.generate(catalog / "mug.jpg", tmp_path)
    part.unlink()
    cgl.generate(catalog / "mug.jpg", tmp_path)
    assert read_sorted_candidates(tmp_path) == before


def test_generate_rejects_a_second_writer(catalog, tmp_path):
    with (
        RunWriter.open_locked(Location.parse(tmp_path)),
        pytest.raises(cgl.CglError, match="another job"),
    ):
        cgl.generate(catalog, tmp_path)


def test_generate_rejects_a_brief_with_an_unknown_column(catalog, sample_brief, tmp_path):
    with pytest.raises(cgl.UsageError, match=r"uses \{discount\}, but .* has only: id, name"):
        cgl.generate(catalog, tmp_path, brief=sample_brief)
