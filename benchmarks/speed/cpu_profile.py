"""Where a worker of `generate` spends its CPU time."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.process_pool import create_design_workload
from benchmarks.result import BenchmarkResult, Target
from cgl.inference import designer
from cgl.model_io.runners import OnnxRunner


def profile_worker(model: str, files: Sequence[Path]) -> Iterator[BenchmarkResult]:
    """Run the worker in this thread. Its CPU time excludes that of Ray and the driver."""
    stage_seconds: dict[str, float] = defaultdict(float)

    def wrap_with_timer(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call_timed(*args: Any, **kwargs: Any) -> Any:
            start_time = time.thread_time()
            result = function(*args, **kwargs)
            stage_seconds[stage] += time.thread_time() - start_time
            return result

        return call_timed

    timed_functions: list[tuple[str, object, Callable[..., Any]]] = [
        ("ranking", designer, designer.postprocess_samples),
        ("ranking", designer, designer.rank_candidates),
        ("networks", OnnxRunner, OnnxRunner.__call__),
    ]
    workload = create_design_workload(model)
    with ExitStack() as stack:
        for stage, owner, function in timed_functions:
            wrapper = wrap_with_timer(stage, function)
            stack.enter_context(mock.patch.object(owner, function.__name__, wrapper))
        wrap_with_timer("total", workload)(files)
    total_seconds = stage_seconds["total"]
    yield BenchmarkResult("Worker CPU time: ms per image", 1000 * total_seconds / len(files))
    yield BenchmarkResult(
        "Worker CPU time: fraction in the networks", stage_seconds["networks"] / total_seconds
    )
    yield BenchmarkResult(
        "Worker CPU time: fraction in refinement, metrics and ranking",
        stage_seconds["ranking"] / total_seconds,
        Target(max_value=0.15),
    )
