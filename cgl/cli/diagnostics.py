"""What the program writes to stderr: log records, and the message and status of an error."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cgl.errors import CglError, UsageError
from cgl.storage.exhaustion import describe_exhaustion
from cgl.storage.redaction import redact

logger = logging.getLogger("cgl")


class _RedactingFormatter(logging.Formatter):
    """Exceptions from libraries quote URLs with their passwords and signatures."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


@contextmanager
def log_to_stderr(verbose: bool) -> Iterator[None]:
    """Print the warnings of the `cgl` logger, or with `verbose` all of its records."""
    handler, previous_level = logging.StreamHandler(), logger.level
    record_format = "%(asctime)s %(levelname)s %(name)s: %(message)s" if verbose else None
    handler.setFormatter(_RedactingFormatter(record_format))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if verbose else previous_level)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


@contextmanager
def report_errors() -> Iterator[None]:
    """Exit with one line for an expected error. Any other exception keeps its traceback."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        exhaustion_message = describe_exhaustion(error)
        if not exhaustion_message and not isinstance(error, CglError | OSError):
            raise
        logger.debug("The command failed", exc_info=True)
        print(f"cgl: {exhaustion_message or error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) and not exhaustion_message else 1)
