"""Filtering, evaluating and rendering, on a run whose values are worked by hand."""

import csv
import json

import pyarrow as pa
import pytest
from PIL import Image
from pytest import approx

import cgl
from cgl.runs.run_directory import RunWriter
from cgl.runs.schema import CANDIDATE_SCHEMA
from cgl.storage import Location
from tests.support.helpers import make_element, read_rows, run_cgl

FORMULA = "=1+1/../../b.png"


@pytest.fixture
def small_run(tmp_path):
    Image.new("RGB", (100, 100), "white").save(tmp_path / "photo.png")
    table = [
        ("a.png", 0, 0, 0.30, None),
        ("a.png", 1, 20, 0.10, 1.0),
        ("a.png", 2, 50, 0.05, 0.5),
        (FORMULA, 0, 0, 0.02, None),
        (FORMULA, 1, None, None, None),
    ]
    stored = [
        {
            "image_id": image_id,
            "source": str(tmp_path / "photo.png"),
            "width": 100,
            "height": 100,
            "photo": {"left": 0, "top": 0, "width": 100, "height": 100},
            "window": {"left": 0, "top": 0, "width": 100, "height": 100},
            "likeness": "80" + "ff" * 48,
            "rank": rank,
            "score": 1 - rank,
            "elements": [] if left is None else [make_element("text", left, 0, 40, 10)._asdict()],
            "occlusion": occlusion,
            "underlay": underlay,
        }
        for image_id, rank, left, occlusion, underlay in table
    ]
    with RunWriter.open_locked(Location.parse(tmp_path / "run")) as writer:
        writer.begin_run({"model": "starter", "settings": {"size": [], "brief": None}}, None)
        writer.candidates.append_table(pa.Table.from_pylist(stored, CANDIDATE_SCHEMA))
        writer.end_run(finished=True, counts={"candidates": 5, "errors": 0})
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, [(0, 0.3), (1, 0.1), (2, 0.05), (0, 0.02)]),
        ({"where": "occlusion<=0.1"}, [(0, 0.1), (1, 0.05), (0, 0.02)]),
        ({"where": " Occlusion < 1e-1"}, [(0, 0.05), (0, 0.02)]),
        ({"where": ["occlusion<=.1", "underlay>=0.9"]}, [(0, 0.1), (0, 0.02)]),
        ({"where": "occlusion<=0.1", "top": 1}, [(0, 0.1), (0, 0.02)]),
        ({"where": "elements>=2"}, []),
        ({"where": ["texts==1", "logos<1", "score>=0"]}, [(0, 0.3), (1, 0.1), (0, 0.02)]),
        ({"where": "underlays>0"}, []),
        # The median of 0.02, 0.05, 0.1 and 0.3 is 0.075.
        ({"where": "occlusion<=p50"}, [(0, 0.05), (0, 0.02)]),
    ],
)
def test_filter_reranks_passing_rows(small_run, tmp_path, options, kept):
    cgl.filter_run(small_run, tmp_path / "out", **options)
    assert [
        (row["rank"], row["occlusion"]) for row in read_rows(tmp_path / "out/candidates")
    ] == kept
    assert cgl.evaluate(tmp_path / "out")["candidates"] == len(kept)


def test_filter_exports_ids_as_text(small_run, tmp_path):
    for name in ("out.CSV", "out.jsonl"):
        cgl.filter_run(small_run, tmp_path / name, top=1)
    with (tmp_path / "out.CSV").open(newline="") as file:
        table = list(csv.DictReader(file))
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["image_id"] for row in table] == ["a.png", "'" + FORMULA]
    assert [row["image_id"] for row in lines] == ["a.png", FORMULA]
    assert json.loads(table[0]["elements"]) == lines[0]["elements"]


def test_filter_prints_counts_without_importing_torch_or_ray(small_run, tmp_path):
    options = ("--where", "occlusion>0.04", "--where", "underlay>0.9", "--top", 1)
    result = run_cgl(
        "filter", small_run, tmp_path / "out", *options, env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert [" ".join(line.split()) for line in result.stdout.splitlines()[:4]] == [
        "1 removed by an empty layout",
        "1 removed by occlusion>0.04",
        "1 removed by underlay>0.9",
        "1 removed by top 1",
    ]
    uncovered = (tmp_path / "out/uncovered.csv").read_text().splitlines()
    assert uncovered[1:] == [f"'{FORMULA},100,100,false"]
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "pyarrow" in imported and not {"torch", "ray"} & imported


def test_filter_names_the_command_for_an_unmeasured_metric(small_run, tmp_path):
    with pytest.raises(cgl.UsageError, match=r"cgl measure .* --metric subject_shift"):
        cgl.filter_run(small_run, tmp_path / "out", where="subject_shift<9")


def test_filter_rejects_the_run_itself_as_output(small_run, tmp_path):
    (tmp_path / "link").symlink_to(small_run)
    for out in ("link", "link/errors", "run/candidates/best.csv"):
        with pytest.raises(cgl.UsageError, match="the run itself"):
            cgl.filter_run(small_run, tmp_path / out, overwrite=True)


def test_filter_overwrites_other_thresholds_only_on_request(small_run, tmp_path):
    cgl.filter_run(small_run, tmp_path / "out")
    with pytest.raises(cgl.UsageError, match="--overwrite"):
        cgl.filter_run(small_run, tmp_path / "out", top=1)
    (tmp_path / "out/candidates/mine.txt").write_text("keep")
    cgl.filter_run(small_run, tmp_path / "out", top=1, overwrite=True)
    assert cgl.evaluate(tmp_path / "out")["candidates"] == 2
    assert (tmp_path / "out/candidates/mine.txt").exists()


def test_run_detects_a_missing_part(small_run):
    (small_run / "candidates/part-000000.parquet").unlink()
    with pytest.raises(cgl.CglError, match="has 0 rows"):
        cgl.evaluate(small_run)


def test_filter_suggests_a_name_for_a_misspelled_metric(small_run, tmp_path):
    result = run_cgl("filter", small_run, tmp_path / "out", "--where", "oclusion<0.1")
    assert result.returncode == 2 and "did you mean 'occlusion'?" in result.stderr


def test_evaluate_matches_computed_values(small_run):
    result = json.loads(run_cgl("evaluate", small_run, "--json").stdout)
    expected = {
        "canvases": 2,
        "non_empty": 0.8,
        "occlusion": 0.47 / 4,
        "underlay": 0.75,
        "diversity": ((2 / 3 + 1 + 6 / 7) / 3 + 1) / 2,
        "overlap": None,
    }
    assert {name: result[name] for name in expected} == approx(expected)
    # Two products, with totals 0.45 and 0.02 over 3 and 1 layouts: residuals of 0.0975 each way.
    half = 1.959964 * (2 * 2 * 0.0975**2) ** 0.5 / 4
    assert result["intervals"]["occlusion"] == approx([0.1175 - half, 0.1175 + half])
    side_by_side = " ".join(run_cgl("evaluate", small_run, small_run).stdout.split())
    assert "underlay R_und higher 0.7500 0.7500" in side_by_side


def test_evaluate_reports_each_size(ad_run):
    stored, by_size = read_rows(ad_run / "candidates"), cgl.evaluate(ad_run)["by_size"]
    assert set(by_size) == {"1080x1350", "300x250"}
    values = [row["utilization"] for row in stored if row["width"] == 300]
    assert by_size["300x250"]["utilization"] == approx(sum(values) / len(values))


def test_evaluate_scores_annotations_like_a_run(run, messy_catalog, tmp_path):
    stored = read_rows(run / "candidates")
    kinds = ["text", "logo", "underlay", "embellishment"]
    coco = {
        "categories": [{"id": n, "name": kind} for n, kind in enumerate(kinds)],
        "images": [{"id": n, "file_name": row["image_id"]} for n, row in enumerate(stored)],
        "annotations": [
            {
                "image_id": n,
                "category_id": kinds.index(e["kind"]),
                "bbox": [e["left"], e["top"], e["width"], e["height"]],
            }
            for n, row in enumerate(stored)
            for e in row["elements"]
        ],
    }
    (tmp_path / "theirs.json").write_text(json.dumps(coco))
    ours, theirs = cgl.evaluate(run), cgl.evaluate(tmp_path / "theirs.json", images=messy_catalog)
    for name in ("candidates", "elements", "diversity", "occlusion", "complexity", "alignment"):
        assert theirs[name] == approx(ours[name])


def test_render_draws_wireframes_inside_the_output_directory(small_run, tmp_path):
    result = run_cgl("render", small_run, tmp_path / "a/b", "--wireframe", "--top", 2)
    assert result.returncode == 0
    assert {path.parent for path in tmp_path.rglob("*.jpg")} == {tmp_path / "a/b"}
    assert len(list((tmp_path / "a/b").glob("*.jpg"))) == 4
    with (tmp_path / "a/b/wireframes.csv").open() as file:
        names = {row["id"]: row["ad_rank1"] for row in csv.DictReader(file)}
    assert set(names) == {"a.png", "'" + FORMULA}
    name = names["a.png"]
    red = Image.open(tmp_path / "a/b" / name).getchannel("R")
    assert red.getpixel((40, 5)) < 170 and red.getpixel((10, 5)) > 245


def test_render_reports_a_changed_or_missing_photo(small_run, tmp_path):
    Image.new("RGB", (100, 100), "red").save(tmp_path / "photo.png")
    assert (
        "has changed" in cgl.render(small_run, tmp_path / "out", wireframe=True).failures["a.png"]
    )
    (tmp_path / "photo.png").unlink()
    result = run_cgl("render", small_run, tmp_path / "out", "--wireframe")
    assert result.returncode == 1 and "photo.png does not exist" in result.stdout
