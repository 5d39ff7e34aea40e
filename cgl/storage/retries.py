"""Retries with exponential backoff, and `Retry-After` delays shared by all threads."""

import itertools
import math
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

MAX_THROTTLE_SECONDS = 600
_BASE_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.2, 5.0


class TransientError(OSError):
    """A failure that a retry may resolve: throttling, a timeout or an outage."""


class ThrottledError(OSError):
    """A host's `Retry-After` delays exceed MAX_THROTTLE_SECONDS."""


def call_with_retries[Result](
    action: Callable[[], Result], timeout_seconds: float = math.inf, max_attempts: float = math.inf
) -> Result:
    """Return the result of `action`, calling it again after each TransientError.

    Args:
        action: One attempt.
        timeout_seconds: No retry starts later than this after the first attempt.
        max_attempts: The limit on calls of `action`.
    """
    deadline, backoff = time.monotonic() + timeout_seconds, _BASE_BACKOFF_SECONDS
    for attempt in itertools.count(1):
        try:
            return action()
        except TransientError:
            backoff = min(2 * backoff, _MAX_BACKOFF_SECONDS)
            # Jitter keeps workers from retrying simultaneously.
            delay = backoff * random.uniform(0.5, 1)
            if attempt >= max_attempts or time.monotonic() + delay > deadline:
                raise
            time.sleep(delay)
    raise AssertionError


class _Interval(NamedTuple):
    start: float
    end: float


class HostThrottle:
    """Per host, the interval from its first `Retry-After` response to the end of the last delay.

    Only a successful response resets the start. A host that never recovers therefore delays a
    process by MAX_THROTTLE_SECONDS in total, not by that much for each URL.
    """

    def __init__(self) -> None:
        self._intervals: dict[str, _Interval] = {}
        self._lock = threading.Lock()

    def wait_for_host(self, host: str) -> None:
        """Sleep until `host` accepts requests, or raise ThrottledError if that takes too long."""
        awaited = None
        # Another thread may extend the interval during the sleep.
        while (interval := self._intervals.get(host)) and interval != awaited:
            if (remaining := interval.end - time.monotonic()) <= 0:
                return
            if interval.end - interval.start > MAX_THROTTLE_SECONDS:
                raise ThrottledError(
                    f"{host} is throttling requests for another {remaining:.0f} s (Retry-After); "
                    f"cgl waits at most {MAX_THROTTLE_SECONDS} s in total"
                )
            time.sleep(remaining)
            awaited = interval

    def record_failure(self, host: str, retry_after: str | None) -> None:
        """Delay requests to `host` by a `Retry-After` header, in seconds or as an HTTP date."""
        from urllib3 import Retry
        from urllib3.exceptions import InvalidHeader

        with suppress(InvalidHeader), self._lock:
            if retry_after and (delay := Retry().parse_retry_after(retry_after)):
                now = time.monotonic()
                start, end = self._intervals.get(host, (now, now))
                # An interval that ended long ago belongs to an earlier job of this process.
                start = start if now - end < MAX_THROTTLE_SECONDS else now
                self._intervals[host] = _Interval(start, max(end, now + delay))

    def record_success(self, host: str) -> None:
        """Forget an elapsed interval. A response that was in flight cancels no pending delay."""
        with self._lock:
            if host in self._intervals and self._intervals[host].end <= time.monotonic():
                del self._intervals[host]
