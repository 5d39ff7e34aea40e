"""The tracebacks of a job's workers, kept in one file of bounded size in the job's directory."""

import hashlib
import logging
import re
import threading
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime

from cgl.errors import CglError
from cgl.storage import Location
from cgl.storage.redaction import redact

logger = logging.getLogger(__name__)

MAX_ENTRY_COUNT = 64
MAX_ENTRY_LENGTH = 16_000
_ENTRY_HEADER = re.compile(r"^=== (\w{8}) ", re.MULTILINE)


def get_log_location(directory: Location) -> Location:
    return directory / "logs" / "errors.log"


def compute_traceback_id(error: BaseException) -> str:
    """Hash the exception's type and frames, so that all rows that hit one bug share an entry."""
    frames = [(f.f_code.co_qualname, line) for f, line in traceback.walk_tb(error.__traceback__)]
    return hashlib.sha256(repr((type(error).__name__, frames)).encode()).hexdigest()[:8]


def format_traceback(error: BaseException) -> str:
    """Return the traceback without URL secrets, and at most about `MAX_ENTRY_LENGTH` long."""
    return truncate_middle(redact("".join(traceback.format_exception(error))), MAX_ENTRY_LENGTH)


def truncate_middle(text: str, max_length: int) -> str:
    half = max_length // 2
    return text if len(text) <= max_length else f"{text[:half]} [...] {text[-half:]}"


class ErrorLog:
    """The driver's writer: workers may not see its directory. It is safe to share among threads.

    The file keeps the newest `MAX_ENTRY_COUNT` distinct tracebacks, across calls.
    """

    def __init__(self, directory: Location) -> None:
        self.location = get_log_location(directory)
        self._written_ids: set[str] = set()
        self._lock = threading.Lock()

    def add_tracebacks(self, tracebacks: Mapping[str, str]) -> None:
        """Store `tracebacks`, which are keyed by id. A failure to write does not stop the job."""
        with self._lock:
            new = {key: text for key, text in tracebacks.items() if key not in self._written_ids}
            if not new:
                return
            self._written_ids |= new.keys()
            try:
                self._write_entries(new)
            except (OSError, CglError) as error:
                text = "\n".join(new.values())
                logger.warning(
                    "Cannot write %s (%s). A worker raised:\n%s", self.location, error, text
                )
                return
        for key, text in new.items():
            logger.info("A worker raised an exception: traceback %s in %s", key, self.location)
            logger.debug("%s", text)

    def _write_entries(self, tracebacks: Mapping[str, str]) -> None:
        entries = {key: body for key, body in self._read_entries() if key not in tracebacks}
        timestamp = datetime.now(UTC).isoformat(timespec="seconds")
        entries |= {key: f"{timestamp}\n{text.rstrip()}\n\n" for key, text in tracebacks.items()}
        newest = list(entries.items())[-MAX_ENTRY_COUNT:]
        text = "".join(f"=== {key} {body}" for key, body in newest)
        self.location.write_bytes(text.encode(errors="backslashreplace"))

    def _read_entries(self) -> list[tuple[str, str]]:
        content = self.location.read_bytes() if self.location.is_file() else b""
        _, *parts = _ENTRY_HEADER.split(content.decode(errors="replace"))
        return list(zip(parts[::2], parts[1::2], strict=True))
