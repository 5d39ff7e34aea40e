"""Host-to-device copies that overlap the GPU's computation."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import torch
from torch import Tensor


def copy_to_device(arrays: Iterable[np.ndarray], device: torch.device) -> list[Tensor]:
    """Copy `arrays` without changing their dtypes. Only the calling thread blocks."""
    tensors = [torch.tensor(array) for array in arrays]
    if device.type != "cuda":
        return tensors
    stream = _get_copy_stream(device)
    with torch.cuda.stream(stream):
        tensors = [tensor.pin_memory().to(device, non_blocking=True) for tensor in tensors]
    stream.synchronize()
    for tensor in tensors:
        # Otherwise the next copy could reuse this memory while a kernel still reads it.
        tensor.record_stream(torch.cuda.default_stream(device))
    return tensors


@cache
def _get_copy_stream(device: torch.device) -> torch.cuda.Stream:
    """PyTorch pools streams by priority, so this one is never the graph capture stream."""
    return torch.cuda.Stream(device, priority=-1)
