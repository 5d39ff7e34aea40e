import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import cgl
from cgl.runs.schema import candidate_from_row, candidate_to_row
from tests.support.helpers import ROOT, read_rows, run_cgl


def test_generate_matches_designer_exactly(run, messy_catalog, designer):
    stored = read_rows(run / "candidates")
    ids = list(dict.fromkeys(row["image_id"] for row in stored))
    assert len(ids) == 40 and "deep/er/=café #1 100%.PNG" in ids
    assert [(row["source"], candidate_from_row(row)) for row in stored] == [
        (str(messy_catalog / image_id), candidate)
        for image_id in ids
        for candidate in designer.design(messy_catalog / image_id)
    ]


def test_generate_writes_documented_column_types(run):
    types = {field.name: str(field.type) for field in pq.read_table(run / "candidates").schema}
    assert types["photo"] == "struct<left: int32, top: int32, width: int32, height: int32>"
    assert types["elements"] == (
        "list<element: struct<kind: string, role: string, left: int32, top: int32, "
        "width: int32, height: int32, pinned: bool>>"
    )
    assert [types[name] for name in ("width", "height", "rank")] == ["int32"] * 3


def test_generate_writes_error_rows_for_invalid_images(run):
    errors = {row["image_id"]: (row["reason"], row["width"]) for row in read_rows(run / "errors")}
    assert errors == {"cut.jpg": ("broken", None), "empty.webp": ("empty", None)}


def test_generate_stores_row_counts_in_the_manifest(run):
    manifest = json.loads((run / "run.json").read_text())
    names = ("images", "failed_images", "skipped_files", "candidates", "errors")
    assert [manifest["counts"][name] for name in names] == [42, 2, 2, 320, 2]
    expected = {"canvases": 42, "in_candidates": 40, "in_errors": 2, "balanced": True}
    assert manifest["books"] == expected
    assert (manifest["format_version"], len(manifest["model_digest"])) == (2, 64)


def test_generate_prints_one_progress_bar_with_a_short_summary(job):
    _, result = job
    assert "320 candidates; 40 of 42 images" in result.stdout
    assert len(result.stdout.splitlines()) == 3
    assert all("/42 [" in line for line in result.stderr.splitlines() if line)


@pytest.fixture(scope="module")
def one_core_job(catalog, tmp_path_factory):
    """The directory and result of a job with a config file, on one core and under any strace."""
    directory = tmp_path_factory.mktemp("one-core")
    photos = shutil.copytree(catalog, directory / "photos")
    (photos / "bad.jpg").write_text("no")
    (directory / "job.toml").write_text('size = ["300x250", "728x90"]\ncandidates = 5\nraw = true')
    prefix = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    if shutil.which("strace"):
        prefix += ["strace", "-f", "--seccomp-bpf", "-o", directory / "calls"]
        prefix += ["-e", "trace=connect,sendto,sendmsg"]
    arguments = (photos, directory / "run", "--config", directory / "job.toml", "--candidates", 2)
    environment = {"HOME": str(directory), "PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}
    return directory, run_cgl("generate", *arguments, prefix=prefix, env=environment)


@pytest.mark.ray
def test_generate_applies_a_config_file_on_one_core(one_core_job, designer):
    directory, result = one_core_job
    assert result.returncode == 1 and "1 of 7 images failed" in result.stderr
    stored = read_rows(directory / "run/candidates")
    assert len(stored) == 6 * 2 * 2
    expected = designer.design(stored[2]["source"], size=(728, 90), candidates=2, raw=True)[0]
    assert stored[2].items() >= candidate_to_row(expected).items()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.ray
def test_generate_connects_only_to_loopback(one_core_job):
    log = (one_core_job[0] / "calls").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', log))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    # A resolver on loopback would hide a look-up of an outside name.
    assert "htons(53)" not in log


@pytest.mark.ray
def test_generate_preserves_the_environment_across_two_jobs(catalog, tmp_path):
    before = dict(os.environ)
    for candidates in (3, 2):
        summary = cgl.generate(catalog / "mug.jpg", tmp_path, candidates=candidates, overwrite=True)
        assert summary.candidates == len(read_rows(tmp_path / "candidates")) == candidates
    assert (os.environ["HOME"], os.environ.get("RAY_AUTH_TOKEN")) == (
        before["HOME"],
        before.get("RAY_AUTH_TOKEN"),
    )


@pytest.mark.ray
def test_generate_finishes_when_most_cluster_cpus_are_reserved(messy_catalog, tmp_path):
    program = f"""
import ray, cgl
from ray.util.placement_group import placement_group
from cgl.distributed.local_cluster import isolate_local_ray
with isolate_local_ray():
    lazy = {{"enable_worker_prestart": False}}
    ray.init("local", num_cpus=64, include_dashboard=False, _system_config=lazy)
    assert placement_group([{{"CPU": 63}}]).wait(60)
    summary = cgl.generate({str(messy_catalog)!r}, {str(tmp_path)!r})
    print("made", summary.candidates, ray.is_initialized())
    ray.shutdown()
"""
    assert "made 320 True" in subprocess.check_output(
        [sys.executable, "-c", program], text=True, timeout=300
    )


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.ray
def test_generate_leaves_a_readable_unfinished_run_after_a_signal(catalog, tmp_path, signal_number):
    photos, run = tmp_path / "photos", tmp_path / "run"
    photos.mkdir()
    for index in range(2000):
        (photos / f"{index}.jpg").symlink_to(catalog / "mug.jpg")
    command = [sys.executable, "-m", "cgl", "generate", photos, run]
    # A shell's background jobs ignore Ctrl-C, and their children inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=restore_sigint,
    ) as process:
        part = run / "candidates/part-000000.parquet"
        while process.poll() is None and not (part.exists() and pq.read_metadata(part).num_rows):
            time.sleep(0.2)
        process.send_signal(signal_number)
        stdout, stderr = process.communicate(timeout=90)
    assert process.returncode == 128 + signal_number and not stdout
    [message] = [line for line in stderr.splitlines() if line and "images" not in line]
    assert "the same command resumes" in message
    # A worker may have committed a shard that the driver has not counted.
    counted = json.loads((run / "run.json").read_text())["counts"]["candidates"]
    assert len(read_rows(run / "candidates")) >= max(counted, 8)
    with pytest.raises(cgl.CglError, match="unfinished"):
        cgl.evaluate(run)


def test_generate_rejects_changed_settings(run, catalog):
    with pytest.raises(cgl.UsageError, match="seed was 0, now 1"):
        cgl.generate(catalog, run, seed=1)


def test_generate_rejects_a_directory_with_foreign_files(catalog, tmp_path):
    Path(tmp_path, "errors").mkdir()
    Path(tmp_path, "errors/mine.txt").write_text("keep")
    with pytest.raises(cgl.UsageError, match="cgl did not write"):
        cgl.generate(catalog, tmp_path, overwrite=True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["nowhere", "run"], 1, "nowhere does not exist"),
        (["empty", "run"], 1, "no photos at"),
        (["empty", "run", "--model", "empty"], 1, "is not a model directory"),
        (["empty", "run", "--size", "big"], 2, "not WIDTHxHEIGHT"),
        (["empty", "run", "--candidates", "0"], 2, "candidates: Input should be greater"),
        (["ftp://shop.example/a.jpg", "run"], 2, "neither a local path nor an s3"),
    ],
)
def test_generate_reports_invalid_arguments_in_one_line(tmp_path, arguments, status, message):
    (tmp_path / "empty").mkdir()
    result = run_cgl("generate", *arguments, cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (status, 1)
    assert message in result.stderr and not (tmp_path / "run").exists()
