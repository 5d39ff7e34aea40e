import os

import numpy as np
import pyarrow as pa
import pytest

from cgl.runs.accounting import GenerateSummary, ResultRecorder
from cgl.runs.planning import RunIndex
from cgl.runs.run_directory import RunWriter
from cgl.runs.schema import RESULT_SCHEMA
from cgl.runs.shard_writer import ShardWriter, register_job
from cgl.storage import Location
from tests.support.helpers import read_rows


@pytest.fixture
def run(tmp_path):
    return Location.parse(tmp_path)


def commit_ids(writer, shard_index, image_ids):
    results = [
        {"candidates": [{"image_id": image_id, "rank": 0, "fingerprint": 1}], "errors": []}
        for image_id in image_ids
    ]
    results.append({"candidates": [], "errors": [{"image_id": "failed", "source": ""}]})
    table = pa.Table.from_pylist(results, RESULT_SCHEMA)
    return writer.commit_shard(shard_index, table).to_pylist()[0]


def read_ids(run):
    return [row["image_id"] for row in read_rows(f"{run}/candidates")]


@pytest.mark.parametrize("retried_ids", [["a", "b"], ["b"], []])
def test_commit_shard_replaces_an_earlier_attempt(run, retried_ids):
    with register_job(run) as job_id:
        writer = ShardWriter(run, job_id, np.zeros(0))
        commit_ids(writer, 0, ["a", "b"])
        receipt = commit_ids(writer, 0, retried_ids)
    assert read_ids(run) == retried_ids
    assert (receipt["candidate_count"], receipt["unwritten_part"]) == (len(retried_ids), None)


def test_commit_shard_skips_the_parts_that_have_rows(run):
    with register_job(run) as job_id:
        writer = ShardWriter(run, job_id, np.array([0, 2, 3, 9]))
        indices = [commit_ids(writer, index, ["a"])["part_index"] for index in range(3)]
    assert indices == [1, 4, 5]


def test_commit_shard_of_an_earlier_job_writes_nothing(run):
    with register_job(run) as job_id, register_job(run):
        commit_ids(ShardWriter(run, job_id, np.zeros(0)), 0, ["a"])
    assert os.listdir(run.path) == []


def test_driver_writes_the_part_of_a_node_that_lacks_the_run(run):
    with RunWriter.open_locked(run) as writer, register_job(run) as job_id:
        writer.errors.prepare_directory(truncate=True)
        receipt = commit_ids(ShardWriter(run / "absent", job_id, np.zeros(0)), 0, ["a"])
        ResultRecorder(writer, GenerateSummary(), 1).add_receipt(receipt)
    assert read_ids(run) == ["a"]
    assert not (run / "absent").exists()


@pytest.mark.parametrize(("part_count", "expected_indices"), [(4, [0, 2, 3]), (65, [0])])
def test_keep_products_merges_small_parts_only_if_there_are_many(run, part_count, expected_indices):
    with RunWriter.open_locked(run) as writer, register_job(run) as job_id:
        for index in range(part_count):
            commit_ids(ShardWriter(run, job_id, np.zeros(0)), index, [str(index)])
        is_kept = np.arange(part_count) != 1
        indices = RunIndex.read(run / "candidates").keep_products(is_kept, writer.candidates)
    assert indices.tolist() == expected_indices
    assert len(os.listdir(f"{run}/candidates")) == len(expected_indices)
    assert read_ids(run) == [str(index) for index in range(part_count) if index != 1]
