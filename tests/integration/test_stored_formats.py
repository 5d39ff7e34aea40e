"""Data that commit 13be62f stored (format version 1) opens whole, and its jobs resume.

These tests use only the public API, so that they stay unchanged when the internals change.
"""

import csv
import hashlib
import io
import json
import lzma
import shutil
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from PIL import Image

import cgl

ORIGINAL_ROOT = "/srv/shop"
RUN_NAMES = ["plain", "brief", "filtered", "custom_model"]
PRODUCT_IDS = ["bottle", "camera", "mug"]
BOX_KEYS = ("left", "top", "width", "height")


def read_json(path):
    return json.loads(path.read_text())


def read_rows(directory):
    return pq.read_table(directory).to_pylist()


def read_candidates(run):
    rows = read_rows(run / "candidates")
    return sorted(rows, key=lambda row: (row["image_id"], row["height"], row["rank"]))


def project(value, template):
    """Return `value` without the dictionary keys that `template` lacks, at every depth."""
    if isinstance(template, dict):
        return {key: project(value[key], item) for key, item in template.items()}
    if isinstance(template, list) and len(value) == len(template):
        return [project(*pair) for pair in zip(value, template, strict=True)]
    return value


def hash_product(text):
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def hash_poster(text):
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def relocate_files(root):
    """Make the extracted files those that 13be62f would have written at `root`.

    Fingerprints hash absolute paths. `expected.json` has each one's input, and the two hash
    functions above are version 1's: the lookup fails unless they reproduce the stored value.
    """

    def relocate(text):
        return text.replace(ORIGINAL_ROOT, str(root))

    expected, fingerprints = read_json(root / "expected.json"), {}
    for name, hash_text in (("product", hash_product), ("poster", hash_poster)):
        for text in expected[f"{name}_fingerprints"].values():
            fingerprints[hash_text(text)] = hash_text(relocate(text))
    converters = {"fingerprint": fingerprints.__getitem__, "source": relocate, "message": relocate}
    for path in root.rglob("part-*.parquet"):
        table = pq.read_table(path)
        for name in converters.keys() & table.column_names:
            values = pa.array(map(converters[name], table[name].to_pylist()), table[name].type)
            table = table.set_column(table.column_names.index(name), name, values)
        pq.write_table(table, path)
    for path in [*root.glob("runs/*/run.json"), root / "data/data.json"]:
        path.write_text(relocate(path.read_text()))
    for path in root.glob("interrupted/*.safetensors"):
        tensors = safetensors.numpy.load(path.read_bytes())
        header = relocate(tensors["header"].tobytes().decode()).encode()
        safetensors.numpy.save_file(tensors | {"header": np.frombuffer(header, np.uint8)}, path)


@pytest.fixture(scope="module")
def archive(pytestconfig):
    path = pytestconfig.rootpath / "tests/fixtures/format_v1/shop.tar.xz"
    return lzma.decompress(path.read_bytes())


@pytest.fixture
def shop(archive, tmp_path):
    """A private copy of the fixtures. The archive keeps the mtimes that fingerprints hash."""
    root = tmp_path.resolve() / "shop"
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(root, filter="data")
    relocate_files(root)
    yield root
    shutil.rmtree(root)


def resume_run(shop, name):
    source, options = {
        "plain": ("photos", {}),
        "custom_model": ("photos", {"model": shop / "model", "raw": True}),
        "brief": ("feed.csv", {"brief": shop / "brief.toml", "size": ["300x250", "300x600"]}),
    }[name]
    return cgl.generate(shop / source, shop / "runs" / name, candidates=2, workers=1, **options)


@pytest.mark.parametrize("name", RUN_NAMES)
def test_filter_copies_every_stored_row_and_column(shop, name):
    run, copy = shop / "runs" / name, shop / "copy"
    candidates, errors = read_candidates(run), read_rows(run / "errors")
    summary = cgl.filter_run(run, copy)
    assert summary.kept == len(candidates) == read_json(run / "run.json")["counts"]["candidates"]
    assert project(read_candidates(copy), candidates) == candidates
    assert project(read_rows(copy / "errors"), errors) == errors


@pytest.mark.parametrize("name", RUN_NAMES)
def test_filter_copies_the_stored_manifest(shop, name):
    expected = read_json(shop / "runs" / name / "run.json")
    cgl.filter_run(shop / "runs" / name, shop / "copy")
    actual = read_json(shop / "copy/run.json")
    assert actual["filters"][:-1] == expected.pop("filters", [])
    for key in ("books", "format_version"):
        expected.pop(key, None)
    assert project(actual, expected) == expected


@pytest.mark.parametrize("name", RUN_NAMES)
def test_evaluate_gives_the_released_results(shop, name):
    expected = read_json(shop / "expected.json")["evaluations"][name]
    actual = cgl.evaluate(shop / "runs" / name)
    assert expected.keys() <= actual.keys()
    assert expected["by_size"].keys() == actual["by_size"].keys()
    numbers = {key: value for key, value in expected.items() if isinstance(value, int | float)}
    assert "occlusion" in numbers
    assert project(actual, numbers) == pytest.approx(numbers)


@pytest.mark.parametrize("name", ["plain", "filtered"])
def test_report_shows_every_stored_product(shop, name):
    summary = cgl.report(shop / "runs" / name, shop / "page.html")
    assert (summary.products, summary.shown) == (3, 3)


def test_render_draws_wireframes_of_a_stored_run(shop):
    summary = cgl.render(shop / "runs/plain", shop / "ads", wireframe=True)
    assert (summary.pictures, summary.failures) == (3, {})


@pytest.mark.parametrize("name", ["brief", "filtered"])
def test_render_draws_ads_from_the_stored_brief(shop, name):
    (shop / "brief.toml").unlink()
    (shop / "logo.png").unlink()
    summary = cgl.render(shop / "runs" / name, shop / "ads", format="png")
    assert (summary.pictures, summary.failures) == (6, {})
    rows = list(csv.DictReader((shop / "ads/ads.csv").read_text().splitlines()))
    assert sorted(row["id"] for row in rows if row["ad_300x600"]) == PRODUCT_IDS
    with Image.open(shop / "ads" / rows[0]["ad_300x600"]) as image:
        assert image.size == (300, 600)
        accent_pixels = (np.asarray(image.convert("RGB")) == (0xC8, 0x10, 0x2E)).all(axis=-1)
    assert accent_pixels.any()


def test_measure_accepts_the_stored_model_digest(shop):
    # The model is checked first. This run has no category, so no network is loaded after that.
    with pytest.raises(cgl.UsageError, match="--tag"):
        cgl.measure(shop / "runs/custom_model", metric="subject_attention")


@pytest.mark.usefixtures("local_ray")
@pytest.mark.parametrize("name", ["plain", "brief", "custom_model"])
def test_generate_reuses_stored_rows_unless_cgl_lays_out_differently(shop, name):
    run = shop / "runs" / name
    stored_manifest, stored_rows = read_json(run / "run.json"), read_candidates(run)
    summary = resume_run(shop, name)
    manifest, rows = read_json(run / "run.json"), read_candidates(run)
    assert manifest["finished"]
    assert manifest["books"] == stored_manifest["books"]
    assert stored_manifest.keys() <= manifest.keys()
    assert stored_manifest["counts"].keys() <= manifest["counts"].keys()
    is_same_model = manifest["model_digest"] == stored_manifest["model_digest"]
    assert is_same_model or manifest["model"] == "starter"
    if is_same_model and manifest.get("layout_algorithm_version", 1) == 1:
        assert summary.reused == 3
        assert project(rows, stored_rows) == stored_rows
    else:
        assert (summary.reused, summary.regenerated) == (0, 3)


@pytest.mark.usefixtures("local_ray")
def test_generate_adds_a_product_to_a_stored_run(shop):
    shutil.copy(shop / "photos/mug.jpg", shop / "photos/new.jpg")
    resume_run(shop, "plain")
    best = [row["image_id"] for row in read_candidates(shop / "runs/plain") if row["rank"] == 0]
    assert best == ["bottle.jpg", "camera.jpg", "mug.jpg", "new.jpg"]


def test_generate_rejects_a_changed_brief_for_a_stored_run(shop):
    brief = shop / "brief.toml"
    brief.write_text(brief.read_text().replace("Shop now", "Buy now"))
    with pytest.raises(cgl.UsageError, match=r"brief\.element"):
        resume_run(shop, "brief")


def test_stored_brief_gives_the_layouts_of_its_source_file(shop):
    designer, fields = cgl.Designer(), {"title": "Stoneware mug", "price": "$24"}
    stored, original = (
        designer.design(shop / "photos/mug.jpg", size="300x250", brief=brief, fields=fields)
        for brief in (shop / "runs/brief/brief/brief.json", shop / "brief.toml")
    )
    assert [item.elements for item in stored] == [item.elements for item in original]


def test_prepare_reuses_every_stored_poster(shop):
    posters, manifest = read_rows(shop / "data/posters"), read_json(shop / "data/data.json")
    problems = (shop / "data/problems.jsonl").read_text()
    annotations = shop / "posters/annotations.json"
    summary = cgl.prepare(annotations, shop / "data", model=shop / "custom_saliency")
    assert (summary.posters, summary.finished) == (8, 8)
    for poster in posters:
        del poster["fingerprint"]
    del manifest["format_version"]
    assert project(read_rows(shop / "data/posters"), posters) == posters
    assert project(read_json(shop / "data/data.json"), manifest) == manifest
    assert (shop / "data/problems.jsonl").read_text() == problems


def test_prepare_updates_a_changed_poster_in_stored_data(shop):
    annotations = shop / "posters/annotations.json"
    coco = read_json(annotations)
    coco["annotations"][0]["bbox"][2] -= 5
    annotations.write_text(json.dumps(coco))
    summary = cgl.prepare(annotations, shop / "data", model=shop / "custom_saliency")
    assert (summary.posters, summary.finished) == (8, 7)
    assert len(read_rows(shop / "data/posters")) == 8


@pytest.mark.parametrize("product_id", PRODUCT_IDS)
def test_stored_model_gives_the_released_layouts(shop, product_id):
    rows = read_candidates(shop / "runs/custom_model")
    expected_layouts = [row["elements"] for row in rows if row["image_id"] == f"{product_id}.jpg"]
    photo = shop / f"photos/{product_id}.jpg"
    candidates = cgl.Designer(shop / "model").design(photo, candidates=2, raw=True)
    assert len(expected_layouts) == len(candidates) == 2

    def is_same_layout(elements, expected):
        # Another CPU may round an edge the other way.
        return [element.kind for element in elements] == [e["kind"] for e in expected] and all(
            abs(getattr(element, key) - expected_element[key]) <= 1
            for element, expected_element in zip(elements, expected, strict=True)
            for key in BOX_KEYS
        )

    for expected in expected_layouts:
        assert expected
        assert any(is_same_layout(candidate.elements, expected) for candidate in candidates)


def test_stored_saliency_networks_load(shop):
    # They have the released keys and graphs, with repeated values that find no subject.
    for path in (shop / "native_saliency").iterdir():
        shutil.copy(path, shop / "model")
    saliency = cgl.Designer(shop / "model").saliency(shop / "photos/mug.jpg")
    assert saliency.shape == (334, 334)
    expected_mean = read_json(shop / "expected.json")["native_saliency_mean"]
    assert saliency.mean() == pytest.approx(expected_mean, abs=1e-3)


@pytest.mark.usefixtures("local_ray")
def test_train_resumes_the_stored_checkpoint(shop):
    stored = read_json(shop / "interrupted/training.json")
    assert stored["step"] == 78
    epochs = cgl.train(shop / "data", shop / "interrupted", config=shop / "train.toml", threads=1)
    assert read_json(shop / "interrupted/training.json")["step"] == 80
    assert project(epochs[:-1], stored["epochs"]) == stored["epochs"]
    expected_losses = read_json(shop / "expected.json")["resumed_epoch"]["losses"]
    assert project(epochs[-1]["losses"], expected_losses) == pytest.approx(
        expected_losses, rel=0.02, abs=1e-3
    )
    assert cgl.Designer(shop / "interrupted").design(shop / "photos/mug.jpg", raw=True)
