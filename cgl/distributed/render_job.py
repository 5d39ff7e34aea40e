"""Drawing the selected candidates of a run that have no file yet."""

import tempfile
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.config.generation import RenderSpec
from cgl.core.progress import ProgressCallback, noop
from cgl.core.size import Size
from cgl.distributed.thread_pool import map_rows_in_threads
from cgl.rendering.renderer import Renderer, compute_settings_digest
from cgl.runs.ad_identity import IdentityHasher
from cgl.runs.ad_index import STALE, AdIndex
from cgl.runs.ad_tables import build_column_name
from cgl.runs.manifest import read_manifest
from cgl.runs.product_states import Freshness, ProductStates
from cgl.runs.run_directory import Run
from cgl.runs.schema import AD_FILE_SCHEMA, group_by_product
from cgl.storage import Location

# Below this many ads, threads finish before Ray has made up for its start.
_MIN_ADS_FOR_RAY = 2000
_SPOOL_BATCH_SIZE = 1024


class RenderJob:
    """Call `select_ads`, then `draw_ads`. Both record their results in the index.

    Attributes:
        columns: Those of the table of ads.
        product_count: The products that have a selected ad.
        pending_count: The selected ads that have no file.
        unlisted_count: The products skipped because they are no longer in the source, or sellable.
        changed_count: The products skipped because the run's origin has newer rows.
        expired_count: The products skipped because a sale has started or ended.
        drawn_count: The files written.
        failures: A message for each product of which an ad could not be drawn.
    """

    def __init__(self, run: Run, spec: RenderSpec, index: AdIndex, spool: IO[bytes]) -> None:
        self._run, self._index, self._spool = run, index, spool
        self._spec, self._brief = run.extend_access(spec), run.load_brief()
        self._hasher = IdentityHasher(compute_settings_digest(spec, self._brief))
        self._sizes = run.manifest["settings"]["size"]
        self.columns = [
            build_column_name(size, rank)
            for size in self._sizes or [""]
            for rank in range(spec.top)
        ]
        self.product_count = self.pending_count = self.drawn_count = 0
        self.unlisted_count = self.changed_count = self.expired_count = 0
        self.failures: dict[str, str] = {}
        self._pending_product_count = 0

    @classmethod
    @contextmanager
    def open_temporary(cls, run: Run, spec: RenderSpec, index: AdIndex) -> Iterator[RenderJob]:
        with tempfile.TemporaryFile() as spool:
            yield cls(run, spec, index, spool)

    def select_ads(self, select: Callable[[pa.Table], pa.Table]) -> None:
        """Index the current candidates that `select` returns, and spool those without a file."""
        states, now = self._run.read_states(), time.time()
        origin_brief = read_manifest(self._run.find_origin())["settings"]["brief"]
        has_brief_changed = origin_brief != self._run.manifest["settings"]["brief"]
        rendered_identities = self._index.read_rendered_identities()
        writer = None
        for candidates in self._run.map_candidates(select):
            ads = self._index_ads(self._drop_stale(candidates, states, now, has_brief_changed))
            identities = ads["identity"].to_numpy()
            left = np.searchsorted(rendered_identities, identities, "left")
            right = np.searchsorted(rendered_identities, identities, "right")
            if not len(pending := ads.filter(left == right)):
                continue
            products = pa.table({"candidates": group_by_product(pending)})
            self.pending_count += len(pending)
            self._pending_product_count += len(products)
            options = pa.ipc.IpcWriteOptions(compression="zstd")
            sink = pa.PythonFile(self._spool, "w")
            writer = writer or pa.ipc.new_stream(sink, products.schema, options=options)
            writer.write_table(products, _SPOOL_BATCH_SIZE)
        if writer:
            writer.close()

    def draw_ads(
        self,
        directory: Location,
        progress: ProgressCallback,
        on_rendered: Callable[[pa.Table], None] = noop,
    ) -> None:
        """Write the spooled ads.

        Args:
            directory: The output directory.
            progress: Counts products.
            on_rendered: Gets each batch of written files, in AD_FILE_SCHEMA.
        """
        if not self.pending_count:
            return
        progress(done_count := 0, self._pending_product_count)
        with closing(self._map_products(directory)) as blocks:
            for results in blocks:
                is_rendered = results["name"].is_valid()
                rendered = results.select(AD_FILE_SCHEMA.names).filter(is_rendered)
                self._index.insert_table("rendered", rendered)
                on_rendered(rendered)
                self.drawn_count += len(rendered)
                self._record_failures(results.filter(pc.invert(is_rendered)))
                done_count += pc.count_distinct(results["image_id"]).as_py()
                progress(done_count, self._pending_product_count)

    def _drop_stale(
        self, candidates: pa.Table, states: ProductStates | None, now: float, is_obsolete: bool
    ) -> pa.Table:
        """Return the current rows, with their `price_digest` and `expiry_time`."""
        freshness = Freshness.from_states(states, candidates, now)
        is_changed = freshness.is_changed | (is_obsolete & freshness.is_current)

        def list_products(mask: np.ndarray) -> list[str]:
            return pc.unique(candidates["image_id"].filter(mask)).to_pylist()

        changed_ids = list_products(is_changed)
        self._index.insert_rows(
            "failures", ["image_id", "reason"], ((i, STALE) for i in changed_ids)
        )
        self.changed_count += len(changed_ids)
        self.unlisted_count += len(list_products(freshness.is_unlisted))
        self.expired_count += len(list_products(freshness.is_expired))
        return (
            candidates.append_column("price_digest", pa.array(freshness.price_digests))
            .append_column("expiry_time", pa.array(freshness.expiry_times))
            .filter(freshness.is_current & ~is_changed)
        )

    def _index_ads(self, ads: pa.Table) -> pa.Table:
        """Add `ads` to the index, and return them with their `identity`."""
        # Extending a sale changes no pixel.
        identities = self._hasher.compute_identities(ads.drop_columns("expiry_time"))
        keys = zip(*(ads[name].to_pylist() for name in ("width", "height", "rank")), strict=True)
        columns = [build_column_name(str(Size(w, h)) if self._sizes else "", r) for w, h, r in keys]
        ads = ads.append_column("identity", identities)
        selected = ads.select(["image_id", "identity", "fingerprint", "expiry_time"])
        self._index.insert_table(
            "selected", selected.append_column("column_name", pa.array(columns, pa.string()))
        )
        self.product_count += pc.count_distinct(ads["image_id"]).as_py()
        return ads

    def _record_failures(self, failures: pa.Table) -> None:
        if not len(failures):
            return
        self._index.insert_table("failures", failures.select(["image_id", "reason"]))
        by_product = failures.group_by("image_id", use_threads=False).aggregate(
            [("message", "list")]
        )
        for row in by_product.to_pylist():
            self.failures[row["image_id"]] = "; ".join(dict.fromkeys(row["message_list"]))

    def _map_products(self, directory: Location) -> Generator[pa.Table]:
        spec, make_stage = self._spec, partial(Renderer, self._spec, self._brief, directory)
        self._spool.seek(0)
        rows = pa.ipc.open_stream(pa.PythonFile(self._spool, "r"))
        row_count, log_directory = self._pending_product_count, self._run.directory
        if self.pending_count < _MIN_ADS_FOR_RAY and not (spec.address or spec.workers):
            yield from map_rows_in_threads(make_stage, rows, row_count, log_directory=log_directory)
            return
        from cgl.distributed import actor_pool, cluster, shared_storage

        with cluster.connect_to_ray(spec.address):
            cluster.wait_for_device("cpu", spec.cluster_timeout)
            shared_storage.require_shared_storage([], [directory])
            yield from actor_pool.map_rows(
                make_stage, rows, row_count, spec.workers, log_directory=log_directory
            )
