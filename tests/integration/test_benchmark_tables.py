"""The tables that `make docs` generates from benchmarks/results/."""

import re
import subprocess
import sys

import pytest

from tests.support.helpers import ROOT

PAGE_NAMES = ("benchmarks.md", "sizing.md")


@pytest.fixture(scope="module")
def regenerated_docs(tmp_path_factory):
    """Copies of the pages, without the rows of their generated tables, after the generator ran."""
    directory = tmp_path_factory.mktemp("docs")
    for name in PAGE_NAMES:
        before, start_marker, _, end_marker, after = re.split(
            r"(<!--.*-->\n)", (ROOT / "docs" / name).read_text("utf-8")
        )
        (directory / name).write_text(before + start_marker + end_marker + after, "utf-8")
    subprocess.run([sys.executable, "-m", "benchmarks.tables", directory], cwd=ROOT, check=True)
    return directory


@pytest.mark.parametrize("name", PAGE_NAMES)
def test_benchmark_table_matches_recorded_results(regenerated_docs, name):
    expected = (regenerated_docs / name).read_text("utf-8")
    assert (ROOT / "docs" / name).read_text("utf-8") == expected, "stale table: run `make docs`"
