"""`cgl train-saliency`: trains a saliency network or its refiner in this process."""

from collections.abc import Callable

from cgl.config.signature import implement_command
from cgl.config.training import SaliencySpec, TrainSaliencyCommand
from cgl.storage import Location, PathLike
from cgl.training.saliency_trainer import train_saliency_model
from cgl.training.state import EpochRecord


@implement_command(TrainSaliencyCommand)
def train_saliency(
    masks: PathLike, out: PathLike, spec: SaliencySpec, report: Callable[[EpochRecord], None]
) -> list[EpochRecord]:
    """Train a saliency network, and return each epoch's record. The same call resumes."""
    return train_saliency_model(spec, Location.parse(masks), Location.parse(out), report)
