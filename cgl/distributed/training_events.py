"""Ray Train's reports and worker failures, from its controller process to the driver."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import ray.train

from cgl.distributed.error_log import compute_traceback_id, format_traceback
from cgl.errors import CglError
from cgl.training.state import EpochRecord

MAX_RESTARTS_PER_CHECKPOINT = 3


class CheckpointEvent(NamedTuple):
    """`epochs` are those that have finished since the worker's previous report."""

    step: int
    epochs: list[EpochRecord]


class FailureEvent(NamedTuple):
    """`tracebacks` are keyed by their id in errors.log."""

    summary: str
    tracebacks: dict[str, str]
    will_restart: bool

    @classmethod
    def from_errors(cls, errors: Sequence[WorkerError], will_restart: bool) -> FailureEvent:
        tracebacks = {error.traceback_id: error.traceback_text for error in errors}
        return cls(errors[0].summary, tracebacks, will_restart)


TrainingEvent = CheckpointEvent | FailureEvent


class WorkerError(Exception):
    """An unexpected exception as text, since pickling drops a traceback and may itself fail."""

    def __init__(self, summary: str, traceback_id: str, traceback_text: str) -> None:
        super().__init__(summary, traceback_id, traceback_text)
        self.summary, self.traceback_id, self.traceback_text = self.args

    @classmethod
    def from_exception(cls, error: BaseException) -> WorkerError:
        text = format_traceback(error)
        return cls(text.strip().rpartition("\n")[2], compute_traceback_id(error), text)


class TrainingCallback(ray.train.UserCallback):
    """Publishes events, and ends the job by raising, since `FailureConfig` has only a total limit.

    Args:
        publish: Sends an event to the driver.
    """

    def __init__(self, publish: Callable[[TrainingEvent], None]) -> None:
        self._publish = publish
        self._failure_count = 0

    def after_report(
        self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Any
    ) -> None:
        self._failure_count = 0
        self._publish(CheckpointEvent(**metrics[0]))

    def after_exception(self, run_context: Any, worker_exceptions: Mapping[int, Exception]) -> None:
        """Return if Ray Train should restart the workers.

        Raises:
            CglError: A worker raised it, so a restart would too; or the restart limit is reached.
        """
        exceptions = list(worker_exceptions.values())
        for error in exceptions:
            if isinstance(error, CglError):
                raise error
        # A dead worker comes first: the others then only report a broken connection.
        errors = [
            WorkerError.from_exception(e) for e in exceptions if not isinstance(e, WorkerError)
        ]
        errors += [error for error in exceptions if isinstance(error, WorkerError)]
        self._failure_count += 1
        will_restart = self._failure_count <= MAX_RESTARTS_PER_CHECKPOINT
        self._publish(FailureEvent.from_errors(errors, will_restart))
        if not will_restart:
            raise CglError(f"training failed: {errors[0].summary}")
