"""Data loading, the training loop, and the `train` command."""

import re
import shutil
import signal
from functools import partial
from itertools import chain

import numpy as np
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch
from PIL import Image

import cgl
from cgl.distributed import cluster, local_cluster, trainer, training_worker
from cgl.distributed.data_streaming import stream_examples
from cgl.model_io.model_store import read_network, read_saliency, resolve_model_location
from cgl.storage import Location
from cgl.training import dataloader
from cgl.training.dataloader import TrainingDataLoader
from cgl.training.gan import Gan
from cgl.training.gan_trainer import GanTrainer, Replica, train_gan
from cgl.training.poster_index import PosterIndex
from cgl.training.training_run import TrainingRun, create_content_networks, create_networks
from tests.support.helpers import run_cgl
from tests.support.networks import load_tiny_spec, stream_in_process

# Each epoch has two steps, and each step a checkpoint.
TWO_EPOCHS = {
    "epochs": 2,
    "batch_size": 9,
    "schedule": {"adversarial_from": 0.1},
    "checkpoint_seconds": 1e-6,
}
WITH_MUON = TWO_EPOCHS | {"schedule": TWO_EPOCHS["schedule"] | {"optimizer": "muon"}}


def make_tiny_run(posters, directory, **overrides):
    spec = load_tiny_spec(**overrides)
    return TrainingRun(Location.parse(directory), spec, Location.parse(posters), 24)


def load_all_examples(loader):
    return list(stream_in_process(loader, loader.list_step_ranges(0)))


@pytest.fixture(scope="module")
def index(posters):
    return PosterIndex.from_directory(Location.parse(posters), 10)


@pytest.fixture(scope="module", autouse=True)
def shorten_muon():
    """Its iterations have no state, and are 20 times slower on a CPU without bf16 instructions."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.optim, "Muon", partial(torch.optim.Muon, ns_steps=1))
        yield


@pytest.fixture(scope="module")
def single_cpu_ray():
    """With more workers than CPUs, the workers must share one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local_cluster, "_count_usable_cpus", lambda: 1)
        with cluster.connect_to_ray(None):
            yield


@pytest.fixture(scope="module")
def finished_directory(posters, index, tmp_path_factory):
    directory = tmp_path_factory.mktemp("uninterrupted")
    train_gan(make_tiny_run(posters, directory, **WITH_MUON), index, Replica(stream_in_process))
    return directory


@pytest.mark.parametrize("worker_count", [1, 2, 3])
def test_data_loader_partitions_each_epoch_among_workers(index, worker_count):
    spec = load_tiny_spec(workers=worker_count, epochs=1)
    loaders = [TrainingDataLoader(index, spec, rank) for rank in range(worker_count)]
    steps = list(zip(*map(load_all_examples, loaders), strict=True))
    batch_sizes = [sum(len(examples.images) for examples in step) for step in steps]
    assert batch_sizes == [4] * (len(index.training_indices) // 4)
    images = [image.tobytes() for step in steps for examples in step for image in examples.images]
    assert len(set(images)) == len(images)


def test_poster_index_excludes_oversized_posters_unless_they_have_roles(posters, tmp_path):
    assert not PosterIndex.from_directory(Location.parse(posters), 6).oversized_ids
    shutil.copytree(posters, tmp_path, dirs_exist_ok=True)
    for part in tmp_path.glob("posters/*.parquet"):
        pq.write_table(pq.read_table(part).drop_columns("ads"), part)
    index = PosterIndex.from_directory(Location.parse(tmp_path), 6)
    counts = np.array([max(map(len, row["layouts"])) for row in index.read_rows(np.arange(24))])
    assert 0 < len(index.oversized_ids) == (counts > 6).sum()
    assert counts[index.training_indices].max() <= 6


def test_train_gan_resumes_exactly_within_an_epoch(
    posters, index, finished_directory, tmp_path, monkeypatch
):
    run, train_step = make_tiny_run(posters, tmp_path, **WITH_MUON), Gan.train_step

    def fail_at_second_step(gan, batch, progress):
        if progress > 0.25:
            raise InterruptedError
        return train_step(gan, batch, progress)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Gan, "train_step", fail_at_second_step)
        train_gan(run, index, Replica(stream_in_process))
    assert run.read_history().step == 1
    train_gan(run, index, Replica(stream_in_process))
    actual, expected = (
        safetensors.torch.load_file(directory / "checkpoint.safetensors")
        for directory in (tmp_path, finished_directory)
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_train_gan_writes_epoch_summaries(finished_directory):
    events = (finished_directory / "tensorboard/events.out.tfevents.000002").read_bytes()
    assert b"losses/reconstruction" in events
    with Image.open(finished_directory / "samples/epoch-0002.jpg") as image:
        assert image.width > 500


def test_checkpoint_rejects_changed_settings(posters, finished_directory):
    run = make_tiny_run(posters, finished_directory, **WITH_MUON | {"epochs": 4})
    with pytest.raises(cgl.UsageError, match="epochs was 2, now 4"):
        run.latest_checkpoint.read_metadata()


def test_export_model_writes_the_last_good_checkpoint_after_a_collapse(posters, tmp_path):
    run = make_tiny_run(posters, tmp_path)
    networks = (*create_networks(run.spec, True), *create_content_networks(run.spec, True))
    expected_bias = networks[0].box_head.bias.tolist()
    record = {"problems": ["100% of the layouts are empty"], "validation": {"non_empty": 0}}
    run.last_good_checkpoint.save_state(networks, [], {"epoch": 1})
    torch.nn.init.zeros_(networks[0].box_head.bias)
    run.latest_checkpoint.save_state(networks, [], {"epochs": [record]})
    with pytest.raises(cgl.CglError, match=r"collapsed: 100% .* the model of epoch 1"):
        run.export_model(read_saliency("starter"))
    weights = read_network(tmp_path, "generator").decode_weights()
    assert weights["generator.box_head.bias"].tolist() == expected_bias


def test_train_rejects_a_directory_with_a_model(posters, tmp_path):
    manifest = (resolve_model_location("starter") / "generator.json").read_bytes()
    (tmp_path / "generator.json").write_bytes(manifest)
    with pytest.raises(cgl.UsageError, match="holds a model"):
        cgl.train(posters, tmp_path)


@pytest.mark.ray
def test_train_writes_no_model_after_a_non_finite_loss(posters, tmp_path):
    (tmp_path / "job.toml").write_text("[schedule]\ngenerator_rate = 1e30")
    options = ("--init", "starter", "--epochs", 5, "--config", tmp_path / "job.toml")
    result = run_cgl("train", posters, tmp_path / "model", *options)
    assert result.returncode == 1
    assert "A worker failed" not in result.stdout
    assert re.fullmatch(r"cgl: .* not finite.*No model was written.*\n", result.stderr)
    assert not (tmp_path / "model/generator.json").exists()


@pytest.mark.ray
def test_stream_examples_resumes_with_the_same_batches(index, monkeypatch, single_cpu_ray):
    monkeypatch.setattr(dataloader, "_SHUFFLE_BUFFER_BYTES", 4 * 4 * 64 * 64 * 4)
    loader = TrainingDataLoader(index, load_tiny_spec(epochs=3))
    actual = list(stream_examples(loader, loader.list_step_ranges(2), 2))
    expected = load_all_examples(loader)[2:]
    assert len(expected) > 10
    for actual_batch, expected_batch in zip(actual, expected, strict=True):
        for actual_array, expected_array in zip(actual_batch, expected_batch, strict=True):
            np.testing.assert_array_equal(actual_array, expected_array, strict=True)


@pytest.mark.ray
def test_train_restarts_two_workers_after_one_is_killed(
    posters, index, tmp_path, monkeypatch, single_cpu_ray
):
    run = make_tiny_run(posters, tmp_path, **TWO_EPOCHS | {"workers": 2, "batch_size": 11})
    marker_file, train_replica = tmp_path / "killed", trainer.train_replica

    def train_and_kill_once(run, index, thread_count):
        """Runs in each worker. Rank 1 dies before the last step."""
        train_step = GanTrainer.train_step

        def kill_once(self, batch, progress):
            if progress == 1 and torch.distributed.get_rank() == 1 and not marker_file.exists():
                marker_file.touch()
                signal.raise_signal(signal.SIGKILL)
            return train_step(self, batch, progress)

        GanTrainer.train_step = kill_once
        # Ray Data's loaders have their own test, and would add five processes.
        training_worker.stream_examples = lambda loader, ranges, **_: chain.from_iterable(
            map(loader.load_examples, ranges)
        )
        train_replica(run, index, thread_count)

    monkeypatch.setattr(trainer, "train_replica", train_and_kill_once)
    epochs, messages = [], []
    assert trainer.run_distributed_training(run, index, epochs.append, messages.append) is None
    assert messages[0] == "Saved step 1 of 4"
    [failure] = (message for message in messages if "failed" in message)
    assert failure.startswith("A worker failed; resuming from step 3: ")
    assert "died" in (tmp_path / "logs/errors.log").read_text()
    assert run.read_history() == (4, epochs)
    assert [epoch["epoch"] for epoch in epochs] == [1, 2]
    assert "discriminator" in epochs[-1]["losses"]
    digests = [epoch["replica_digests"] for epoch in epochs]
    assert all(first == second for first, second in digests)
    assert digests[0] != digests[1]
