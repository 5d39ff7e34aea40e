"""A one-machine cluster: its sockets, its logging, and stopping a job on it."""

import ipaddress
import json
import logging
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from types import SimpleNamespace

import psutil
import pytest

import cgl
from cgl.distributed import cluster
from cgl.distributed.driver_state import override_environment
from cgl.model_io.model_store import read_network
from tests.support.helpers import ROOT, run_cgl

pytestmark = pytest.mark.ray

EPOCH_COUNT = 4


def list_listening_addresses(pid):
    addresses = []
    for process in (root := psutil.Process(pid), *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            connections = process.net_connections("tcp")
            addresses += [c.laddr.ip for c in connections if c.status == psutil.CONN_LISTEN]
    return addresses


@contextmanager
def start_training(arguments):
    command = [sys.executable, "-m", "cgl", *map(str, arguments)]
    # A shell's background jobs ignore SIGINT, and their children inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, preexec_fn=restore_sigint, **pipes) as process:
        try:
            assert any(line == "epoch 1\n" for line in process.stdout), process.stderr.read()
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def interrupt_training(posters, tmp_path_factory):
    """Stops a `cgl train` after its first epoch. Each worker count and signal runs once."""
    results = {}

    def interrupt(worker_count, signal_number):
        if (key := (worker_count, signal_number)) not in results:
            directory = tmp_path_factory.mktemp("interrupted")
            (directory / "job.toml").write_text("batch_size = 4\nschedule.generator_rate = 1e-5")
            arguments = ["train", posters, directory / "model", "--init", "starter"]
            arguments += ["--epochs", EPOCH_COUNT, "--config", directory / "job.toml"]
            with start_training([*arguments, "--workers", worker_count]) as process:
                addresses = list_listening_addresses(process.pid)
                process.send_signal(signal_number)
                _, stderr = process.communicate(timeout=120)
            results[key] = SimpleNamespace(
                arguments=arguments,
                model_directory=directory / "model",
                addresses=addresses,
                exit_status=process.returncode,
                stderr=stderr,
            )
        return results[key]

    return interrupt


INTERRUPTIONS = pytest.mark.parametrize(
    ("worker_count", "signal_number"), [(1, signal.SIGINT), (2, signal.SIGTERM)]
)


@INTERRUPTIONS
def test_train_listens_on_loopback_only(interrupt_training, worker_count, signal_number):
    addresses = interrupt_training(worker_count, signal_number).addresses
    assert addresses
    assert [ip for ip in addresses if not ipaddress.ip_address(ip).is_loopback] == []


@INTERRUPTIONS
def test_train_reports_a_signal(interrupt_training, worker_count, signal_number):
    result = interrupt_training(worker_count, signal_number)
    expected = "cgl: stopped. The last checkpoint is kept; the same command resumes.\n"
    assert (result.exit_status, result.stderr) == (128 + signal_number, expected)


def test_train_resumes_after_sigterm(interrupt_training, catalog):
    interrupted = interrupt_training(2, signal.SIGTERM)
    history_path = interrupted.model_directory / "training.json"
    [first_epoch, *_] = json.loads(history_path.read_text())["epochs"]
    result = run_cgl(*interrupted.arguments)
    assert result.returncode == 0 and "Resuming at step" in result.stdout, result.stderr
    epochs = json.loads(history_path.read_text())["epochs"]
    assert (epochs[0], len(epochs)) == (first_epoch, EPOCH_COUNT)
    # The last epoch ran in the resumed job, which has one worker.
    assert len(epochs[-1]["replica_digests"]) == 1
    assert "discriminator" in result.stdout
    trained = read_network(interrupted.model_directory, "generator")
    starter = read_network("starter", "generator")
    assert trained.weights != starter.weights
    assert set(trained.graph_weights) == set(starter.graph_weights)
    assert str(ROOT).encode() not in trained.graph
    assert len(cgl.Designer(interrupted.model_directory).design(catalog / "mug.jpg")) == 8


@pytest.fixture(scope="module")
def long_temp_directory(tmp_path_factory):
    """A local cluster that was started with this directory as TMPDIR."""
    directory = tmp_path_factory.mktemp("scratch") / ("é" * 60)
    directory.mkdir()
    with override_environment(TMPDIR=str(directory), RAY_TMPDIR=""), cluster.connect_to_ray(None):
        yield directory


def test_generate_works_with_a_long_tmpdir(long_temp_directory, catalog, tmp_path):
    assert cgl.generate(catalog / "mug.jpg", tmp_path, device="cpu").candidates == 8
    assert list(long_temp_directory.glob("ray/session_2*/logs/raylet.out"))


def test_wait_for_device_fails_at_once_without_a_local_gpu(long_temp_directory):
    required_count = cluster.count_gpus("cuda") + 1
    with pytest.raises(cgl.CglError, match=f"this machine has .* of {required_count} required"):
        cluster.wait_for_device("cuda", 600, required_count)


def test_connect_to_ray_leaves_host_logging_enabled(long_temp_directory, caplog):
    logging.getLogger("host").warning("from the host")
    assert caplog.messages == ["from the host"]
