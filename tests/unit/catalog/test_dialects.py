"""Each platform's export gives what its shopper pays, with no column options."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgl.errors import CglError
from tests.support.feeds import OFFER_TEXT, read_feed, write_feed

SHOPIFY_HEADERS = [
    "Handle,Title,Type,Published,Status,Variant SKU,Variant Inventory Tracker,"
    "Variant Inventory Qty,Variant Inventory Policy,Variant Price,Variant Compare At Price,"
    "Image Src,Image Position,Variant Image",
    "URL handle,Title,Type,Published on online store,Status,SKU,Inventory tracker,"
    "Inventory quantity,Continue selling when out of stock,Price,Compare-at price,"
    "Product image URL,Image position,Variant image URL",
]
SHOPIFY_ROWS = [
    "mug,Tea &amp; milk,Cups,TRUE,active,M1,shopify,3,deny,20.00,40.00,b.jpg,2,",
    "mug,,,,,M2,shopify,0,deny,5.00,,a.jpg,1,",
    "mug,,,,,M3,shopify,-2,continue,12.00,16.00,,,",
    "mug,,,,,M4,shopify,3,deny,0.00,,,,",
    "mug,,,,,,,,,,,d.jpg,10,",
    "cap,Cap,Hats,TRUE,active,C1,,0,deny,7.00,6.00,,,c.jpg",
    "gone,Gone,,TRUE,active,G1,shopify,0,DENY,7.00,,a.jpg,1,",
    "new,New,,TRUE,draft,N1,,,,0.00,,,,",
    "new,,,,,N2,,,,5.00,,a.jpg,1,",
    "old,Old,,TRUE,archived,O1,,,,7.00,,a.jpg,1,",
    "off,Off,,FALSE,active,F1,,,,7.00,,a.jpg,1,",
]
WOOCOMMERCE_HEADERS = [
    "ID,SKU,Name,Published,Date sale price starts,Date sale price ends,In stock?,Sale price,"
    "Regular price,Categories,Images,Parent,Grouped products",
    'ID,Artikelnummer,Name,Veröffentlicht,"Datum, an dem Angebotspreis beginnt",'
    '"Datum, an dem Angebotspreis endet",Vorrätig?,Angebotspreis,Regulärer Preis,Kategorien,'
    "Bilder,Übergeordnetes Produkt,Gruppierte Produkte",
    "ID,UGS,Nom,Publié,Date de début de promo,Date de fin de promo,En stock\u00a0?,Tarif promo,"
    "Tarif régulier,Catégories,Images,Parent,Groupes de produits",
    "ID,SKU,Nombre,Publicado,Día en que empieza el precio rebajado,"
    "Día en que termina el precio rebajado,¿Existencias?,Precio rebajado,Precio normal,"
    "Categorías,Imágenes,Superior,Productos agrupados",
    "ID,COD,Nome,Pubblicato,Data di partenza del prezzo in saldo,"
    "Termine data del prezzo di vendita,In stock?,Prezzo in offerta,Prezzo di listino,Categorie,"
    "Immagine,Genitore,Prodotti raggruppati",
    "ID,Artikelnummer,Naam,Gepubliceerd,Startdatum actieprijs,Einddatum actieprijs,Op voorraad?,"
    "Actieprijs,Reguliere prijs,Categorieën,Afbeeldingen,Hoofd,Gegroepeerde producten",
    "ID,SKU,Nome,Publicado,Data de preço promocional começa em,"
    "Data de preço promocional termina em,Em estoque?,Preço promocional,Preço,Categorias,Imagens,"
    "Ascendente,Grupo de produtos",
]
WOOCOMMERCE_ROWS = [
    '1.0,tee,\'+Tee,1,,,1,,,Shirts,"a.jpg, b.jpg",,',
    "2,tee-s,S,1,2027-03-01 0:00:00,2027-03-31 23:59:59,1,30,45,,,tee,",
    "3,tee-m,M,1,2027-03-16 0:00:00,,backorder,10,40,,c.jpg,id:1,",
    "4,tee-l,L,1,,2027-03-15 0:00:00,1,10,50,,,tee,",
    "5,tee-xl,XL,1,,,0,,5,,,tee,",
    "6,,Cap,'-1,,,1,,,Hats,b.jpg,,",
    "7,,Blue,1,,,1,,9,,,id:6,",
    "8,lone,Lone,1,,,1,8,7,,d.jpg,gone,",
    '9,set,Set,1,,,1,,,Sets,e.jpg,,"lone, id:2"',
]


def summarize_products(result):
    return {
        image_id: (result.texts[image_id], Path(row["source"]).name, row["category"])
        for image_id, row in result.rows.items()
    }


@pytest.mark.parametrize("header", SHOPIFY_HEADERS, ids=["former", "current"])
@settings(max_examples=5, derandomize=True, deadline=None)
@given(rows=st.permutations(SHOPIFY_ROWS))
def test_shopify_gives_the_lowest_sellable_variant_in_any_row_order(tmp_path_factory, header, rows):
    feed = write_feed(tmp_path_factory.mktemp("feed"), header, *rows)
    result = read_feed(feed, "{title}|" + OFFER_TEXT)
    assert summarize_products(result) == {
        "mug": ("Tea & milk|12.00|16.00|25", "a.jpg", "Cups"),
        "cap": ("Cap|7.00||", "c.jpg", "Hats"),
    }
    expected = {"gone": "out_of_stock", "new": "draft", "old": "archived", "off": "draft"}
    assert result.unsellable == expected


def test_shopify_gives_a_product_for_each_variant_id(tmp_path):
    result = read_feed(write_feed(tmp_path, SHOPIFY_HEADERS[1], *SHOPIFY_ROWS), id_column="SKU")
    assert result.texts == {"M1": "20.00", "M3": "12.00", "C1": "7.00"}
    assert result.unsellable.keys() == {"M2", "G1", "N1", "N2", "O1", "F1"}


@pytest.mark.parametrize(
    ("price", "expected"),
    [("#REF!", "invalid_price: line 3"), ("1,299.00", "shifted_cells: line 3")],
)
def test_shopify_fails_a_product_with_one_invalid_variant(tmp_path, price, expected):
    rows = ["mug,Mug,a.jpg,20.00", f"mug,,,{price}"]
    result = read_feed(write_feed(tmp_path, "Handle,Title,Image Src,Variant Price", *rows))
    assert result.errors["mug"].startswith(expected)


def test_shopify_rejects_too_many_rows_for_one_product(tmp_path, monkeypatch):
    monkeypatch.setattr("cgl.catalog.variants.MAX_RECORDS_PER_PRODUCT", 4)
    with pytest.raises(CglError, match="record 2 exceeds the limit of 4 rows"):
        read_feed(write_feed(tmp_path, SHOPIFY_HEADERS[0], *SHOPIFY_ROWS))


@pytest.mark.parametrize(
    "header", WOOCOMMERCE_HEADERS, ids=["en", "de", "fr", "es", "it", "nl", "pt"]
)
@settings(max_examples=3, derandomize=True, deadline=None)
@given(rows=st.permutations(WOOCOMMERCE_ROWS))
def test_woocommerce_links_rows_in_any_language_and_order(tmp_path_factory, header, rows):
    feed = write_feed(tmp_path_factory.mktemp("feed"), header, *rows)
    result = read_feed(feed, "{title}|" + OFFER_TEXT)
    assert summarize_products(result) == {
        "tee": ("+Tee|30|45|33", "a.jpg", "Shirts"),
        "tee-s": ("S|30|45|33", "a.jpg", "Shirts"),
        "tee-m": ("M|40||", "c.jpg", "Shirts"),
        "tee-l": ("L|50||", "a.jpg", "Shirts"),
        "lone": ("Lone|7||", "d.jpg", None),
        "set": ("Set|7||", "e.jpg", "Sets"),
    }
    assert result.unsellable == {"tee-xl": "out_of_stock", "6": "draft", "7": "draft"}


@pytest.mark.parametrize("published", ["0", "-1", "\u22121", "(1)", "1-", "-1.0", "2", "FALSE"])
def test_woocommerce_skips_a_draft_in_any_notation(tmp_path, published):
    rows = [f"1,{published},5,a.jpg", "2,1.0,5,a.jpg"]
    feed = write_feed(tmp_path, "ID,Published,Regular price,Images", *rows)
    assert read_feed(feed).unsellable == {"1": "draft"}


def test_woocommerce_parent_takes_price_columns_from_its_cheapest_variation(tmp_path):
    feed = write_feed(tmp_path, WOOCOMMERCE_HEADERS[1], *WOOCOMMERCE_ROWS)
    texts = read_feed(feed, "{Regulärer Preis}|{Angebotspreis}").texts
    assert (texts["tee"], texts["tee-l"]) == ("45|30", "50|")


def test_woocommerce_fails_a_group_whose_member_has_no_price(tmp_path):
    rows = [*WOOCOMMERCE_ROWS, '10,box,Box,1,,,1,,,,e.jpg,,"tee, tee-l"']
    errors = read_feed(write_feed(tmp_path, WOOCOMMERCE_HEADERS[0], *rows)).errors
    assert errors == {"box": "invalid_price: line 2: a member of the group has no price"}


@pytest.mark.parametrize("added_columns", [(), ("low",), ("low", "gtin")])
def test_woocommerce_identifies_unknown_headers_of_a_full_export(tmp_path, added_columns):
    header = (
        "ID,Typ,Artikelnummer,gtin,Name,live,c5,c6,c7,c8,von,bis,c11,c12,da,c14,low,c15,c16,"
        "Gewicht (kg),Länge (cm),Breite (cm),Höhe (cm),c21,c22,Aktion,Regulärer Preis,c25,c26,c27,"
        "Bilder,c29,c30,oben,c32"
    )
    columns = [c for c in header.split(",") if c in added_columns or c not in ("low", "gtin")]
    defaults = {"live": "1", "da": "1", "Aktion": "30", "Regulärer Preis": "45", "Bilder": "a.jpg"}
    changes = [{}, {"live": "-1"}, {"da": "0"}, {"von": "2027-04-01"}, {"bis": "2027-03-01"}]
    rows = [
        ",".join((defaults | change | {"ID": str(index)}).get(name, "") for name in columns)
        for index, change in enumerate([*changes, {"oben": "id:1"}])
    ]
    result = read_feed(write_feed(tmp_path, ",".join(columns), *rows))
    assert result.texts == {"0": "30", "3": "45", "4": "45"}
    assert result.unsellable == {"1": "draft", "2": "out_of_stock", "5": "draft"}


@pytest.mark.parametrize(
    ("known_header", "english_header"),
    [
        ("Gepubliceerd", "Published"),
        ("Startdatum actieprijs", "Date sale price starts"),
        ("Einddatum actieprijs", "Date sale price ends"),
        ("Op voorraad?", "In stock?"),
        ("Actieprijs", "Sale price"),
    ],
)
def test_woocommerce_rejects_an_unknown_header_of_a_partial_export(
    tmp_path, known_header, english_header
):
    header = WOOCOMMERCE_HEADERS[5].replace(known_header, "Anders")
    with pytest.raises(CglError, match=f"{re.escape(english_header)}.* unknown column 'anders'"):
        read_feed(write_feed(tmp_path, header, *WOOCOMMERCE_ROWS))


def test_woocommerce_accepts_unused_columns_of_a_partial_export(tmp_path):
    header = "ID,Typ,Name,Beschreibung,Lagerbestand,Gewicht (kg),Regulärer Preis,Bilder,Marken"
    assert read_feed(write_feed(tmp_path, header, "1,,A,B,3,2,5,a.jpg,")).texts == {"1": "5"}


def test_feed_with_price_and_regular_price_shows_the_price(tmp_path):
    feed = write_feed(tmp_path, "id,images,price,regular_price", "1,a.jpg,15,20")
    assert read_feed(feed, OFFER_TEXT).texts == {"1": "15|20|25"}


def test_magento_names_the_option_for_a_missing_image(tmp_path):
    feed = write_feed(tmp_path, "sku,price,base_image", "A,5,/a/b/a.jpg")
    assert "--image-root" in read_feed(feed).errors["A"]


@pytest.mark.parametrize("image_root", ["{}/media", "https://shop.example/media/catalog/product"])
def test_magento_image_path_starts_at_the_image_root(tmp_path, image_root):
    (tmp_path / "media/a").mkdir(parents=True)
    (tmp_path / "media/a/a.jpg").touch()
    feed = write_feed(tmp_path, "sku,price,base_image", "A,5,/a/a.jpg")
    image_root = image_root.format(tmp_path)
    assert read_feed(feed, image_root=image_root).rows["A"]["source"] == f"{image_root}/a/a.jpg"


def test_image_root_rejects_a_password_without_showing_it(tmp_path):
    feed = write_feed(tmp_path, "sku,price,base_image", "A,5,/a/a.jpg")
    with pytest.raises(CglError, match=r"--image-root https://shop\.example/media cannot"):
        read_feed(feed, image_root="https://user:secret@shop.example/media")


def test_magento_links_variations_and_ignores_store_views(tmp_path):
    (tmp_path / "t/e").mkdir(parents=True)
    (tmp_path / "t/e/t.jpg").touch()
    (tmp_path / "b.jpg").touch()
    feed = write_feed(
        tmp_path,
        "sku,store_view_code,product_type,categories,name,product_online,visibility,price,"
        "special_price,special_price_to_date,base_image,is_in_stock,configurable_variations",
        "S,,simple,,S,1,,49.000000,39.000000,2027-03-15 00:00:00,no_selection,1,",
        "T,de,configurable,,Hemd,,,1.000000,,,,,",
        "M,,simple,,M,1,,19.000000,,,,0,",
        'T,,configurable,"Root/Men,Root/Men/Tops",Tee,1,,,,,/t/e/t.jpg,1,"sku=S,size=S|sku=M,size=M"',
        "V,,simple,,V,1,Not Visible Individually,9.000000,,,/v.jpg,1,",
        "D,,configurable,,Disabled,2,,,,,/d.jpg,1,sku=V",
        "B,,bundle,,Bundle,1,,90.000000,80.000000,,/b.jpg,1,",
    )
    result = read_feed(feed, "{title}|" + OFFER_TEXT)
    assert summarize_products(result) == {
        "S": ("S|39.00|49.00|20", "t.jpg", "Tops"),
        "T": ("Tee|39.00|49.00|20", "t.jpg", "Tops"),
    }
    assert result.rows["T"]["source"] == str(tmp_path / "t/e/t.jpg")
    assert result.unsellable == {"M": "out_of_stock", "V": "draft", "D": "draft"}
    assert result.errors.keys() == {"B"}


BIGCOMMERCE_HEADER = (
    "Item,ID,Name,SKU,Inventory Tracking,Current Stock,Price,Sale Price,Is Visible,"
    "Variant Image URL,Internal Image URL (Export),Image is Thumbnail"
)
BIGCOMMERCE_ROWS = [
    "Product,11,Tee,T,variant,0,30.00,0,TRUE,,,",
    "Variant,12,,T-S,,4,,,,s.jpg,,",
    "Variant,13,,T-M,,0,20.00,,,,,",
    "Variant,14,,T-L,,1,32.00,24.00,,,,",
    "Image,301,,,,,,,,,b.jpg,FALSE",
    "Image,302,,,,,,,,,a.jpg,TRUE",
    "Product,12,Cap,C,none,0,9.00,0,TRUE,,,",
    "Variant,15,,C-S,,0,,,,c.jpg,,",
    "Product,13,Gone,G,product,0,9.00,0,TRUE,,,",
    "Product,14,Hidden,H,none,0,9.00,0,FALSE,,,",
]


def test_bigcommerce_merges_the_rows_below_a_product(tmp_path):
    result = read_feed(write_feed(tmp_path, BIGCOMMERCE_HEADER, *BIGCOMMERCE_ROWS), OFFER_TEXT)
    assert summarize_products(result) == {
        "11": ("24.00|32.00|25", "a.jpg", None),
        "12": ("9.00||", "c.jpg", None),
    }
    assert result.unsellable == {"13": "out_of_stock", "14": "draft"}


def test_bigcommerce_rejects_a_sorted_export(tmp_path):
    with pytest.raises(CglError, match="must keep its row order"):
        read_feed(write_feed(tmp_path, BIGCOMMERCE_HEADER, *sorted(BIGCOMMERCE_ROWS)))


def test_spree_gives_the_lowest_variant_in_the_products_currency(tmp_path):
    feed = write_feed(
        tmp_path,
        "slug,name,price,compare_at_price,currency,status,option1_value,image1_src,"
        "inventory_count,inventory_backorderable,track_inventory",
        "mug,,9,,EUR,,Red,,,,",
        "mug,Mug,1,0,USD,active,,a.jpg,,FALSE,",
        "mug,,10,0,USD,,Red,b.jpg,0,FALSE,TRUE",
        "mug,,12,15,USD,,Blue,,0,TRUE,TRUE",
        "cup,Cup,5,0,USD,draft,,a.jpg,,FALSE,",
    )
    result = read_feed(feed, OFFER_TEXT)
    assert summarize_products(result) == {"mug": ("12|15|20", "a.jpg", None)}
    assert result.unsellable == {"cup": "draft"}


def test_vendure_merges_the_variants_below_a_product(tmp_path):
    feed = write_feed(
        tmp_path,
        "name , slug , assets      , price , stockOnHand , trackInventory",
        "Bag  , bag  , a.jpg|b.jpg , 49.00 , 1           , true",
        "     ,      ,             , 39.00 , 0           , false",
        "     ,      ,             , 29.00 , 0           , true",
    )
    assert summarize_products(read_feed(feed)) == {"bag": ("39.00", "a.jpg", None)}


@pytest.mark.parametrize(
    ("availability", "expected"),
    [
        ("in stock", None),
        ("preorder", None),
        ("", None),
        ("Out of Stock", "out_of_stock"),
        ("out_of_stock", "out_of_stock"),
        ("https://schema.org/OutOfStock", "out_of_stock"),
        ("discontinued", "archived"),
        ("Almost sold out", None),
        *((text, None) for text in ("auf Lager", "available for order", "Disponible", "en stock")),
        *(
            (text, "out_of_stock")
            for text in (
                *("nicht auf Lager", "Currently not available", "UNAVAILABLE", "mark_as_sold"),
                *("Rupture de stock", "Épuisé", "Agotado", "non disponibile", "niet op voorraad"),
                *("Indisponível", "temporarily out-of-stock", "nein"),
            )
        ),
    ],
)
def test_google_availability_gives_the_unsellable_reason(tmp_path, availability, expected):
    feed = write_feed(tmp_path, "id,image_link,price,availability", f"1,a.jpg,5,{availability}")
    assert read_feed(feed).unsellable.get("1") == expected


def test_meta_skips_an_item_that_is_not_visible(tmp_path):
    rows = ["1,a.jpg,5,hidden", "2,a.jpg,5,staging", "3,a.jpg,5,published"]
    result = read_feed(write_feed(tmp_path, "id,image_link,price,visibility", *rows))
    assert result.unsellable == {"1": "draft", "2": "draft"}


def test_unknown_dialect_uses_the_named_columns(tmp_path):
    feed = write_feed(tmp_path, "Artikel;Bild", "1;a.jpg")
    result = read_feed(feed, "{id}", id_column="artikel", image_column="BILD")
    assert summarize_products(result) == {"1": ("1", "a.jpg", None)}


@pytest.mark.parametrize(
    ("header", "expected"), [("ID,SKU,Regular price,Foto", "1"), ("id,slug,price,Foto", "mug")]
)
def test_image_column_alone_keeps_the_released_id(tmp_path, header, expected):
    feed = write_feed(tmp_path, header, "1,mug,5,a.jpg")
    assert read_feed(feed, image_column="Foto").texts == {expected: "5"}


def test_unknown_dialect_names_a_missing_column(tmp_path):
    with pytest.raises(CglError, match="'artikel' and 'foto'"):
        read_feed(write_feed(tmp_path, "Artikel;Bild"), id_column="artikel", image_column="foto")


@pytest.mark.parametrize(
    ("column", "date", "expected"),
    [
        ("expiration_date", "2020-01-31T12:00+0100", {"a": "archived"}),
        ("expiration_date", "2999-01-31", {}),
        ("discontinue_on", "2020-01-31 00:00:00", {"a": "archived"}),
        ("available_on", "2999-01-31 00:00:00", {"a": "draft"}),
        ("available_on", "2020-01-31 00:00:00", {}),
    ],
)
def test_availability_dates_give_the_unsellable_reason(tmp_path, column, date, expected):
    feed = write_feed(tmp_path, f"id,image_link,price,{column}", f"a,https://x.example/a,9,{date}")
    assert read_feed(feed).unsellable == expected
