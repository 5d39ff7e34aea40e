import errno

import pyarrow as pa
import pytest

from cgl.distributed.thread_pool import map_rows_in_threads
from cgl.storage import Location


class DivisionStage:
    def __call__(self, block):
        if -1 in block["divisor"].to_pylist():
            raise OSError(errno.ENOSPC, "No space left on device")
        return pa.table({"result": [str(12 // n) for n in block["divisor"].to_pylist()]})

    def build_error_output(self, block, error):
        return pa.table({"result": [error.reason]})


def divide(divisors, directory):
    rows, log_directory = ({"divisor": n} for n in divisors), Location.parse(directory)
    tables = map_rows_in_threads(DivisionStage, rows, len(divisors), log_directory=log_directory)
    return pa.concat_tables(tables)["result"].to_pylist()


def test_thread_pool_isolates_a_row_that_raises(tmp_path):
    assert divide([1, 0, 3] * 4, tmp_path) == ["12", "internal", "4"] * 4
    assert "ZeroDivisionError" in (tmp_path / "logs/errors.log").read_text()


def test_thread_pool_stops_on_a_storage_error(tmp_path):
    with pytest.raises(OSError, match="No space left"):
        divide([1, -1], tmp_path)


def test_map_rows_in_threads_logs_exception_that_a_retry_hides(tmp_path):
    def reject_large_block(block):
        if len(block) > 1:
            raise KeyError("only in a block")
        return block

    rows, directory = [{"number": number} for number in range(16)], Location.parse(tmp_path)
    tables = map_rows_in_threads(lambda: reject_large_block, rows, 16, log_directory=directory)
    assert pa.concat_tables(tables).to_pylist() == rows
    assert "KeyError: 'only in a block'" in (tmp_path / "logs/errors.log").read_text()
