import pickle

import pytest

from cgl.distributed.training_events import TrainingCallback, WorkerError
from cgl.errors import CglError, NonFiniteError


def make_worker_error():
    try:
        raise KeyError("https://example.com/a?token=secret")
    except KeyError as error:
        return pickle.loads(pickle.dumps(WorkerError.from_exception(error)))


def test_callback_publishes_a_redacted_traceback():
    events = []
    TrainingCallback(events.append).after_exception(None, {0: make_worker_error()})
    [text] = events[0].tracebacks.values()
    assert "in make_worker_error" in text
    assert events[0].summary.startswith("KeyError") and "secret" not in text


def test_callback_names_the_dead_worker_first():
    events = []
    exceptions = {0: make_worker_error(), 1: RuntimeError("the actor died")}
    TrainingCallback(events.append).after_exception(None, exceptions)
    assert (events[0].summary, len(events[0].tracebacks)) == ("RuntimeError: the actor died", 2)


def test_callback_allows_three_restarts_per_checkpoint():
    events = []
    callback = TrainingCallback(events.append)
    for step in (1, 2):
        callback.after_report(None, [{"step": step, "epochs": []}], None)
        for _ in range(3):
            callback.after_exception(None, {0: make_worker_error()})
    with pytest.raises(CglError, match="training failed: KeyError"):
        callback.after_exception(None, {0: make_worker_error()})
    assert [event.will_restart for event in events[-2:]] == [True, False]


def test_callback_stops_at_once_after_an_expected_error():
    events = []
    exceptions = {0: make_worker_error(), 1: NonFiniteError("not finite")}
    with pytest.raises(NonFiniteError):
        TrainingCallback(events.append).after_exception(None, exceptions)
    assert events == []
