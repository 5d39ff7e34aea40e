"""Setting up a worker process, which has one core and processes one image after another."""

import cv2
from threadpoolctl import threadpool_limits

from cgl.distributed.allocator import retain_freed_memory


def configure_worker_process() -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)
    retain_freed_memory()
