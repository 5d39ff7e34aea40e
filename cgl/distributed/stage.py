"""What a pool requires of a stage, and how it isolates a row that raises. It needs no Ray."""

from collections.abc import Callable
from itertools import zip_longest
from typing import NamedTuple, Protocol, runtime_checkable

import pyarrow as pa

from cgl.distributed.error_log import compute_traceback_id, truncate_middle
from cgl.errors import CglError, ImageError
from cgl.storage import Location
from cgl.storage.exhaustion import check_file_descriptors, describe_exhaustion, is_out_of_memory
from cgl.storage.redaction import redact

_MAX_SUMMARY_LENGTH = 300
_BLOCK_SIZE = 64


class Stage(Protocol):
    def __call__(self, block: pa.Table) -> pa.Table: ...

    def build_error_output(self, block: pa.Table, error: ImageError) -> pa.Table:
        """Return the output for a block of one row that cannot be processed."""


@runtime_checkable
class SupportsPrefetch(Protocol):
    def prefetch_block(self, block: pa.Table) -> None:
        """Start the block's downloads. Called before the previous block is processed."""


class ShardProcessor(NamedTuple):
    """Calls a stage on the blocks of a shard.

    Attributes:
        stage: The stage.
        report_exception: Records the traceback of an exception that the stage raised.
        log_location: The file of those tracebacks, for error rows.
    """

    stage: Stage
    report_exception: Callable[[Exception], None]
    log_location: Location

    def process_shard(self, shard: pa.Table) -> pa.Table:
        """Return the stage's output. A row that raises gets an error row.

        Raises:
            CglError, OSError: The failure concerns the whole job, such as a full disk.
        """
        blocks = [shard[start : start + _BLOCK_SIZE] for start in range(0, len(shard), _BLOCK_SIZE)]
        outputs = []
        for block, next_block in zip_longest(blocks, blocks[1:]):
            if next_block is not None and isinstance(self.stage, SupportsPrefetch):
                self.stage.prefetch_block(next_block)
            outputs.append(self._process_block(block))
        return pa.concat_tables(outputs)

    def _process_block(self, block: pa.Table) -> pa.Table:
        """Retry a block that fails row by row, to find the row that causes it."""
        try:
            return self.stage(block)
        except Exception as error:
            check_file_descriptors(error)
            # Also for a whole block: the retry may succeed, and leave no other record of a bug.
            self.report_exception(error)
            if len(block) == 1:
                return self.stage.build_error_output(block, self._convert_row_exception(error))
        return pa.concat_tables(self._process_block(block[i : i + 1]) for i in range(len(block)))

    def _convert_row_exception(self, error: Exception) -> ImageError:
        if not isinstance(error, CglError) and is_out_of_memory(error):
            return ImageError("out_of_memory", f"a worker ran {describe_exhaustion(error)}")
        if isinstance(error, CglError | OSError):
            raise error
        return ImageError("internal", describe_unexpected_exception(error, self.log_location))


def describe_unexpected_exception(error: Exception, log_location: Location) -> str:
    summary = truncate_middle(redact(f"{type(error).__name__}: {error}"), _MAX_SUMMARY_LENGTH)
    return f"unexpected {summary} (traceback {compute_traceback_id(error)} in {log_location})"
