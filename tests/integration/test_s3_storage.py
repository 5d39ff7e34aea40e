"""The storage package against an S3 server, through a proxy that injects faults."""

import itertools
import os
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import boto3
import pytest

from cgl.errors import CglError
from cgl.storage import Location, lease, retries, s3, s3_upload
from cgl.storage.digest import compute_digest
from cgl.storage.fetching import Fetcher
from tests.support.clock import FakeClock
from tests.support.servers import start_flaky_proxy, start_s3_server, use_s3_endpoint

pytestmark = pytest.mark.s3
CONDITIONS = ("IfMatch", "IfNoneMatch")
MIN_PART_BYTES = 5 << 20


@pytest.fixture(scope="module")
def s3_port(tmp_path_factory):
    with start_s3_server(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture(scope="module")
def bucket(s3_port):
    """It bypasses the proxy."""
    return boto3.resource("s3").create_bucket(Bucket="shop")


@pytest.fixture(autouse=True)
def clock(bucket, monkeypatch):
    monkeypatch.setattr(retries, "time", FakeClock())
    monkeypatch.setattr(s3, "_throttle", retries.HostThrottle())
    monkeypatch.setattr(s3_upload, "_MIN_PART_BYTES", MIN_PART_BYTES)
    return retries.time


@pytest.fixture
def proxy(s3_port, bucket):
    with start_flaky_proxy(s3_port) as proxy, use_s3_endpoint(proxy.server_port):
        yield proxy


def write_atomically(uri, content):
    with Location.parse(uri).open_atomic() as temp_path:
        temp_path.write_bytes(content)


def test_list_objects_follows_pages(bucket):
    keys = [f"paged/{index} é+%" for index in range(5)]
    for key in [*keys, "paged-not/0"]:
        bucket.put_object(Key=key, Body=b"")
    paths = [entry.path for entry in s3.list_objects("shop/paged/", page_size=2)]
    assert paths == [f"shop/{key}" for key in keys]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("a.JPG", "image/jpeg"),
        ("a.webp", "image/webp"),
        ("a.svg", "image/svg+xml"),
        ("ads.csv", "text/csv; charset=utf-8"),
        ("a.html", "text/html; charset=utf-8"),
        ("a.safetensors", "application/octet-stream"),
    ],
)
def test_write_bytes_sets_the_content_type(bucket, key, expected):
    Location.parse(f"s3://shop/{key}").write_bytes(b"x")
    assert bucket.Object(key).content_type == expected


@pytest.mark.parametrize(("size", "request_count"), [(10, 1), (MIN_PART_BYTES + 10, 4)])
def test_open_atomic_retries_each_throttled_request(bucket, proxy, size, request_count):
    content, paths = os.urandom(size), []

    def throttle_first_attempt(request):
        paths.append(request.path)
        return (503, {}, b"") if paths.count(request.path) == 1 else None

    proxy.intercept = throttle_first_attempt
    write_atomically("s3://shop/throttled.csv", content)
    stored = bucket.Object("throttled.csv").get()
    assert (stored["ContentType"], stored["Body"].read()) == ("text/csv; charset=utf-8", content)
    assert len(paths) == 2 * request_count


def test_open_atomic_aborts_a_failed_multipart_upload(bucket, proxy):
    proxy.intercept = lambda request: (403, {}, b"") if "partNumber=2" in request.path else None
    with pytest.raises(PermissionError):
        write_atomically("s3://shop/failed.csv", bytes(MIN_PART_BYTES + 10))
    assert not list(bucket.multipart_uploads.filter(Prefix="failed.csv"))
    assert not Location.parse("s3://shop/failed.csv").exists()


def test_send_request_honors_retry_after(bucket, proxy, clock):
    proxy.intercept = lambda _: (503, {"Retry-After": "120"}, b"") if clock.now < 120 else None
    write_atomically("s3://shop/delayed", b"x")
    assert bucket.Object("delayed").content_length == 1


def test_send_request_hides_the_endpoint_password(proxy, monkeypatch):
    password, proxy.down_until = "hunter2", float("inf")
    endpoint = f"http://user:{password}@127.0.0.1:{proxy.server_port}"
    with monkeypatch.context() as patch, pytest.raises(OSError, match="cannot reach") as raised:
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        Location.parse("s3://shop/a").read_bytes()
    assert password not in "".join(traceback.format_exception(raised.value))


def test_has_changed_compares_etags(bucket):
    fetcher, uri = Fetcher((), ["shop"]), "s3://shop/changed.jpg"
    bucket.put_object(Key="changed.jpg", Body=b"old")
    version = compute_digest(fetcher.fetch_file(uri).version)
    assert not fetcher.has_changed(uri, version)
    bucket.put_object(Key="changed.jpg", Body=b"new")
    assert fetcher.has_changed(uri, version)


@pytest.fixture(params=["supported", "rejected", "ignored"])
def directory(request, proxy, monkeypatch):
    """A directory on a store whose handling of conditional PUT is the parameter."""
    monkeypatch.setattr(lease, "_RENEWAL_SECONDS", 0.1)
    monkeypatch.setattr(lease, "_CONFIRMATION_SECONDS", 0)

    def reject_conditions(request):
        is_conditional = any(name.lower().startswith("if-") for name in request.headers)
        return (501, {}, b"") if is_conditional else None

    def remove_conditions(params, **_):
        for name in CONDITIONS:
            params.pop(name, None)

    if request.param == "rejected":
        proxy.intercept = reject_conditions
    if request.param == "ignored":
        # A proxy cannot remove them, since they are signed.
        s3.get_client().meta.events.register("before-parameter-build.s3", remove_conditions)
    return Location.parse("s3://shop") / request.node.name


def test_acquire_lease_rejects_a_second_writer(directory):
    with lease.acquire_lease(directory) as check_lease:
        with pytest.raises(CglError, match="another job"), lease.acquire_lease(directory):
            pass
        check_lease()
    assert not directory.exists()


def test_acquire_lease_fences_an_expired_writer(directory, monkeypatch):
    monkeypatch.setattr(lease, "_EXPIRY_SECONDS", 0.3)
    stalled_lease = lease._S3Lease(directory)
    stalled_lease.acquire_ownership()
    started_at = time.monotonic()
    with lease.acquire_lease(directory):
        assert time.monotonic() - started_at >= 0.3
        with pytest.raises(CglError, match="taken over"):
            stalled_lease.renew_ownership()
    with pytest.raises(CglError, match="taken over"):
        stalled_lease.renew_ownership()
    assert not directory.exists()


def test_acquire_lease_admits_one_of_two_simultaneous_writers(directory, proxy, monkeypatch):
    monkeypatch.setattr(lease, "_CONFIRMATION_SECONDS", 1)
    monkeypatch.setattr(lease, "_RENEWAL_SECONDS", 60)
    barrier, put_count, intercept = threading.Barrier(2), itertools.count(), proxy.intercept

    def synchronize_first_writes(request):
        # Both writers have found the lease free by the time that either one writes.
        if request.command == "PUT" and next(put_count) < 2:
            barrier.wait(timeout=30)
        return intercept(request)

    proxy.intercept = synchronize_first_writes
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(stack.enter_context, lease.acquire_lease(directory)) for _ in "ab"]
        assert {type(future.exception()) for future in futures} == {type(None), CglError}
    assert not directory.exists()
