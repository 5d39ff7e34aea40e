import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import cgl
from cgl.model_io.export import load_inference_network
from cgl.model_io.model_store import read_saliency
from cgl.model_io.runners import OnnxRunner
from cgl.model_io.torch_runner import TorchRunner
from tests.support.helpers import encode_image

SMALL = {"batch_size": 8, "side": 64, "warm_side": 64, "pretrained": False}
PRIMARY_OPTIONS = SMALL | {"epochs": 6, "init": "starter"}


@pytest.fixture(scope="module")
def masks(tmp_path_factory):
    """White squares on black, which are their own masks."""
    rng, rows = np.random.default_rng(0), []
    for left, top in rng.integers(0, 32, (33, 2)):
        mask = Image.new("L", (64, 64))
        mask.paste(255, (left, top, left + 32, top + 32))
        rows.append({"image": encode_image(mask.convert("RGB")), "mask": encode_image(mask)})
    file = tmp_path_factory.mktemp("masks") / "masks.parquet"
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file


@pytest.fixture(scope="module")
def primary_run(masks, tmp_path_factory):
    directory = tmp_path_factory.mktemp("primary")
    return directory, cgl.train_saliency(masks, directory, **PRIMARY_OPTIONS)


@pytest.fixture(scope="module")
def refiner_run(masks, tmp_path_factory):
    directory = tmp_path_factory.mktemp("refiner")
    epochs = cgl.train_saliency(masks, directory, epochs=2, second_look=True, **SMALL)
    return read_saliency(directory), epochs


def test_train_saliency_reduces_the_loss(primary_run):
    _, epochs = primary_run
    assert epochs[-1]["losses"]["mask"] < 0.8 * epochs[0]["losses"]["mask"]


def test_train_saliency_preserves_the_frozen_stage(primary_run):
    actual, expected = (
        read_saliency(model).primary.decode_weights()["stride4.0.weight"]
        for model in (primary_run[0], "starter")
    )
    assert np.array_equal(actual, expected)


def test_train_saliency_exports_the_primary_network_alone(primary_run):
    cascade = read_saliency(primary_run[0])
    assert OnnxRunner(cascade.primary)(np.zeros((1, 64, 64, 3), np.uint8))[0].shape == (1, 32, 32)
    assert cascade.refiner is None


def test_train_saliency_resumes_exactly(masks, primary_run, tmp_path):
    reported = []

    def interrupt_after(epoch):
        def report(record):
            reported.append(record)
            if record["epoch"] == epoch:
                raise InterruptedError

        return report

    for epoch in (1, 2):
        with pytest.raises(InterruptedError):
            cgl.train_saliency(masks, tmp_path, report=interrupt_after(epoch), **PRIMARY_OPTIONS)
    assert reported == primary_run[1][:2]


def test_refiner_training_reduces_the_loss(refiner_run):
    _, epochs = refiner_run
    assert set(epochs[0]["validation"]) == {"mae", "first_network_mae"}
    assert epochs[1]["losses"]["mask"] < epochs[0]["losses"]["mask"]


def test_refiner_training_changes_only_the_last_blocks(refiner_run):
    trained, starter = refiner_run[0], read_saliency("starter")
    assert trained.primary == starter.primary
    assert trained.compute_digest() != starter.compute_digest()
    actual, initial = trained.refiner.decode_weights(), starter.refiner.decode_weights()
    frozen_key, trained_key = (f"transformer.blocks.{index}.mlp.fc1.weight" for index in (0, 7))
    assert actual[frozen_key].dtype == np.int8
    assert np.array_equal(actual[frozen_key], initial[frozen_key])
    assert not np.array_equal(actual[trained_key], initial[trained_key])


def test_refiner_export_matches_pytorch_in_8_bits(refiner_run):
    refiner = refiner_run[0].refiner
    photo = np.zeros((1, 224, 224, 3), np.uint8)
    photo[:, 56:168, 56:168] = 255
    expected = TorchRunner(load_inference_network(refiner))(photo)[0] > 0
    assert expected.mean() == pytest.approx(0.25, abs=0.02)
    assert ((OnnxRunner(refiner)(photo)[0] > 0) == expected).mean() > 0.995


def test_refiner_training_rejects_a_higher_validation_error(masks, primary_run, tmp_path):
    untrained = {"init": primary_run[0], "epochs": 1, "learning_rate": 1e-9}
    with pytest.raises(cgl.CglError, match="raises the held-out error"):
        cgl.train_saliency(masks, tmp_path, second_look=True, **untrained, **SMALL)
    assert not (tmp_path / "saliency.json").exists()
