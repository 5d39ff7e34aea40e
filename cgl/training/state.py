"""The progress of a training job, as checkpoints and `training.json` store it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NotRequired, Self, TypedDict


class EpochRecord(TypedDict):
    """One finished epoch. The keys are stored, and the commands return them to the caller."""

    epoch: int
    losses: dict[str, float]
    validation: Mapping[str, float | None]
    problems: NotRequired[list[str]]
    """The messages of the failed mode collapse checks."""
    replica_digests: NotRequired[list[str]]


@dataclass
class TrainingState:
    step: int
    epochs: list[EpochRecord]
    loss_sums: dict[str, tuple[float, int]]
    """The sum and the step count of each loss in the current epoch."""

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any], steps_per_epoch: int) -> Self:
        """Read a checkpoint's metadata. Empty metadata gives the state before the first step."""
        epochs, loss_sums = metadata.get("epochs", []), metadata.get("losses", {})
        # A checkpoint without loss sums is at an epoch boundary, where the step is optional.
        step = metadata["step"] if loss_sums else len(epochs) * steps_per_epoch
        return cls(step, epochs, loss_sums)

    def to_metadata(self) -> dict[str, Any]:
        return {"step": self.step, "losses": self.loss_sums, "epochs": self.epochs}

    def add_losses(self, losses: Mapping[str, float]) -> None:
        for name, value in losses.items():
            total, count = self.loss_sums.get(name, (0.0, 0))
            self.loss_sums[name] = (total + value, count + 1)

    def pop_mean_losses(self) -> dict[str, float]:
        """Return the mean of each loss in the current epoch, and reset the sums."""
        loss_sums, self.loss_sums = self.loss_sums, {}
        return {name: total / count for name, (total, count) in loss_sums.items()}
