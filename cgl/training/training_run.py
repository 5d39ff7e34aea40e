"""The model directory during training: checkpoints, `training.json`, and the final export."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import nn

from cgl.config.training import TrainSpec
from cgl.errors import CglError
from cgl.model_io.export import (
    load_weights,
    store_content_networks,
    store_discriminator,
    store_generator,
)
from cgl.model_io.model_store import (
    CONTENT_DISCRIMINATOR,
    CONTENT_GENERATOR,
    DISCRIMINATOR,
    GENERATOR,
    StoredSaliency,
    has_network,
    read_network,
)
from cgl.models.content_discriminator import ContentDiscriminator
from cgl.models.content_generator import ContentGenerator
from cgl.models.discriminator import Discriminator
from cgl.models.generator import Generator, Sampler
from cgl.storage import Location
from cgl.storage.manifests import read_manifest
from cgl.training.checkpoint import Checkpoint
from cgl.training.state import EpochRecord

HISTORY_FILE_NAME = "training.json"
HISTORY_VERSION = 1
# These options may change when a run is resumed.
_RUNTIME_ONLY_KEYS = {
    "address",
    "checkpoint_seconds",
    "cluster_timeout",
    "compile",
    "device",
    "loaders",
    "precision",
    "saliency",
    "threads",
    "workers",
}
# Without the content generator these have no effect, and checkpoints of cgl 0.2.0 lack them.
_CONTENT_KEYS: dict[str, Any] = {
    **dict.fromkeys(("decoders", "ads_per_image", "transfer_fraction", "content"), True),
    "schedule": {"content_lr"},
}
_MIN_NON_EMPTY_FRACTION_TO_EXPORT = 0.5

Networks = tuple[Generator, Discriminator]
ContentNetworks = tuple[ContentGenerator, ContentDiscriminator]


class TrainingHistory(NamedTuple):
    step: int
    epochs: list[EpochRecord]


def create_networks(spec: TrainSpec, load_initial_weights: bool) -> Networks:
    """Create both networks on the CPU, seeded by `spec.seed`.

    Args:
        spec: The training options.
        load_initial_weights: Load `spec.init`, or else the pretrained backbones. Pass False if
            a checkpoint will replace the weights.
    """
    torch.manual_seed(spec.seed)
    load_backbones = load_initial_weights and spec.init is None
    generator = Generator(spec.generator, load_backbones and spec.generator.pretrained)
    discriminator = Discriminator(
        spec.discriminator,
        spec.generator.input_size,
        load_backbones and spec.discriminator.pretrained,
    )
    if load_initial_weights and spec.init is not None:
        load_weights(Sampler(generator), read_network(spec.init, GENERATOR))
        load_weights(discriminator, read_network(spec.init, DISCRIMINATOR))
    return generator, discriminator


def create_content_networks(spec: TrainSpec, load_initial_weights: bool) -> ContentNetworks | None:
    """Like `create_networks`. Return None if `spec` trains only the free decoder."""
    if spec.decoders == "free":
        return None
    torch.manual_seed(spec.seed)
    width = spec.generator.width
    generator, discriminator = ContentGenerator(spec.content, width), ContentDiscriminator(width)
    if load_initial_weights and spec.init and has_network(spec.init, CONTENT_GENERATOR):
        load_weights(
            nn.ModuleDict({"content": generator}), read_network(spec.init, CONTENT_GENERATOR)
        )
        load_weights(discriminator, read_network(spec.init, CONTENT_DISCRIMINATOR))
    return generator, discriminator


@dataclass(frozen=True)
class TrainingRun:
    directory: Location
    spec: TrainSpec
    data_directory: Location
    poster_count: int

    @property
    def latest_checkpoint(self) -> Checkpoint:
        return self._get_checkpoint("checkpoint.safetensors")

    @property
    def last_good_checkpoint(self) -> Checkpoint:
        """The networks of the last epoch that passed the mode collapse checks."""
        return self._get_checkpoint("last-sound.safetensors")

    def _get_checkpoint(self, file_name: str) -> Checkpoint:
        excluded = dict.fromkeys(_RUNTIME_ONLY_KEYS, True)
        excluded |= _CONTENT_KEYS if self.spec.decoders == "free" else {}
        settings = self.spec.model_dump(mode="json", exclude=excluded)
        settings |= {"data": str(self.data_directory), "posters": self.poster_count}
        return Checkpoint(self.directory / file_name, settings)

    def read_history(self) -> TrainingHistory:
        """Return the progress at the latest checkpoint, without reading that large file."""
        file = self.directory / HISTORY_FILE_NAME
        if not file.is_file():
            return TrainingHistory(0, [])
        content = read_manifest(file, "a model", HISTORY_VERSION)
        return TrainingHistory(content["step"], content["epochs"])

    def write_history(self, step: int, epochs: list[EpochRecord]) -> None:
        content = {"format_version": HISTORY_VERSION, "step": step, "epochs": epochs}
        (self.directory / HISTORY_FILE_NAME).write_json(content)

    def export_model(self, saliency: StoredSaliency, failure: str | None = None) -> str | None:
        """Write the model files after the last step.

        Args:
            saliency: It is copied into the model.
            failure: The error that stopped training early, if any.

        Returns:
            A warning if the run started from scratch and no epoch passed the checks, else None.

        Raises:
            CglError: After `failure` or a mode collapse. The last good checkpoint, if there is
                one, is exported first.
        """
        base = create_networks(self.spec, load_initial_weights=False)
        content = create_content_networks(self.spec, load_initial_weights=False)
        networks = (*base, *(content or ()))
        last_good = self.last_good_checkpoint.restore_state(networks, [])
        if failure is None:
            last_epoch = self.latest_checkpoint.read_metadata()["epochs"][-1]
            failed_checks = "; ".join(last_epoch["problems"])
            if not failed_checks:
                self._write_networks(base, content, saliency)
                return None
            if last_good or self.spec.init:
                failure = f"the generator has collapsed: {failed_checks}"
            elif last_epoch["validation"]["non_empty"] < _MIN_NON_EMPTY_FRACTION_TO_EXPORT:
                failure = f"the generator has not learned layouts: {failed_checks}"
            else:
                self.latest_checkpoint.restore_state(networks, [])
                self._write_networks(base, content, saliency)
                return f"the model needs more training: {failed_checks}"
        result = "No model was written"
        if last_good:
            self._write_networks(base, content, saliency)
            result = (
                f"{self.directory} holds the model of epoch {last_good['epoch']}, "
                "the last one without a collapse"
            )
        raise CglError(
            f"{failure}. {result}. Train longer or at a lower learning rate, in a new directory"
        )

    def _write_networks(
        self, networks: Networks, content: ContentNetworks | None, saliency: StoredSaliency
    ) -> None:
        generator, discriminator = networks
        stored = [saliency, store_discriminator(discriminator, self.spec.discriminator)]
        if content:
            stored += store_content_networks(generator, *content)
        # The generator's manifest marks a complete model, so it is written last.
        for network in (*stored, store_generator(generator)):
            network.write_to(self.directory)
