"""Connecting to a Ray cluster, counting its resources, and waiting for its autoscaler."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import psutil
import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cgl.config.options import Device
from cgl.distributed import driver_state
from cgl.errors import CglError

logger = logging.getLogger(__name__)

_OBJECT_STORE_BYTES = 500 << 20
_POLL_SECONDS = 0.5
_DATA_THREAD_PREFIXES = ("iter_threaded", "StreamingExecutor", "ray-data")
_THREAD_JOIN_SECONDS = 2
_LOG_INTERVAL_SECONDS = 60


class ClusterTimeoutError(CglError):
    """The cluster did not provide the requested resources within `cluster_timeout`."""


@contextmanager
def connect_to_ray(
    address: str | None, object_store_bytes: int | None = _OBJECT_STORE_BYTES
) -> Iterator[None]:
    """Use the caller's Ray if it has one, else the cluster at `address`, else a new local one.

    Args:
        address: The cluster to join. It defaults to RAY_ADDRESS.
        object_store_bytes: The size of a local cluster's object store. With None, or with a GPU,
            whose batches pass through the store, Ray sizes it by the machine.
    """
    address = address or os.environ.get("RAY_ADDRESS")
    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.enter_context(driver_state.suppress_ray_logging())
            # Ray's C++ core prints a harmless error for every pool of actors (Ray issue 57733).
            level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
            stack.enter_context(driver_state.override_environment(RAY_BACKEND_LOG_LEVEL=level))
            options: dict[str, Any] = {"address": address}
            startup_check: AbstractContextManager[None] = nullcontext()
            if address in (None, "local"):
                # Imported here, so that joining a cluster depends on no private Ray API.
                from cgl.distributed import local_cluster

                startup_check = local_cluster.check_startup()
                stack.enter_context(local_cluster.isolate_local_ray())
                options = local_cluster.build_init_options(object_store_bytes)
            stack.callback(_shut_down_ray)
            with (
                startup_check,
                driver_state.discard_native_stderr(),
                driver_state.preserve_signal_handler(signal.SIGTERM),
            ):
                ray.init(**options, log_to_driver=False, configure_logging=False)
            driver_state.extend_logging_suppression()
            logger.info(
                "Connected to Ray (%s): %d nodes, %d CPUs, %d GPUs",
                *(address or "local", len(list_nodes()), count_cpus(), count_gpus("auto")),
            )
        yield


def _shut_down_ray() -> None:
    """Ray ends the process with status 1 if another thread calls it during `ray.shutdown`.

    Ray Data's daemon threads release their Ray objects after the last result has been read.
    """
    for thread in threading.enumerate():
        if thread.name.startswith(_DATA_THREAD_PREFIXES):
            thread.join(_THREAD_JOIN_SECONDS)
    ray.shutdown()


def is_local() -> bool:
    """Whether this process started the cluster, which then has one machine and no autoscaler.

    Ray reports neither the presence nor the limits of an autoscaler (Ray issue 63012), so any
    other cluster is assumed to have one.
    """
    return any(
        process.info == {"ppid": os.getpid(), "name": "raylet"}
        for process in psutil.process_iter(["ppid", "name"])
    )


def list_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def build_node_affinity(node_id: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node_id, soft=True)


def build_driver_affinity() -> NodeAffinitySchedulingStrategy:
    return build_node_affinity(ray.get_runtime_context().get_node_id())


def count_cpus() -> int:
    """The CPU count of the running nodes, and at least 1."""
    return max(1, _count_resource("CPU"))


def get_min_node_cpu_count() -> int:
    return int(
        min(filter(None, (node["Resources"].get("CPU") for node in list_nodes())), default=1)
    )


def count_gpus(device: Device) -> int:
    """The GPU count of the running nodes, or 0 if `device` is "cpu"."""
    return 0 if device == "cpu" else _count_resource("GPU")


def wait_for_device(device: Device, timeout_seconds: float, min_gpu_count: int = 1) -> int:
    """Wait until the cluster can start a job on `device`, and return the usable GPU count.

    Args:
        device: "auto" means "cuda" if the cluster has a GPU once it has a CPU, else "cpu".
        timeout_seconds: The limit of each wait for nodes.
        min_gpu_count: The GPUs that the job needs, if it runs on GPUs.
    """
    if device != "cuda":
        wait_for_resources({"CPU": 1}, timeout_seconds)
        if not count_gpus(device):
            return 0
    if (gpu_count := count_gpus(device)) < min_gpu_count and is_local():
        raise CglError(
            f"this machine has {gpu_count} of {min_gpu_count} required GPUs (device={device}). "
            "Use --device cpu, or the --address of a cluster"
        )
    wait_for_resources({"GPU": min_gpu_count, "CPU": 1}, timeout_seconds)
    return count_gpus(device)


def wait_for_resources(required: Mapping[str, int], timeout_seconds: float) -> None:
    """Submit `required` counts by resource name as demand, and wait until running nodes have them.

    Raises:
        ClusterTimeoutError: They are still missing after `timeout_seconds`.
    """
    if not (shortfall := _describe_shortfall(required)):
        return
    # Unlike `request_resources`, placement groups are per job and end with a killed driver.
    groups = [
        placement_group([{name: 1}]) for name, count in required.items() for _ in range(count)
    ]
    start_time = next_log_time = time.monotonic()
    try:
        while shortfall:
            elapsed_seconds = time.monotonic() - start_time
            if elapsed_seconds >= timeout_seconds:
                raise ClusterTimeoutError(
                    f"timed out after {timeout_seconds:g} s: the cluster has {shortfall}. Check "
                    "`ray status` and the autoscaler's node limits, or raise --cluster-timeout"
                )
            if time.monotonic() >= next_log_time:
                next_log_time += _LOG_INTERVAL_SECONDS
                logger.warning(
                    "Waiting up to %.0f s for the autoscaler: the cluster has %s.",
                    timeout_seconds - elapsed_seconds,
                    shortfall,
                )
            time.sleep(_POLL_SECONDS)
            shortfall = _describe_shortfall(required)
    finally:
        for group in groups:
            remove_placement_group(group)


def _describe_shortfall(required: Mapping[str, int]) -> str:
    """As in "0 of 2 required GPUs". Empty if the running nodes have all of `required`."""
    return " and ".join(
        f"{actual} of {count} required {name}s"
        for name, count in required.items()
        if (actual := _count_resource(name)) < count
    )


def _count_resource(name: str) -> int:
    return int(sum(node["Resources"].get(name, 0) for node in list_nodes()))


def get_error_summary(error: BaseException) -> str:
    """Return the last line of a remote traceback, which names the cause."""
    return str(error).strip().rpartition("\n")[2]
