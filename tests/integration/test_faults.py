import shutil
import subprocess
import sys

import pytest

import cgl
from tests.support.faults import read_run_tables, run_with_faults


@pytest.mark.s3
@pytest.mark.ray
def test_generate_gives_the_same_rows_under_injected_faults(catalog, tmp_path):
    expected_tables, actual_tables, injected_faults = run_with_faults(
        tmp_path, sorted(catalog.iterdir()), 250, ["driver", "actor", "node"], outage_seconds=3
    )
    assert len(injected_faults) == 4 and [len(table) for table in expected_tables] == [245 * 8, 5]
    assert actual_tables == expected_tables


@pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode,
    reason="needs a mount namespace",
)
def test_generate_resumes_after_a_full_disk(messy_catalog, run, tmp_path, without_ray):
    disk, copy = tmp_path / "disk", tmp_path / "copy"
    disk.mkdir()
    # The manifest and the empty tables need 44 KB, and each of the 6 parts about 32 KB.
    script = """mount -t tmpfs -o size=120k none "$1"
        "$0" -m cgl generate "$2" "$1"; status=$?; cp -r "$1" "$3"; exit $status"""
    command = ["unshare", "-rm", "sh", "-c", script, sys.executable, disk, messy_catalog, copy]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "No space left on device" in result.stderr.splitlines()[-1]
    stored_count = len(read_run_tables(copy)[0])
    assert 0 < stored_count == 8 * cgl.generate(messy_catalog, copy).reused < 320
    assert read_run_tables(copy) == read_run_tables(run)
