"""What each command prints. A command without a handler here prints `str()` of its result."""

import atexit
import gc
import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import cgl
from cgl.cli import output
from cgl.cli.metric_tables import format_metric_tables
from cgl.config.commands import COMMANDS, get_function_name
from cgl.config.generation import EvaluateCommand, EvaluateSpec
from cgl.config.signature import ProgressCommand
from cgl.distributed.allocator import retain_freed_memory

Values = dict[str, Any]
"""The arguments and options on the command line, by the name of the function's parameter."""

_CHECKPOINT_KEPT = "The last checkpoint is kept"


def run_handler(command_name: str, values: Values) -> None:
    if command_name in _HANDLERS:
        _HANDLERS[command_name](values)
    elif (result := _call_function(command_name, values)) is not None:
        print(result)


def _call_function(command_name: str, values: Values) -> Any:
    """Call the command's function, with a progress bar if it reports progress."""
    declaration = COMMANDS[command_name].load_declaration()
    # Importing the function takes seconds, so an invalid option is reported first.
    declaration.load_spec(values)
    function = _import_function(command_name)
    retain_freed_memory()
    if not issubclass(declaration, ProgressCommand):
        return function(**values)
    with output.show_progress_bar(declaration.progress_unit) as progress:
        return function(**values, progress=progress)


def _import_function(command_name: str) -> Callable[..., Any]:
    """Modules live until exit, so they are frozen. Collecting them would take about 0.2 s."""
    gc.disable()
    try:
        return getattr(cgl, get_function_name(command_name))
    finally:
        gc.freeze()
        gc.enable()
        # At exit, Triton's bindings print every object that was not collected.
        if "triton" in sys.modules:
            atexit.register(gc.unfreeze)


def _run_demo(values: Values) -> None:
    summary = _call_function("demo", values)
    output.print_generate_summary(summary.job, summary.run)
    if summary.contact_sheet:
        print(f"Open {summary.contact_sheet} to see the ads, and {summary.page} to review them.")
    output.check_failure_rate(summary.job.failed_images, summary.job.images)


def _run_preview(values: Values) -> None:
    print(_call_function("preview", values | {"notify": output.print_line}))


def _run_publish(values: Values) -> None:
    with output.explain_interruption():
        summary = _call_function("publish", values)
    output.print_generate_summary(summary.job, values["run"])
    output.print_publish_summary(summary)
    failed_count = min(summary.job.failed_images + len(summary.failures), summary.job.images)
    output.check_failure_rate(failed_count, summary.job.images)


def _run_generate(values: Values) -> None:
    with output.explain_interruption():
        summary = _call_function("generate", values)
    output.print_generate_summary(summary, values["run"])
    output.check_failure_rate(summary.failed_images, summary.images)


def _run_filter(values: Values) -> None:
    output.print_filter_summary(_call_function("filter", values), values["out"])


def _run_render(values: Values) -> None:
    summary = _call_function("render", values)
    if summary.pictures:
        print(f"Drew {summary.pictures:,} images in {values['out']}, listed in {summary.table}")
    else:
        print(f"Drew no image. An existing {summary.table} keeps the ads that are still right.")
    if summary.skipped:
        print(f"Products that are no longer in the source, or sellable: {summary.skipped:,}.")
    output.print_failures(summary.failures)
    output.check_failure_rate(len(summary.failures), summary.photos)


def _run_measure(values: Values) -> None:
    print(f"Measured {_call_function('measure', values).products:,} products in {values['run']}")


def _run_evaluate(values: Values) -> None:
    results = [_call_function("evaluate", values | {"run": run}) for run in values["run"]]
    spec = EvaluateCommand.load_spec(values)
    assert isinstance(spec, EvaluateSpec)
    if spec.as_json:
        print(json.dumps(results if len(results) > 1 else results[0], indent=2))
    else:
        print(format_metric_tables(results))


def _run_review(values: Values) -> None:
    _call_function("review", values | {"notify": output.print_line})


def _run_report(values: Values) -> None:
    summary = _call_function("report", values)
    print(
        f"Wrote {values['out']} ({summary.megabytes:.1f} MB), "
        f"showing {summary.shown:,} of {summary.products:,} products"
    )


def _run_synth(values: Values) -> None:
    summary, directory = _call_function("synth", values), values["out"]
    print(f"Composed {summary.canvases:,} canvases from {summary.photos:,} photos in {directory}")
    output.print_failures(summary.failures)
    output.check_failure_rate(len(summary.failures), summary.photos + len(summary.failures))


def _run_annotate(values: Values) -> None:
    summary = _call_function("annotate", values)
    output.print_annotate_summary(summary, values["out"])
    image_count = summary.ad_count + len(summary.without_text) + len(summary.failures)
    output.check_failure_rate(len(summary.failures), image_count)


def _run_prepare(values: Values) -> None:
    summary = _call_function("prepare", values)
    output.print_prepare_summary(summary, values["data"])
    output.check_failure_rate(summary.left_out, summary.posters + summary.left_out)


def _run_train(values: Values) -> None:
    callbacks = {"report": output.print_epoch, "notify": output.print_line}
    with output.explain_interruption(_CHECKPOINT_KEPT):
        _call_function("train", values | callbacks)
    print(f"Wrote the model to {values['model']}")


def _run_train_saliency(values: Values) -> None:
    with output.explain_interruption(_CHECKPOINT_KEPT):
        _call_function("train-saliency", values | {"report": output.print_epoch})
    print(f"Wrote the saliency network to {values['out']}")


def _run_smoke(values: Values) -> None:
    _call_function("smoke", values | {"notify": output.print_line})


def _run_submit(values: Values) -> None:
    submission = _call_function("submit", values | {"show": partial(print, end="", flush=True)})
    sys.exit(submission.exit_status or 0)


_HANDLERS: dict[str, Callable[[Values], None]] = {
    "demo": _run_demo,
    "preview": _run_preview,
    "publish": _run_publish,
    "generate": _run_generate,
    "filter": _run_filter,
    "render": _run_render,
    "measure": _run_measure,
    "evaluate": _run_evaluate,
    "review": _run_review,
    "report": _run_report,
    "synth": _run_synth,
    "annotate": _run_annotate,
    "prepare": _run_prepare,
    "train": _run_train,
    "train-saliency": _run_train_saliency,
    "smoke": _run_smoke,
    "submit": _run_submit,
}
