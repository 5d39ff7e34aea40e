import shutil

import numpy as np
import pytest
from PIL import Image

import cgl
from cgl.config.generation import DesignSpec
from cgl.content.brief import Brief
from cgl.core.size import AD_SIZES
from cgl.imaging.decoding import load_photo
from cgl.inference.generator_stage import sample_noise
from cgl.inference.product_planner import ProductPhoto
from cgl.layout.assets import BrandAssets
from cgl.model_io.model_store import resolve_model_location
from tests.support.helpers import create_accelerated_cpu_runner
from tests.support.rules import list_violations


@pytest.mark.parametrize("size", [None, *AD_SIZES, (16, 16), (4000, 40)], ids=str)
def test_design_returns_valid_distinct_candidates_by_rank(designer, catalog, size):
    for photo in catalog.iterdir():
        candidates = designer.design(photo, size=size)
        canvas = size or load_photo(photo).size
        assert [c.rank for c in candidates] == list(range(8))
        assert [c.score for c in candidates] == sorted((c.score for c in candidates), reverse=True)
        assert len({c.elements for c in candidates}) == 8
        assert {(c.width, c.height) for c in candidates} == {canvas}
        assert [rule for c in candidates for rule in list_violations(c.elements, canvas)] == []


def test_design_avoids_the_product(designer, catalog):
    for name, side in (("camera.jpg", -1), ("headphones.jpg", 1)):
        best = designer.design(catalog / name)[0]
        largest = max(best.elements, key=lambda e: e.width * e.height)
        assert side * (largest.left + largest.width / 2 - best.width / 2) > 0
        assert best.metrics["occlusion"] < 0.05 and best.metrics["utilization"] > 0.15


def test_saliency_finds_the_product_at_full_size(designer, catalog):
    saliency = designer.saliency(catalog / "camera.jpg")
    assert (saliency.shape, saliency.dtype) == ((1000, 1500), np.float32)
    assert 0 <= saliency.min() <= saliency[:, :600].mean() < 0.02
    assert 0.9 < saliency[480:760, 800:1300].mean() <= saliency.max() <= 1


def test_design_gives_one_result_for_every_source_type(designer, catalog, tmp_path):
    image = Image.open(catalog / "mug.jpg").convert("RGB")
    image.save(tmp_path / "mug.png")
    sources = (tmp_path / "mug.png", (tmp_path / "mug.png").read_bytes(), image)
    first, *others = map(designer.design, sources)
    assert others == [first, first] and image.size == (1000, 1000)


def design_catalog(designer, catalog, spec, order=1):
    products = [ProductPhoto(load_photo(path)) for path in sorted(catalog.iterdir())]
    return designer.design_products(products[::order], spec, BrandAssets(Brief()))


def test_design_products_is_independent_of_batch_order(designer, catalog):
    expected = [[designer.design(path)] for path in sorted(catalog.iterdir())]
    assert design_catalog(designer, catalog, DesignSpec(), order=-1) == expected[::-1]


def test_accelerated_runner_matches_onnx_within_a_pixel(designer, catalog):
    spec = DesignSpec(raw=True, candidates=1)
    designers = (designer, cgl.Designer(opener=create_accelerated_cpu_runner))
    for [[onnx]], [[pytorch]] in zip(
        *(design_catalog(d, catalog, spec) for d in designers), strict=True
    ):
        edges = (sorted((e.kind, e.top, *e.edges) for e in c.elements) for c in (onnx, pytorch))
        for one, other in zip(*edges, strict=True):
            assert one == pytest.approx(other, abs=1)


def test_sample_noise_depends_only_on_seed_and_index(designer, catalog):
    assert np.array_equal(sample_noise(3, 24, 16)[:5], sample_noise(3, 5, 16))
    photo = catalog / "bag.jpg"
    assert designer.design(photo, seed=1) != designer.design(photo)
    assert designer.design(photo, candidates=1) == designer.design(photo)[:1]


def test_designer_rejects_a_corrupt_or_newer_model(tmp_path):
    model = shutil.copytree(str(resolve_model_location("starter")), tmp_path / "model")
    (model / "saliency.safetensors").write_bytes(b"half")
    with pytest.raises(cgl.CglError, match=r"saliency\.safetensors is missing or damaged"):
        cgl.Designer(model)
    (model / "generator.json").write_text('{"format_version": 99}')
    with pytest.raises(cgl.CglError, match="upgrade cgl"):
        cgl.Designer(model)
