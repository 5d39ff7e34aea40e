"""Two Ray nodes that share no directory and no network namespace, with all files in S3.

It requires root, and a private network namespace in which to create the nodes' bridge.
"""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import psutil

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.result import BenchmarkResult, Target
from benchmarks.timing import run_python
from cgl.datasets.sample_catalog import write_sample_catalog
from cgl.storage import Location
from tests.support.servers import start_s3_server

BRIDGE_IP, HEAD_IP, WORKER_IP = (f"10.77.0.{host}" for host in (1, 2, 3))
SUBMIT_ARGUMENTS = ["-m", "cgl", "submit", "--address", f"http://{HEAD_IP}:8265", "--"]
EPOCH_COUNT = 5
TRAINING_CONFIG = f"""
epochs = {EPOCH_COUNT}
batch_size = 8
checkpoint_seconds = 1
[schedule]
adversarial_from = 0.2
"""
PHOTOS, POSTERS, DATA, MODEL, RUN = (
    f"s3://team/{name}" for name in ("photos", "posters", "data", "model", "run")
)
_WORKER_FAILURE_MESSAGE = "A worker failed"


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    scratch = context.scratch_directory
    _run_shell(
        f"ip link add nodes type bridge; ip addr add {BRIDGE_IP}/24 dev nodes; ip link set nodes up"
    )
    search_path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    os.environ.update(RAY_AUTH_TOKEN=secrets.token_hex(32), PATH=search_path)
    with ExitStack() as stack:
        stack.enter_context(start_s3_server(scratch, BRIDGE_IP))
        boto3.client("s3").create_bucket(Bucket="team")
        write_sample_catalog(Location.parse(PHOTOS))
        cgl.synth(PHOTOS, POSTERS, count=64, draw=True)
        stack.enter_context(_start_node(HEAD_IP, "--head --dashboard-host=0.0.0.0"))
        stack.enter_context(_start_node(WORKER_IP, f"--address={HEAD_IP}:6379"))

        command = [sys.executable, *SUBMIT_ARGUMENTS, "generate", PHOTOS, str(scratch / "run")]
        yield BenchmarkResult(
            "Two nodes: exit status for an output directory that the nodes cannot see",
            subprocess.run(command, capture_output=True).returncode,
            Target(2, 2),
        )
        _submit_job("prepare", POSTERS, DATA)
        (config := scratch / "job.toml").write_text(TRAINING_CONFIG)
        yield from _measure_recovery(
            ["train", DATA, MODEL, "--init", "starter", "--workers", "2", "--config", str(config)]
        )
        _submit_job("generate", PHOTOS, RUN, "--model", MODEL)

        epochs = json.loads(Location.parse(f"{MODEL}/training.json").read_bytes())["epochs"]
        digest_pairs = [epoch["replica_digests"] for epoch in epochs]
        yield BenchmarkResult("Two nodes: epochs completed", len(epochs), Target(EPOCH_COUNT))
        yield BenchmarkResult(
            "Two nodes: epochs after which the ranks' parameters differ",
            sum(first != second for first, second in digest_pairs),
            Target(0, 0),
        )
        yield BenchmarkResult(
            "Two nodes: candidates from the trained model",
            cgl.evaluate(RUN)["candidates"],
            Target(min_value=48),
        )


def _measure_recovery(train_arguments: list[str]) -> Iterator[BenchmarkResult]:
    """Kill a training worker and then the driver, and submit the same command again."""
    saved_step, log = 0, ""
    command = [sys.executable, *SUBMIT_ARGUMENTS, *train_arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        for line in job.stdout or ():
            log += line
            if saved_match := re.match(r"Saved step (\d+)", line):
                saved_step = int(saved_match[1])
            if line == "epoch 1\n":
                workers = _find_child_processes("ray::RayTrainWorker")
                yield BenchmarkResult(
                    "Two nodes: network namespaces with a training worker",
                    len({os.readlink(f"/proc/{worker.pid}/ns/net") for worker in workers}),
                    Target(min_value=2),
                )
                workers[-1].kill()
            if saved_match and _WORKER_FAILURE_MESSAGE in log:
                for driver in _find_child_processes("-u -m cgl train"):
                    driver.kill()
    yield BenchmarkResult(
        "Two nodes: restarts after a worker kill",
        log.count(_WORKER_FAILURE_MESSAGE),
        Target(min_value=1),
    )
    yield BenchmarkResult(
        "Two nodes: exit status after a driver kill", job.returncode, Target(1, 1)
    )
    resume_match = re.search(r"Resuming at step (\d+)", _submit_job(*train_arguments))
    resumed_step = int(resume_match[1]) if resume_match else 0
    yield BenchmarkResult(
        "Two nodes: saved steps lost after a worker kill and a driver kill",
        max(saved_step - resumed_step, 0),
        Target(0, 0),
    )


def _find_child_processes(command_substring: str) -> list[psutil.Process]:
    matches = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if command_substring in " ".join(process.cmdline()):
                matches.append(process)
    return matches


def _submit_job(*arguments: str) -> str:
    return run_python(*SUBMIT_ARGUMENTS, *arguments)


def _run_shell(script: str) -> None:
    subprocess.run(["bash", "-ec", script], check=True)


@contextmanager
def _start_node(ip_address: str, ray_options: str) -> Iterator[None]:
    interface = f"node{ip_address[-1]}"
    script = f"""read ready; ip link set lo up; ip addr add {ip_address}/24 dev {interface}
        ip link set {interface} up; mount -t tmpfs none /tmp; mount -t tmpfs none /dev/shm
        export HOME=/tmp; cd; echo {{}} > ray_bootstrap_config.yaml; hostname {ip_address}
        exec ray start {ray_options} --node-ip-address={ip_address} --num-cpus=1 --block \\
            --object-store-memory=400000000"""
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": interface,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
    }
    command = ["unshare", "--net", "--mount", "--uts", "bash", "-ec", script]
    with subprocess.Popen(
        command, env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as node:
        try:
            while os.readlink(f"/proc/{node.pid}/ns/net") == os.readlink("/proc/self/ns/net"):
                time.sleep(0.05)
            _run_shell(
                f"ip link add to{interface} type veth peer name {interface} netns {node.pid}; "
                f"ip link set to{interface} master nodes up"
            )
            print(file=node.stdin, flush=True)
            if not any("Ray runtime started" in line for line in node.stdout or ()):
                raise RuntimeError(f"the Ray node at {ip_address} did not start")
            yield
        finally:
            for process in [*psutil.Process(node.pid).children(recursive=True), node]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
