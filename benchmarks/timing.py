"""Wall-clock time of functions, and time and peak memory of Python subprocesses."""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np


class ProcessUsage(NamedTuple):
    """`peak_gigabytes` is the resident set size of the largest process in the process tree."""

    seconds: float
    cpu_seconds: float
    peak_gigabytes: float


def measure_median_seconds(
    *actions: Callable[[], object], round_count: int, warmup_count: int = 1
) -> list[float]:
    """Return each action's median time. Rounds interleave, so that drift affects all equally."""
    seconds = np.zeros((warmup_count + round_count, len(actions)))
    for round_index, action_index in np.ndindex(seconds.shape):
        start_time = time.perf_counter()
        actions[action_index]()
        seconds[round_index, action_index] = time.perf_counter() - start_time
    return np.median(seconds[warmup_count:], axis=0).tolist()


def run_python(*arguments: object) -> str:
    """Run this interpreter with `arguments`, and return its stdout."""
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{command} exited with status {process.returncode}:\n{process.stderr}")
    return process.stdout


def measure_python(*arguments: object) -> ProcessUsage:
    """Run this interpreter with `arguments`, and return its resource usage."""
    # On Linux, a child's ru_maxrss starts at its parent's peak, so a small launcher is the parent.
    return ProcessUsage(*json.loads(run_python("-m", __name__, *arguments)))


def measure_cgl(*arguments: object) -> ProcessUsage:
    return measure_python("-m", "cgl", *arguments)


def _launch_and_report(arguments: list[str]) -> None:
    start_time = time.perf_counter()
    if status := subprocess.call([sys.executable, *arguments], stdout=sys.stderr):
        sys.exit(status)
    seconds = time.perf_counter() - start_time
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6]))


if __name__ == "__main__":
    _launch_and_report(sys.argv[1:])
