"""Run benchmarks, and print each result beside its target. docs/benchmarks.md has the methods."""

import argparse
import sys
import tempfile
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.context import BenchmarkContext
from benchmarks.parts import DEFAULT_PARTS, PART_MODULES, expand_part_name
from benchmarks.provenance import collect_provenance
from benchmarks.records import Record, write_record
from benchmarks.result import BenchmarkResult
from benchmarks.tables import update_tables
from cgl.config.base import STARTER


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of saliency/, catalog/ and photos/")
    parser.add_argument(
        "parts",
        nargs="*",
        default=DEFAULT_PARTS,
        help=f"any of {', '.join(PART_MODULES)} (default: {' '.join(DEFAULT_PARTS)})",
    )
    parser.add_argument("--model", default=STARTER, help="the model directory to measure")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each part's input size")
    parser.add_argument(
        "--record",
        action="store_true",
        help="replace each part's file in benchmarks/results/, and regenerate the docs' tables",
    )
    options = parser.parse_intermixed_args()
    if unknown_names := [name for name in options.parts if not expand_part_name(name)]:
        parser.error(f"unknown parts {unknown_names}; choose from {', '.join(PART_MODULES)}")
    if not options.data.is_dir():
        parser.error(f"data is not a directory: {options.data}")
    if not options.scale > 0:
        parser.error(f"--scale must be positive, got {options.scale}")
    if options.record and options.model != STARTER:
        parser.error(f"--record stores results of the model {STARTER!r} only")
    return options


def run_part(part: str, options: argparse.Namespace) -> list[BenchmarkResult]:
    """Print each result as soon as it is measured."""
    print(f"\n{part:<90}{'target':>14}  measured", flush=True)
    module, results = import_module(f"benchmarks.{PART_MODULES[part]}"), []
    # A stopping server or worker may still write there, which must not discard the results.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch_directory:
        context = BenchmarkContext(
            options.data.absolute(), Path(scratch_directory), options.model, options.scale
        )
        for result in module.run_benchmark(context):
            value = result.format_value() + ("" if result.meets_target else "  MISSED")
            print(f"{result.name:<90}{result.target.format_bounds():>14}  {value}", flush=True)
            results.append(result)
    return results


def main() -> int:
    """Return 1 if a part raised an exception or missed a target."""
    options, has_passed = parse_options(), True
    provenance = collect_provenance(options.scale) if options.record else None
    for part in (part for name in options.parts for part in expand_part_name(name)):
        try:
            results = run_part(part, options)
        except Exception:
            traceback.print_exc()
            print(f"The part {part} failed. Its stored results are unchanged.", file=sys.stderr)
            has_passed = False
            continue
        has_passed &= all(result.meets_target for result in results)
        if provenance:
            write_record(part, Record(provenance, results))
            update_tables()
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
