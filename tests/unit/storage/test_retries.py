import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from cgl.storage.retries import HostThrottle, TransientError, call_with_retries


def test_call_with_retries_stops_at_the_timeout(clock):
    def raise_transient_error():
        raise TransientError

    with pytest.raises(TransientError):
        call_with_retries(raise_transient_error, timeout_seconds=75)
    assert 70 <= clock.now <= 75


@pytest.mark.parametrize(("host", "expected_seconds"), [("a", 90), ("b", 0)])
def test_host_throttle_delays_other_threads_for_the_same_host(clock, host, expected_seconds):
    throttle = HostThrottle()
    throttle.record_failure("a", "90")
    # The response to a request that was already in flight.
    throttle.record_success("a")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(throttle.wait_for_host, host).result()
    assert clock.now == expected_seconds


def test_host_throttle_accepts_an_http_date(clock):
    throttle = HostThrottle()
    throttle.record_failure("a", formatdate(time.time() + 120, usegmt=True))
    throttle.wait_for_host("a")
    assert clock.now == pytest.approx(120, abs=10)


def test_host_throttle_resets_its_limit_after_a_success(clock):
    throttle = HostThrottle()
    for _ in range(3):
        throttle.record_failure("a", "400")
        throttle.wait_for_host("a")
        throttle.record_success("a")
    assert clock.now == 1200
