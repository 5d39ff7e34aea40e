"""WooCommerce's product CSV, whose headers are in the language of the shop.

Each row is a product. A parent has no price, and a variation has no category.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from cgl.catalog.dialect import Columns, Dialect, Listing
from cgl.catalog.offers import is_unpublished
from cgl.catalog.records import Cells, Record
from cgl.catalog.variants import RelationKeys, join_related_records
from cgl.errors import CglError

# English, German, French, Spanish, Italian, Dutch and Portuguese.
_SKU = ("SKU", "Artikelnummer", "UGS", "COD", "REF")
_COLUMNS = {
    "id": (*_SKU, "ID"),
    "sku": _SKU,
    "image": ("Images", "Bilder", "Imágenes", "Immagine", "Immagini", "Afbeeldingen", "Imagens"),
    "title": ("Title", "Name", "Nom", "Nombre", "Nome", "Naam"),
    "category": (
        *("Category", "Categories", "Kategorien", "Catégories", "Categorías", "Categorie"),
        *("Categorieën", "Categorias"),
    ),
    "price": (
        *("Regular price", "Regulärer Preis", "Normaler Preis", "Tarif régulier", "Precio normal"),
        *("Prezzo di listino", "Reguliere prijs", "Normale prijs", "Preço normal", "Preço"),
    ),
    "sale_price": (
        *("Sale price", "Angebotspreis", "Tarif promo", "Precio rebajado", "Precio de oferta"),
        *("Prezzo in offerta", "Prezzo scontato", "Actieprijs", "Aanbiedingsprijs"),
        *("Preço promocional", "Preço de promoção"),
    ),
    "compare_at_price": (),
    "published": (
        "Published",
        "Veröffentlicht",
        "Publié",
        "Publicado",
        "Pubblicato",
        "Gepubliceerd",
    ),
    "in_stock": (
        *("In stock?", "Vorrätig?", "Auf Lager?", "En stock ?", "En stock?", "¿En inventario?"),
        *("¿Existencias?", "¿En stock?", "Disponibile?", "In magazzino?", "Op voorraad?"),
        *("Em estoque?", "Em stock?"),
    ),
    "parent": (
        *("Parent", "Übergeordnetes Produkt", "Übergeordnet", "Superior", "Padre", "Genitore"),
        *("Hoofd", "Ascendente", "Pai"),
    ),
    "children": (
        *("Grouped products", "Gruppierte Produkte", "Groupes de produits", "Produits groupés"),
        *("Productos agrupados", "Prodotti raggruppati", "Gegroepeerde producten"),
        *("Grupo de produtos", "Produtos agrupados"),
    ),
}
# The translations of the two date headers vary between releases, so they are matched by keyword.
_SALE = "(?!m[eé]ta)(?=.*(?:angebot|promo|rebaj|oferta|offerta|saldo|scont|vendita|actie|aanbied))"
_PATTERNS = {
    "sale_start": _SALE + ".*(?:beginn|start|début|empieza|in[ií][cz]i|começ|partenza).*",
    "sale_end": _SALE + ".*(?:ende|fin|termin|eind|fim).*",
}

# The exporter's column order, with the English header of each attribute that changes an ad.
_ORDER = {
    "id": "",
    "title": "",
    "published": "Published",
    "sale_start": "Date sale price starts",
    "sale_end": "Date sale price ends",
    "in_stock": "In stock?",
    "sale_price": "Sale price",
    "price": "",
}
# Columns between those above: types, codes, flags, descriptions, taxes, quantities and units.
_UNUSED_COLUMN = re.compile(
    r"\At(?:ype?|ipo)\Z|\)\Z|gtin|featured|hervorgehoben|en_avant|desta[cq]|primo_piano|uitgelicht"
    r"|visib|sichtbar|zichtbaar|descri|beschr|tax|steuer|tva|impuesto|impost|fiscal|belasting|btw"
    r"|\A(?:stock|(?:lager)?bestand|inventario|magazzino|voorraad|estoque)\Z"
)
_PRICE_INDEX_WITHOUT_OPTIONAL_COLUMNS = 24


def _complete_columns(header: Sequence[str], columns: Columns) -> None:
    """Identify translated headers that have an unknown spelling.

    Raises:
        CglError: The export has only some columns, and an unknown one may change an ad.
    """
    indices = {
        attribute: header.index(name)
        for attribute in columns
        for name in columns[attribute]
        if name in header
    }
    price_column = header[indices["price"]]
    # "Preço" is also the price column of any other Portuguese feed.
    if price_column == "regular_price" or (price_column == "preço" and "imagens" not in header):
        return
    expected = _compute_full_export_indices(header, indices["price"])
    if expected and all(indices.get(key, index) == index for key, index in expected.items()):
        for attribute, index in expected.items():
            columns[attribute] += () if attribute in indices else (header[index],)
        return
    known_columns = {name for names in columns.values() for name in names}
    attributes = list(_ORDER)
    for rank, (attribute, english_header) in enumerate(_ORDER.items()):
        is_unused_date = attribute in _PATTERNS and "sale_price" not in indices
        if attribute in indices or is_unused_date or not english_header:
            continue
        start = max((indices.get(key, -1) for key in attributes[:rank]), default=-1) + 1
        end = min(indices[key] for key in attributes[rank:] if key in indices)
        for name in header[start:end]:
            if name and name not in known_columns and not _UNUSED_COLUMN.search(name):
                raise CglError(
                    f"the WooCommerce export has no known column for {english_header!r}, but has "
                    f"the unknown column {name!r} at its position. Export all columns, give that "
                    "column its English header, or remove it if it is not about price or stock"
                )


def _compute_full_export_indices(header: Sequence[str], price_index: int) -> dict[str, int]:
    """Return each attribute's column index, or nothing unless `header` has all columns."""
    # WooCommerce 3.5 added "Low stock amount" after "In stock?", and 9.2 a GTIN after the SKU.
    added_count = price_index - _PRICE_INDEX_WITHOUT_OPTIONAL_COLUMNS
    # In every language, the weight and the three dimensions end in their unit.
    dimensions = header[price_index - 7 : price_index - 3]
    if added_count not in (0, 1, 2) or not all(name.endswith(")") for name in dimensions):
        return {}
    after_sku = {"title": 3, "published": 4, "sale_start": 9, "sale_end": 10, "in_stock": 13}
    after_price = {"sale_price": -1, "category": 1, "image": 4, "parent": 7, "children": 8}
    indices = {key: index + (added_count == 2) for key, index in after_sku.items()}
    indices |= {key: price_index + offset for key, offset in after_price.items()}
    return indices if indices["children"] < len(header) else {}


def _get_relation_keys(columns: Columns, cells: Cells) -> RelationKeys:
    # A data frame with one blank id exports the others as floats.
    keys = (columns.get_value(cells, "sku"), "id:" + cells.get("id", "").partition(".")[0])
    children = columns.get_value(cells, "children").split(",")
    return keys, (columns.get_value(cells, "parent"),), map(str.strip, children)


def _build_listings(records: Iterator[Record], columns: Columns) -> Iterator[Listing]:
    for record, parents, children in join_related_records(
        records, partial(_get_relation_keys, columns)
    ):
        for _, parent, _ in parents:
            # A member of a grouped product does not depend on its group.
            if not columns.get_value(parent, "children"):
                columns.inherit_values(record.cells, parent, "image", "category", "title")
                if is_unpublished(columns.get_value(parent, "published")):
                    record.cells.update(dict.fromkeys(columns["published"], "0"))
        variants = []
        for child in children:
            if child.error or columns.get_value(child.cells, "price"):
                variants.append(child)
            elif columns.get_value(record.cells, "children"):
                variants.append(child._replace(error="a member of the group has no price"))
        yield Listing(record, variants or [record])


WOOCOMMERCE = Dialect(
    "WooCommerce",
    columns=_COLUMNS,
    patterns=_PATTERNS,
    complete_columns=_complete_columns,
    required=("price",),
    excluded_columns=("price", "image_link"),
    build_listings=_build_listings,
    has_image_list=True,
    applies_lower_price=True,
)
