import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import cgl
from cgl.config.training import PrepareSpec
from cgl.core.size import Size
from cgl.datasets.annotations.hub import read_embedded_image
from cgl.datasets.annotations.reader import read_annotations
from cgl.storage import Location
from tests.support.helpers import encode_image, make_element

SIZE = Size(513, 750)
LAYOUT = (make_element("underlay", 20, 580, 300, 50), make_element("text", 30, 590, 240, 30))
PKU = """poster_path,total_elem,cls_elem,box_elem
train/0.png,2,1.0,"[30, 590, 270, 620]"
train/0.png,2,3.0,"[20, 580, 320, 630]"
"""


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(b"not decoded")


def read_posters(source, **options):
    annotations = read_annotations(
        Location.parse(source), PrepareSpec.load(**options), Location("/out")
    )
    return list(annotations.posters.values()), annotations.issues


def write_coco(directory, boxes, categories=None, name="a.jpg", nested=False):
    annotations = [{"image_id": 7, "category_id": key, "bbox": bbox} for key, bbox in boxes]
    content = {
        "categories": [{"id": k, "name": v} for k, v in (categories or {9: "Text"}).items()],
        "images": [{"id": 7, "file_name": name, "width": 513, "height": 750}],
        "annotations": [annotations] if nested else annotations,
    }
    (directory / "boxes.json").write_text(json.dumps(content), "utf-8-sig")
    return directory / "boxes.json"


def list_reasons(poster):
    return [issue.reason for issue in poster.issues]


def test_read_annotations_matches_cgl_v1_base_names_and_skips_highlights(tmp_path):
    create_files(tmp_path, "part2/O1CN01_!!42-0.PNG")
    boxes = [(2, [30, 590, 240, 30]), (3, [20, 580, 300, 50]), (5, [40, 595, 30, 20])]
    [poster], _ = read_posters(
        write_coco(tmp_path, boxes, {1: "Logo"}, "O1CN01_!!42-0.jpg", nested=True)
    )
    assert (poster.build_layout(SIZE), poster.inpainted) == (LAYOUT, False)
    assert list_reasons(poster) == ["ignored_class"]


@pytest.mark.parametrize("name", ["a.jpg", "a_mask002.jpg", "C:\\export\\A.jpg"])
def test_read_annotations_prefers_the_inpainted_cgl_v2_image(tmp_path, name):
    create_files(tmp_path, "a.jpg", "train/a_mask002.jpg", "a_mask.png")
    boxes = [(2, [30, 590, 240, 30]), (3, [20, 580, 300, 50])]
    [poster], _ = read_posters(write_coco(tmp_path, boxes, {2: "文字", 3: "衬底"}, name))
    assert poster.build_layout(SIZE) == LAYOUT
    assert poster.inpainted
    assert poster.image.endswith("train/a_mask002.jpg")


def test_read_annotations_maps_coco_classes_by_name_or_alias(tmp_path):
    create_files(tmp_path, "a.jpg")
    file = write_coco(
        tmp_path, [(1, [30, 590, 240, 30]), (0, [20, 580, 300, 50])], {1: "Title", 0: " UNDERLAY"}
    )
    [poster], _ = read_posters(file)
    assert poster.build_layout(SIZE) == LAYOUT[:1]
    assert "--class 'Title=text'" in poster.issues[0].message
    assert read_posters(file, classes=["title=text"])[0][0].build_layout(SIZE) == LAYOUT


@pytest.mark.parametrize(
    "content",
    [
        PKU,
        "\ufeff" + PKU.replace("\n", "\r\n"),
        "Our posters, 2026\n\n" + PKU.upper().replace("\n", "\n,,,\n\n"),
        "Poster Path;Cls Elem;Box Elem\ntrain/0.png;1,0;[30, 590, 270, 620]\n"
        "train/0.png ; 3 ; [20, 580, 320, 630]",
        "box_elem\tcls_elem\tposter_path\n[270 620 30 590]\t1\ttrain/0.png\n"
        "(20, 580, 320, 630)\t3\ttrain/0.png",
    ],
)
def test_read_annotations_accepts_pku_csv_variants(tmp_path, content):
    create_files(tmp_path, "train/original_poster/0.png", "test/image_canvas/0.png")
    (tmp_path / "train.CSV").write_text(content, newline="")
    [poster], issues = read_posters(tmp_path / "train.CSV")
    assert (poster.build_layout(SIZE), poster.inpainted, issues) == (LAYOUT, False, [])
    assert poster.image.endswith("original_poster/0.png")


def test_read_annotations_prefers_the_inpainted_pku_image_unless_inpaint_is_white(tmp_path):
    create_files(tmp_path, "original_poster/0.png", "inpainted_poster/0_mask.png")
    (tmp_path / "train.csv").write_text(PKU)
    assert read_posters(tmp_path)[0][0].inpainted
    assert not read_posters(tmp_path, inpaint="white")[0][0].inpainted


def test_read_annotations_reads_hub_parquet_files(tmp_path):
    red, blue = ({"bytes": encode_image(Image.new("RGB", SIZE, c))} for c in ("red", "blue"))
    categories = [{"category_id": 2, "name": 1}, {"category_id": 3, "name": 2}]
    cgl_boxes = {"bbox": [[30, 590, 240, 30], [20, 580, 300, 50]], "category": categories}
    cgl_row = {"file_name": "a.jpg", "width": 513, "height": 750, "image": red}
    pq.write_table(
        pa.Table.from_pylist([cgl_row | {"annotations": cgl_boxes}]), tmp_path / "c.parquet"
    )
    pku_boxes = {
        "poster_path": ["train/1.png"] * 3,
        "cls_elem": [0, 2, 3],
        "box_elem": [[30, 590, 270, 620], [20, 580, 320, 630], [0, 0, 9, 9]],
    }
    pku_rows = [
        {"original_poster": red, "inpainted_poster": inpainted, "annotations": pku_boxes}
        for inpainted in (None, None, blue)
    ]
    pq.write_table(pa.Table.from_pylist(pku_rows), tmp_path / "p.parquet", row_group_size=2)
    posters, issues = read_posters(tmp_path)
    assert [poster.build_layout(SIZE) for poster in posters] == [LAYOUT] * 4
    assert not issues
    images = [read_embedded_image(Location.parse(p.image), p.row) for p in posters]
    assert images == [(red["bytes"], False)] * 3 + [(blue["bytes"], True)]


@pytest.mark.parametrize(
    ("bbox", "expected_box", "reason"),
    [
        ([110, 60, -100, -40], (10, 20, 100, 40), "inverted_box"),
        ([450, -10, 100, 40], (450, 0, 63, 30), "overhang"),
        (["10", "20.4", 100, 40], (10, 20, 100, 40), None),
        ([5000, 20, 100, 40], None, "outside"),
        ([10, 20, 0, 40], None, "empty_box"),
        ([10, 20, 100], None, "bad_box"),
        ([10, 20, float("nan"), 5], None, "bad_box"),
        (None, None, "bad_box"),
    ],
)
def test_build_layout_repairs_or_skips_malformed_boxes(tmp_path, bbox, expected_box, reason):
    create_files(tmp_path, "a.jpg")
    [poster], _ = read_posters(write_coco(tmp_path, [(9, bbox)]))
    assert poster.build_layout(SIZE) == (
        (make_element("text", *expected_box),) if expected_box else ()
    )
    assert list_reasons(poster) == list(
        filter(None, [reason, None if expected_box else "no_boxes"])
    )


def test_build_layout_scales_boxes_to_a_resized_image(tmp_path):
    create_files(tmp_path, "a.jpg")
    [poster], _ = read_posters(write_coco(tmp_path, [(9, [10, 20, 100, 40])] * 2))
    assert poster.build_layout(Size(1026, 1500)) == (make_element("text", 20, 40, 200, 80),)
    assert list_reasons(poster) == ["other_size", "repeated_box"]


def test_build_layout_skips_a_rotated_image(tmp_path):
    create_files(tmp_path, "a.jpg")
    [poster], _ = read_posters(write_coco(tmp_path, [(9, [10, 20, 100, 40])]))
    assert poster.build_layout(Size(750, 513)) == ()
    assert list_reasons(poster) == ["other_shape"]


def test_read_annotations_reports_missing_images_and_unrelated_files(tmp_path):
    write_coco(tmp_path, [(9, [10, 20, 100, 40])])
    (tmp_path / "yinhe.json").write_text('{"images": []}')
    assert [issue.reason for issue in read_posters(tmp_path)[1]] == ["missing", "not_annotations"]


def test_read_annotations_reports_an_ambiguous_image_name(tmp_path):
    create_files(tmp_path, "one/a.jpg", "two/a.jpg")
    _, [issue] = read_posters(write_coco(tmp_path, [(9, [10, 20, 100, 40])]))
    assert issue.reason == "ambiguous"


def test_read_annotations_selects_an_image_by_its_parent_directory(tmp_path):
    create_files(tmp_path, "one/a.jpg", "two/a.jpg")
    file = write_coco(tmp_path, [(9, [10, 20, 100, 40])], name="upload/two/a.jpg")
    [poster], _ = read_posters(file)
    assert poster.image.endswith("two/a.jpg")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"images": [], "annotations": []}', "has no boxes"),
        ("a.json", b'[{"data": 1}]', "Export the labels as COCO"),
        ("a.json", b'{"images": ', "is not JSON"),
        ("a.csv", b"file,class,box\n", "no header with the columns poster_path"),
        ("a.csv", PKU.encode() + b"\xe9", "not UTF-8"),
        ("a.csv", PKU.replace('"', "").encode(), "line 2: more cells than the header"),
        ("a.parquet", b"PAR1", "is damaged"),
    ],
)
def test_read_annotations_names_the_cause_of_an_unreadable_file(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(cgl.CglError, match=message):
        read_posters(tmp_path / name)
