"""Draws a product's ads in the worker that has just designed it, from the photo that it holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from cgl.config.generation import RenderSpec
from cgl.content.brief import Brief
from cgl.imaging.decoding import PhotoDecoder
from cgl.rendering.renderer import Renderer, compute_settings_digest
from cgl.runs.ad_identity import IdentityHasher
from cgl.runs.schema import Row
from cgl.runs.selection import select_candidates
from cgl.runs.thresholds import Threshold
from cgl.storage import Location


class AdDrawer:
    """It only anticipates `publish`, which then selects from the whole run and draws the rest.

    Args:
        spec: The options.
        brief: The run's brief.
        directory: The output directory.
        thresholds: The conditions that a candidate must pass. None may be a percentile.
        overridden_ids: The products whose selection depends on a reviewer's decisions.
    """

    def __init__(
        self,
        spec: RenderSpec,
        brief: Brief,
        directory: Location,
        thresholds: Sequence[Threshold],
        overridden_ids: frozenset[str],
    ) -> None:
        self._top, self._thresholds, self._overridden_ids = spec.top, thresholds, overridden_ids
        self._renderer = Renderer(spec, brief, directory)
        self._hasher = IdentityHasher(compute_settings_digest(spec, brief))

    def draw_ads(
        self, candidates: pa.Table, products: Mapping[str, tuple[PhotoDecoder, int]]
    ) -> dict[str, list[Row]]:
        """Return the written files as rows of AD_FILE_SCHEMA, by product id.

        Args:
            candidates: Whole products, in CANDIDATE_SCHEMA.
            products: The photo and the price digest of each product to draw, by id.
        """
        ads = select_candidates(candidates, self._thresholds, self._top, {}).candidates
        drawn_ids = pa.array(
            [key for key in products if key not in self._overridden_ids], pa.string()
        )
        ads = ads.filter(pc.is_in(ads["image_id"], drawn_ids))
        price_digests = [products[image_id][1] for image_id in ads["image_id"].to_pylist()]
        ads = ads.append_column("price_digest", pa.array(price_digests, pa.int64()))
        files = defaultdict(list)
        for row in ads.append_column("identity", self._hasher.compute_identities(ads)).to_pylist():
            result = self._renderer.write_file(products[row["image_id"]][0], row)
            if "name" in result:
                files[row["image_id"]].append(result)
        return files
