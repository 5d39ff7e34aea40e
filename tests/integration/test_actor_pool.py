import os
import re
import resource
import signal
from functools import partial

import boto3
import numpy as np
import psutil
import pyarrow as pa
import pytest
import ray

import cgl
from cgl import CglError
from cgl.distributed import actor_pool, cluster
from cgl.model_io.runners import OnnxRunner
from cgl.storage import Location
from tests.support.faults import read_run_tables
from tests.support.servers import start_s3_server

pytestmark = pytest.mark.ray


@pytest.fixture(scope="module", autouse=True)
def one_gpu():
    """A local Ray with a GPU that exists only in its resource counts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ray, "init", partial(ray.init, num_gpus=1))
        with cluster.connect_to_ray(None):
            yield


def run_stage(make_stage, row_count, directory, worker_count=1):
    rows = ({"number": number} for number in range(row_count))
    log_directory = Location.parse(directory)
    tables = actor_pool.map_rows(
        make_stage, rows, row_count, worker_count, log_directory=log_directory
    )
    return pa.concat_tables(tables).to_pylist()


def map_numbers(function, row_count, directory):
    """Call `function` on each number in a worker. Return the (reason, message) of each number."""

    # Local, so that Ray pickles it by value.
    class Stage:
        def __call__(self, block):
            for number in block["number"].to_pylist():
                function(number)
            return self.add_result(block, "ok", "")

        def build_error_output(self, block, error):
            return self.add_result(block, error.reason, error.message)

        def add_result(self, block, *result):
            return block.append_column("result", pa.array([result] * len(block)))

    rows = run_stage(Stage, row_count, directory)
    return [row["result"] for row in sorted(rows, key=lambda row: row["number"])]


@pytest.mark.parametrize("row_count", [12, 32], ids=["single actor", "Ray Data"])
def test_map_rows_isolates_failing_rows(tmp_path, row_count):
    results = map_numbers(lambda n: os._exit(1) if n == 5 else 1 / (n - 10), row_count, tmp_path)
    expected = [{5: "crashed", 10: "internal"}.get(number, "ok") for number in range(row_count)]
    assert [reason for reason, _ in results] == expected


@pytest.mark.s3
def test_map_rows_error_row_points_to_its_traceback_on_s3(tmp_path):
    url = "https://user:hunter2@shop.example/a.jpg?signature=hunter2"

    def look_up_url(number):
        return {}[url]

    with start_s3_server(tmp_path):
        boto3.resource("s3").create_bucket(Bucket="shop")
        [(reason, message)] = map_numbers(look_up_url, 1, "s3://shop/run")
        traceback_id, log_path = re.search(r"traceback (\w+) in (\S+)\)", message).groups()
        log = Location.parse(log_path).read_bytes().decode()
    assert (reason, log_path) == ("internal", "s3://shop/run/logs/errors.log")
    assert "in look_up_url" in log.partition(f"=== {traceback_id}")[2]
    assert "hunter2" not in log + message


def test_map_rows_logs_exception_that_a_retry_hides(tmp_path):
    errors = [KeyError("only once")]

    def raise_once(number):
        if errors:
            raise errors.pop()

    assert map_numbers(raise_once, 2, tmp_path) == [["ok", ""]] * 2
    assert "KeyError: 'only once'" in (tmp_path / "logs/errors.log").read_text()


def test_map_rows_names_exception_of_stage_constructor(tmp_path):
    with pytest.raises(CglError, match=r"ZeroDivisionError.*logs/errors\.log"):
        run_stage(lambda: 1 / 0, 1, tmp_path)
    assert "<lambda>" in (tmp_path / "logs/errors.log").read_text()


def test_map_rows_names_exhausted_memory(tmp_path):
    def allocate_memory(number):
        limit_bytes = psutil.Process().memory_info().vms + (1 << 30)
        resource.setrlimit(resource.RLIMIT_AS, (limit_bytes, resource.RLIM_INFINITY))
        np.empty(number << 31, np.uint8)

    first, second = map_numbers(allocate_memory, 2, tmp_path)
    assert (first[0], second[0]) == ("ok", "out_of_memory")
    assert second[1].startswith("a worker ran out of memory (`ulimit -v` is")


def test_map_rows_names_exhausted_file_descriptors(tmp_path):
    def leak_descriptors(number):
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        while True:
            os.open(os.devnull, os.O_RDONLY)

    with pytest.raises(CglError, match=r"a worker ran out of file descriptors \(the limit is 256"):
        map_numbers(leak_descriptors, 1, tmp_path)


@pytest.mark.parametrize(
    ("row_count", "requested_count", "gpu_count", "expected"),
    [
        (10_000, None, 0, (24, 4096, 0)),
        (10_000, None, 2, (24, 4096, 1 / 12)),
        (10_000, None, 1, (16, 4096, 1 / 16)),
        (10_000, 64, 1, (64, 64, 1 / 16)),
        (2, None, 2, (2, 2, 1)),
    ],
)
def test_plan_pool_divides_gpus_among_workers(
    monkeypatch, row_count, requested_count, gpu_count, expected
):
    monkeypatch.setattr(cluster, "count_cpus", lambda: 24)
    monkeypatch.setattr(cluster, "is_local", lambda: False)
    assert actor_pool.plan_pool(16 * row_count, requested_count, gpu_count, False) == expected


def test_generate_survives_a_killed_gpu_worker(messy_catalog, run, tmp_path, monkeypatch):
    def create_crashing_runner(stored, precision):
        runner, marker_file = OnnxRunner(stored), tmp_path / f"killed on {ray.get_gpu_ids()}"

        def run_network(*batches):
            if not marker_file.exists():
                marker_file.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return runner(*batches)

        return run_network

    monkeypatch.setattr("cgl.distributed.generation_job.create_cuda_runner", create_crashing_runner)
    cgl.generate(messy_catalog, tmp_path / "run", device="cuda")
    assert [path.name for path in tmp_path.glob("killed*")] == ["killed on [0]"]
    assert read_run_tables(tmp_path / "run") == read_run_tables(run)
