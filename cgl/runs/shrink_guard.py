"""Which listed ads are known to be wrong, and the limit on removing the others."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from cgl.core.ad_names import NO_PRICE, contradicts_price
from cgl.errors import CglError
from cgl.runs.product_states import ProductStates, ProductStatus

MAX_REMOVED_FRACTION = 0.2
REMOVED_FROM_SOURCE = "not_in_source"
_HINTS = {
    REMOVED_FROM_SOURCE: "are of products that are no longer in the source (a truncated feed?)",
    "invalid_price": "are of products with an invalid price",
    "missing_copy": "are of products with a blank price or other required value (missing_copy)",
    "missing": "are of products whose photo is missing",
    "unreachable": "are of products whose photo is unreachable (an outage?)",
}


class ShrinkError(CglError):
    """A publish would remove over MAX_REMOVED_FRACTION of the listed ads."""


def find_wrong_ads(ads: pa.Table, states: ProductStates, now: float) -> np.ndarray:
    """Return a mask of the ads whose product is not sellable, or has another valid price.

    Args:
        ads: A table with `image_id`, the file's `name`, and `expiry_time`: the Unix time up to
            which its price was known to hold when it was published, or null.
        states: The latest product states.
        now: The current Unix time.
    """
    found = states.look_up(ads["image_id"])
    names, image_ids = ads["name"].to_pylist(), ads["image_id"].to_pylist()
    contradictions = map(contradicts_price, names, image_ids, found.price_digests.tolist())
    published_expiry_times = ads["expiry_time"].fill_null(np.inf).to_numpy()
    expiry_times = np.where(
        found.price_digests == NO_PRICE, published_expiry_times, found.expiry_times
    )
    is_wrong = (found.statuses == ProductStatus.UNSELLABLE) | (expiry_times <= now)
    return np.asarray(is_wrong | np.fromiter(contradictions, bool))


@dataclass
class Shrinkage:
    """The listed ads that would be removed although they may be right, by cause."""

    listed_count: int
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def exceeds_limit(self) -> bool:
        return self.counts.total() > MAX_REMOVED_FRACTION * self.listed_count

    def describe_causes(self) -> str:
        causes = (
            f"{count:,} {_HINTS.get(cause, f'are of products that failed with {cause}')}"
            for cause, count in self.counts.most_common()
        )
        return (
            f"{self.counts.total():,} of the {self.listed_count:,} listed ads would be removed, "
            f"which is over {MAX_REMOVED_FRACTION:.0%}: {'; '.join(causes)}. They stay listed; "
            "fix the source, or remove them with --allow-shrink"
        )
