"""Mutual exclusion between the writers of a directory. A dead writer's lease expires."""

import itertools
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cgl.errors import CglError
from cgl.storage.location import Location

LEASE_FILE_NAME = ".cgl-lease"
_RENEWAL_SECONDS, _EXPIRY_SECONDS = 4.0, 20.0
# Without conditional PUT, a competing write must arrive within this time to be detected at once.
_CONFIRMATION_SECONDS = 2.0


@contextmanager
def acquire_lease(directory: Location) -> Iterator[Callable[[], None]]:
    """Hold the lease on `directory`, or raise CglError if another writer holds it.

    On exit the lease file is removed, and so is a directory that was created only for it.

    Yields:
        A function to call before each write. It raises CglError if the lease has been lost.
    """
    if not directory.on_s3:
        with _lock_local_directory(directory):
            yield lambda: None
        return
    lease, stop_event = _S3Lease(directory), threading.Event()

    def renew_periodically() -> None:
        while not stop_event.wait(_RENEWAL_SECONDS):
            with suppress(OSError, CglError):
                lease.renew_ownership()

    try:
        lease.acquire_ownership()
        threading.Thread(target=renew_periodically, daemon=True).start()
        yield lease.renew_ownership
    finally:
        stop_event.set()
        with suppress(OSError, CglError):
            lease.release_ownership()


def _make_busy_error(directory: Location) -> CglError:
    return CglError(f"another job is writing to {directory}")


@contextmanager
def _lock_local_directory(directory: Location) -> Iterator[None]:
    """The operating system releases this lock when its process dies."""
    from filelock import FileLock, Timeout

    lock_path = Path(directory.path, LEASE_FILE_NAME)
    created_directories = list(itertools.takewhile(lambda p: not p.exists(), lock_path.parents))
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_path).acquire(timeout=0)
    except Timeout:
        raise _make_busy_error(directory) from None
    try:
        with lock:
            try:
                yield
            finally:
                # Unlinked while locked: filelock rejects a lock on an unlinked file, so a writer
                # that has already opened this one cannot share the directory with the next.
                lock_path.unlink(missing_ok=True)
    finally:
        with suppress(OSError):
            for created_directory in created_directories:
                created_directory.rmdir()


class _S3Lease:
    """An object that its owner rewrites periodically. Polling it needs no synchronized clocks."""

    def __init__(self, directory: Location) -> None:
        self._directory, self._file = directory, directory / LEASE_FILE_NAME
        self._owner_id, self._etag = uuid.uuid4().hex.encode(), ""
        self._lock = threading.Lock()
        self._is_active = False
        self._supports_conditions = True

    def acquire_ownership(self) -> None:
        deadline = time.monotonic() + _EXPIRY_SECONDS
        initial_etag = self._etag = self._read_object()[1]
        while self._etag and time.monotonic() < deadline:
            time.sleep(_RENEWAL_SECONDS / 8)
            self._etag = self._read_object()[1]
            if self._etag not in (initial_etag, ""):
                raise _make_busy_error(self._directory)
        self._is_active = True
        self._write_object()
        # The object exists now, so this write succeeds only if the store ignores its condition.
        if not self._supports_conditions or self._try_put(IfNoneMatch="*"):
            # Of the writers that found the lease free, the last one to write owns it.
            time.sleep(_CONFIRMATION_SECONDS)
            if not self._is_owner():
                raise _make_busy_error(self._directory)

    def renew_ownership(self) -> None:
        with self._lock:
            if not self._is_active:
                return
            # Some stores ignore `IfMatch`, or accept it for a key that has been deleted.
            if not self._is_owner():
                raise CglError(f"another job has taken over {self._directory}")
            self._write_object()

    def release_ownership(self) -> None:
        with self._lock:
            was_active, self._is_active = self._is_active, False
            if was_active and self._is_owner():
                self._file.delete()

    def _is_owner(self) -> bool:
        content, self._etag = self._read_object()
        return content.startswith(self._owner_id)

    def _write_object(self) -> None:
        condition = {"IfMatch": self._etag} if self._etag else {"IfNoneMatch": "*"}
        # A retried write fails its condition if the first attempt succeeded without a response.
        if not self._try_put(**condition) and not self._is_owner():
            raise _make_busy_error(self._directory)

    def _try_put(self, **condition: str) -> bool:
        """Return whether the object was written. A store may reject or ignore `condition`."""
        from cgl.storage.s3 import ConditionFailedError, UnsupportedRequestError
        from cgl.storage.s3_upload import put_object

        content = self._owner_id + uuid.uuid4().bytes
        if self._supports_conditions:
            try:
                put_object(self._file.path, content, **condition)
                return True
            except (ConditionFailedError, FileNotFoundError):
                return False
            except UnsupportedRequestError:
                self._supports_conditions = False
        put_object(self._file.path, content)
        return True

    def _read_object(self) -> tuple[bytes, str]:
        from cgl.storage.s3 import get_object

        try:
            content, etag = get_object(self._file.path)
        except FileNotFoundError:
            return b"", ""
        return content or b"", etag
