"""Temporary files for atomic writes."""

import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

TEMP_FILE_PATTERN = re.compile(r"\.cgl-[0-9a-f]{32}\.tmp")


@contextmanager
def stage_file(directory: Path, target: str, commit: Callable[[Path], object]) -> Iterator[Path]:
    """Yield a temporary path to write, and commit it if the block succeeds.

    Args:
        directory: Where the temporary file is created. The file is always removed.
        target: The destination, which errors name in place of the temporary file.
        commit: Moves or uploads the temporary file to the destination.
    """
    directory.mkdir(parents=True, exist_ok=True)
    # Parquet readers skip names that start with a dot.
    temp_path = directory / f".cgl-{uuid.uuid4().hex}.tmp"
    try:
        yield temp_path
        commit(temp_path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temp_path)):
            raise OSError(error.errno, error.strerror, target) from error
        raise
    finally:
        temp_path.unlink(missing_ok=True)
