"""The options of the commands that work on catalogs and runs."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from cgl.config.base import STARTER, Spec
from cgl.config.cluster import DeviceSpec, WorkerPoolSpec
from cgl.config.encoding import EncodingName
from cgl.config.options import (
    Converted,
    LineCallback,
    Option,
    OptionalPathOption,
    PathOption,
    Precision,
    SizeListOption,
    StringList,
    StringListOption,
    declare_argument,
    declare_option,
    declare_python_parameter,
    override_default,
)
from cgl.config.signature import Command, ProgressCommand
from cgl.config.training import AnnotationSpec
from cgl.core.metric_table import METRIC_NAMES, MODEL_BASED_METRIC_NAMES
from cgl.core.progress import noop
from cgl.core.size import Size
from cgl.storage import Location, PathLike
from cgl.storage.access import ANY_BUCKET, BUCKET_NAME_PATTERN
from cgl.storage.redaction import redact

MAX_CANDIDATES = 256
_DEFAULT_CANDIDATES, _DEFAULT_PUBLISH_CANDIDATES = 8, 3
# Each rank is a column of ads.csv, whether or not a candidate has it.
MAX_RENDERED_RANKS = 10_000
MAX_PREVIEW_ADS = 240
DEFAULT_REVIEW_PORT = 8750
_PREVIEW_SIZE = Size(1080, 1080)


def _normalize_image_format(name: object) -> str:
    return str(name).lower().replace("jpg", "jpeg")


def _select_model_based_metrics(names: tuple[str, ...]) -> tuple[str, ...]:
    """The other metrics are always computed, so naming one is not an error."""
    for name in set(names) - {*MODEL_BASED_METRIC_NAMES, *METRIC_NAMES}:
        raise ValueError(f"no metric {name!r}; expected {' or '.join(MODEL_BASED_METRIC_NAMES)}")
    return tuple(name for name in MODEL_BASED_METRIC_NAMES if name in names)


def _validate_url_prefix(prefix: str) -> str:
    if redact(prefix) != prefix:
        raise ValueError("expected a URL without a password or query, since the tables are public")
    return prefix


def _validate_hosts(hosts: tuple[str, ...]) -> tuple[str, ...]:
    if any("/" in host for host in hosts):
        raise ValueError("expected HOST or HOST:PORT, without a scheme or path")
    return hosts


def _validate_buckets(buckets: tuple[str, ...]) -> tuple[str, ...]:
    if not all(name == ANY_BUCKET or BUCKET_NAME_PATTERN.fullmatch(name) for name in buckets):
        raise ValueError("expected a bucket name, without a scheme or key")
    return buckets


CandidateCount = Annotated[int, Field(ge=1, le=MAX_CANDIDATES)]
BucketsOption = Converted[Sequence[str], Annotated[StringList, AfterValidator(_validate_buckets)]]
UrlPrefix = Annotated[str, AfterValidator(_validate_url_prefix)]
HostsOption = Converted[Sequence[str], Annotated[StringList, AfterValidator(_validate_hosts)]]
MetricsOption = Converted[
    Sequence[str], Annotated[StringList, AfterValidator(_select_model_based_metrics)]
]
ImageFormatOption = Converted[
    str, Annotated[Literal["jpeg", "png", "webp", "svg"], BeforeValidator(_normalize_image_format)]
]


class FetchSpec(Spec):
    allow_host: HostsOption = declare_option(
        "Hosts on a private network that image URLs may point to, as HOST or HOST:PORT.",
        default=(),
        metavar="HOST",
    )
    allow_bucket: BucketsOption = declare_option(
        "Buckets, besides the feed's own, that s3:// image URIs may point to.",
        default=(),
        metavar="BUCKET",
    )


class OverwriteSpec(Spec):
    overwrite: Option[bool] = declare_option("Replace an existing output.", default=False)


class DesignSpec(Spec):
    """The options that determine a photo's candidates, apart from the model and the brief."""

    size: SizeListOption = declare_option(
        "Canvas sizes in pixels, such as 1080x1350.",
        default=(),
        metavar="WxH",
        default_text="the photo's size",
    )
    candidates: Option[CandidateCount] = declare_option(
        "The number of layouts per product and size. If omitted, an existing run keeps its own.",
        default=_DEFAULT_CANDIDATES,
        metavar="N",
    )
    seed: Option[NonNegativeInt] = declare_option(
        "The random seed. The same seed gives the same layouts.", default=0, metavar="N"
    )
    raw: Option[bool] = declare_option(
        "Store the generator's samples without repairing them.", default=False
    )


class MeasureSpec(FetchSpec, DeviceSpec, WorkerPoolSpec):
    metric: MetricsOption = declare_option(
        f"Model-based metrics to compute: {' or '.join(MODEL_BASED_METRIC_NAMES)}.",
        default=(),
        metavar="NAME",
    )
    tag: Option[str | None] = declare_option(
        "The text, such as shoe, that subject_attention looks for in the photo.",
        default=None,
        default_text="the product's category",
    )
    clip_model: PathOption = declare_option(
        "The CLIP or SigLIP model for subject_attention: a Hugging Face name or a directory.",
        default="openai/clip-vit-base-patch32",
        metavar="MODEL",
    )


class MeasureCommand(MeasureSpec, ProgressCommand):
    """Running the same command again resumes."""

    progress_unit = "products"

    run: PathLike = declare_argument("The run directory to update.", path="input", kw_only=False)


class InputSpec(Spec):
    """The brief, the model, and how to read the source."""

    brief: OptionalPathOption = declare_option(
        "A TOML file that lists the elements of the ad.", default=None, metavar="FILE", path="brief"
    )
    model: PathOption = declare_option(
        "A model directory, or starter for the bundled model.",
        default=STARTER,
        path="input",
        keywords=(STARTER,),
    )
    id_column: Option[str | None] = declare_option(
        "The feed column that holds product ids.",
        default=None,
        metavar="NAME",
        default_text="detected from the header",
    )
    image_column: Option[str | None] = declare_option(
        "The feed column that holds image URLs or paths.",
        default=None,
        metavar="NAME",
        default_text="detected from the header",
    )
    image_root: Option[str | None] = declare_option(
        "The directory or URL from which a feed's relative image paths start.",
        default=None,
        metavar="LOCATION",
        default_text="the feed's directory or URL",
    )
    encoding: Option[EncodingName | None] = declare_option(
        "The feed's text encoding, such as cp1252. A byte-order mark takes precedence.",
        default=None,
        metavar="NAME",
        default_text="UTF-8",
    )
    include_unsellable: Option[bool] = declare_option(
        "Make ads for draft, archived and out-of-stock products too.", default=False
    )


class GenerateSpec(InputSpec, DesignSpec, MeasureSpec, OverwriteSpec):
    recheck_urls: Option[bool] = declare_option(
        "It has no effect: remote photos are always checked for changes.",
        default=False,
        alias="recheck_links",
    )
    prune: Option[bool] = declare_option(
        "Delete the rows of products that are no longer in the source.", default=False
    )
    precision: Option[Precision] = declare_option(
        "The floating-point format on GPUs. With auto, bf16 for large networks.", default="auto"
    )

    def get_default_candidate_count(self, stored_count: int | None) -> int:
        """Return the count if `candidates` is omitted. `stored_count` is None for a new run."""
        return stored_count or _DEFAULT_CANDIDATES


class GenerateCommand(GenerateSpec, ProgressCommand):
    """Running the same command again processes only new, changed and failed products."""

    source: PathLike = declare_argument(
        "A photo, a directory of photos, or a feed file or URL.", path="input", kw_only=False
    )
    run: PathLike = declare_argument("The run directory to write.", path="output", kw_only=False)
    excluded: Location | None = declare_python_parameter(
        "A directory that contains the run, and whose files are not products.", default=None
    )


class PreviewSpec(InputSpec, FetchSpec, OverwriteSpec):
    size: SizeListOption = declare_option(
        "Canvas sizes in pixels, such as 1080x1350.",
        default=(_PREVIEW_SIZE,),
        metavar="WxH",
        default_text=str(_PREVIEW_SIZE),
    )
    count: Option[PositiveInt] = declare_option(
        "The number of products, from the start of the source.", default=12, metavar="N"
    )
    seed: Option[NonNegativeInt] = override_default(DesignSpec, "seed", 0)
    watch: Option[bool] = declare_option(
        "Redraw whenever the brief, its theme, its fonts or its images change.", default=False
    )

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.watch and not self.brief:
            raise ValueError("watch needs a brief")
        if not 0 < self.count * len(self.size) <= MAX_PREVIEW_ADS:
            raise ValueError(f"count times the number of sizes must be 1 to {MAX_PREVIEW_ADS}")
        return self


class PreviewCommand(PreviewSpec, Command):
    """It starts no Ray and stores no run. Without a brief, it draws wireframes."""

    source: PathLike = declare_argument(
        "A photo, a directory of photos, or a feed file or URL.", path="input", kw_only=False
    )
    out: PathLike = declare_argument(
        "The JPEG file to write.", metavar="OUT.jpg", path="output", kw_only=False
    )
    notify: LineCallback = declare_python_parameter("Called with each status line.", default=noop)


class ThresholdSpec(Spec):
    where: StringListOption = declare_option(
        "Conditions that a layout must meet, such as occlusion<=0.1, or occlusion<=p25 for a "
        "percentile.",
        default=(),
        metavar="CONDITION",
    )


class OverridesSpec(Spec):
    overrides: OptionalPathOption = declare_option(
        "The file of review decisions: picks, rejections and copy corrections.",
        default=None,
        metavar="FILE",
        default_text="RUN/overrides.json",
        path="input",
    )


class FilterSpec(ThresholdSpec, OverridesSpec, OverwriteSpec):
    top: Option[PositiveInt | None] = declare_option(
        "The number of layouts to keep per product and size, best first.",
        default=None,
        metavar="N",
        default_text="all",
    )


class FilterCommand(FilterSpec, Command):
    run: PathLike = declare_argument("The run directory to read.", path="input", kw_only=False)
    out: PathLike = declare_argument(
        "The run directory, or the .csv or .jsonl file, to write.", path="output", kw_only=False
    )


class RenderSpec(OverridesSpec, FetchSpec, WorkerPoolSpec):
    top: Option[Annotated[int, Field(ge=1, le=MAX_RENDERED_RANKS)]] = declare_option(
        "The number of ads per product and size, best first.", default=1, metavar="N"
    )
    wireframe: Option[bool] = declare_option(
        "Draw the layout's boxes over the photo instead of the ad.", default=False
    )
    format: ImageFormatOption = declare_option("The file format.", default="jpeg")
    max_kb: Option[PositiveInt | None] = declare_option(
        "The maximum size of each file, in kilobytes.",
        default=None,
        metavar="N",
        default_text="150 for display sizes",
    )
    url_prefix: Option[UrlPrefix | None] = declare_option(
        "The URL at which OUT is served. It precedes each file name in ads.csv, and adds "
        "supplemental feeds for Meta and Google.",
        default=None,
        alias="link_prefix",
        metavar="URL",
    )

    @model_validator(mode="after")
    def _reject_svg_wireframes(self) -> Self:
        if self.wireframe and self.format == "svg":
            raise ValueError("a wireframe has no SVG form; use the format jpeg, png or webp")
        return self


class RenderCommand(RenderSpec, ProgressCommand):
    progress_unit = "photos"

    run: PathLike = declare_argument("The run directory to read.", path="input", kw_only=False)
    out: PathLike = declare_argument(
        "The directory for the images and ads.csv.", path="output", kw_only=False
    )


class PublishSpec(RenderSpec, ThresholdSpec, GenerateSpec):
    candidates: Option[CandidateCount] = declare_option(
        "The number of layouts per product and size. If omitted, an existing run keeps its own "
        f"unless --top needs more, and a new one has {_DEFAULT_CANDIDATES} with --where or a --top "
        "over the default.",
        default=_DEFAULT_PUBLISH_CANDIDATES,
        metavar="N",
    )
    allow_shrink: Option[bool] = declare_option(
        "Remove the ads of missing and failed products even if they are over 20% of all.",
        default=False,
    )
    dry_run: Option[bool] = declare_option(
        "Fill RUN and print what would change, without writing to OUT.", default=False
    )
    grace_days: Option[NonNegativeFloat] = declare_option(
        "Days for which a file stays in OUT after ads.csv has stopped listing it.",
        default=7,
        metavar="DAYS",
    )

    def get_default_candidate_count(self, stored_count: int | None) -> int:
        if stored_count and stored_count >= min(self.top, _DEFAULT_CANDIDATES):
            return stored_count
        needs_alternatives = self.where or self.top > _DEFAULT_PUBLISH_CANDIDATES
        return _DEFAULT_CANDIDATES if needs_alternatives else _DEFAULT_PUBLISH_CANDIDATES


class PublishCommand(PublishSpec, ProgressCommand):
    """It runs generate, filter and render. Running it again does only what has changed."""

    progress_unit = "products"

    source: PathLike = declare_argument(
        "A photo, a directory of photos, or a feed file or URL.", path="input", kw_only=False
    )
    run: PathLike = declare_argument(
        "The private run directory, which holds layouts and state.", path="output", kw_only=False
    )
    out: PathLike = declare_argument(
        "The public directory for the images and ads.csv.", path="output", kw_only=False
    )


class EvaluateSpec(AnnotationSpec):
    as_json: Option[bool] = declare_option(
        "Print JSON instead of a table. It has no effect in Python.", default=False, flag="--json"
    )
    inpaint: PathOption = override_default(AnnotationSpec, "inpaint", "none")

    @model_validator(mode="before")
    @classmethod
    def _accept_json_key(cls, table: dict[str, Any]) -> dict[str, Any]:
        """The key may be spelled like the flag."""
        return {"as_json" if key == "json" else key: value for key, value in table.items()}


class EvaluateCommand(EvaluateSpec, ProgressCommand):
    """Several runs are shown side by side."""

    run: PathLike = declare_argument(
        "A run directory, or annotations in a format that prepare reads.",
        metavar="RUN...",
        path="input",
        is_variadic=True,
        kw_only=False,
    )


class ReviewSpec(OverridesSpec):
    port: Option[Annotated[int, Field(ge=0, le=65535)] | None] = declare_option(
        "The port on 127.0.0.1, or 0 for any free one.",
        default=None,
        metavar="N",
        default_text=f"{DEFAULT_REVIEW_PORT} if it is free",
    )


class ReviewCommand(ReviewSpec, Command):
    """Picks, rejections and corrections are saved at once. publish, filter and render obey them."""

    run: PathLike = declare_argument("The run directory to review.", path="input", kw_only=False)
    notify: LineCallback = declare_python_parameter("Called with each status line.", default=noop)


class ReportSpec(OverridesSpec, OverwriteSpec):
    against: OptionalPathOption = declare_option(
        "A second run. The page is then a blind comparison of the two.",
        default=None,
        metavar="RUN",
        path="input",
    )


class ReportCommand(ReportSpec, Command):
    run: PathLike = declare_argument("The run directory to read.", path="input", kw_only=False)
    out: PathLike = declare_argument(
        "The HTML file to write.", metavar="OUT.html", path="output", kw_only=False
    )


class DemoSpec(Spec):
    photos: OptionalPathOption = declare_option(
        "A directory of your own photos.",
        default=None,
        metavar="DIR",
        default_text="drawn samples",
        path="input",
    )


class DemoCommand(DemoSpec, ProgressCommand):
    """It also writes a review page, and replaces an earlier demo in OUT."""

    out: PathLike = declare_argument(
        "The directory to write.", default="demo", path="output", kw_only=False
    )
