import json
import shutil

import numpy as np
import pytest
from PIL import Image

import cgl
from tests.support.helpers import read_rows


def test_synth_is_deterministic(catalog, posters, tmp_path):
    cgl.synth(catalog, tmp_path / "again", count=24)
    assert read_rows(tmp_path / "again/posters") == read_rows(posters / "posters")


def test_synth_redistributes_the_canvases_of_an_unreadable_photo(catalog, tmp_path):
    photos = shutil.copytree(catalog, tmp_path / "photos")
    (photos / "bad.jpg").write_text("no")
    summary = cgl.synth(photos, tmp_path / "out", count=15)
    assert (summary.canvases, list(summary.failures)) == (15, ["bad.jpg"])


def test_synth_rejects_a_non_empty_output_directory(catalog, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(cgl.UsageError, match="not empty"):
        cgl.synth(catalog, tmp_path)


def test_synth_draws_text_inside_the_coco_boxes(catalog, tmp_path):
    cgl.synth(catalog, tmp_path, count=4, draw=True)
    coco = json.loads((tmp_path / "annotations.json").read_text())
    assert len(coco["images"]) == 4
    [text] = [category["id"] for category in coco["categories"] if category["name"] == "text"]
    for entry in coco["images"]:
        gray = np.asarray(Image.open(tmp_path / "images" / entry["file_name"]).convert("L"))
        assert gray.shape == (entry["height"], entry["width"])
        boxes = [
            a["bbox"]
            for a in coco["annotations"]
            if (a["image_id"], a["category_id"]) == (entry["id"], text)
        ]
        assert min(gray[y : y + h, x : x + w].std() for x, y, w, h in boxes) > 20
