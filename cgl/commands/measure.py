"""`cgl measure`: add the model-based metrics to a run in place. The same call resumes."""

from cgl.config.generation import MeasureCommand, MeasureSpec
from cgl.config.signature import implement_command
from cgl.core.progress import ProgressCallback
from cgl.distributed.measure_job import MeasureSummary, measure_run
from cgl.errors import UsageError
from cgl.runs.run_directory import Run, RunWriter
from cgl.storage import PathLike


@implement_command(MeasureCommand)
def measure(run: PathLike, spec: MeasureSpec, progress: ProgressCallback) -> MeasureSummary:
    """Compute `metric` for the candidates that lack it. It is slow, so filter the run first."""
    directory = Run.open(run).directory
    if not spec.metric:
        raise UsageError("give --metric subject_shift or --metric subject_attention")
    with RunWriter.open_locked(directory) as writer:
        return measure_run(writer, spec, progress)
