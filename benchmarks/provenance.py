"""Identifies the code and the machine of a benchmark run."""

import platform
import re
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.context import count_cores
from benchmarks.records import Provenance

_REPOSITORY = Path(__file__).parents[1]


def collect_provenance(scale: float) -> Provenance:
    date = datetime.now(UTC).date().isoformat()
    return Provenance(date, _get_commit(), _describe_hardware(), count_cores(), scale)


def _get_commit() -> str:
    """The suffix "-dirty" marks uncommitted changes to the measured code."""
    commit = _read_output("git", "rev-parse", "--short", "HEAD") or "unknown"
    paths = ("cgl", "benchmarks", ":!benchmarks/results")
    return commit + ("-dirty" if _read_output("git", "status", "--porcelain", *paths) else "")


def _describe_hardware() -> str:
    cpu_match = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    cpu_name = cpu_match[1] if cpu_match else platform.machine()
    gpu_names = _read_output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader")
    return ", ".join([cpu_name, *(gpu_names.splitlines() or ["no GPU"])])


def _read_output(*command: str) -> str:
    """Return a command's stdout, or "" if the program is missing or fails."""
    if not shutil.which(command[0]):
        return ""
    process = subprocess.run(command, cwd=_REPOSITORY, capture_output=True, text=True)
    return "" if process.returncode else process.stdout.strip()
