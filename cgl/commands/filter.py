"""`cgl filter`: keep the candidates that pass thresholds."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from cgl.config.generation import FilterCommand, FilterSpec
from cgl.config.signature import implement_command
from cgl.errors import UsageError
from cgl.inference.redesign import load_resolver
from cgl.runs.export import EXPORT_SUFFIXES, open_candidate_export, open_table_writer
from cgl.runs.manifest import Manifest
from cgl.runs.output_directory import require_header
from cgl.runs.overrides_resolver import OverrideResolver
from cgl.runs.product_states import Freshness, ProductStates
from cgl.runs.run_directory import (
    SUBDIRECTORIES,
    Run,
    RunWriter,
    describe_origin,
    inspect_run_directory,
)
from cgl.runs.schema import CANDIDATE_SCHEMA, compute_canvas_indices, compute_product_indices
from cgl.runs.selection import Selection, select_candidates
from cgl.runs.thresholds import Threshold, parse_thresholds
from cgl.storage import Location, PathLike

_UNSUPPORTED_SUFFIXES = (".parquet", ".json", ".tsv", ".xlsx", ".txt")
_UNCOVERED_NAME = "uncovered.csv"
_UNCOVERED_SCHEMA = pa.schema(
    [*map(CANDIDATE_SCHEMA.field, ("image_id", "width", "height")), ("has_other_sizes", pa.bool_())]
)


@dataclass
class FilterSummary:
    """`removed` counts a candidate under every threshold that it fails.

    `uncovered` is the file that lists each product and size that is left with no candidate.
    """

    uncovered: str
    candidates: int = 0
    kept: int = 0
    products: int = 0
    products_kept: int = 0
    canvases: int = 0
    canvases_kept: int = 0
    removed: Counter[str] = field(default_factory=Counter)


class _FilteredPart(NamedTuple):
    selection: Selection
    uncovered: pa.Table
    counts: dict[str, int]
    """By attribute of FilterSummary."""


@implement_command(FilterCommand)
def filter_run(run: PathLike, out: PathLike, spec: FilterSpec) -> FilterSummary:
    """Write the candidates that pass, ranked from 0, as a run or as one .csv or .jsonl file."""
    thresholds = parse_thresholds(spec.where)
    source, target = Run.open(run), Location.parse(out)
    stem, suffix = posixpath.splitext(target.name)
    is_export = suffix.lower() in EXPORT_SUFFIXES
    uncovered = (
        target.parent / f"{stem}-{_UNCOVERED_NAME}" if is_export else target / _UNCOVERED_NAME
    )
    manifest = _build_manifest(source, target, spec)
    _check_target(source, target)
    if not is_export:
        _check_replaceable(target, manifest, spec.overwrite)
    elif target.exists() and not spec.overwrite:
        raise UsageError(f"{target} exists; give a new name, or --overwrite")
    resolver = load_resolver(source, spec.overrides)
    manifest["corrections"] = resolver.list_correction_digests()
    require_header(uncovered, ",".join(_UNCOVERED_SCHEMA.names))
    resolved = [threshold.resolve_percentile(source) for threshold in thresholds]

    summary, states = FilterSummary(str(uncovered)), source.read_states()
    output = open_candidate_export(target) if is_export else _open_run(target, source, manifest)
    with output as write_kept, open_table_writer(uncovered, _UNCOVERED_SCHEMA) as write_uncovered:
        filter_part = partial(_filter_part, resolver, resolved, spec.top, states)
        for part in source.map_candidates(filter_part):
            write_kept(part.selection.candidates)
            write_uncovered(part.uncovered)
            summary.removed.update(part.selection.removed_counts)
            for name, count in part.counts.items():
                setattr(summary, name, getattr(summary, name) + count)
    resolver.log_flags()
    return summary


def _build_manifest(source: Run, target: Location, spec: FilterSpec) -> Manifest:
    manifest = source.manifest.copy()
    manifest.pop("books", None)
    conditions = {"where": list(spec.where), "top": spec.top}
    manifest["filters"] = [*manifest.get("filters", []), conditions]
    manifest["origin"] = describe_origin(source.find_origin(), target)
    return manifest


def _check_target(source: Run, target: Location) -> None:
    real_target = target.resolve_symlinks()
    for directory in {source.directory.resolve_symlinks(), source.find_origin().resolve_symlinks()}:
        subdirectories = (directory / name for name in SUBDIRECTORIES)
        if real_target == directory or any(map((real_target / "file").is_within, subdirectories)):
            raise UsageError("OUT is the run itself; filtering in place would lose the rest")
    if target.suffix in _UNSUPPORTED_SUFFIXES:
        raise UsageError(f"OUT is a run directory, or a {' or '.join(EXPORT_SUFFIXES)} file")


def _check_replaceable(target: Location, manifest: Manifest, overwrite: bool) -> None:
    """Repeating a `filter` refreshes its output, unless that would lose measured metrics."""
    stored = inspect_run_directory(target)
    if overwrite or not stored:
        return
    if "origin" in stored:
        has_same_origin = bool({*stored["origin"]} & {*manifest["origin"]})
    else:
        # The first release stored no origin.
        has_same_origin = stored.get("source") == manifest.get("source")
    loses_metrics = {*stored.get("metrics", ())} - {*manifest.get("metrics", ())}
    if not has_same_origin or stored.get("filters") != manifest["filters"] or loses_metrics:
        raise UsageError(f"{target} holds a run; give a new directory, or --overwrite")


@contextmanager
def _open_run(
    target: Location, source: Run, manifest: Manifest
) -> Iterator[Callable[[pa.Table], None]]:
    with RunWriter.open_locked(target) as writer:
        brief = source.load_brief() if manifest["settings"]["brief"] else None
        # The copy of the states serves if the origin is deleted.
        writer.begin_run(manifest, brief, source.read_states())
        yield writer.candidates.append_table
        for errors in source.read_errors():
            writer.errors.append_table(errors)
        counts = manifest["counts"] | {"candidates": writer.candidates.row_count}
        writer.end_run(finished=True, counts=counts)


def _filter_part(
    resolver: OverrideResolver,
    thresholds: Sequence[Threshold],
    top: int | None,
    states: ProductStates | None,
    stored: pa.Table,
) -> _FilteredPart:
    table, exclusions, is_picked = resolver.apply_overrides(stored)
    # Rows whose sale has ended are kept, so that `render` reports them.
    freshness = Freshness.from_states(states, table, now=-np.inf)
    exclusions |= {"a removed or changed product": ~freshness.is_current}
    selection = select_candidates(table, thresholds, top, exclusions, is_picked)
    canvases, products = compute_canvas_indices(table), compute_product_indices(table)
    is_canvas_kept, is_product_kept = (
        np.bincount(indices[selection.indices], minlength=indices[-1] + 1) > 0
        for indices in (canvases, products)
    )
    uncovered_rows = np.flatnonzero(table["rank"].to_numpy() == 0)[~is_canvas_kept]
    has_other_sizes = pa.array(is_product_kept[products[uncovered_rows]])
    uncovered = table.select(_UNCOVERED_SCHEMA.names[:-1]).take(uncovered_rows)
    counts = {
        "candidates": len(table),
        "kept": len(selection.indices),
        "products": len(is_product_kept),
        "products_kept": int(is_product_kept.sum()),
        "canvases": len(is_canvas_kept),
        "canvases_kept": int(is_canvas_kept.sum()),
    }
    return _FilteredPart(
        selection, uncovered.append_column("has_other_sizes", has_other_sizes), counts
    )
