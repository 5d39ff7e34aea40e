"""Reading and writing a run directory: candidates and errors in Parquet, and `run.json`."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Unpack

import pyarrow as pa
import pyarrow.compute as pc

from cgl.config.generation import FetchSpec
from cgl.content.brief import STORED_BRIEF_NAME, Brief
from cgl.core.metric_table import METRIC_NAMES
from cgl.errors import CglError, UsageError
from cgl.runs.manifest import FORMAT_VERSION, MANIFEST_NAME, Manifest, find_manifest, read_manifest
from cgl.runs.product_states import STATE_DIRECTORY, ProductStates, write_states
from cgl.runs.schema import CANDIDATE_SCHEMA, ERROR_SCHEMA, migrate_candidates, redact_sources
from cgl.storage import Location, PathLike
from cgl.storage.access import ANY_BUCKET
from cgl.storage.lease import acquire_lease
from cgl.storage.parquet import PartWriter, get_part_location, list_parts, read_part
from cgl.storage.prefetch import map_with_prefetch

_BRIEF_DIRECTORY = "brief"
SUBDIRECTORIES = ("candidates", "errors", _BRIEF_DIRECTORY, STATE_DIRECTORY)
_READ_THREAD_COUNT = 3


@dataclass(frozen=True)
class Run:
    """A finished run. A product's candidates are adjacent rows of one file, by size and rank."""

    directory: Location
    manifest: Manifest

    @classmethod
    def open(cls, path: PathLike) -> "Run":
        directory = Location.parse(path)
        manifest = read_manifest(directory)
        if not manifest.get("finished"):
            raise CglError(f"{directory} is unfinished: its job is running, or must be run again")
        return cls(directory, manifest)

    @property
    def allowed_hosts(self) -> list[str]:
        return list(self.manifest.get("allow_host", ()))

    @property
    def allowed_buckets(self) -> list[str]:
        """The first release allowed every bucket, and stored no list."""
        return list(self.manifest.get("allow_bucket", [ANY_BUCKET]))

    @property
    def metric_names(self) -> list[str]:
        """The metrics that every candidate has been measured for."""
        return [*METRIC_NAMES, *self.manifest.get("metrics", ())]

    def extend_access[Spec: FetchSpec](self, spec: Spec) -> Spec:
        """Return `spec`, also allowing the hosts and buckets that the run's `generate` did."""
        hosts = (*spec.allow_host, *self.allowed_hosts)
        buckets = (*spec.allow_bucket, *self.allowed_buckets)
        return spec.model_copy(update={"allow_host": hosts, "allow_bucket": buckets})

    def load_brief(self) -> Brief:
        """Return the run's copy of its brief, or an empty brief if it had none."""
        file = self.directory / _BRIEF_DIRECTORY / STORED_BRIEF_NAME
        return Brief.load(file if self.manifest["settings"]["brief"] else None)

    def find_origin(self) -> Location:
        """Return the generated run that this one was filtered from, if it exists, else this one."""
        for path in self.manifest.get("origin", ()):
            origin = self.directory.resolve(path)
            if (origin / MANIFEST_NAME).is_file():
                return origin
        return self.directory

    def read_states(self) -> ProductStates | None:
        """Return the latest product states: those of the origin."""
        return ProductStates.read(self.find_origin())

    def count_products(self) -> int:
        tables = self.read_candidates(["image_id"])
        return sum(pc.count_distinct(table["image_id"]).as_py() for table in tables)

    def read_candidates(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return self.map_candidates(lambda table: table, columns)

    def map_candidates[Result](
        self, function: Callable[[pa.Table], Result], columns: Sequence[str] | None = None
    ) -> Iterator[Result]:
        """Apply `function` to each non-empty file in threads, and yield the results in order.

        Args:
            function: Gets the rows of one file.
            columns: The columns to read. By default, all of CANDIDATE_SCHEMA.
        """
        if columns is None:
            return self._map_parts("candidates", lambda t: function(migrate_candidates(t)), None)
        return self._map_parts("candidates", function, columns)

    def read_errors(self) -> Iterator[pa.Table]:
        # The first release stored whole URLs in error rows.
        return self._map_parts("errors", redact_sources, None)

    def check_row_count(self, name: str, row_count: int) -> None:
        """Raise CglError unless the manifest counts `row_count` rows in the subdirectory `name`."""
        if row_count != (expected_count := self.manifest["counts"][name]):
            raise CglError(
                f"{self.directory / name} has {row_count} rows, but {MANIFEST_NAME} counts "
                f"{expected_count}"
            )

    def _map_parts[Result](
        self, name: str, function: Callable[[pa.Table], Result], columns: Sequence[str] | None
    ) -> Iterator[Result]:
        def process_part(file: Location) -> tuple[int, list[Result]]:
            table = read_part(file, columns)
            return len(table), [function(table)] if len(table) else []

        directory, row_count = self.directory / name, 0
        parts = list_parts(directory)
        for part_row_count, results in map_with_prefetch(process_part, parts, _READ_THREAD_COUNT):
            row_count += part_row_count
            yield from results
        self.check_row_count(name, row_count)


def describe_origin(origin: Location, directory: Location) -> list[str]:
    """Return the `origin` of a manifest in `directory`. A relative path survives a joint move."""
    if origin.on_s3 != directory.on_s3:
        return [str(origin)]
    return [posixpath.relpath(f"/{origin.path}", f"/{directory.path}"), str(origin)]


def inspect_run_directory(directory: Location) -> Manifest:
    """Return the stored manifest or an empty one. Raise UsageError if cgl may not write here."""
    if directory.is_file():
        raise UsageError(f"{directory} is a file; a run needs a directory")
    manifest = find_manifest(directory)
    if not manifest and any((directory / name).list_files() for name in SUBDIRECTORIES):
        raise UsageError(f"{directory} has candidates, errors or a brief that cgl did not write")
    return manifest


class RunWriter:
    """The one writer of a run directory. Nothing in it changes before `begin_run`."""

    def __init__(self, directory: Location, check_lease: Callable[[], None]) -> None:
        self.directory, self.check_lease = directory, check_lease
        self._manifest: Manifest = {}
        self.candidates = PartWriter(
            directory / "candidates", CANDIDATE_SCHEMA, before_write=check_lease
        )
        self.errors = PartWriter(directory / "errors", ERROR_SCHEMA, before_write=check_lease)

    @classmethod
    @contextmanager
    def open_locked(cls, directory: Location) -> Iterator["RunWriter"]:
        with acquire_lease(directory) as check_lease:
            yield cls(directory, check_lease)

    def begin_run(
        self,
        manifest: Manifest,
        brief: Brief | None,
        states: ProductStates | None = None,
        keep_candidates: bool = False,
    ) -> None:
        """Mark the run as unfinished, and clear its errors, which a job retries.

        Args:
            manifest: The description of the new job.
            brief: Its brief, which the run stores.
            states: Its product states.
            keep_candidates: Whether the stored candidates are valid under `manifest`.
        """
        stored = find_manifest(self.directory)
        if stored and not keep_candidates:
            # The old rows go first, or a kill would leave them under the new settings.
            self.write_manifest(stored | {"finished": False})
            self.candidates.prepare_directory(truncate=True)
        self._manifest = manifest | {"format_version": FORMAT_VERSION, "finished": False}
        if keep_candidates and "attention" in stored:
            self._manifest["attention"] = stored["attention"]
        self.write_manifest(self._manifest)
        write_states(self.directory, states)
        self.candidates.prepare_directory(truncate=False)
        self.errors.prepare_directory(truncate=True)
        self.candidates.migrate_parts()
        for name, content in (brief.files() if brief else {}).items():
            (self.directory / _BRIEF_DIRECTORY / name).write_bytes(content)

    def end_run(self, **results: Unpack[Manifest]) -> None:
        """Save the open parts, then add `results` to the manifest."""
        self.candidates.flush_rows()
        self.errors.flush_rows()
        self.write_manifest(self._manifest | results)

    def write_candidate_part(self, part_index: int, content: bytes) -> None:
        """Write a part that `encode_part` has made."""
        self.check_lease()
        get_part_location(self.directory / "candidates", part_index).write_bytes(content)

    def write_manifest(self, manifest: Manifest) -> None:
        self.check_lease()
        (self.directory / MANIFEST_NAME).write_json(manifest)
