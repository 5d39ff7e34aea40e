"""Detection of exhausted memory or file descriptors, which libraries report as other failures."""

import errno
import resource
from collections.abc import Iterator

from cgl.errors import CglError

# Native libraries report a failed allocation only in their messages.
_OUT_OF_MEMORY_PHRASES = (
    "out of memory",  # Pillow, PyTorch on CUDA
    "insufficient memory",  # OpenCV
    "allocate memory",  # ENOMEM, ONNX Runtime, PyTorch
    "bad_alloc",  # C++
    "failed to map segment",  # The dynamic loader
    "can't start new thread",  # CPython, when a thread's stack cannot be mapped
)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error` or one of its causes is a failed allocation."""
    return any(
        isinstance(cause, MemoryError)
        or any(phrase in str(cause).lower() for phrase in _OUT_OF_MEMORY_PHRASES)
        for cause in _iterate_causes(error)
        # These messages are final, and may quote a user's text.
        if not isinstance(cause, CglError)
    )


def describe_exhaustion(error: BaseException) -> str | None:
    """Return the message for an `error` caused by a lack of file descriptors or memory, or None."""
    if is_out_of_file_descriptors(error):
        return (
            f"out of file descriptors (the limit is {_get_limit(resource.RLIMIT_NOFILE)}); "
            "raise the limit with `ulimit -n`, or lower --workers"
        )
    if not is_out_of_memory(error):
        return None
    if (limit_bytes := _get_limit(resource.RLIMIT_AS)) != resource.RLIM_INFINITY:
        return f"out of memory (`ulimit -v` is {limit_bytes >> 20:,} MiB); raise the limit"
    return "out of memory; provide more memory, or lower --workers or the batch size"


def check_file_descriptors(error: BaseException) -> None:
    """Raise CglError if `error` or one of its causes is EMFILE or ENFILE.

    The failure concerns the job, not the file that was being read, so it is never an error row.
    """
    if is_out_of_file_descriptors(error):
        raise CglError(describe_exhaustion(error)) from None


def is_out_of_file_descriptors(error: BaseException) -> bool:
    """Return whether `error` or one of its causes is EMFILE or ENFILE."""
    # The dynamic loader, native libraries and Ray report the errno as text.
    return any(
        (isinstance(cause, OSError) and cause.errno in (errno.EMFILE, errno.ENFILE))
        or (not isinstance(cause, OSError | CglError) and "Too many open files" in str(cause))
        for cause in _iterate_causes(error)
    )


def _get_limit(resource_id: int) -> int:
    return resource.getrlimit(resource_id)[0]


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
