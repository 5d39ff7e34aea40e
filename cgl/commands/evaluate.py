"""`cgl evaluate`: the paper's table for a run, or for layouts made elsewhere."""

from cgl.config.generation import EvaluateCommand, EvaluateSpec
from cgl.config.signature import implement_command
from cgl.config.training import PrepareSpec
from cgl.core.progress import ProgressCallback
from cgl.errors import UsageError
from cgl.runs.evaluation import EvaluationResult, evaluate_run
from cgl.runs.manifest import MANIFEST_NAME
from cgl.runs.run_directory import Run
from cgl.storage import Location, PathLike


@implement_command(EvaluateCommand)
def evaluate(run: PathLike, spec: EvaluateSpec, progress: ProgressCallback) -> EvaluationResult:
    """Return the counts, and each metric's mean over the layouts that it applies to."""
    location = Location.parse(run)
    if (location / MANIFEST_NAME).is_file():
        return {"name": str(location), **evaluate_run(Run.open(location))}
    if (location.parent / MANIFEST_NAME).is_file() and location.name == "candidates":
        raise UsageError(f"expected the run directory, {location.parent}, not its candidates/")
    # Imported here, since evaluating a run needs no network runtime.
    from cgl.datasets.annotation_evaluation import evaluate_annotations

    prepare_spec = PrepareSpec.load(**spec.select_options(PrepareSpec), decoys=0)
    return {"name": str(location), **evaluate_annotations(location, prepare_spec, progress)}
