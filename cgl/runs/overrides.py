"""The overrides file: the decisions of a review, which `publish`, `filter` and `render` obey."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Literal

from pydantic import Field

from cgl.config.base import Spec
from cgl.core.size import Size
from cgl.errors import CglError, UsageError
from cgl.runs.overrides_layout import LayoutSignature
from cgl.storage import Location, PathLike
from cgl.storage.lease import acquire_lease
from cgl.storage.manifests import read_manifest

FORMAT_VERSION = 1
OVERRIDES_NAME = "overrides.json"
ORIGINAL_SIZE = "original"
"""The size of a decision in a run without `--size`."""
MAX_TEXT_LENGTH = 2000
_LOCK_TIMEOUT_SECONDS, _LOCK_POLL_SECONDS = 30, 0.05

SizeName = Annotated[str, Field(pattern=rf"^([1-9]\d*x[1-9]\d*|{ORIGINAL_SIZE})$")]


class _Decision(Spec):
    """`photo` is the perceptual hash of the photo that was reviewed. Field names are stored."""

    id: str
    photo: Annotated[str, Field(pattern="^[0-9a-f]{98}$")] | None = None


class Rejection(_Decision):
    """No ad is published in `size`, or in any size if that is None."""

    action: Literal["reject"] = "reject"
    size: SizeName | None = None

    @property
    def key(self) -> str:
        return f"reject:{self.size or ''}"


class Pick(_Decision):
    """The candidate that is nearest to `layout` comes first, and is exempt from thresholds."""

    action: Literal["pick"] = "pick"
    size: SizeName
    layout: LayoutSignature

    @property
    def key(self) -> str:
        return build_pick_key(self.size)


class Correction(_Decision):
    """`text` replaces `original` in the feed's `field`, or in the brief if `field` is None."""

    action: Literal["correct"] = "correct"
    field: str | None = None
    original: str
    text: Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]

    @property
    def key(self) -> str:
        return build_text_key(self.field, self.original)


Decision = Annotated[Rejection | Pick | Correction, Field(discriminator="action")]
ProductDecisions = dict[str, Decision]
"""The decisions on one product, by their `key`."""
Overrides = dict[str, ProductDecisions]
"""By product id."""


class _StoredOverrides(Spec):
    format_version: int
    decisions: list[Decision]


def build_pick_key(size: str) -> str:
    return f"pick:{size}"


def build_text_key(field: str | None, original: str) -> str:
    """Return the key of a correction of `field`, or of the brief's literal text `original`."""
    return f"field:{field}" if field else f"literal:{original}"


def format_size_name(width: int, height: int, has_sizes: bool) -> str:
    """Return the `size` of a decision on a canvas. `has_sizes` is false without `--size`."""
    return str(Size(width, height)) if has_sizes else ORIGINAL_SIZE


def locate_overrides(run_directory: Location, path: PathLike | None) -> Location:
    """Return the file `path`, or by default that of the generated run in `run_directory`."""
    return Location.parse(path) if path else run_directory / OVERRIDES_NAME


def load_overrides(run_directory: Location, path: PathLike | None) -> Overrides:
    """Read the file of `locate_overrides`. Only the default one may be missing."""
    file = locate_overrides(run_directory, path)
    if path and not file.is_file():
        raise UsageError(f"the overrides file {file} does not exist")
    return read_overrides(file)


def read_overrides(file: Location) -> Overrides:
    """Return the decisions in `file`, or none if it does not exist."""
    overrides: Overrides = {}
    if file.is_file():
        table = read_manifest(file, "an overrides file", FORMAT_VERSION)
        for decision in _StoredOverrides.validate_config(table, f"{file}: ").decisions:
            overrides.setdefault(decision.id, {})[decision.key] = decision
    return overrides


@contextmanager
def edit_overrides(file: Location) -> Iterator[Overrides]:
    """Yield the decisions in `file` under a lock, and save them atomically if no error occurs."""
    with _lock_file(file):
        overrides = read_overrides(file)
        yield overrides
        # One decision a line keeps the file readable in a diff.
        lines = ",\n".join(
            json.dumps(decision.model_dump(mode="json", exclude_none=True), ensure_ascii=False)
            for decisions in overrides.values()
            for decision in decisions.values()
        )
        content = f'{{"format_version": {FORMAT_VERSION}, "decisions": [\n{lines}\n]}}\n'
        file.write_bytes(content.encode())


@contextmanager
def _lock_file(file: Location) -> Iterator[None]:
    """The lease is not that of the run, so decisions are also saved while a job runs."""
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(acquire_lease(file.parent / f".{file.name}.lock"))
                break
            # The previous owner removes the lease's directory on release.
            except (CglError, FileNotFoundError):
                if time.monotonic() > deadline:
                    raise
                time.sleep(_LOCK_POLL_SECONDS)
        yield
