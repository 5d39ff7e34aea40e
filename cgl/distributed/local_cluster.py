"""A one-machine Ray cluster that stays on loopback. No other module uses private Ray APIs."""

import logging
import os
import resource
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray._private import ray_constants, utils, worker
from ray._private.accelerators import NvidiaGPUAcceleratorManager
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from cgl.distributed.driver_state import override_environment
from cgl.errors import CglError

logger = logging.getLogger(__name__)

_LOCAL_ENVIRONMENT = {
    # Otherwise Ray finds its address by connecting to a public resolver, and listens there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_USAGE_DISABLED": "1",
    # Ray's workers would otherwise starve beside any other busy program.
    "RAY_worker_niceness": "0",
}
_BOOTSTRAP_FILENAME = "ray_bootstrap_config.yaml"
# The limit of an AF_UNIX path on macOS. Linux allows 107 bytes.
_MAX_SOCKET_PATH_BYTES = 103
_LONGEST_SOCKET_PATH = "ray/session_2000-01-01_00-00-00_000000_4194304/sockets/plasma_store.1"
# Below these limits, Ray's processes crash or time out without naming the cause.
_MIN_FILE_DESCRIPTORS = 256
_MIN_ADDRESS_SPACE_BYTES = 2 << 30


@contextmanager
def check_startup() -> Iterator[None]:
    """Raise CglError if an rlimit is too low for Ray, or if Ray fails to start in this context."""
    # Ray raises the soft limit to the hard one.
    _, descriptor_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= descriptor_limit < _MIN_FILE_DESCRIPTORS:
        raise CglError(
            f"too few file descriptors to start Ray: the limit is {descriptor_limit}; "
            f"raise it to at least {_MIN_FILE_DESCRIPTORS} with `ulimit -n`"
        )
    limit_bytes, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit_bytes == resource.RLIM_INFINITY:
        with _translate_startup_errors():
            yield
        return
    advice = (
        f"`ulimit -v` is {limit_bytes >> 20:,} MiB, and Ray reserves far more virtual memory than "
        "it uses; limit memory with a container or cgroup instead"
    )
    if limit_bytes <= _MIN_ADDRESS_SPACE_BYTES:
        raise CglError(f"not enough memory to start Ray: {advice}")
    # A native abort cannot be caught, so this may be the only message.
    logger.warning("Ray may run out of memory: %s.", advice)
    try:
        yield
    except Exception as error:
        raise CglError(f"Ray failed to start, probably out of memory: {advice}") from error


@contextmanager
def _translate_startup_errors() -> Iterator[None]:
    """Raise CglError for any failure of `ray.init`, whose startup timeout is a plain Exception."""
    try:
        yield
    except Exception as error:
        summary = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise CglError(
            f"the local Ray cluster failed to start: {summary}. If the machine is overloaded, run "
            "the same command again when it has free CPUs and memory"
        ) from error


def build_init_options(object_store_bytes: int | None) -> dict[str, Any]:
    """The arguments of `ray.init`. With a GPU, Ray sizes the object store by the machine."""
    has_gpu = NvidiaGPUAcceleratorManager.get_current_node_num_accelerators() > 0
    return {
        "address": "local",
        "num_cpus": _count_usable_cpus(),
        "object_store_memory": None if has_gpu else object_store_bytes,
        "include_dashboard": False,
    }


@contextmanager
def isolate_local_ray() -> Iterator[None]:
    """A Ray cluster that is started in this context contacts no outside address."""
    # With a token of its own, Ray neither writes one to disk nor says so.
    token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
    with (
        _create_home_directory() as home_directory,
        _shorten_temp_directory() as temp_directory,
        override_environment(
            **_LOCAL_ENVIRONMENT,
            HOME=home_directory,
            RAY_TMPDIR=temp_directory,
            RAY_AUTH_TOKEN=token,
        ),
        # Ray read RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER when it was imported.
        _override_attribute(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Ray prints every task retry, even with log_to_driver=False.
        _override_attribute(worker, "_worker_logs_enabled", False),
    ):
        token_loader = AuthenticationTokenLoader.instance()
        token_loader.reset_cache()
        try:
            yield
        finally:
            token_loader.reset_cache()


def _count_usable_cpus() -> int:
    """Ray detects a container's CPU quota, but not the process's CPU affinity."""
    return max(1, min(os.process_cpu_count() or 1, int(utils.get_num_cpus())))


@contextmanager
def _create_home_directory() -> Iterator[str]:
    """Ray queries cloud metadata addresses unless HOME contains a bootstrap file.

    This directory has one, and symlinks to the credentials and caches of the real HOME.
    """
    with tempfile.TemporaryDirectory(prefix="cgl-home-") as home_directory:
        for entry in Path.home().glob("*"):
            if entry.name != _BOOTSTRAP_FILENAME:
                Path(home_directory, entry.name).symlink_to(entry)
        Path(home_directory, _BOOTSTRAP_FILENAME).write_text("{}")
        yield home_directory


@contextmanager
def _shorten_temp_directory() -> Iterator[str]:
    """A value of RAY_TMPDIR under which Ray's socket paths fit the AF_UNIX limit.

    A long directory is reached through a symlink, so logs and spilled objects still go there.
    """
    directory = Path(os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp").absolute()
    if len(os.fsencode(directory / _LONGEST_SOCKET_PATH)) <= _MAX_SOCKET_PATH_BYTES:
        yield str(directory)
        return
    (directory / "ray").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="cgl-", dir="/tmp") as short_directory:
        Path(short_directory, "ray").symlink_to(directory / "ray")
        yield short_directory


@contextmanager
def _override_attribute(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
