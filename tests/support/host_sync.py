"""Detects, on a CPU, the operations that would synchronize the host with a GPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_SYNCHRONIZING_OPERATORS = (
    "_local_scalar_dense",
    "nonzero",
    "masked_select",
    "unique",
    "is_nonzero",
    "equal",
)


class HostSyncCounter(TorchDispatchMode):
    """Counts reads of a tensor's value, and results whose shape depends on one."""

    def __init__(self, *extra_operators):
        super().__init__()
        self.operators, self.count = (*_SYNCHRONIZING_OPERATORS, *extra_operators), 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name = function.__name__.partition(".")[0]
        is_mask_indexing = name == "index" and any(
            getattr(index, "dtype", None) is torch.bool for index in arguments[1]
        )
        self.count += name in self.operators or is_mask_indexing
        return function(*arguments, **options or {})
