"""Every file format gives the same product, and a damaged or oversized file names the cause."""

import gzip
import io
import json
import tracemalloc
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cgl.catalog.sources import Source
from cgl.errors import CglError
from tests.support.feeds import OFFER_TEXT, read_feed, write_feed

URL = "https://shop.example/a.jpg?w=1,2"
TITLE, QUOTED = 'Café, 12" tall', '"Café, 12"" tall"'
CSV = f'id,title,image_link,price\n007,{QUOTED},"{URL}",9.50\n'
ITEM = f"""<g:id>007</g:id><title>{TITLE}</title>
<g:image_link> {URL} </g:image_link><g:price>9.50</g:price>"""
NAMESPACE = 'xmlns:g="http://base.google.com/ns/1.0"'
RSS = f"<rss {NAMESPACE}><channel><title>Shop</title><item>{ITEM}</item></channel></rss>"
RECORD = {"ID": "007", "Title": TITLE, "image_link": URL, "price": 9.5}


def make_parquet(record):
    pq.write_table(pa.Table.from_pylist([record]), buffer := io.BytesIO())
    return buffer.getvalue()


def make_workbook(*rows):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Instructions"])
    sheet = workbook.create_sheet()
    for row in rows:
        sheet.append(row)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def make_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


WORKBOOK = make_workbook(["Export"], [], [*RECORD], [None], [*RECORD.values()])
FILES = {
    "plain.csv": CSV,
    "compressed.csv.gz": gzip.compress(CSV.encode()),
    "utf16.txt": f"id\ttitle\timage link\tprice\r\n007\t{TITLE}\t{URL}\t9.50\r\n".encode("utf-16"),
    "trailing-separator.csv": CSV.replace("9.50", "9.50,"),
    "carriage-returns.csv": CSV.replace("\n", "\r"),
    "padded.csv": f'id  , title , image_link , price\n007 , {QUOTED}  , "{URL}" , "9.50" \n',
    "repeated-column.csv": f'id,title,image,image,image,price\n007,{QUOTED},,"{URL}",b.jpg,9.50\n',
    "A.CSV": f"\ufeffExport\r\n\r\nID; Title;Image Link;Price\r\n;;;\r\n007;{QUOTED};{URL};9.50",
    "rss.xml": RSS,
    "utf16.xml": RSS.encode("utf-16"),
    "declared.xml": ('<?xml version="1.0" encoding="iso-8859-1"?>' + RSS).encode("latin-1"),
    "two-images.xml": RSS.replace("</item>", "<g:image_link>b</g:image_link></item>"),
    "child-element.xml": RSS.replace("12", "<b>12</b>"),
    "atom.xml": f'<feed xmlns="http://www.w3.org/2005/Atom" {NAMESPACE}>'
    f"<entry>{ITEM}<id>tag:1</id></entry></feed>",
    "lines.jsonl": f"\n{json.dumps(RECORD)}\n",
    "lines.json": f"{json.dumps(RECORD)}\n" * 2,
    "array.json": json.dumps([RECORD], indent=2).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"warnings": [{"id": 1}], "data": {"products": [RECORD]}}),
    "nested.json": json.dumps([RECORD | {"image_link": [URL, "b"], "price": {"value": 9.5}}]),
    "table.parquet": make_parquet(RECORD | {"ID": b"007"}),
    "workbook.xlsx": WORKBOOK,
    "table.zip": make_zip({"a/feed.csv": CSV, "README.txt": "", "__MACOSX/a/._feed.csv": ""}),
    "workbook.zip": make_zip({"feed.xlsx": WORKBOOK}),
}


def write_file(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", FILES)
def test_reader_gives_the_same_product_in_each_format(tmp_path, name):
    result = read_feed(write_file(tmp_path / name, FILES[name]), "{title}|{price}")
    assert result.texts == {"007": f"{TITLE}|9.50"}
    assert result.rows["007"]["source"] == URL


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV.encode("cp1252")),
        ("a.xml", RSS.encode("cp1252")),
        ("byte-order-mark.csv", CSV.encode("utf-16")),
    ],
)
def test_reader_uses_the_encoding_unless_there_is_a_byte_order_mark(tmp_path, name, content):
    result = read_feed(write_file(tmp_path / name, content), "{title}", encoding="cp1252")
    assert result.texts == {"007": TITLE}


def test_reader_joins_lines_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("cgl.catalog.feed_files._CHUNK_BYTES", 3)
    content = 'id,image,title,price\r\n1,a.jpg,"é\r\nè",5\r\n2,a.jpg,x,0\r\n'
    result = read_feed(write_file(tmp_path / "a.csv", content), "{title}")
    assert result.texts == {"1": "é\r\nè"}
    assert result.errors == {"2": "invalid_price: line 4: the price '0' is zero"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"id": 1, "image": "a.jpg", "price": 1.234}'),
        ("a.json", '[{"id": 1, "image": "a.jpg", "price": 1.234}]'),
        ("a.parquet", make_parquet({"id": 1.0, "image": "a.jpg", "price": 1.234})),
    ],
    ids=["jsonl", "json", "parquet"],
)
def test_reader_treats_a_typed_number_as_unambiguous(tmp_path, name, content):
    assert read_feed(write_file(tmp_path / name, content)).texts == {"1": "1.23"}


def test_workbook_date_cell_ends_a_sale_after_that_day(tmp_path):
    header = ["id", "image", "price", "sale price", "Date sale price ends"]
    rows = [[day, "a.jpg", 20, 15, datetime(2027, 3, day)] for day in (14, 15)]
    file = write_file(tmp_path / "a.xlsx", make_workbook(header, *rows))
    assert read_feed(file, OFFER_TEXT).texts == {"14": "20||", "15": "15|20|25"}


def test_table_keeps_quotes_in_tab_separated_titles(tmp_path):
    cells = ['"Aurora" lamp', '"Best" mug, "XL"', '"Saved ""by"" Excel"', '"Two\n""lines"" here"']
    rows = [f"{index}\t{title}\ta.jpg" for index, title in enumerate(cells)]
    titles = read_feed(write_feed(tmp_path, "id\ttitle\timage", *rows), "{title}").texts.values()
    assert list(titles) == [*cells[:2], 'Saved "by" Excel', 'Two\n"lines" here']


@pytest.mark.parametrize(
    ("last_column", "rows", "message"),
    [
        ("brand", ["2,a.jpg,Cup,5,", "1,a.jpg,Mug,1,299,Acme"], "line 3: more cells"),
        ("brand", ["2,a.jpg,Cup,5,", "1,a.jpg,Mug,1,299,"], "line 3: more cells"),
        ("brand", ["1,a.jpg,Mug,1,299,", "2,a.jpg,Cup,5,"], "line 2: more cells"),
        ("brand", ["1,a.jpg,Mug,1,299.00", "2,a.jpg,Cup,5"], "line 2: the price 1,299.00 is split"),
        ("sale_price", ["2,a.jpg,Cup,5", "1,a.jpg,Mug,1,299.00"], "line 3: the sale price 299.00"),
        ("sale_price", ["2,a.jpg,Cup,5", "1,a.jpg,Set, 3 cups,9"], "line 3: the price '3 cups'"),
        ("sale_price", ["2,a.jpg,Cup,5,", "1,a.jpg,Mug,49,20 EUR"], "the price 49,20 EUR is split"),
        ("sale_price", ["2,a.jpg,Cup,5,", "1,a.jpg,Mug,€49,20"], "the price €49,20 is split"),
    ],
)
def test_table_reports_shifted_cells_as_an_error_row(tmp_path, last_column, rows, message):
    result = read_feed(write_feed(tmp_path, f"id,image,title,price,{last_column}", *rows))
    assert result.texts == {"2": "5"}
    assert message in result.errors["1"]


@pytest.mark.parametrize(
    ("last_column", "rows"),
    [
        ("sale_price", ["1,a.jpg,49,20", "2,a.jpg,19.00,"]),
        ("sale_price", ["1,a.jpg,49,20", '2,a.jpg,"19,99 EUR"']),
        ("sale_price", ["1,a.jpg,49,20", "2,a.jpg,19,99"]),
        ("sale_price", ["1,a.jpg,49,20,", "2,a.jpg,39,10,"]),
        ("brand", ["1,a.jpg,49,20,", "2,a.jpg,39,10,", "3,a.jpg,5,"]),
        ("brand", ["1,a.jpg,49,20", "2,a.jpg,19.00"]),
    ],
)
def test_table_detects_a_split_price_from_the_other_rows(tmp_path, last_column, rows):
    result = read_feed(write_feed(tmp_path, f"id,image,price,{last_column}", *rows))
    assert result.errors["1"].startswith("shifted_cells: line 2")


@pytest.mark.parametrize(
    "rows",
    [
        ["1,a.jpg,49,20"],
        ["1,a.jpg,49,20", "2,a.jpg,19.99,"],
        ["1,a.jpg,49,20", "2,a.jpg,19.00", "3,a.jpg,30"],
        ["1,a.jpg,49,20", "2,a.jpg,19.50,", "3,a.jpg,24.5,"],
        ["1,a.jpg,49,20,", "2,a.jpg,30,,"],
    ],
)
def test_table_reads_two_integers_as_a_price_and_a_sale_price(tmp_path, rows):
    result = read_feed(write_feed(tmp_path, "id,image,price,sale_price", *rows), OFFER_TEXT)
    assert result.texts["1"] == "20|49|59"


DAMAGED_FILES = [
    ("a.csv", b"id,image_link\n", "lists no product"),
    ("a.csv", b"", "is empty"),
    ("a.csv", b"Artikel;Bild\n1;a.jpg\n", "--id-column and --image-column"),
    ("a.csv", b"id,image,price\n1,a.jpg,5\n2,b.j", "line 3: the file is truncated"),
    ("a.csv", b"id,image,price\n1,a.jpg,12\0\0\0", "line 2: the file is truncated"),
    ("a.csv", b'id,image_link,title\n1,a.jpg,"Mug\n2,b.jpg,Cup\n', "line 2: .*stray quote"),
    ("a.tsv", b'id\timage_link\ttitle\n1\ta.jpg\t"Mug\n2\tb.jpg\tCup\n', "stray quote"),
    ("a.csv", b"id,image_link,title\n1,a.jpg,Caf\xe9\n", "not UTF-8.*--encoding"),
    ("a.csv.gz", gzip.compress(CSV.encode())[:-4], "is damaged"),
    ("a.xml", b"<rss><item><id>1</id>", "is damaged"),
    ("a.jsonl", b'{"id": 1, "image": "a.jpg"}\n{"id": 2', "line 2 is not JSON"),
    ("a.json", b'[{"id": 1, "image": "a.jpg"},', "is damaged"),
    ("a.json", b"[" * 100_000, "nested more than 100 levels"),
    ("a.parquet", b"PAR1", "is damaged"),
    ("a.xlsx", CSV.encode(), "is damaged"),
    ("a.zip", make_zip({"a.csv": CSV, "b.csv": CSV}), "exactly one feed file.*a.csv, b.csv"),
]


@pytest.mark.parametrize(("name", "content", "message"), DAMAGED_FILES, ids=range(16))
def test_reader_names_the_cause_of_a_damaged_file(tmp_path, name, content, message):
    with pytest.raises(CglError, match=message):
        list(Source(write_file(tmp_path / name, content)).products)


@pytest.mark.parametrize(
    ("name", "prefix", "filler", "position"),
    [
        ("a.csv", "id,image\n1,", "a", "line 2"),
        ("a.csv", "id,image\n1,", '"' + "a" * 995 + '\n",', "line 2"),
        ("a.jsonl", '{"id": "', "a", "line 1"),
        ("a.json", '[{"id": "', "a", "item 1"),
        ("a.xml", "<rss><item><id>", "a", "item 1"),
    ],
    ids=["line", "multiline-row", "jsonl", "json", "xml"],
)
def test_reader_rejects_a_20_mb_record(tmp_path, name, prefix, filler, position):
    file = write_file(tmp_path / name, prefix + filler * (20_000_000 // len(filler)))
    tracemalloc.start()
    try:
        with pytest.raises(CglError, match=f"{position} exceeds the limit of 5,000,000"):
            list(Source(file).products)
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_reader_rejects_a_decompression_bomb(tmp_path, name):
    content = b"id,image\n" + b"\n" * (33 << 20)
    file = tmp_path / name
    write_file(file, gzip.compress(content, 6) if "gz" in name else make_zip({"a.csv": content}))
    with pytest.raises(CglError, match="compression ratio limit of 200:1"):
        Source(file)
