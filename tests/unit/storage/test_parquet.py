import numpy as np
import pyarrow as pa

from cgl.storage import Location, parquet
from tests.support.helpers import read_rows


def test_part_writer_rewrites_the_last_part_until_it_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(parquet, "_PART_BYTES", 800)
    table = pa.table({"number": np.arange(10)})
    writer = parquet.PartWriter(Location.parse(tmp_path), table.schema)
    writer.prepare_directory(truncate=True)
    for batches in range(1, 26):
        writer.append_table(table)
        assert len(read_rows(tmp_path)) == 10 * batches
    assert [len(read_rows(file)) for file in sorted(tmp_path.iterdir())] == [100, 100, 50]
