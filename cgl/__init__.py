"""Advertisement layouts for product photos."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from cgl.config.commands import COMMANDS, get_function_name

# ONNX Runtime otherwise sends telemetry, and reads this variable only on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Names are imported on first use, so that `Designer` does not wait for Ray or PyTorch.
_LAZY_IMPORTS = {
    "Brief": "content.brief",
    "Candidate": "core.candidate",
    "CglError": "errors",
    "Designer": "inference.designer",
    "Element": "core.layout",
    "ImageError": "errors",
    "UsageError": "errors",
} | {get_function_name(name): f"commands.{name.replace('-', '_')}" for name in COMMANDS}

if TYPE_CHECKING:
    from cgl.commands.annotate import annotate as annotate
    from cgl.commands.demo import demo as demo
    from cgl.commands.evaluate import evaluate as evaluate
    from cgl.commands.filter import filter_run as filter_run
    from cgl.commands.generate import generate as generate
    from cgl.commands.measure import measure as measure
    from cgl.commands.prepare import prepare as prepare
    from cgl.commands.preview import preview as preview
    from cgl.commands.publish import publish as publish
    from cgl.commands.render import render as render
    from cgl.commands.report import report as report
    from cgl.commands.review import review as review
    from cgl.commands.smoke import smoke as smoke
    from cgl.commands.submit import submit as submit
    from cgl.commands.synth import synth as synth
    from cgl.commands.train import train as train
    from cgl.commands.train_saliency import train_saliency as train_saliency
    from cgl.content.brief import Brief as Brief
    from cgl.core.candidate import Candidate as Candidate
    from cgl.core.layout import Element as Element
    from cgl.errors import CglError as CglError
    from cgl.errors import ImageError as ImageError
    from cgl.errors import UsageError as UsageError
    from cgl.inference.designer import Designer as Designer
else:
    # The first import of the package `cgl.report` binds the name of the function `cgl.report`.
    import_module("cgl.report")
    del globals()["report"]

    def __getattr__(name):
        if name not in _LAZY_IMPORTS:
            raise AttributeError(f"module 'cgl' has no attribute {name!r}")
        return getattr(import_module(f"cgl.{_LAZY_IMPORTS[name]}"), name)

    def __dir__():
        return sorted(_LAZY_IMPORTS)
