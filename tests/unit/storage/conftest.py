import pytest

from cgl.storage import http_client, retries
from tests.support.clock import FakeClock
from tests.support.http_server import start_http_server


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Backoff and `Retry-After` delays take no real time, and end with the test."""
    monkeypatch.setattr(retries, "time", FakeClock())
    monkeypatch.setattr(http_client, "_throttle", retries.HostThrottle())
    return retries.time


@pytest.fixture
def server():
    with start_http_server() as server:
        yield server
