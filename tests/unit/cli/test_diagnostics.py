import errno
import logging

import pytest

from cgl import CglError, UsageError
from cgl.cli.diagnostics import log_to_stderr, report_errors


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_message"),
    [
        (UsageError("bad option"), 2, "cgl: bad option\n"),
        (CglError("no such run"), 1, "cgl: no such run\n"),
        (UsageError("unknown column 'out of memory'"), 2, "cgl: unknown column"),
        (OSError(errno.ENOSPC, "No space left"), 1, "cgl: [Errno 28] No space left\n"),
        (MemoryError(), 1, "cgl: out of memory"),
        (OSError(errno.EMFILE, "Too many open files"), 1, "cgl: out of file descriptors"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_report_errors_exits_with_one_line(error, expected_status, expected_message, capsys):
    with pytest.raises(SystemExit) as raised, report_errors():
        raise error
    stderr = capsys.readouterr().err
    assert raised.value.code == expected_status
    assert stderr.startswith(expected_message)
    assert len(stderr.splitlines()) == bool(expected_message)


def test_report_errors_propagates_unexpected_exceptions():
    with pytest.raises(KeyError), report_errors():
        raise KeyError


def test_verbose_prints_traceback_without_url_secrets(capsys):
    cause = OSError("https://user:hunter2@shop.example/?sig=hunter2")
    with pytest.raises(SystemExit), log_to_stderr(verbose=True), report_errors():
        raise CglError("no feed") from cause
    stderr = capsys.readouterr().err
    assert "Traceback" in stderr
    assert "hunter2" not in stderr


@pytest.mark.parametrize("verbose", [False, True])
def test_log_to_stderr_prints_steps_only_if_verbose(verbose, capsys):
    with log_to_stderr(verbose):
        logging.getLogger("cgl.stage").info("a step")
        logging.getLogger("cgl.stage").warning("a warning")
    stderr = capsys.readouterr().err
    assert ("a step" in stderr, stderr.count("a warning")) == (verbose, 1)


def test_log_to_stderr_restores_the_logger():
    logger = logging.getLogger("cgl")
    expected = (logger.level, list(logger.handlers))
    with log_to_stderr(verbose=True):
        pass
    assert (logger.level, logger.handlers) == expected
