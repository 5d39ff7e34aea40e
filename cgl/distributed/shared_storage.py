"""Whether every node of a cluster sees a local path as this machine does."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray

from cgl.distributed import cluster
from cgl.errors import UsageError
from cgl.storage import Location

MISSING_PATH_PREFIX = "missing path: "


@contextmanager
def create_probe_files(
    inputs: Iterable[Location], outputs: Iterable[Location]
) -> Iterator[dict[str, str]]:
    """Yield, by local location, a path that exists on every node that shares the location.

    A parent such as /tmp exists on every machine, so an output's path is a new file in its
    nearest existing directory.
    """
    with ExitStack() as stack:
        paths = {location.path: location.path for location in inputs if not location.on_s3}
        for output in (Path(location.path) for location in outputs if not location.on_s3):
            directory = next(path for path in (output, *output.parents) if path.is_dir())
            probe_file = tempfile.NamedTemporaryFile(dir=directory, prefix=".cgl-")  # noqa: SIM115
            paths[str(output)] = stack.enter_context(probe_file).name
        yield paths


def make_path_error(missing_paths: Iterable[str]) -> UsageError:
    return UsageError(
        f"the cluster cannot see {', '.join(missing_paths)}; "
        "use s3:// locations, or a directory that this machine and every node share"
    )


def require_shared_storage(inputs: Iterable[Location], outputs: Iterable[Location] = ()) -> None:
    """Raise UsageError unless every node sees the locations. The driver must be on a node."""
    if missing_paths := find_unshared_paths(inputs, outputs):
        raise make_path_error(missing_paths)


def find_unshared_paths(inputs: Iterable[Location], outputs: Iterable[Location]) -> list[str]:
    """Return the locations that some running node does not see."""
    if len(cluster.list_nodes()) == 1:
        return []
    with create_probe_files(inputs, outputs) as paths:
        return _find_missing_paths(paths)


def _find_missing_paths(paths: Mapping[str, str]) -> list[str]:
    """Return the keys of `paths` whose value does not exist on some node."""

    @ray.remote(num_cpus=0)
    def check_node() -> list[str]:
        return [name for name, path in paths.items() if not os.path.exists(path)]

    futures = [
        check_node.options(scheduling_strategy=cluster.build_node_affinity(node["NodeID"])).remote()
        for node in (cluster.list_nodes() if paths else ())
    ]
    return sorted({name for names in ray.get(futures) for name in names})


if __name__ == "__main__":
    # `cgl submit` runs this as a separate job, before the user's.
    with cluster.connect_to_ray(None):
        for missing_path in _find_missing_paths({path: path for path in sys.argv[1:]}):
            print(MISSING_PATH_PREFIX + missing_path)
