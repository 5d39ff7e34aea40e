"""Runs a PyTorch network in eager mode on NumPy batches."""

import numpy as np
import torch
from torch import Tensor, nn


def ensure_tuple(outputs: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return outputs if isinstance(outputs, tuple) else (outputs,)


class TorchRunner:
    """Uses the network's current weights, device and mode, for validation during training."""

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._device = next(network.parameters()).device

    @torch.inference_mode()
    def __call__(self, *batches: np.ndarray) -> list[np.ndarray]:
        outputs = self._network(*(torch.tensor(batch, device=self._device) for batch in batches))
        return [output.cpu().numpy() for output in ensure_tuple(outputs)]
