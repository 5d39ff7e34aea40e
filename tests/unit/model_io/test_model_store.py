import pytest

from cgl.errors import CglError
from cgl.model_io.model_store import (
    SALIENCY,
    SALIENCY_REFINER,
    CustomSaliency,
    SaliencyCascade,
    StoredNetwork,
    read_saliency,
)
from cgl.storage import Location

CASCADE = SaliencyCascade(
    StoredNetwork(SALIENCY, {"side": 32}, b"first"),
    StoredNetwork(SALIENCY_REFINER, {"side": 32}, b"second"),
)


@pytest.mark.parametrize(
    "saliency", [CASCADE, SaliencyCascade(CASCADE.primary), CustomSaliency({"a": 1}, b"graph")]
)
def test_read_saliency_returns_what_was_written(saliency, tmp_path):
    saliency.write_to(Location.parse(tmp_path))
    assert read_saliency(tmp_path) == saliency


def test_read_saliency_rejects_missing_refiner_weights(tmp_path):
    CASCADE.write_to(Location.parse(tmp_path))
    (tmp_path / f"{SALIENCY_REFINER}.safetensors").unlink()
    with pytest.raises(CglError, match=f"{SALIENCY_REFINER}.safetensors is missing"):
        read_saliency(tmp_path)


def test_read_saliency_accepts_a_manifest_without_the_refiner_key(tmp_path):
    digest = "a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e"
    (tmp_path / "saliency.safetensors").write_bytes(b"first")
    manifest = {"settings": {}, "sha256": {"saliency.safetensors": digest}, "graph_weights": []}
    Location.parse(tmp_path / "saliency.json").write_json(manifest | {"format_version": 1})
    cascade = read_saliency(tmp_path)
    assert (cascade.refiner, cascade.compute_digest()) == (None, digest)
