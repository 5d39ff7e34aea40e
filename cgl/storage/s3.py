"""Requests to S3 and compatible stores, with retries. Failures become OSErrors.

A `path` is `BUCKET/KEY`. Credentials come from the standard AWS chain.
"""

import math
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import boto3
from botocore import exceptions
from botocore.config import Config
from urllib3.exceptions import HTTPError

from cgl.storage.backend import MissingBucketError
from cgl.storage.exhaustion import check_file_descriptors
from cgl.storage.redaction import redact
from cgl.storage.retries import HostThrottle, ThrottledError, TransientError, call_with_retries

_INITIAL_RETRY_TIMEOUT_SECONDS, _OUTAGE_RETRY_TIMEOUT_SECONDS = 3, 75
_RETRYABLE_STATUSES = {429, 500, 502, 503, 504}
_RETRYABLE_CODES = {
    "ConditionalRequestConflict",
    "ExpiredToken",
    "InternalError",
    "RequestTimeout",
    "SlowDown",
}
_INVALID_CREDENTIALS_CODES = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"}
_NETWORK_ERRORS = (
    exceptions.HTTPClientError,
    exceptions.ConnectionError,
    exceptions.IncompleteReadError,
    HTTPError,
)
_outage_retries_enabled = threading.Event()
_throttle = HostThrottle()


class ConditionFailedError(OSError):
    """The precondition of a request does not hold."""


class UnsupportedRequestError(OSError):
    """The store does not implement the operation or one of its headers."""


class CredentialsError(PermissionError):
    """The credentials are missing or invalid, so every request fails."""


class ObjectMetadata(NamedTuple):
    size: int
    etag: str


class ListedObject(NamedTuple):
    path: str
    etag: str


def enable_outage_retries() -> None:
    """Switch to the long retry timeout. Until a store responds, it is presumed misconfigured."""
    _outage_retries_enabled.set()


@cache
def get_client() -> Any:
    """Return this process's boto3 client."""
    config = Config(
        connect_timeout=4,
        read_timeout=30,
        max_pool_connections=64,
        # Botocore's own retries cover neither a truncated body nor an outage.
        retries={"total_max_attempts": 1},
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.session.Session().client("s3", config=config)


def send_request[Result](path: str, action: Callable[[Any, str, str], Result]) -> Result:
    """Call `action` with the client, the bucket and the key of `path`, with retries."""
    bucket, _, key = path.partition("/")

    def attempt_request() -> Result:
        _throttle.wait_for_host(bucket)
        try:
            result = action(get_client(), bucket, key)
        except (exceptions.ClientError, exceptions.BotoCoreError, HTTPError, ValueError) as error:
            check_file_descriptors(error)
            error_type, message = _classify_error(error, path)
            if error_type is TransientError and isinstance(error, exceptions.ClientError):
                headers = error.response["ResponseMetadata"].get("HTTPHeaders", {})
                _throttle.record_failure(bucket, headers.get("retry-after"))
                enable_outage_retries()
            # The cause is suppressed because it may quote the endpoint URL with its password.
            raise error_type(redact(message)) from None
        _throttle.record_success(bucket)
        enable_outage_retries()
        return result

    if not _outage_retries_enabled.is_set():
        try:
            return call_with_retries(attempt_request, _INITIAL_RETRY_TIMEOUT_SECONDS)
        except TransientError:
            if not _outage_retries_enabled.is_set():
                raise
    return call_with_retries(attempt_request, _OUTAGE_RETRY_TIMEOUT_SECONDS)


def call_operation(operation: str, path: str, **parameters: Any) -> Any:
    """Return the response of the boto3 client method `operation` for the object at `path`."""
    return send_request(
        path,
        lambda client, bucket, key: getattr(client, operation)(
            Bucket=bucket, Key=key, **parameters
        ),
    )


def _classify_error(error: Any, path: str) -> tuple[type[OSError], str]:
    uri = f"s3://{path}"
    if isinstance(error, _NETWORK_ERRORS):
        return TransientError, f"cannot reach {uri}: {error}"
    if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
        return CredentialsError, f"cannot use {uri}: {error}"
    if not isinstance(error, exceptions.ClientError):
        return OSError, f"cannot use {uri}: {' '.join(str(error).split())}"
    code = error.response["Error"].get("Code", "")
    status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
    if code == "NoSuchBucket":
        return MissingBucketError, f"the bucket of {uri} does not exist"
    if status == 404:
        return FileNotFoundError, f"{uri} does not exist"
    if status == 412:
        return ConditionFailedError, f"{uri} has changed"
    if status in (401, 403):
        error_type = CredentialsError if code in _INVALID_CREDENTIALS_CODES else PermissionError
        return error_type, f"no access to {uri} ({code}); check the AWS credentials"
    message = f"{uri}: {code}, {error.response['Error'].get('Message')}"
    if status == 501 or code == "NotImplemented":
        return UnsupportedRequestError, message
    is_retryable = status in _RETRYABLE_STATUSES or code in _RETRYABLE_CODES
    return TransientError if is_retryable else OSError, message


def check_store_access(bucket: str) -> None:
    """Raise OSError if no request can succeed. Errors specific to `bucket` are ignored."""
    try:
        next(list_objects(bucket, page_size=1), None)
    except (CredentialsError, ThrottledError, TransientError):
        raise
    except OSError:
        return


def head_object(path: str) -> ObjectMetadata:
    response = call_operation("head_object", path)
    return ObjectMetadata(response["ContentLength"], response["ETag"])


def get_object(
    path: str, max_bytes: float = math.inf, **parameters: str
) -> tuple[bytes | None, str]:
    """Return the content at `path`, or None if it exceeds `max_bytes`, and its ETag."""

    def download_object(client: Any, bucket: str, key: str) -> tuple[bytes | None, str]:
        response = client.get_object(Bucket=bucket, Key=key, **parameters)
        with response["Body"]:
            content = response["Body"].read() if response["ContentLength"] <= max_bytes else None
        return content, response["ETag"]

    return send_request(path, download_object)


def list_objects(prefix: str, page_size: int = 1000) -> Iterator[ListedObject]:
    """Yield the objects whose path starts with `prefix`, in key order."""
    bucket, _, key_prefix = prefix.partition("/")
    parameters = {"Bucket": bucket, "Prefix": key_prefix, "MaxKeys": page_size}
    while True:
        page = send_request(
            prefix.rstrip("/"), lambda client, *_: client.list_objects_v2(**parameters)
        )
        for entry in page.get("Contents", ()):
            yield ListedObject(f"{bucket}/{entry['Key']}", entry["ETag"])
        if not page.get("IsTruncated"):
            return
        parameters["ContinuationToken"] = page["NextContinuationToken"]
