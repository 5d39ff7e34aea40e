"""The options that select a Ray cluster, and the commands that operate on one."""

from collections.abc import Sequence
from typing import Literal

from pydantic import NonNegativeFloat, PositiveInt

from cgl.config.base import Spec
from cgl.config.options import (
    Device,
    LineCallback,
    Option,
    declare_argument,
    declare_option,
    declare_python_parameter,
)
from cgl.config.signature import Command
from cgl.core.progress import noop
from cgl.storage import PathLike


class ClusterSpec(Spec):
    address: Option[str | None] = declare_option(
        "The address of a Ray cluster to join.", default=None, default_text="start a local cluster"
    )
    cluster_timeout: Option[NonNegativeFloat] = declare_option(
        "Seconds to wait for the cluster to provide the required CPUs and GPUs.",
        default=600,
        metavar="SECONDS",
    )


class WorkerPoolSpec(ClusterSpec):
    workers: Option[PositiveInt | None] = declare_option(
        "The number of worker processes.", default=None, metavar="N", default_text="one per CPU"
    )


class DeviceSpec(Spec):
    device: Option[Device] = declare_option(
        "Where the networks run. With auto, on GPUs if the cluster has any.", default="auto"
    )


class TrainingWorkersSpec(ClusterSpec):
    workers: Option[PositiveInt] = declare_option(
        "The number of training workers. On GPUs, each takes one.", default=1, metavar="N"
    )


class SmokeSpec(TrainingWorkersSpec):
    device: Option[Literal["cpu", "cuda"]] = declare_option("The device to check.", default="cuda")


class SmokeCommand(SmokeSpec, Command):
    """It runs prepare, train and generate, and compares the layouts with those of the CPU."""

    out: PathLike = declare_argument(
        "A directory that every node can reach.", path="output", kw_only=False
    )
    notify: LineCallback = declare_python_parameter("Called with each status line.", default=noop)


class SubmitSpec(Spec):
    address: Option[str] = declare_option(
        "The URL of the cluster's dashboard, as http://HOST:8265. Required.",
        default=...,
        metavar="URL",
    )
    wait: Option[bool] = declare_option(
        "Stream the log until the job ends, and exit with its status.", default=True
    )


class SubmitCommand(SubmitSpec, Command):
    command: Sequence[PathLike | float] = declare_argument(
        "Any other cgl command, with its arguments.",
        metavar="-- COMMAND...",
        is_variadic=True,
        kw_only=False,
    )
    show: LineCallback = declare_python_parameter(
        "Called with each chunk of the job's log.", default=noop
    )
