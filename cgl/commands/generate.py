"""`cgl generate`: a catalog to a run directory of ranked candidates. The same call resumes."""

import time

from cgl.config.generation import GenerateCommand, GenerateSpec
from cgl.config.signature import implement_command
from cgl.core.progress import ProgressCallback
from cgl.distributed.generation_job import GenerationJob
from cgl.runs.accounting import GenerateSummary
from cgl.runs.run_directory import RunWriter
from cgl.storage import Location, PathLike


@implement_command(GenerateCommand)
def generate(
    source: PathLike,
    run: PathLike,
    spec: GenerateSpec,
    progress: ProgressCallback,
    excluded: Location | None,
) -> GenerateSummary:
    """Write ranked candidates for every product at `source`. Invalid ones become error rows."""
    start_time, directory = time.perf_counter(), Location.parse(run)
    job = GenerationJob(source, directory, spec, excluded)
    with RunWriter.open_locked(directory) as writer:
        summary = job.update_run(writer, progress)
    summary.seconds = time.perf_counter() - start_time
    return summary
