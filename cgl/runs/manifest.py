"""`run.json`, and whether a job may resume the run that it describes."""

from typing import Any, NamedTuple, TypedDict, cast

from cgl.config.base import STARTER
from cgl.config.generation import MeasureSpec
from cgl.config.stored_settings import check_settings_match
from cgl.errors import UsageError
from cgl.storage import Location, manifests

FORMAT_VERSION = 2
"""Version 2 added `treatment`, `document`, and the `lines` and `font_size` of `contents`."""
MANIFEST_NAME = "run.json"
_REMEDY = "give a new directory, or --overwrite"


class RunSettings(TypedDict):
    candidates: int
    size: list[str]
    seed: int
    raw: bool
    brief: dict[str, str] | None


class Manifest(TypedDict, total=False):
    """The keys are part of the stored format."""

    format_version: int
    finished: bool
    cgl_version: str
    source: str
    model: str
    model_digest: str
    layout_algorithm_version: int
    allow_host: list[str]
    allow_bucket: list[str]
    settings: RunSettings
    counts: dict[str, Any]
    books: dict[str, int]
    timings: dict[str, float]
    interrupted_attempts: int
    metrics: list[str]
    attention: dict[str, str | None]
    filters: list[dict[str, Any]]
    origin: list[str]
    """Of a filtered run: the generated run that it derives from, as a relative and a full path."""
    corrections: dict[str, str]
    """Of a filtered run: a digest of the copy corrections that each product's rows have."""


class ResumeDecision(NamedTuple):
    """`regeneration_reason` is set if the stored rows are obsolete."""

    resumes: bool
    regeneration_reason: str | None = None


def read_manifest(directory: Location) -> Manifest:
    file = directory / MANIFEST_NAME
    return cast(Manifest, manifests.read_manifest(file, "a run directory", FORMAT_VERSION))


def find_manifest(directory: Location) -> Manifest:
    """Return the manifest in `directory`, or an empty one if it has none."""
    return read_manifest(directory) if (directory / MANIFEST_NAME).is_file() else {}


def describe_attention(spec: MeasureSpec) -> dict[str, str | None]:
    """Return the manifest's `attention`: the settings of subject_attention."""
    return {"tag": spec.tag, "clip_model": str(spec.clip_model)}


def describe_changes(stored: Manifest, current: Manifest) -> str | None:
    """Name the inputs by which two runs give different candidates for one product, if any."""
    reasons = [
        f"the setting {name} has changed"
        for name, value in current["settings"].items()
        if stored["settings"].get(name) != value
    ]
    if stored["model_digest"] != current["model_digest"]:
        is_bundled = stored["model"] == current["model"] == STARTER
        reasons.append(f"the {'bundled model' if is_bundled else 'model'} has changed")
    # The first release stored no version.
    old, new = (manifest.get("layout_algorithm_version", 1) for manifest in (stored, current))
    if old != new:
        reasons.append(f"the layout algorithm was version {old}, now {new}")
    return " and ".join(reasons) or None


def decide_resume(
    directory: Location, stored: Manifest, current: Manifest, allow_new_settings: bool
) -> ResumeDecision:
    """Decide how a job continues a run. Raise UsageError where it would lose or mix rows.

    Args:
        directory: The run directory, for messages.
        stored: Its manifest, or an empty one.
        current: The manifest of the job.
        allow_new_settings: Regenerate for other settings or another model, as after an upgrade.
    """
    if not stored:
        return ResumeDecision(resumes=False)
    if stored.get("filters"):
        raise UsageError(f"{directory} holds a run that `filter` wrote; {_REMEDY}")
    if not allow_new_settings:
        is_bundled = stored["model"] == current["model"] == STARTER
        if stored["model_digest"] != current["model_digest"] and not is_bundled:
            raise UsageError(
                f"{directory} was made with other weights, then at {stored['model']}; to keep its "
                f"rows, name those with --model; or {_REMEDY}"
            )
        check_settings_match(directory, stored["settings"], current["settings"], _REMEDY)
    return ResumeDecision(resumes=True, regeneration_reason=describe_changes(stored, current))
