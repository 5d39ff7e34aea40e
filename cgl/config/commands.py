"""The list of commands. It imports no declaration, so that `cgl --help` starts quickly."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cgl.config.signature import Command


class CommandEntry(NamedTuple):
    """`cgl NAME`, which `cgl.commands.NAME` implements.

    Attributes:
        declaration: Its `Command` class, as "MODULE:CLASS" relative to `cgl.config`.
        summary: One line for `cgl --help`.
        function_name: Its name in Python, if that is not NAME.
    """

    declaration: str
    summary: str
    function_name: str | None = None

    def load_declaration(self) -> "type[Command]":
        return resolve_name(f"cgl.config.{self.declaration}")


COMMANDS = {
    "demo": CommandEntry("generation:DemoCommand", "Turn a sample catalog into finished ads."),
    "preview": CommandEntry("generation:PreviewCommand", "Try a brief on a few products."),
    "publish": CommandEntry("generation:PublishCommand", "Keep a catalog's ads up to date."),
    "review": CommandEntry(
        "generation:ReviewCommand", "Pick, reject and correct ads in a browser."
    ),
    "generate": CommandEntry("generation:GenerateCommand", "Turn a catalog into ranked layouts."),
    "filter": CommandEntry("generation:FilterCommand", "Keep the best layouts.", "filter_run"),
    "render": CommandEntry("generation:RenderCommand", "Draw a run's best layouts as ads."),
    "measure": CommandEntry("generation:MeasureCommand", "Add the model-based metrics to a run."),
    "evaluate": CommandEntry("generation:EvaluateCommand", "Print the metrics of runs."),
    "report": CommandEntry("generation:ReportCommand", "Write a review page that works offline."),
    "synth": CommandEntry("training:SynthCommand", "Compose training data from photos."),
    "annotate": CommandEntry("annotation:AnnotateCommand", "Find the elements of finished ads."),
    "prepare": CommandEntry("training:PrepareCommand", "Turn posters into training data."),
    "train": CommandEntry("training:TrainCommand", "Train the layout GAN."),
    "train-saliency": CommandEntry("training:TrainSaliencyCommand", "Train the saliency network."),
    "smoke": CommandEntry("cluster:SmokeCommand", "Check a cluster with one short job per stage."),
    "submit": CommandEntry("cluster:SubmitCommand", "Run a command as a Ray job."),
}


def get_function_name(command_name: str) -> str:
    return COMMANDS[command_name].function_name or command_name.replace("-", "_")
