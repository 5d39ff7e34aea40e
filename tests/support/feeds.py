"""Reads a feed as `generate` does, without Ray."""

import tempfile
from datetime import UTC, datetime
from typing import NamedTuple

from cgl.catalog.sources import Source
from cgl.content.brief import Brief
from cgl.content.fields import FieldResolver
from cgl.runs.source_index import SourceIndex

NOW = datetime(2027, 3, 15, 12, tzinfo=UTC)
OFFER_TEXT = "{price}|{old_price}|{discount}"


class FeedResult(NamedTuple):
    """`texts` has the fields of each valid product in the order of the template, joined by |."""

    texts: dict
    rows: dict
    errors: dict
    unsellable: dict
    index: SourceIndex


def make_brief(text, optional=True, **keys):
    return Brief.load({"element": [{"kind": "text", "text": text, "optional": optional}], **keys})


def read_feed(source, text="{price}", brief=None, now=NOW, include_unsellable=False, **options):
    brief = brief or make_brief(text)
    with tempfile.TemporaryFile() as spool:
        index = SourceIndex(
            Source(source, **options), FieldResolver(brief, now), spool, include_unsellable
        )
        rows = {row["image_id"]: row for row in index.iterate_rows(index.is_valid)}
        errors = {r["image_id"]: f"{r['reason']}: {r['message']}" for r in index.iterate_errors()}
        unsellable = {
            row["image_id"]: row["unsellable_reason"]
            for row in index.iterate_rows(index.is_unsellable)
        }
    columns = brief.elements[0].columns if brief.elements else []
    texts = {
        image_id: "|".join(
            map(dict(zip(brief.columns, row["field_values"], strict=True)).get, columns)
        )
        for image_id, row in rows.items()
    }
    return FeedResult(texts, rows, errors, unsellable, index)


def write_feed(directory, *lines, name="feed.csv"):
    (directory / name).write_text("\n".join(lines) + "\n")
    return directory / name
