"""How a worker stores the candidates of a shard: as one part, whose name the shard determines."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.errors import CglError
from cgl.runs.schema import RESULT_SCHEMA
from cgl.storage import Location
from cgl.storage.parquet import encode_part, get_part_location

_JOB_FILE_NAME = ".cgl-job"
RECEIPT_SCHEMA = pa.schema(
    [
        *((f"{name}_count", pa.int64()) for name in ("row", "non_image", "canvas", "candidate")),
        *(field for field in RESULT_SCHEMA if field.name != "candidates"),
        ("part_index", pa.int64()),
        ("unwritten_part", pa.large_binary()),
    ]
)
"""What the driver gets for a shard. It must write `unwritten_part` if that is not null."""


@contextmanager
def register_job(run_directory: Location) -> Iterator[bytes]:
    """Yield a new job id. Only a worker that reads it in the run writes there.

    That excludes the workers of a killed job, and those on a node that does not share the run.
    The caller holds the run's lease.
    """
    file, job_id = run_directory / _JOB_FILE_NAME, uuid.uuid4().hex.encode()
    file.write_bytes(job_id)
    try:
        yield job_id
    finally:
        with suppress(OSError, CglError):
            file.delete()


@dataclass(frozen=True)
class ShardWriter:
    """It is copied to each worker.

    Attributes:
        run_directory: The run.
        job_id: From `register_job`.
        used_indices: The indices of the parts that have rows. Shard n gets the nth other index.
    """

    run_directory: Location
    job_id: bytes
    used_indices: np.ndarray

    def commit_shard(self, shard_index: int, results: pa.Table) -> pa.Table:
        """Store a table of RESULT_SCHEMA, and return one row of RECEIPT_SCHEMA.

        The part is written even if it is empty, since it may replace that of an earlier attempt.
        """
        lists = {name: results[name].combine_chunks() for name in RESULT_SCHEMA.names}
        row_counts = pc.add(*(lists[name].value_lengths() for name in ("candidates", "errors")))
        candidates = pa.Table.from_struct_array(lists.pop("candidates").flatten())
        indices = np.arange(len(self.used_indices) + shard_index + 1)
        part_index = int(indices[~np.isin(indices, self.used_indices)][shard_index])
        content = encode_part(candidates)
        receipt = {
            "row_count": len(results),
            "non_image_count": int((row_counts.to_numpy() == 0).sum()),
            "canvas_count": int((candidates["rank"].to_numpy() == 0).sum()),
            "candidate_count": len(candidates),
            **{name: column.flatten().to_pylist() for name, column in lists.items()},
            "part_index": part_index,
            "unwritten_part": None if self._try_write(part_index, content) else content,
        }
        return pa.Table.from_pylist([receipt], RECEIPT_SCHEMA)

    def _try_write(self, part_index: int, content: bytes) -> bool:
        """A failure is left to the driver, which may have the access that this node lacks."""
        with suppress(OSError):
            if (self.run_directory / _JOB_FILE_NAME).read_bytes() == self.job_id:
                directory = self.run_directory / "candidates"
                get_part_location(directory, part_index).write_bytes(content)
                return True
        return False
