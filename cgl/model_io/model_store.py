"""The model directory. Each network is a manifest, its weights, and an ONNX graph without them."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from cgl.config.base import STARTER
from cgl.config.networks import CustomSaliencySpec
from cgl.errors import CglError
from cgl.storage import Location, PathLike
from cgl.storage.manifests import read_manifest

FORMAT_VERSION = 2
"""Format 1 has no content networks and no 8-bit kernels."""
SALIENCY, GENERATOR, DISCRIMINATOR = "saliency", "generator", "discriminator"
SALIENCY_REFINER = "saliency-second-look"
CONTENT_GENERATOR, CONTENT_DISCRIMINATOR = "content-generator", "content-discriminator"
CUSTOM_SALIENCY_CONFIG = "saliency.toml"
_BUNDLED_MODEL_DIRECTORY = Path(__file__).parent / STARTER


def resolve_model_location(model: PathLike) -> Location:
    """Return the directory of `model`, which is a path, an S3 URL or "starter"."""
    return Location.parse(_BUNDLED_MODEL_DIRECTORY if model == STARTER else model)


@dataclass(frozen=True)
class StoredNetwork:
    """One network that cgl has trained.

    Attributes:
        name: The stem of its file names.
        settings: The options that rebuild its PyTorch module.
        weights: A safetensors file.
        graph: An ONNX model whose initializers are external. Empty for the discriminator.
        graph_weights: The keys of `weights` that `graph` uses.
    """

    name: str
    settings: dict[str, Any]
    weights: bytes
    graph: bytes = b""
    graph_weights: tuple[str, ...] = ()

    def write_to(self, directory: Location) -> None:
        _write_network(self, directory)

    def decode_weights(self) -> dict[str, np.ndarray]:
        """Return the weights by stored key, with float16 converted to float32."""
        return {
            key: array.astype(np.float32) if array.dtype == np.float16 else array
            for key, array in safetensors.numpy.load(self.weights).items()
        }


@dataclass(frozen=True)
class SaliencyCascade:
    """cgl's saliency network, and optionally a larger one for photos on which it is uncertain."""

    primary: StoredNetwork
    refiner: StoredNetwork | None = None

    def list_networks(self) -> list[StoredNetwork]:
        return [self.primary, self.refiner] if self.refiner else [self.primary]

    def compute_digest(self) -> str:
        return _compute_sha256(b"".join(network.weights for network in self.list_networks()))

    def write_to(self, directory: Location) -> None:
        if self.refiner:
            self.refiner.write_to(directory)
        _write_network(self.primary, directory, has_refiner=self.refiner is not None)


@dataclass(frozen=True)
class CustomSaliency:
    """A user's self-contained ONNX file. It has no PyTorch module, so it runs on CPUs only."""

    settings: dict[str, Any]
    graph: bytes

    def list_networks(self) -> list[StoredNetwork]:
        return []

    def compute_digest(self) -> str:
        # Format 1 defines the text that the digest covers.
        keys = ("channels", "input_size", "mean", "onnx", "output", "std")
        pairs = (f"('{key}', {json.dumps(self.settings[key])})" for key in keys)
        return _compute_sha256(self.graph + f"[{', '.join(pairs)}]".replace('"', "'").encode())

    def write_to(self, directory: Location) -> None:
        _write_network(StoredNetwork(SALIENCY, self.settings, b"", self.graph), directory)


StoredSaliency = SaliencyCascade | CustomSaliency


@dataclass(frozen=True)
class Model:
    """The networks of a model directory that inference needs.

    Attributes:
        content_generator: Its graph also uses the image encoder in the weights of `generator`.
    """

    saliency: StoredSaliency
    generator: StoredNetwork
    content_generator: StoredNetwork | None = None

    @classmethod
    def read(cls, model: PathLike) -> Self:
        generator = read_network(model, GENERATOR)
        has_content = has_network(model, CONTENT_GENERATOR)
        content_generator = read_network(model, CONTENT_GENERATOR) if has_content else None
        return cls(read_saliency(model), generator, content_generator)

    def list_networks(self) -> list[StoredNetwork]:
        """Return the networks that a `RunnerFactory` runs."""
        return [*self.saliency.list_networks(), self.generator]

    def compute_digest(self) -> str:
        digests = self.saliency.compute_digest() + _compute_sha256(self.generator.weights)
        if self.content_generator:
            digests += _compute_sha256(self.content_generator.weights)
        return _compute_sha256(digests.encode())


def has_network(model: PathLike, name: str) -> bool:
    return (resolve_model_location(model) / f"{name}.json").is_file()


def read_network(model: PathLike, name: str) -> StoredNetwork:
    """Read the network `name` of `model`. Raises CglError if a file is missing or corrupt."""
    directory = resolve_model_location(model)
    return _read_files(directory, name, _read_manifest(directory, name))


def read_saliency(model: PathLike) -> StoredSaliency:
    """Read the saliency networks of `model`. A `saliency.toml` takes precedence over them."""
    directory = resolve_model_location(model)
    if (config_file := directory / CUSTOM_SALIENCY_CONFIG).is_file():
        spec = CustomSaliencySpec.load(config_file)
        if not (directory / spec.onnx).is_file():
            raise CglError(f"{config_file} names {spec.onnx}, which does not exist")
        settings = spec.model_dump(mode="json") | {"onnx": f"{SALIENCY}.onnx"}
        return CustomSaliency(settings, (directory / spec.onnx).read_bytes())
    manifest = _read_manifest(directory, SALIENCY)
    primary = _read_files(directory, SALIENCY, manifest)
    if not primary.weights:
        return CustomSaliency(primary.settings, primary.graph)
    # The key is optional in format 1.
    has_refiner = manifest.get("second_look", False)
    return SaliencyCascade(primary, read_network(model, SALIENCY_REFINER) if has_refiner else None)


def _read_manifest(directory: Location, name: str) -> dict[str, Any]:
    description = "a complete model directory" if name == SALIENCY_REFINER else "a model directory"
    return read_manifest(directory / f"{name}.json", description, FORMAT_VERSION)


def _read_files(directory: Location, name: str, manifest: dict[str, Any]) -> StoredNetwork:
    contents = {}
    for file_name, expected_digest in manifest["sha256"].items():
        file = directory / Path(file_name).name
        content = file.read_bytes() if file.is_file() else b""
        if _compute_sha256(content) != expected_digest:
            raise CglError(f"{file} is missing or damaged: it does not match {name}.json")
        contents[Path(file_name).suffix] = content
    return StoredNetwork(
        name,
        manifest["settings"],
        contents.get(".safetensors", b""),
        contents.get(".onnx", b""),
        tuple(manifest["graph_weights"]),
    )


def _write_network(network: StoredNetwork, directory: Location, has_refiner: bool = False) -> None:
    digests = {}
    for suffix, content in ((".safetensors", network.weights), (".onnx", network.graph)):
        if content:
            (directory / f"{network.name}{suffix}").write_bytes(content)
            digests[f"{network.name}{suffix}"] = _compute_sha256(content)
    (directory / f"{network.name}.json").write_json(
        {
            "format_version": FORMAT_VERSION,
            "settings": network.settings,
            "sha256": digests,
            "graph_weights": network.graph_weights,
            "second_look": has_refiner,
        }
    )


def _compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
