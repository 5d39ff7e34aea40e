"""Jobs on one cluster with Ray's real autoscaler, whose fake provider starts nodes as processes.

The head has no CPU. The GPUs are only counted: they have no CUDA device.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pytest
import ray
import torch

import cgl
from cgl.distributed import cluster
from cgl.distributed.actor_pool import map_rows
from cgl.distributed.local_cluster import isolate_local_ray
from cgl.storage import Location
from tests.support.helpers import TINY_TRAINING, read_rows
from tests.support.servers import find_free_port
from tests.support.waiting import wait_until

HEAD_NODE_ID = "f" * 51 + "00000"
MAX_NODE_COUNT = 2
OBJECT_STORE_BYTES = 100 << 20
TIMEOUT_SECONDS = 180
COMMAND_STAGES = (
    "initialization",
    "setup",
    "head_setup",
    "worker_setup",
    "head_start_ray",
    "worker_start_ray",
)

pytestmark = pytest.mark.ray
requires_no_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="expects CUDA to fail")


def build_autoscaling_config(address):
    resources = {"CPU": 1, "GPU": 1, "object_store_memory": OBJECT_STORE_BYTES}
    return {
        # An external provider has no defaults.
        **{f"{stage}_commands": [] for stage in COMMAND_STAGES},
        "auth": {},
        "docker": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        "upscaling_speed": 1.0,
        "cluster_name": "test",
        "max_workers": MAX_NODE_COUNT,
        "idle_timeout_minutes": 60,
        "provider": {
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
            "head_node_id": HEAD_NODE_ID,
            "gcs_address": address,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "gpu": {"resources": resources, "node_config": {}, "max_workers": MAX_NODE_COUNT},
        },
    }


@pytest.fixture(scope="module")
def head_process(tmp_path_factory):
    port = find_free_port()
    address = f"127.0.0.1:{port}"
    config_path = tmp_path_factory.mktemp("autoscaler") / "config.yaml"
    config_path.write_text(json.dumps(build_autoscaling_config(address)))
    command = [
        *(Path(sys.executable).with_name("ray"), "start", "--head", "--block", f"--port={port}"),
        *("--num-cpus=0", "--num-gpus=0", "--include-dashboard=false"),
        f"--ray-client-server-port={find_free_port()}",
        f"--object-store-memory={OBJECT_STORE_BYTES}",
        f"--autoscaling-config={config_path}",
    ]
    with isolate_local_ray():
        environment = os.environ | {
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "1",
            "RAY_CLOUD_INSTANCE_ID": HEAD_NODE_ID,
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_NODE_ID,
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        }
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as head:
            try:
                assert any("Ray runtime started" in line for line in head.stdout)
                with cluster.connect_to_ray(address):
                    yield psutil.Process(head.pid)
            finally:
                kill_processes([*psutil.Process(head.pid).children(recursive=True), head])


def kill_processes(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def empty_cluster(head_process):
    scale_to_zero(head_process)


def scale_to_zero(head_process):
    def stop_worker_nodes():
        sockets = {
            f"--raylet_socket_name={node['RayletSocketName']}"
            for node in cluster.list_nodes()
            if node["NodeID"] != HEAD_NODE_ID
        }
        for process in head_process.children(recursive=True):
            with suppress(psutil.Error):
                if sockets.intersection(process.cmdline()):
                    process.terminate()
        return not sockets

    wait_until(stop_worker_nodes)


@requires_no_cuda
def test_generate_starts_a_gpu_node_from_zero(empty_cluster, catalog, tmp_path):
    with pytest.raises(cgl.CglError, match="PyTorch finds no GPU"):
        cgl.generate(catalog / "mug.jpg", tmp_path, device="cuda", cluster_timeout=TIMEOUT_SECONDS)
    assert cluster.count_gpus("cuda") == 1
    assert read_rows(tmp_path / "errors") == []


def test_map_rows_grows_the_cluster_to_its_limit(empty_cluster, tmp_path):
    class NodeRecorder:
        def __call__(self, block):
            node_id = ray.get_runtime_context().get_node_id()
            (tmp_path / node_id).touch()
            # The pool stays busy until it runs on every node.
            wait_until(lambda: len(list(tmp_path.iterdir())) == MAX_NODE_COUNT)
            return pa.table({"worker": [f"{node_id} {len(ray.get_gpu_ids())}"] * len(block)})

    assert cluster.wait_for_device("cuda", TIMEOUT_SECONDS) == 1
    rows, directory = ({"n": n} for n in range(128)), Location.parse(tmp_path)
    table = pa.concat_tables(map_rows(NodeRecorder, rows, 128, None, 1, log_directory=directory))
    expected = {f"{path.name} 1" for path in tmp_path.iterdir()}
    assert (len(table), set(table["worker"].to_pylist())) == (128, expected)


@requires_no_cuda
def test_train_starts_a_gpu_node_for_each_worker_from_zero(posters, empty_cluster, tmp_path):
    options = {"workers": 2, "device": "cuda", "cluster_timeout": TIMEOUT_SECONDS}
    with pytest.raises(cgl.CglError, match=r"(?i)training failed: .*nccl"):
        cgl.train(posters, tmp_path, **options, **TINY_TRAINING)
    assert "Traceback" in (tmp_path / "logs/errors.log").read_text()
    assert cluster.count_gpus("cuda") == 2


def test_train_times_out_when_workers_exceed_the_gpu_limit(head_process, posters, tmp_path):
    with pytest.raises(cgl.CglError, match=r"timed out after 1 s.* of 3 required GPUs"):
        cgl.train(posters, tmp_path, workers=3, device="cuda", cluster_timeout=1, **TINY_TRAINING)


# Last, because the autoscaler may start a node for the demand that this test withdraws.
def test_generate_preserves_the_run_on_cluster_timeout(
    head_process, empty_cluster, catalog, tmp_path, caplog
):
    run_directory = tmp_path / "run"
    summary = cgl.generate(catalog / "mug.jpg", run_directory, device="cpu")
    assert summary.candidates == 8
    scale_to_zero(head_process)
    expected = {path: path.read_bytes() for path in run_directory.glob("*/*.parquet")}
    with pytest.raises(cgl.CglError, match=r"timed out after 0\.01 s.* 0 of 1 required GPUs"):
        cgl.generate(catalog, run_directory, device="cuda", overwrite=True, cluster_timeout=0.01)
    assert {path: path.read_bytes() for path in expected} == expected != {}
    assert "for the autoscaler: the cluster has 0 of 1 required GPUs" in caplog.text
    assert {group["state"] for group in ray.util.placement_group_table().values()} == {"REMOVED"}
