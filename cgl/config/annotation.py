"""The options of `cgl annotate`."""

from cgl.config.generation import OverwriteSpec
from cgl.config.options import declare_argument
from cgl.config.signature import ProgressCommand
from cgl.config.training import SaliencyModelSpec
from cgl.storage import PathLike


class AnnotateSpec(OverwriteSpec, SaliencyModelSpec):
    """The saliency network tells text on the product from the ad's copy."""


class AnnotateCommand(AnnotateSpec, ProgressCommand):
    """It needs the `ocr` extra. `cgl prepare OUT DATA --images ADS` reads the result."""

    progress_unit = "ads"

    ads: PathLike = declare_argument(
        "A finished ad, or a directory of them at any depth.", path="input", kw_only=False
    )
    out: PathLike = declare_argument("The COCO .json file to write.", path="output", kw_only=False)
