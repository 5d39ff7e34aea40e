"""`cgl smoke`: every stage once on a cluster, before a long job depends on it."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence

from cgl.commands.generate import generate
from cgl.commands.prepare import prepare
from cgl.commands.synth import synth
from cgl.commands.train import train
from cgl.config.cluster import SmokeCommand, SmokeSpec
from cgl.config.options import LineCallback
from cgl.config.signature import implement_command
from cgl.core.candidate import Candidate
from cgl.datasets.sample_catalog import write_sample_catalog
from cgl.distributed import cluster
from cgl.errors import CglError
from cgl.inference.designer import Designer
from cgl.inference.device_agreement import MIN_AGREEMENT, measure_agreement
from cgl.runs.run_directory import Run
from cgl.runs.schema import candidate_from_row
from cgl.storage import Location, PathLike

_POSTER_COUNT = 48
# The model stays close to the starter, and every step includes the discriminator.
_SCHEDULE = {"generator_rate": 1e-5, "adversarial_from": 0.0}


@implement_command(SmokeCommand)
def smoke(out: PathLike, spec: SmokeSpec, notify: LineCallback) -> None:
    """Prepare, train and generate in a new directory below `out`, and compare with the CPU."""
    directory = Location.parse(out) / f"smoke-{uuid.uuid4().hex[:8]}"
    photos, posters, data, model, run = (
        directory / name for name in ("photos", "drawn", "data", "model", "run")
    )
    device, timeout = spec.device, spec.cluster_timeout
    with cluster.connect_to_ray(spec.address):
        gpu_count = cluster.wait_for_device(device, timeout, spec.workers)
        notify(f"{gpu_count} GPUs and {cluster.count_cpus()} CPUs; writing to {directory}")
        write_sample_catalog(photos)
        synth(photos, posters, count=_POSTER_COUNT, draw=True)
        notify(f"prepare: {prepare(posters, data, cluster_timeout=timeout).posters} posters")
        epochs = train(
            data,
            model,
            init="starter",
            epochs=2,
            schedule=_SCHEDULE,
            workers=spec.workers,
            device=device,
            cluster_timeout=timeout,
        )
        notify(f"train: equal parameters on {len(epochs[-1]['replica_digests'])} workers")
        generate(photos, run, model=model, raw=True, device=device, cluster_timeout=timeout)
    agreement = check_agreement(_read_candidates_by_photo(run), Designer(model), device)
    notify(f"generate: {agreement:.0%} of the layouts match the CPU's. All stages work.")


def check_agreement(
    candidates_by_photo: Mapping[str, Sequence[Candidate]], cpu_designer: Designer, device: str
) -> float:
    """Return the fraction of the raw candidates from `device` that `cpu_designer` reproduces.

    Raises:
        CglError: It is below `MIN_AGREEMENT`.
    """
    agreement = measure_agreement(candidates_by_photo.items(), cpu_designer)
    if not agreement >= MIN_AGREEMENT:
        raise CglError(
            f"only {agreement:.0%} of the layouts on {device} match the CPU's; "
            f"expected at least {MIN_AGREEMENT:.0%}"
        )
    return agreement


def _read_candidates_by_photo(run: Location) -> dict[str, list[Candidate]]:
    candidates_by_photo = defaultdict(list)
    for table in Run.open(run).read_candidates():
        for row in table.to_pylist():
            candidates_by_photo[row["source"]].append(candidate_from_row(row))
    return candidates_by_photo
