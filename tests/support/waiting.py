"""Waiting for a condition, instead of for a fixed time."""

import time


def wait_until(predicate, timeout_seconds=180):
    deadline = time.monotonic() + timeout_seconds
    while not predicate():
        assert time.monotonic() < deadline, f"still false after {timeout_seconds} s"
        time.sleep(0.1)
