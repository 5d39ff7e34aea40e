"""A seeded fault run. The tests run a short one, and the benchmarks a long one."""

import os
import random
import subprocess
import sys
import time
from contextlib import suppress

import boto3
import psutil
import pyarrow as pa
from PIL import Image

import cgl
from cgl.storage import Location
from cgl.storage.parquet import list_parts, read_parts
from tests.support.helpers import disable_ray, encode_image
from tests.support.servers import start_flaky_proxy, start_s3_server
from tests.support.waiting import wait_until

CANDIDATES = Location.parse("s3://faults/actual/candidates")
# Shorter waits for a killed driver's lease to expire, and for Ray to notice a killed node.
PROGRAM = """
import os
from cgl.cli.main import main
from cgl.storage import lease
lease._RENEWAL_SECONDS, lease._EXPIRY_SECONDS = 1, 2
os.environ["RAY_health_check_period_ms"] = "500"
main()
"""


def read_run_tables(run):
    tables = (
        pa.concat_tables(read_parts(Location.parse(run) / name))
        for name in ("candidates", "errors")
    )
    return [
        sorted(t.to_pylist(), key=lambda row: (row["image_id"], row.get("rank"))) for t in tables
    ]


def run_with_faults(data_directory, photos, image_count, kill_targets, outage_seconds, seed=0):
    """Return the tables of a run without faults and with them, and the injected faults."""
    rng, injected_faults = random.Random(seed), []
    thumbnails = [
        encode_image(Image.open(photo).convert("RGB").reduce(4), "JPEG") for photo in photos
    ]
    with start_s3_server(data_directory) as port, start_flaky_proxy(port, throttled=0.03) as proxy:
        bucket = boto3.resource("s3").create_bucket(Bucket="faults")
        for index in range(image_count):
            photo = thumbnails[index % len(thumbnails)]
            bucket.put_object(Key=f"photos/{index}.jpg", Body=photo if index % 50 else photo[:700])
        with disable_ray():
            cgl.generate("s3://faults/photos", "s3://faults/expected")
        environment = os.environ | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy.server_port}"}
        command = [sys.executable, "-c", PROGRAM, "generate", "s3://faults/photos"]
        command.append("s3://faults/actual")

        def start_job():
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            return subprocess.Popen(command, env=environment, text=True, **pipes)

        pending, job = [*kill_targets, "outage"], None
        rng.shuffle(pending)
        while pending:
            if job is None or job.poll() is not None:
                job = start_job()
            if not _wait_for_commit(job):
                # The job finished early. Deleting parts leaves work for the pending faults.
                for part in list_parts(CANDIDATES)[::2] if job.returncode == 0 else ():
                    part.delete()
                continue
            time.sleep(rng.uniform(0, 0.3))
            if pending[-1] == "outage":
                proxy.down_until = time.monotonic() + outage_seconds
                time.sleep(outage_seconds)
            elif not _kill_target(job, pending[-1]):
                continue
            injected_faults.append(pending.pop())
        job = job if job.poll() is None else start_job()
        output, _ = job.communicate()
        assert job.returncode == 0, output
        return (
            read_run_tables("s3://faults/expected"),
            read_run_tables("s3://faults/actual"),
            injected_faults,
        )


def _find_child_processes(job, name_part):
    children = []
    with suppress(psutil.Error):
        for child in psutil.Process(job.pid).children(recursive=True):
            with suppress(psutil.Error):
                children += (
                    [child]
                    if name_part in child.name() and child.status() != psutil.STATUS_ZOMBIE
                    else []
                )
    return children


def _wait_for_commit(job):
    """Wait until a worker of `job` has added a part. Return False if the job has ended."""
    wait_until(lambda: job.poll() is not None or _find_child_processes(job, "MapWorker"))
    parts = list_parts(CANDIDATES)
    wait_until(lambda: job.poll() is not None or list_parts(CANDIDATES) != parts)
    return job.poll() is None


def _kill_target(job, target_type):
    """Kill `job` or one of its descendants. Return False if the target is not running."""
    descendants = _find_child_processes(job, "")
    targets = {
        "actor": _find_child_processes(job, "MapWorker")[:1],
        "node": _find_child_processes(job, "raylet"),
    }.get(target_type)
    if targets == [] or job.poll() is not None:
        return False
    for process in targets or [job]:
        process.kill()
    if target_type != "actor":
        job.communicate(timeout=180)
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
    return True
