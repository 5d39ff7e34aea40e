"""Checkpoints: networks, optimizers and metadata in one safetensors file, without pickles."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from cgl.config.stored_settings import check_settings_match
from cgl.errors import CglError
from cgl.model_io.weight_keys import get_stored_state, load_stored_state
from cgl.storage import Location

FORMAT_VERSION = 1
_NETWORKS_PREFIX = "networks/"
_METADATA_KEY = "notes"


class Checkpoint:
    """A checkpoint file, which need not exist yet.

    Args:
        file: Its location.
        settings: The job's identity. Reading a checkpoint with other settings raises UsageError.
    """

    def __init__(self, file: Location, settings: dict[str, Any]) -> None:
        self._file = file
        self._settings = settings

    def has_state(self) -> bool:
        return self._file.is_file()

    def save_state(
        self,
        networks: Sequence[nn.Module],
        optimizers: Sequence[Optimizer],
        metadata: dict[str, Any],
    ) -> None:
        """Replace the file. `metadata` must be JSON-serializable."""
        weights = get_stored_state(nn.ModuleList(networks))
        tensors = {_NETWORKS_PREFIX + key: tensor for key, tensor in weights.items()}
        for optimizer_index, optimizer in enumerate(optimizers):
            for parameter_index, state in optimizer.state_dict()["state"].items():
                prefix = f"{optimizer_index}/{parameter_index}/"
                tensors |= {prefix + name: tensor for name, tensor in state.items()}
        header = {
            "format_version": FORMAT_VERSION,
            "settings": self._settings,
            _METADATA_KEY: metadata,
        }
        tensors["header"] = torch.tensor(list(json.dumps(header).encode()), dtype=torch.uint8)
        self._file.write_bytes(
            safetensors.torch.save({key: t.cpu().contiguous() for key, t in tensors.items()})
        )

    def read_metadata(self) -> dict[str, Any]:
        """Return the saved metadata, which is empty if the file does not exist."""
        return self._read_file()[1]

    def restore_state(
        self, networks: Sequence[nn.Module], optimizers: Sequence[Optimizer]
    ) -> dict[str, Any]:
        """Load the saved state in place, if the file exists, and return the metadata."""
        tensors, metadata = self._read_file()
        if tensors:
            load_stored_state(nn.ModuleList(networks), _select_prefix(tensors, _NETWORKS_PREFIX))
            for optimizer_index, optimizer in enumerate(optimizers):
                _restore_optimizer(optimizer, _select_prefix(tensors, f"{optimizer_index}/"))
        return metadata

    def read_settings(self) -> dict[str, Any]:
        """Return the settings with which the existing file was saved."""
        return dict(self._decode_file()[1]["settings"])

    def _read_file(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        if not self.has_state():
            return {}, {}
        tensors, header = self._decode_file()
        remedy = "use a new directory, or the same settings to resume"
        check_settings_match(self._file.parent, header["settings"], self._settings, remedy)
        return tensors, header[_METADATA_KEY]

    def _decode_file(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        try:
            tensors = safetensors.torch.load(self._file.read_bytes())
            header = json.loads(tensors["header"].numpy().tobytes())
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise CglError(f"{self._file} is damaged: {error}") from error
        if header["format_version"] > FORMAT_VERSION:
            raise CglError(f"{self._file} has a newer format; upgrade cgl to resume it")
        return tensors, header


def _select_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): t for key, t in tensors.items() if key.startswith(prefix)}


def _restore_optimizer(optimizer: Optimizer, tensors: dict[str, Tensor]) -> None:
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        index, name = key.split("/")
        parameter = parameters[int(index)]
        # Fused optimizers ignore strides, so a moment needs its parameter's memory format.
        buffer = torch.empty_like(parameter if tensor.shape == parameter.shape else tensor)
        state[int(index)][name] = buffer.copy_(tensor)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
