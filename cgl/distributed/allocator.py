"""Tuning of the C allocator, for the processes that cgl owns."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def retain_freed_memory() -> None:
    """Otherwise each image's memory returns to the kernel, which zeroes it again for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 96 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
