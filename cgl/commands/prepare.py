"""`cgl prepare`: annotated posters through domain alignment, into training data."""

import json
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from cgl.config.base import STARTER
from cgl.config.signature import implement_command
from cgl.config.training import PrepareCommand, PrepareSpec
from cgl.core.progress import ProgressCallback
from cgl.datasets.annotations.reader import read_annotations
from cgl.datasets.annotations.records import POSTER_TYPE, SKIPPED_POSTER, AnnotationIssue, Poster
from cgl.datasets.domain_alignment import AlignmentStage
from cgl.datasets.inpainting import load_lama_graph
from cgl.datasets.poster_store import POSTERS, SCHEMA, PosterWriter
from cgl.distributed.thread_pool import map_rows_in_threads
from cgl.errors import CglError, ImageError
from cgl.model_io.model_store import StoredSaliency, read_saliency
from cgl.storage import Location, PathLike
from cgl.storage.parquet import read_parts

ISSUES_FILE_NAME = "problems.jsonl"
# Up to this many posters, threads finish before Ray and its workers would have started.
_MAX_POSTERS_WITHOUT_RAY = 200


@dataclass(frozen=True)
class PrepareSummary:
    """The result of `prepare`.

    Attributes:
        posters: The poster count of the data directory.
        finished: How many of those an earlier call had prepared.
        issues: Every annotation issue, as listed in problems.jsonl.
    """

    posters: int
    finished: int
    issues: list[AnnotationIssue]

    @property
    def skipped_count(self) -> int:
        return sum(issue.action == SKIPPED_POSTER for issue in self.issues)

    @property
    def counts(self) -> Counter[tuple[str, str]]:
        """The number of issues by action and reason."""
        return Counter((issue.action, issue.reason) for issue in self.issues)

    @property
    def problems(self) -> list[AnnotationIssue]:
        """The released name of `issues`."""
        return self.issues

    @property
    def left_out(self) -> int:
        """The released name of `skipped_count`."""
        return self.skipped_count


class _Worker:
    """Maps a block with `fingerprint` and `poster` columns to rows of `SCHEMA`."""

    def __init__(self, spec: PrepareSpec, saliency: StoredSaliency, lama: bytes | None) -> None:
        self._stage = AlignmentStage(spec, saliency, lama)

    def __call__(self, block: pa.Table) -> pa.Table:
        rows = [
            self._stage(Poster.from_row(row["poster"])) | {"fingerprint": row["fingerprint"]}
            for row in block.to_pylist()
        ]
        return pa.Table.from_pylist(rows, SCHEMA)

    def build_error_output(self, block: pa.Table, error: ImageError) -> pa.Table:
        name = Poster.from_row(block["poster"][0].as_py()).name
        issue = AnnotationIssue(name, SKIPPED_POSTER, error.reason, error.message)
        return pa.Table.from_pylist([{"problems": [issue.to_row()]}], SCHEMA)


@implement_command(PrepareCommand)
def prepare(
    annotations: PathLike, data: PathLike, spec: PrepareSpec, progress: ProgressCallback
) -> PrepareSummary:
    """Turn posters into training data. The same call resumes, and follows changed annotations."""
    source, directory = Location.parse(annotations), Location.parse(data)
    saliency, lama = read_saliency(spec.model), load_lama_graph(spec.inpaint)
    settings = spec.model_dump(mode="json", include={"inpaint", "decoys"})
    settings |= {
        "command": "prepare",
        "annotations": str(source),
        "saliency": saliency.compute_digest(),
    }
    PosterWriter.check_directory(directory, settings)
    make_worker = partial(_Worker, spec, saliency, lama)
    # Validate the models on the driver, where an error is reported without Ray's traceback.
    make_worker()
    parsed = read_annotations(source, spec, directory)
    if not parsed.posters:
        raise _make_no_posters_error(source, parsed.issues)

    writer = PosterWriter(directory, settings)
    if spec.model != STARTER:
        saliency.write_to(directory)
    finished_fingerprints = writer.keep_only(parsed.posters)
    try:
        pending = {k: v for k, v in parsed.posters.items() if k not in finished_fingerprints}
        # Ray's actors isolate a poster that killed the previous attempt.
        needs_ray = bool(spec.address or spec.workers or lama or writer.was_interrupted)
        needs_ray |= len(pending) > _MAX_POSTERS_WITHOUT_RAY
        if pending:
            with closing(
                _align_posters(pending, make_worker, spec, directory, needs_ray)
            ) as tables:
                parsed.issues += _store_posters(tables, len(pending), writer, progress)
    except BaseException:
        writer.close(finished=False)
        raise
    summary = PrepareSummary(writer.close(), len(finished_fingerprints), parsed.issues)
    for table in read_parts(directory / POSTERS, ["problems"]):
        summary.issues.extend(_read_issues(table))
    lines = (json.dumps(issue.to_row(), ensure_ascii=False) for issue in summary.issues)
    (directory / ISSUES_FILE_NAME).write_bytes("".join(f"{line}\n" for line in lines).encode())
    if not summary.posters:
        raise _make_no_posters_error(source, summary.issues)
    return summary


def _align_posters(
    posters: dict[str, Poster],
    make_worker: partial[_Worker],
    spec: PrepareSpec,
    directory: Location,
    needs_ray: bool,
) -> Generator[pa.Table]:
    """Yield rows of `SCHEMA` for `posters`, whose keys are their fingerprints."""
    rows = (
        {"fingerprint": key, "poster": pa.scalar(poster.to_row(), POSTER_TYPE)}
        for key, poster in posters.items()
    )
    if not needs_ray:
        yield from map_rows_in_threads(make_worker, rows, len(posters), log_directory=directory)
        return
    from cgl.distributed import actor_pool, cluster, shared_storage

    with cluster.connect_to_ray(spec.address):
        cluster.wait_for_device("cpu", spec.cluster_timeout)
        shared_storage.require_shared_storage([Location.parse(next(iter(posters.values())).image)])
        yield from actor_pool.map_rows(
            make_worker, rows, len(posters), spec.workers, log_directory=directory
        )


def _store_posters(
    tables: Iterable[pa.Table], poster_count: int, writer: PosterWriter, progress: ProgressCallback
) -> list[AnnotationIssue]:
    """Write the usable posters of `tables`, and return the issues of the others."""
    issues = []
    progress(completed_count := 0, poster_count)
    for table in tables:
        is_usable = pc.is_valid(table["image"])
        writer.add_rows(table.filter(is_usable))
        issues += _read_issues(table.filter(pc.invert(is_usable)))
        progress(completed_count := completed_count + len(table), poster_count)
    return issues


def _read_issues(table: pa.Table) -> list[AnnotationIssue]:
    return [
        AnnotationIssue.from_row(issue) for issue in pc.list_flatten(table["problems"]).to_pylist()
    ]


def _make_no_posters_error(source: Location, issues: list[AnnotationIssue]) -> CglError:
    top_reason = Counter(issue.reason for issue in issues).most_common(1)
    examples = (
        f": {issue.poster}: {issue.message}" for issue in issues if issue.reason == top_reason[0][0]
    )
    return CglError(f"{source} has no usable poster{next(examples, '')}")
