"""`cgl synth`: layouts composed over photos, as training data."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from cgl.catalog.sources import list_photos
from cgl.config.cluster import WorkerPoolSpec
from cgl.config.signature import implement_command
from cgl.config.training import SynthCommand, SynthSpec
from cgl.core.progress import ProgressCallback
from cgl.datasets.drawn_posters import DrawnPosterWriter
from cgl.datasets.poster_store import PosterWriter
from cgl.datasets.saliency_data import read_mask_rows
from cgl.datasets.synthesis import SynthStage, SynthTask
from cgl.errors import CglError, ImageError, UsageError
from cgl.imaging.backdrop import paint_backdrop
from cgl.model_io.model_store import read_saliency
from cgl.storage import Location, PathLike

_MAX_CANVASES_PER_TASK = 8
# Starting Ray takes longer than this many canvases save.
_MAX_IN_PROCESS_CANVASES = 200
_MAX_TASKS_PER_SHARD = 16

_TaskResults = Iterator[tuple[SynthTask, str | None]]
"""Each task once its canvases are written, or with the message of its error."""


@dataclass(frozen=True)
class SynthSummary:
    """The counts of written `canvases` and used `photos`, and error messages by photo id."""

    canvases: int
    photos: int
    failures: dict[str, str]


@implement_command(SynthCommand)
def synth(
    photos: PathLike, out: PathLike, spec: SynthSpec, progress: ProgressCallback
) -> SynthSummary:
    """Compose `count` canvases from a directory of photos, or of Parquet files with masks."""
    directory, source = Location.parse(out), Location.parse(photos)
    if directory.list_files():
        raise UsageError(f"{directory} is not empty; `synth` needs a new directory")
    sources, make_stage = (
        _list_sources(source),
        partial(SynthStage, spec, read_saliency(spec.model)),
    )
    excluded = {"model", *WorkerPoolSpec.model_fields}
    settings = {"command": "synth", **spec.model_dump(mode="json", exclude=excluded)}
    writer = (DrawnPosterWriter if spec.draw else PosterWriter)(directory, settings)
    failures: dict[str, str] = {}
    used_ids: set[str] = set()
    canvas_count = next_index = 0
    # The canvases of a photo that fails go to the others in the next round.
    while canvas_count < spec.count:
        if not (usable := [task for task in sources if task.photo_id not in failures]):
            raise CglError(f"no photo could be read; first failure: {next(iter(failures.items()))}")
        tasks = _plan_tasks(usable, spec.count - canvas_count, next_index, spec.seed, used_ids)
        next_index += spec.count - canvas_count
        results = (
            _draw_posters(tasks, make_stage(), writer)
            if isinstance(writer, DrawnPosterWriter)
            else _write_canvases(tasks, make_stage, writer, source, spec)
        )
        for task, error in results:
            if error is None:
                used_ids.add(task.photo_id)
                progress(canvas_count := canvas_count + task.canvas_count, spec.count)
            else:
                failures[task.photo_id] = error
    writer.close()
    return SynthSummary(canvas_count, len(used_ids), failures)


def _list_sources(source: Location) -> list[SynthTask]:
    if source.list_files(".parquet"):
        rows = enumerate(read_mask_rows(source))
        return [SynthTask(f"{source.name}/{index}", *row) for index, row in rows]
    photos = list_photos(source).items()
    return [SynthTask(name, os.fsencode(str(file)), None) for name, file in photos]


def _plan_tasks(
    sources: Sequence[SynthTask], count: int, first_index: int, seed: int, used_ids: set[str]
) -> list[SynthTask]:
    """Divide `count` canvases evenly among `sources`. Unused photos get the remainder first."""
    shuffled = [sources[index] for index in np.random.default_rng(seed).permutation(len(sources))]
    tasks = []
    for position, source in enumerate(sorted(shuffled, key=lambda s: s.photo_id in used_ids)):
        quota = len(range(position, count, len(sources)))
        for offset in range(0, quota, _MAX_CANVASES_PER_TASK):
            size = min(_MAX_CANVASES_PER_TASK, quota - offset)
            tasks.append(source._replace(first_index=first_index + offset, canvas_count=size))
        first_index += quota
    return tasks


def _draw_posters(
    tasks: Sequence[SynthTask], stage: SynthStage, writer: DrawnPosterWriter
) -> _TaskResults:
    for task in tasks:
        try:
            for photo, canvas, [layout], _ in stage.iterate_canvases(task):
                framing = (canvas.photo, canvas.photo_viewport, canvas.size, canvas.size)
                writer.add_poster(task.photo_id, paint_backdrop(photo.pixels, *framing), layout)
        except ImageError as error:
            yield task, error.message
        else:
            yield task, None


def _write_canvases(
    tasks: Sequence[SynthTask],
    make_stage: partial[SynthStage],
    writer: PosterWriter,
    source: Location,
    spec: SynthSpec,
) -> _TaskResults:
    """Write in the order of `tasks`, so that the data does not depend on the worker count."""
    rows = [task._asdict() for task in tasks]
    with ExitStack() as stack:
        if spec.address or sum(task.canvas_count for task in tasks) > _MAX_IN_PROCESS_CANVASES:
            from cgl.distributed import actor_pool, cluster, shared_storage

            stack.enter_context(cluster.connect_to_ray(spec.address))
            cluster.wait_for_device("cpu", spec.cluster_timeout)
            shared_storage.require_shared_storage([source] * (tasks[0].mask is None))
            tables: Iterator[pa.Table] = actor_pool.map_rows(
                *(make_stage, rows, len(rows), spec.workers),
                log_directory=writer.directory,
                max_shard_size=_MAX_TASKS_PER_SHARD,
            )
        else:
            tables = map(make_stage(), (pa.Table.from_pylist([row]) for row in rows))
        finished: dict[int, pa.Table] = {}
        for task in tasks:
            while task.first_index not in finished:
                table = next(tables)
                indices = enumerate(table["first_index"].to_pylist())
                finished |= {first_index: table.slice(row, 1) for row, first_index in indices}
            output = finished.pop(task.first_index)
            if (error := output["error"][0].as_py()) is None:
                writer.add_rows(pa.Table.from_struct_array(output["rows"][0].values))
            yield task, error
        # The pool shuts down when its iterator ends.
        next(tables, None)
