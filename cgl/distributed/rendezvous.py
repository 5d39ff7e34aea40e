"""A PyTorch process group for workers on one machine, which listens on loopback only.

Ray Train's own backend always starts a TCPStore, which listens on all interfaces.
"""

import os
import socket
import uuid
from dataclasses import dataclass
from typing import Any

import ray
from ray.train.backend import Backend
from ray.train.torch import TorchConfig
from torch import distributed


class _FileStoreBackend(Backend):
    # NCCL needs each worker to see the GPUs of the others.
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        """Ray Train calls this for each attempt. A killed attempt leaves its store's file."""
        if (worker_count := len(worker_group)) == 1:
            return
        store_path = f"{backend_config.store_directory}/rendezvous-{uuid.uuid4().hex}"
        arguments = (backend_config.backend, store_path, worker_count)
        ray.get(
            [
                worker_group.execute_single_async(rank, _join_process_group, rank, *arguments)
                for rank in range(worker_count)
            ]
        )


@dataclass
class FileStoreConfig(TorchConfig):
    """The workers meet in a file under `store_directory`. One worker needs no process group."""

    store_directory: str = ""

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileStoreBackend


def _join_process_group(rank: int, backend: str, store_path: str, worker_count: int) -> None:
    loopback = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    store = distributed.FileStore(store_path, worker_count)
    distributed.init_process_group(backend, store=store, rank=rank, world_size=worker_count)
