"""Running a command through the Ray Jobs API. Ray's client finds the token by itself."""

import asyncio
import logging
import shlex
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from cgl.distributed import cluster, shared_storage
from cgl.distributed.driver_state import suppress_ray_logging
from cgl.errors import CglError, UsageError
from cgl.storage import Location

logger = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 1
_RECONNECT_TIMEOUT_SECONDS = 120


@dataclass
class Job:
    """`files` are uploaded to the job's working directory, by their relative names."""

    arguments: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    inputs: list[Location] = field(default_factory=list)
    outputs: list[Location] = field(default_factory=list)


@dataclass(frozen=True)
class Submission:
    job_id: str
    exit_status: int | None
    """None if the call did not wait."""


def run_job(address: str, job: Job, wait: bool, show: Callable[[str], None]) -> Submission:
    """Check the paths of `job` on the cluster at the dashboard URL `address`, and submit it.

    Args:
        wait: Whether to stream the log until the job ends.
        show: Receives status messages and the log.
    """
    parts = urlsplit(address)
    if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
        raise UsageError(
            "--address is the dashboard's plain URL, such as http://127.0.0.1:8265; "
            "a token goes in RAY_AUTH_TOKEN"
        )
    with suppress_ray_logging():
        try:
            client = JobSubmissionClient(address.rstrip("/"))
            _check_paths(client, job)
            job_id = _submit_module(client, "cgl", job.arguments, job.files)
            show(f"Submitted {job_id}. It runs until it ends, or `ray job stop {job_id}`.\n")
            return Submission(job_id, _stream_log(client, job_id, show) if wait else None)
        except AuthenticationError:
            raise CglError(
                f"{address} needs its token in RAY_AUTH_TOKEN, and that is missing or wrong. "
                "For a cluster without one, set RAY_AUTH_MODE=disabled"
            ) from None
        except (OSError, RuntimeError) as error:
            raise CglError(
                f"no response from the Ray Jobs API: {cluster.get_error_summary(error)}"
            ) from error


def _check_paths(client: JobSubmissionClient, job: Job) -> None:
    with shared_storage.create_probe_files(job.inputs, job.outputs) as paths:
        if not paths:
            return
        logger.info("Checking that every node sees %s", ", ".join(paths))
        job_id = _submit_module(client, shared_storage.__name__, list(paths.values()), {})
        status = _wait_for_exit(client, job_id)
    log = client.get_job_logs(job_id)
    if status:
        raise CglError(f"the cluster cannot run cgl: {cluster.get_error_summary(Exception(log))}")
    lines = set(log.splitlines())
    if missing_paths := [
        name for name, path in paths.items() if shared_storage.MISSING_PATH_PREFIX + path in lines
    ]:
        raise shared_storage.make_path_error(missing_paths)


def _submit_module(
    client: JobSubmissionClient, module: str, arguments: Sequence[str], files: Mapping[str, bytes]
) -> str:
    """Anyone who can list jobs can read all that is sent here, so it contains no credential."""
    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            Location.parse(Path(directory, name)).write_bytes(content)
        return client.submit_job(
            entrypoint=shlex.join(["python", "-u", "-m", module, *arguments]),
            submission_id=f"cgl-{uuid.uuid4().hex[:12]}",
            runtime_env={"working_dir": directory} if files else None,
        )


def _stream_log(client: JobSubmissionClient, job_id: str, show: Callable[[str], None]) -> int:
    printed_length = 0

    async def print_log() -> None:
        nonlocal printed_length
        async for text in client.tail_job_logs(job_id):
            show(text)
            printed_length += len(text)

    try:
        asyncio.run(print_log())
    except aiohttp.ClientError, OSError, RuntimeError:
        show("Lost the log stream; the rest follows when the job ends.\n")
    status = _wait_for_exit(client, job_id)
    show(client.get_job_logs(job_id)[printed_length:])
    return status


def _wait_for_exit(client: JobSubmissionClient, job_id: str) -> int:
    """Return the job's exit status. A brief loss of the connection does not end the wait."""
    last_response_time = time.monotonic()
    while True:
        try:
            info = client.get_job_info(job_id)
            if info.status.is_terminal():
                failure_status = 2 if info.driver_exit_code == 2 else 1
                return 0 if info.status is JobStatus.SUCCEEDED else failure_status
            last_response_time = time.monotonic()
        except OSError:
            if time.monotonic() - last_response_time > _RECONNECT_TIMEOUT_SECONDS:
                raise
        time.sleep(_POLL_INTERVAL_SECONDS)
