import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from cgl.distributed.shards import plan_shard_sizes, split_shards
from cgl.distributed.stage import ShardProcessor


def test_plan_shard_sizes_grow_then_shrink():
    assert plan_shard_sizes(300, 1, 64) == [8, 8, 16, 32, 64, 64, 54, 27, 13, 8, 6]


@given(st.integers(0, 5000), st.integers(1, 300), st.integers(1, 3000))
def test_plan_shard_sizes_cover_the_rows_with_work_for_each_worker(row_count, workers, max_size):
    sizes = plan_shard_sizes(row_count, workers, max_size)
    assert sum(sizes) == row_count
    assert all(1 <= size <= max_size for size in sizes)
    assert len(sizes) >= min(workers, row_count)


def test_split_shards_ignores_the_batch_boundaries_of_a_reader():
    batches = [pa.record_batch({"n": pa.array(n, pa.int8())}) for n in ([0, 1, 2], [], [3], [4, 5])]
    reader = pa.RecordBatchReader.from_batches(batches[0].schema, batches)
    shards = split_shards(reader, [1, 4, 1])
    assert [shard["n"].to_pylist() for shard in shards] == [[0], [1, 2, 3, 4], [5]]


def test_shard_processor_prefetches_the_next_block():
    events = []

    class Stage:
        def prefetch_block(self, block):
            events.append(("prefetch", block["n"][0].as_py()))

        def __call__(self, block):
            events.append(("process", block["n"][0].as_py()))
            return block

    shard = pa.table({"n": range(130)})
    assert ShardProcessor(Stage(), None, None).process_shard(shard) == shard
    assert events == [
        *(("prefetch", 64), ("process", 0), ("prefetch", 128)),
        *(("process", 64), ("process", 128)),
    ]
