"""The known dialects. The first one that matches a feed's header reads it."""

from dataclasses import replace

from cgl.catalog.dialect import DEFAULT_COLUMNS, Dialect
from cgl.catalog.dialects.bigcommerce import BIGCOMMERCE
from cgl.catalog.dialects.magento import MAGENTO
from cgl.catalog.dialects.shopify import SHOPIFY
from cgl.catalog.dialects.spree import SPREE
from cgl.catalog.dialects.vendure import VENDURE
from cgl.catalog.dialects.woocommerce import WOOCOMMERCE

GENERIC = Dialect("any other feed")
DIALECTS = (
    BIGCOMMERCE,
    SHOPIFY,
    SPREE,
    VENDURE,
    MAGENTO,
    # An entry without image columns matches only with --image-column. Stored runs depend on
    # its choice of id.
    replace(WOOCOMMERCE, columns={**WOOCOMMERCE.columns, "id": DEFAULT_COLUMNS["id"], "image": ()}),
    WOOCOMMERCE,
    Dialect("a feed with slugs", {"id": ("slug",), "image": ()}),
    Dialect("Google Merchant, Meta", columns={"image": ("image_link",)}),
    Dialect("a list of images", {"id": ("sku", "id"), "image": ("images",)}),
    GENERIC,
)
