import json
import shutil

import numpy as np
import onnx.parser
import pyarrow.parquet as pq
import pytest
from PIL import Image

import cgl
from cgl.distributed import cluster
from cgl.model_io.model_store import (
    read_saliency,
    resolve_model_location,
)
from cgl.storage import Location
from tests.support.helpers import run_cgl

HEADER = '<ir_version: 9, opset_import: ["": 18]>'
FIRST_CHANNEL = """own (float[1,3,32,48] x) => (float[1,1,32,48] y)
    <int64[1] first = {0}> { y = Gather<axis = 1>(x, first) }"""


def serialize_graph(text):
    return onnx.parser.parse_model(HEADER + text).SerializeToString()


def test_designer_uses_the_custom_saliency_model_of_a_model_directory(tmp_path):
    model = shutil.copytree(str(resolve_model_location("starter")), tmp_path / "model")
    (model / "mine.onnx").write_bytes(serialize_graph(FIRST_CHANNEL))
    photo = Image.new("RGB", (90, 60), (51, 0, 255))

    def predict_saliency(settings):
        (model / "saliency.toml").write_text(f'onnx = "mine.onnx"\n{settings}')
        return cgl.Designer(model).saliency(photo)

    size = 'input_size = "48x32"\n'
    assert predict_saliency(size) == pytest.approx(np.full((60, 90), 0.2))
    logits = 'channels = "bgr"\nmean = [0.5, 0, 0]\nstd = [0.25, 1, 1]\n'
    assert predict_saliency(f'{size}{logits}output = "logits"').mean() == pytest.approx(0.880797)
    # Training copies the network into the new model.
    read_saliency(model).write_to(Location.parse(tmp_path / "copy"))
    assert read_saliency(tmp_path / "copy") == read_saliency(model)
    with pytest.raises(cgl.CglError, match='set output = "logits"'):
        predict_saliency(size + logits)
    with pytest.raises(cgl.CglError, match="input of 32x32"):
        predict_saliency('input_size = "32x32"')


@pytest.fixture(scope="module")
def prepared(catalog, tmp_path_factory):
    """24 drawn posters, prepared on Ray while one image was truncated, and the result."""
    root = tmp_path_factory.mktemp("prepare")
    cgl.synth(catalog, root / "drawn", count=24, draw=True)
    image = root / "drawn/images/000003.jpg"
    content = image.read_bytes()
    image.write_bytes(content[:900])
    result = run_cgl("prepare", root / "drawn/annotations.json", root / "data", "--workers", "1")
    image.write_bytes(content)
    assert result.returncode == 0, result.stderr
    return root, result


@pytest.mark.ray
def test_prepare_reports_a_truncated_image(prepared):
    root, result = prepared
    assert "1 poster left out, broken" in result.stdout
    issue = json.loads((root / "data/problems.jsonl").read_text())
    assert list(issue) == ["poster", "outcome", "reason", "message"]
    assert (issue["poster"], issue["outcome"]) == ("000003.jpg", "poster left out")


@pytest.mark.ray
def test_prepare_processes_only_changed_posters_on_resume(prepared, tmp_path, monkeypatch):
    root, _ = prepared
    monkeypatch.setattr(cluster, "connect_to_ray", lambda _: pytest.fail("2 posters need no Ray"))
    data = shutil.copytree(root / "data", tmp_path / "data")
    annotations = root / "drawn/annotations.json"
    coco = json.loads(annotations.read_text())
    del coco["images"][-1]
    coco["annotations"] += [
        {"image_id": 0, "category_id": 2, "bbox": [5 * n, 0, 4, 9]} for n in range(11)
    ]
    annotations.write_text(json.dumps(coco))
    summary = cgl.prepare(annotations, data)
    assert (summary.posters, summary.finished) == (23, 21)
    assert {issue.reason for issue in summary.issues} == {"unknown_image", "many_elements"}
    stored = pq.read_table(data / "posters").sort_by("photo_id").to_pylist()
    assert [row["photo_id"] for row in stored] == [f"{n:06}.jpg" for n in range(23)]
    expected_count = sum(entry["image_id"] < 23 for entry in coco["annotations"])
    assert sum(len(row["layouts"][0]) for row in stored) == expected_count


@pytest.mark.ray
def test_prepare_uses_ray_after_an_interruption(prepared, tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    annotations = prepared[0] / "drawn/annotations.json"
    with pytest.raises(KeyboardInterrupt):
        cgl.prepare(annotations, tmp_path, progress=raise_interrupt)
    monkeypatch.setattr(cluster, "connect_to_ray", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        cgl.prepare(annotations, tmp_path)


@pytest.mark.ray
def test_prepare_rejects_changed_settings(prepared):
    root, _ = prepared
    with pytest.raises(cgl.UsageError, match="inpaint was opencv, now white"):
        cgl.prepare(root / "drawn/annotations.json", root / "data", inpaint="white")


def test_prepare_rejects_a_non_empty_output_directory(tmp_path):
    (tmp_path / "annotations.json").write_text("{}")
    with pytest.raises(cgl.UsageError, match="not empty"):
        cgl.prepare(tmp_path / "annotations.json", tmp_path)
