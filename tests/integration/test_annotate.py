"""`annotate` with the real OCR models, on an ad that Pillow draws at known positions."""

import json
import os
import sys

import pytest
from font_roboto import Roboto
from PIL import ExifTags, Image, ImageDraw, ImageFont

import cgl
from cgl.config.training import PrepareSpec
from cgl.datasets.annotations.reader import read_annotations
from cgl.storage import Location
from tests.support.helpers import run_cgl

BUTTON = [40, 280, 180, 50]
# The lines, the left end of the first baseline, and the font size.
COPY = {
    "kicker": (["Spring collection"], (40, 60), 20),
    "title": (["Waterproof", "Hiking Jacket"], (40, 125), 50),
    "price": (["$89.00"], (40, 245), 34),
    "old_price": (["$120.00"], (165, 245), 24),
    "cta": (["Yes please"], (78, 312), 22),
}


def draw_ad():
    """Return the image, and the edges of each role's glyphs."""
    image, edges = Image.new("RGB", (640, 400), "#f4ead8"), {}
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((40, 280, 219, 329), 12, "#14407a")
    for role, (lines, origin, font_size) in COPY.items():
        options = {"font": ImageFont.truetype(Roboto, font_size), "anchor": "ls", "spacing": 12}
        draw.text(origin, "\n".join(lines), "white" if role == "cta" else "#202020", **options)
        edges[role] = draw.textbbox(origin, "\n".join(lines), **options)
    draw.line((165, 237, edges["old_price"][2], 237), "#202020", 2)
    return image, edges


@pytest.fixture(scope="module")
def ads_directory(tmp_path_factory):
    directory, (image, _) = tmp_path_factory.mktemp("ads"), draw_ad()
    (directory / "2026/été").mkdir(parents=True)
    image.save(directory / "ad.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    rotated = image.resize((3200, 2000)).transpose(Image.Transpose.ROTATE_90)
    rotated.save(directory / "2026/été/LARGE.JPG", exif=exif)
    Image.new("RGB", (64, 64), "white").save(directory / "blank.png")
    for name in ("broken.jpg", "._ad.png", "notes.txt", os.fsdecode(b"caf\xe9.png")):
        (directory / name).write_text("x")
    return directory


@pytest.fixture(scope="module")
def command_result(ads_directory):
    return run_cgl("annotate", ads_directory, ads_directory / "ads.json")


@pytest.fixture(scope="module")
def annotations_by_name(ads_directory, command_result):
    content = json.loads((ads_directory / "ads.json").read_bytes())
    return {
        image["file_name"]: {
            annotation.get("role", "underlay"): annotation
            for annotation in content["annotations"]
            if annotation["image_id"] == image["id"]
        }
        for image in content["images"]
    }


@pytest.mark.parametrize(("name", "scale"), [("ad.png", 1), ("2026/été/LARGE.JPG", 5)])
def test_annotate_recovers_the_drawn_elements(annotations_by_name, name, scale):
    annotations, (_, edges) = annotations_by_name[name], draw_ad()
    assert set(annotations) == {*COPY, "underlay"}
    assert annotations["underlay"]["bbox"] == pytest.approx(
        [scale * value for value in BUTTON], abs=3 * scale
    )
    for role, (lines, _, font_size) in COPY.items():
        annotation = annotations[role]
        assert (annotation["text"], annotation["line_count"]) == (" ".join(lines), len(lines))
        assert annotation["font_size"] == pytest.approx(scale * font_size, rel=0.15)
        left, top, width, height = (value / scale for value in annotation["ink_bbox"])
        assert (left, top, left + width, top + height) == pytest.approx(edges[role], abs=5)


def test_annotate_reports_unusable_images(command_result, annotations_by_name):
    assert len(annotations_by_name) == 2
    assert command_result.returncode == 1
    assert "2 of 5 images failed" in command_result.stderr
    for message in ("'broken.jpg': not a readable", "is not UTF-8", "without text: 1"):
        assert message in command_result.stdout


def test_annotate_output_is_read_by_prepare(ads_directory, command_result):
    parsed = read_annotations(Location.parse(ads_directory / "ads.json"), PrepareSpec())
    assert [(len(p.boxes), p.issues) for p in parsed.posters.values()] == [(6, []), (6, [])]


def test_annotate_replaces_a_file_only_with_overwrite(ads_directory, tmp_path):
    (output_file := tmp_path / "ads.json").write_text("corrected")
    with pytest.raises(cgl.UsageError, match="--overwrite"):
        cgl.annotate(ads_directory / "ad.png", output_file)
    with pytest.raises(cgl.CglError, match=r"no usable ad: blank\.png: no text"):
        cgl.annotate(ads_directory / "blank.png", output_file, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["corrected"]
    assert cgl.annotate(ads_directory / "ad.png", output_file, overwrite=True).ad_count == 1


@pytest.mark.parametrize(
    ("source", "output_name", "message"),
    [
        ("ad.png", "ad.png", "must be the path of a .json file"),
        ("absent", "out.json", "does not exist"),
        ("notes.txt", "out.json", "is not an image"),
    ],
)
def test_annotate_rejects_invalid_paths(ads_directory, source, output_name, message):
    with pytest.raises(cgl.CglError, match=message):
        cgl.annotate(ads_directory / source, ads_directory / output_name, overwrite=True)


def test_annotate_names_the_missing_extra(ads_directory, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(cgl.CglError, match=r"pip install '\.\[ocr\]'"):
        cgl.annotate(ads_directory, tmp_path / "ads.json")
