"""`prepare` against its decoding, inpainting and saliency without Ray."""

from collections.abc import Iterator, Sequence
from functools import partial

import cgl
from benchmarks.context import BenchmarkContext
from benchmarks.process_pool import Workload, measure_throughput_without_ray
from benchmarks.result import BenchmarkResult, Target
from benchmarks.throughput import measure_job_throughput
from cgl.config.training import PrepareSpec
from cgl.datasets.annotations.reader import read_annotations
from cgl.datasets.annotations.records import Poster
from cgl.datasets.domain_alignment import AlignmentStage
from cgl.distributed import cluster
from cgl.model_io.model_store import read_saliency
from cgl.storage import Location

POSTER_COUNT = 1000


def run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]:
    source, data = context.scratch_directory / "drawn", context.scratch_directory / "data"
    poster_count = context.scale_count(POSTER_COUNT)
    cgl.synth(context.data_directory / "catalog", source, count=poster_count, draw=True)
    with cluster.connect_to_ray(None):
        throughput = measure_job_throughput(source, data, cgl.prepare, model=context.model)
    annotations = read_annotations(Location.parse(source), PrepareSpec(), Location.parse(data))
    baseline = measure_throughput_without_ray(
        partial(_create_aligner, context.model), list(annotations.posters.values())
    )
    yield BenchmarkResult("`prepare`: posters/s", throughput)
    yield BenchmarkResult(
        "`prepare`: time / decoding, inpainting and saliency alone",
        baseline / throughput,
        Target(max_value=1.3),
    )


def _create_aligner(model: str) -> Workload:
    stage = AlignmentStage(PrepareSpec(), read_saliency(model), None)

    def align_posters(posters: Sequence[Poster]) -> None:
        for poster in posters:
            photo = stage.load_poster_image(poster)
            stage.build_canvas(photo, poster.build_layout(photo.size), poster)

    return align_posters
