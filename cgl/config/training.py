"""The options of the commands that make training data and models."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from cgl.config.base import STARTER, Spec, merge_tables
from cgl.config.cluster import DeviceSpec, TrainingWorkersSpec, WorkerPoolSpec
from cgl.config.networks import ContentSpec, GeneratorSpec, NetworkSpec
from cgl.config.options import (
    ClassMapOption,
    Converted,
    Fraction,
    LineCallback,
    Option,
    OptionalPathOption,
    PathOption,
    Precision,
    Table,
    declare_argument,
    declare_option,
    declare_python_parameter,
)
from cgl.config.signature import Command, ProgressCommand
from cgl.core.progress import noop
from cgl.storage import PathLike

INPAINTING_METHODS = ("opencv", "lama", "white", "none")

FINE_TUNING: dict[str, Any] = {
    "steps": 900,
    "batch_size": 16,
    "layouts_per_image": 3,
    "ads_per_image": 2,
    # A house style may cover the subject or be unaligned on purpose.
    "loss": {"occlusion": 0.0, "alignment": 0.0},
    "schedule": {
        "generator_rate": 1e-3,
        "content_rate": 5e-4,
        "generator_backbone_rate": 0.0,
        "discriminator_backbone_rate": 0.0,
    },
}
"""The defaults of `train` when `init` is set."""

REFINER_TRAINING: dict[str, Any] = {
    "init": STARTER,
    "epochs": 8,
    "warm_share": 0,
    "backbone_rate": 0.05,
}
"""The defaults of `train-saliency` when `second_look` is set.

A pretrained transformer converges in few epochs, and degrades at a higher learning rate.
"""

ImageSide = Annotated[int, Field(ge=64, multiple_of=32)]


class SeedSpec(Spec):
    seed: Option[NonNegativeInt] = declare_option(
        "The random seed. The same seed gives the same result.", default=0, metavar="N"
    )


class SaliencyModelSpec(Spec):
    model: PathOption = declare_option(
        "The model directory whose saliency network is used, or starter.",
        default=STARTER,
        path="input",
        keywords=(STARTER,),
    )


class AnnotationSpec(SaliencyModelSpec):
    """How annotated posters are read."""

    images: OptionalPathOption = declare_option(
        "The directory that contains the annotated images.",
        default=None,
        metavar="DIR",
        default_text="that of the annotations",
        path="input",
    )
    inpaint: PathOption = declare_option(
        "How the annotated elements are erased from the images: "
        f"{', '.join(INPAINTING_METHODS)}, or the path of a LaMa ONNX file.",
        default="opencv",
        metavar="METHOD",
        path="input",
        keywords=INPAINTING_METHODS,
    )
    classes: ClassMapOption = declare_option(
        "Maps an annotation class to logo, text, underlay, embellishment or ignore.",
        default={},
        flag="--class",
        metavar="NAME=KIND",
    )


class PrepareSpec(AnnotationSpec, WorkerPoolSpec):
    decoys: Option[Annotated[int, Field(ge=0, le=8)] | None] = declare_option(
        "The number of extra regions to inpaint, so that artifacts do not reveal the true boxes.",
        default=None,
        metavar="N",
        default_text="2 with opencv, otherwise 0",
    )


class PrepareCommand(PrepareSpec, ProgressCommand):
    """Running the same command again resumes."""

    progress_unit = "posters"

    annotations: PathLike = declare_argument(
        "COCO, CGL, PKU or Hugging Face annotation files, or their directory.",
        path="input",
        kw_only=False,
    )
    data: PathLike = declare_argument(
        "The directory of training data to write.", path="output", kw_only=False
    )


class SynthSpec(SaliencyModelSpec, SeedSpec, WorkerPoolSpec):
    count: Option[PositiveInt] = declare_option(
        "The number of canvases to compose.", default=1000, metavar="N"
    )
    layouts: Option[PositiveInt] = declare_option(
        "The number of layouts per canvas.", default=8, metavar="N"
    )
    ads: Option[NonNegativeInt] = declare_option(
        "The number of random briefs per canvas that are laid out in an ad size.",
        default=4,
        metavar="N",
    )
    draw: Option[bool] = declare_option(
        "Write drawn posters with COCO annotations, as input for prepare.", default=False
    )


class SynthCommand(SynthSpec, ProgressCommand):
    progress_unit = "canvases"

    photos: PathLike = declare_argument(
        "A directory of photos, or of Parquet files of photos with masks.",
        path="input",
        kw_only=False,
    )
    out: PathLike = declare_argument("A new directory.", path="output", kw_only=False)


class TrainerSpec(SeedSpec):
    precision: Option[Precision] = declare_option(
        "The floating-point format. With auto, bf16 on GPUs and fp32 on CPUs.", default="auto"
    )


class TrainerCommand(Command):
    report: Callable[[Any], None] = declare_python_parameter(
        "Called with the record of each finished epoch.", default=noop
    )


class SaliencySpec(TrainerSpec):
    products: OptionalPathOption = declare_option(
        "A directory of cut-outs and white-background packshots to train on as well.",
        default=None,
        metavar="DIR",
        path="input",
    )
    product_fraction: Option[Fraction] = declare_option(
        "The fraction of examples that is drawn from products.",
        default=0.12,
        alias="product_share",
        metavar="FRACTION",
    )
    init: OptionalPathOption = declare_option(
        "A model directory, or starter, whose saliency network provides the initial weights.",
        default=None,
        metavar="MODEL",
        path="input",
        keywords=(STARTER,),
    )
    train_refiner: Option[bool] = declare_option(
        "Train the refiner, the larger network for uncertain photos, and keep the first network "
        "of init. This changes some defaults.",
        default=False,
        alias="second_look",
    )
    epochs: Option[PositiveInt] = declare_option(
        "The number of passes over the data.", default=26, metavar="N"
    )
    batch_size: Option[PositiveInt] = declare_option(
        "The number of images per step.", default=16, metavar="N"
    )
    side: Option[ImageSide] = declare_option(
        "The side of the square input, a multiple of 32.", default=224, metavar="PIXELS"
    )
    warmup_side: Option[ImageSide] = declare_option(
        "The side of the input in the first epochs, which are faster.",
        default=160,
        alias="warm_side",
        metavar="PIXELS",
    )
    warmup_fraction: Option[Fraction] = declare_option(
        "The fraction of the epochs that uses warm_side.",
        default=0.69,
        alias="warm_share",
        metavar="FRACTION",
    )
    learning_rate: Option[PositiveFloat] = declare_option(
        "The peak learning rate.", default=1.5e-3, metavar="RATE"
    )
    backbone_lr_scale: Option[Fraction] = declare_option(
        "The backbone's learning rate, as a fraction of learning_rate.",
        default=0.3,
        alias="backbone_rate",
        metavar="FRACTION",
    )
    pretrained: Option[bool] = declare_option(
        "Download the backbone's pretrained weights, unless init provides weights.", default=True
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_refiner_defaults(cls, table: dict[str, Any]) -> dict[str, Any]:
        return REFINER_TRAINING | table if table.get("second_look") else table


class TrainSaliencyCommand(SaliencySpec, TrainerCommand):
    """Running the same command again resumes."""

    masks: PathLike = declare_argument(
        "Parquet files of photos with masks.", path="input", kw_only=False
    )
    out: PathLike = declare_argument("The directory to write.", path="output", kw_only=False)


class LossSpec(Spec):
    kind: Option[NonNegativeFloat] = declare_option(
        "The weight of the cross-entropy of element kinds.", default=2.0
    )
    empty: Option[PositiveFloat] = declare_option(
        "The weight of empty slots in that cross-entropy, relative to elements.",
        default=1.0,
        omit_default=True,
    )
    auxiliary: Option[bool] = declare_option(
        "Average the reconstruction loss over all decoder layers, instead of using the last.",
        default=True,
        omit_default=True,
    )
    box: Option[NonNegativeFloat] = declare_option(
        "The weight of the L1 distance between predicted and target boxes.", default=5.0
    )
    giou: Option[NonNegativeFloat] = declare_option(
        "The weight of the generalized IoU loss.", default=2.0
    )
    slot_mismatch: Option[NonNegativeFloat] = declare_option(
        "The cost of matching a target element to a slot other than the one assigned to it.",
        default=4.0,
        alias="home_slot",
    )
    latent: Option[NonNegativeFloat] = declare_option(
        "The weight of the losses that tie the latent's posterior to its prior.", default=0.025
    )
    overlap: Option[NonNegativeFloat] = declare_option(
        "The weight of the penalty for overlapping elements.", default=0.15
    )
    containment: Option[NonNegativeFloat] = declare_option(
        "The weight of the penalty for underlays that do not contain their content.", default=0.1
    )
    alignment: Option[NonNegativeFloat] = declare_option(
        "The weight of the penalty for elements that are unaligned or off the canvas.", default=1.0
    )
    occlusion: Option[NonNegativeFloat] = declare_option(
        "The weight of the penalty for covering the subject.", default=0.4
    )
    adversarial: Option[NonNegativeFloat] = declare_option(
        "The full weight of the adversarial loss.", default=0.02
    )


class ScheduleSpec(Spec):
    """Points in time are fractions of the run, so that `epochs` scales the whole schedule."""

    optimizer: Option[Literal["adam", "muon"]] = declare_option(
        "The optimizer. With muon, Adam still updates all but the hidden matrices.", default="adam"
    )
    generator_lr: Option[PositiveFloat] = declare_option(
        "The generator's peak learning rate.", default=5e-4, alias="generator_rate"
    )
    generator_backbone_lr: Option[NonNegativeFloat] = declare_option(
        "The peak learning rate of the generator's backbone. 0 freezes it.",
        default=1e-4,
        alias="generator_backbone_rate",
    )
    discriminator_lr: Option[PositiveFloat] = declare_option(
        "The discriminator's peak learning rate.", default=3e-4, alias="discriminator_rate"
    )
    discriminator_backbone_lr: Option[NonNegativeFloat] = declare_option(
        "The peak learning rate of the discriminator's backbone. 0 freezes it.",
        default=1e-4,
        alias="discriminator_backbone_rate",
    )
    content_lr: Option[PositiveFloat] = declare_option(
        "The content generator's peak learning rate.", default=1e-3, alias="content_rate"
    )
    gradient_clip: Option[PositiveFloat] = declare_option(
        "The maximum norm of a network's gradient.", default=1.0
    )
    warm_up: Option[Fraction] = declare_option(
        "The fraction of the run over which the learning rates rise from 0.", default=0.02
    )
    decay: Option[Literal["linear", "step"]] = declare_option(
        "How the learning rates fall: linearly to 2% of their peak, or in one step to 10%.",
        default="linear",
    )
    decay_from: Option[Fraction] = declare_option(
        "The fraction of the run at which the decay starts.", default=0.4
    )
    adversarial_from: Option[Fraction] = declare_option(
        "The fraction of the run at which the adversarial weight starts to rise from 0.",
        default=0.75,
    )
    adversarial_full: Option[Fraction] = declare_option(
        "The fraction of the run at which the adversarial weight reaches loss.adversarial.",
        default=0.85,
    )


class TrainSpec(TrainerSpec, DeviceSpec, TrainingWorkersSpec):
    epochs: Option[PositiveInt | None] = declare_option(
        "The number of passes over the data.",
        default=None,
        metavar="N",
        default_text="enough to reach steps",
    )
    steps: Option[PositiveInt] = declare_option(
        "The minimum number of optimizer steps, unless epochs is set.", default=10_000, metavar="N"
    )
    init: OptionalPathOption = declare_option(
        "A model directory, or starter, to fine-tune. This changes some defaults.",
        default=None,
        metavar="MODEL",
        path="input",
        keywords=(STARTER,),
    )
    saliency: OptionalPathOption = declare_option(
        "The model directory whose saliency network is copied into the new model.",
        default=None,
        metavar="MODEL",
        default_text="that of the data, else of init, else of the starter",
        path="input",
        keywords=(STARTER,),
    )
    batch_size: Option[Annotated[int, Field(ge=2)]] = declare_option(
        "The number of images per step, over all workers.", default=32, metavar="N"
    )
    layouts_per_image: Option[PositiveInt] = declare_option(
        "The number of target layouts per image and step.", default=4, metavar="N"
    )
    decoders: Option[Literal["both", "free", "content"]] = declare_option(
        "What is trained: the free decoder, which lays out without a brief, with the image "
        "encoder; the content generator, which lays out a brief's elements; or both.",
        default="both",
    )
    ads_per_image: Option[PositiveInt] = declare_option(
        "The number of the content generator's target ads per image and step.",
        default=4,
        metavar="N",
    )
    transfer_fraction: Option[Fraction] = declare_option(
        "The fraction of a poster's ads that are moved to a random ad size and treatment, so that "
        "its style shows in every size.",
        default=0.75,
        alias="transfer_share",
        metavar="FRACTION",
    )
    samples_per_image: Option[PositiveInt] = declare_option(
        "The number of layouts sampled per image and step, for the penalties and the "
        "discriminator.",
        default=2,
        metavar="N",
    )
    partial_fraction: Option[Fraction] = declare_option(
        "The fraction of layouts that are conditioned on some of their boxes.",
        default=0.1,
        alias="partial_share",
        metavar="FRACTION",
    )
    brief_fraction: Option[Fraction] = declare_option(
        "The fraction of layouts that are conditioned on their list of elements, as by a brief.",
        default=0.2,
        alias="brief_share",
        metavar="FRACTION",
    )
    threads: Option[PositiveInt | None] = declare_option(
        "The number of CPU threads per worker.",
        default=None,
        metavar="N",
        default_text="the CPUs divided by workers",
    )
    loaders: Option[PositiveInt | None] = declare_option(
        "The number of data-loading tasks per worker.",
        default=None,
        metavar="N",
        default_text="1 on CPUs; threads, at least 2, on GPUs",
    )
    compile: Option[bool] = declare_option(
        "Use torch.compile on GPUs. It needs g++.", default=False
    )
    checkpoint_seconds: Option[PositiveFloat] = declare_option(
        "Seconds between checkpoints. One is also saved after each epoch.",
        default=120,
        metavar="SECONDS",
    )
    generator: Converted[Table | GeneratorSpec, GeneratorSpec] = declare_option(
        "The generator's architecture.", default=GeneratorSpec
    )
    discriminator: Converted[Table | NetworkSpec, NetworkSpec] = declare_option(
        "The discriminator's architecture.", default=NetworkSpec
    )
    content: Converted[Table | ContentSpec, ContentSpec] = declare_option(
        "The content generator's architecture.", default=ContentSpec
    )
    loss: Converted[Table | LossSpec, LossSpec] = declare_option(
        "The weights of the generator's losses.", default=LossSpec
    )
    schedule: Converted[Table | ScheduleSpec, ScheduleSpec] = declare_option(
        "The optimizer and its schedule.", default=ScheduleSpec
    )

    @model_validator(mode="before")
    @classmethod
    def _apply_fine_tuning_defaults(cls, table: dict[str, Any]) -> dict[str, Any]:
        return merge_tables(FINE_TUNING, table) if table.get("init") else table

    @model_validator(mode="after")
    def _check_batch_size(self) -> Self:
        if self.decoders == "content" and not self.init:
            raise ValueError("decoders = 'content' needs init, whose image encoder it reads")
        if self.batch_size < self.workers:
            raise ValueError(f"batch_size {self.batch_size} is too few for {self.workers} workers")
        return self


class TrainCommand(TrainSpec, TrainerCommand):
    """Running the same command again resumes. The tables generator, discriminator, content,
    loss and schedule are set in the --config file.
    """

    data: PathLike = declare_argument(
        "A directory of training data, or a directory of several.", path="input", kw_only=False
    )
    model: PathLike = declare_argument(
        "The model directory to write.", path="output", kw_only=False
    )
    notify: LineCallback = declare_python_parameter("Called with each status line.", default=noop)
