"""The names of rendered files: `LABEL-PRODUCT-WxH-RANK[-wireframe]-CONTENT.SUFFIX`.

PRODUCT is a digest of the id and the advertised price, and CONTENT one of the file's bytes. An
output directory therefore needs no other state to tell which price a listed ad shows.
"""

import hashlib
import re

from cgl.core.size import Size

ADS_TABLE, WIREFRAMES_TABLE = "ads.csv", "wireframes.csv"
NO_PRICE = 0
"""The price digest of a product without a valid price, or whose brief shows none."""

_MAX_LABEL_LENGTH = 60
# The first release wrote no content digest.
_NAME_PATTERN = re.compile(
    r"[\w-]+-(?P<product>[0-9a-f]{12})-\d+x\d+-\d+(?P<wireframe>-wireframe)?"
    r"(?:-(?P<content>[0-9a-f]{16}))?\.\w+"
)


def build_ad_name(
    image_id: str,
    price_digest: int,
    size: Size,
    rank: int,
    content: bytes,
    image_format: str,
    is_wireframe: bool = False,
) -> str:
    """Return an ASCII file name without a path separator.

    Args:
        image_id: The product's id.
        price_digest: Identifies the price that the ad shows, or NO_PRICE.
        size: The canvas size.
        rank: The candidate's rank.
        content: The encoded image.
        image_format: The encoder's name, such as "jpeg".
        is_wireframe: Whether the image shows boxes in place of copy.
    """
    label = re.sub(r"[^\w-]+", "_", image_id, flags=re.ASCII)[-_MAX_LABEL_LENGTH:].strip("_-")
    parts = [label or "ad", _hash_product(image_id, price_digest), str(size), str(rank)]
    parts += ["wireframe"] * is_wireframe + [_hash_content(content)]
    return f"{'-'.join(parts)}.{image_format.replace('jpeg', 'jpg')}"


def is_ad_name(name: str) -> bool:
    """Whether any release of cgl gives an ad or a wireframe such a name."""
    return bool(_NAME_PATTERN.fullmatch(name))


def is_content_addressed(name: str) -> bool:
    """Whether `name` is an ad name that has a content digest."""
    match = _NAME_PATTERN.fullmatch(name)
    return bool(match and match["content"])


def is_wireframe_name(name: str) -> bool:
    match = _NAME_PATTERN.fullmatch(name)
    return bool(match and match["wireframe"])


def matches_content(name: str, content: bytes) -> bool:
    """Whether cgl wrote exactly `content` under `name`."""
    match = _NAME_PATTERN.fullmatch(name)
    return bool(match and match["content"] == _hash_content(content))


def contradicts_price(name: str, image_id: str, price_digest: int) -> bool:
    """Whether ad `name` of product `image_id` shows another price than `price_digest`."""
    match = _NAME_PATTERN.fullmatch(name)
    # A name of the first release does not record its price.
    if not match or not match["content"] or price_digest == NO_PRICE:
        return False
    expected = {_hash_product(image_id, digest) for digest in (price_digest, NO_PRICE)}
    return match["product"] not in expected


def _hash_product(image_id: str, price_digest: int) -> str:
    return hashlib.sha256(f"{image_id}\0{price_digest}".encode()).hexdigest()[:12]


def _hash_content(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
