"""Temporary changes to process-wide state of the Ray driver. Each is undone on exit."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def override_environment(**variables: str) -> Iterator[None]:
    """Set `variables`. On exit, also undo what `ray.init` has set in the meantime."""
    original = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - original.keys():
            del os.environ[name]
        os.environ.update(original)


@contextmanager
def preserve_signal_handler(signal_number: signal.Signals) -> Iterator[None]:
    """Restore the Python handler of `signal_number`, which Ray replaces with its own."""
    handler = signal.getsignal(signal_number)
    try:
        yield
    finally:
        if callable(handler) and threading.current_thread() is threading.main_thread():
            signal.signal(signal_number, handler)


@contextmanager
def discard_native_stderr() -> Iterator[None]:
    """Redirect file descriptor 2, to which Ray's C++ core writes its log level at startup."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with open(os.devnull, "w") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


@contextmanager
def suppress_ray_logging() -> Iterator[None]:
    """Mute the `ray` logger, and the console output of `ray.data`. Other loggers are unaffected."""
    logger = logging.getLogger("ray")
    level, handlers, filters = logger.level, logger.handlers, logger.filters
    # `ray.init` clears the handler list, so it gets a temporary one. Until
    # `extend_logging_suppression` refills that, the level keeps records from `logging.lastResort`.
    logger.handlers, logger.filters = [], [_reject_ray_record]
    logger.setLevel(logging.CRITICAL)
    extend_logging_suppression()
    try:
        yield
    finally:
        logger.handlers, logger.filters = handlers, filters
        logger.setLevel(level)
        if _reject_ray_record not in filters:
            for handler in logging.getLogger("ray.data").handlers:
                handler.removeFilter(_reject_ray_record)


def extend_logging_suppression() -> None:
    """Reapply an active `suppress_ray_logging` after `ray.init` or `import ray.data`.

    Both replace the handlers of Ray's loggers.
    """
    logger = logging.getLogger("ray")
    if _reject_ray_record in logger.filters:
        logger.handlers = [logging.NullHandler()]
        for handler in logging.getLogger("ray.data").handlers:
            if isinstance(handler, logging.StreamHandler):
                handler.addFilter(_reject_ray_record)


def _reject_ray_record(record: logging.LogRecord) -> bool:
    """A handler may be shared with the host program, whose records must pass."""
    return record.name.partition(".")[0] != "ray"
