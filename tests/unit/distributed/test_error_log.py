import re

import pytest

from cgl.distributed.error_log import (
    MAX_ENTRY_COUNT,
    MAX_ENTRY_LENGTH,
    ErrorLog,
    compute_traceback_id,
    format_traceback,
)
from cgl.storage import Location


def catch_error(function, *arguments):
    with pytest.raises((KeyError, ValueError)) as raised:
        function(*arguments)
    return raised.value


def look_up_key(key):
    return {}[key]


def read_ids(directory):
    return re.findall(r"(?m)^=== (\w+)", (directory / "logs/errors.log").read_text())


def test_traceback_id_depends_on_frames_but_not_on_message():
    first, second = (compute_traceback_id(catch_error(look_up_key, key)) for key in "ab")
    assert first == second
    assert first != compute_traceback_id(catch_error(lambda: {}["a"]))


def test_format_traceback_removes_url_secrets():
    text = format_traceback(catch_error(look_up_key, "https://u:hunter2@x.example/a?sig=hunter2"))
    assert "KeyError: 'https://x.example/a'" in text
    assert "hunter2" not in text


def test_format_traceback_truncates_long_message_but_keeps_frames():
    text = format_traceback(catch_error(look_up_key, "word " * 20_000))
    assert len(text) < MAX_ENTRY_LENGTH + 10
    assert "in look_up_key" in text


def test_error_log_keeps_entries_of_earlier_calls(tmp_path):
    ErrorLog(Location.parse(tmp_path)).add_tracebacks({"0000000a": "old", "0000000b": "kept"})
    ErrorLog(Location.parse(tmp_path)).add_tracebacks({"0000000a": "new"})
    assert read_ids(tmp_path) == ["0000000b", "0000000a"]
    assert re.findall("old|kept|new", (tmp_path / "logs/errors.log").read_text()) == ["kept", "new"]


def test_error_log_drops_oldest_entries(tmp_path):
    ids = [f"{index:08}" for index in range(MAX_ENTRY_COUNT + 2)]
    error_log = ErrorLog(Location.parse(tmp_path))
    for traceback_id in ids:
        error_log.add_tracebacks({traceback_id: "text"})
    assert read_ids(tmp_path) == ids[2:]


def test_error_log_creates_no_file_without_tracebacks(tmp_path):
    ErrorLog(Location.parse(tmp_path)).add_tracebacks({})
    assert list(tmp_path.iterdir()) == []


def test_error_log_falls_back_to_the_logger(tmp_path, caplog):
    (tmp_path / "logs").touch()
    ErrorLog(Location.parse(tmp_path)).add_tracebacks({"0000000a": "KeyError: 'lost'"})
    assert "KeyError: 'lost'" in caplog.text
