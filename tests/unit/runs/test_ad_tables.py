import io

import pytest

from cgl.runs.ad_tables import (
    AdRow,
    AdsTableWriter,
    GoogleFeedWriter,
    MetaFeedWriter,
    read_ad_rows,
)

NAMES = {"ad_1080x1920": "tall", "ad_300x250": "small", "ad_1080x1350": "feed", "ad_600x600": "box"}


def write_table(writer_class, row, url_prefix="https://cdn"):
    file = io.StringIO(newline="")
    writer_class(file, list(NAMES), url_prefix).write_row(row)
    return file.getvalue()


@pytest.mark.parametrize("image_id", ["=1+1", "'a", 'a,"b"\nc', "007"])
@pytest.mark.parametrize("url_prefix", [None, "https://cdn/ads/"])
def test_ads_table_round_trips(image_id, url_prefix):
    text = write_table(AdsTableWriter, AdRow(image_id, NAMES), url_prefix)
    assert list(read_ad_rows(io.StringIO(text, newline=""))) == [(image_id, NAMES)]


def test_meta_feed_tags_each_accepted_size():
    assert write_table(MetaFeedWriter, AdRow("+1", NAMES)).splitlines() == [
        "id,image_link,image[0].url,image[0].tag[0],image[1].url,image[1].tag[0],"
        "image[2].url,image[2].tag[0]",
        "+1,https://cdn/box,https://cdn/box,ad_600x600,https://cdn/feed,ASPECT_RATIO_4_5_PREFERRED,"
        "https://cdn/tall,ASPECT_RATIO_9_16_PREFERRED",
    ]


def test_meta_feed_leaves_no_gap_for_a_missing_size():
    row = write_table(MetaFeedWriter, AdRow("1", {"ad_1080x1920": "tall"})).splitlines()[1]
    assert row == "1,https://cdn/tall,https://cdn/tall,ASPECT_RATIO_9_16_PREFERRED,,,,"


def test_google_feed_encodes_commas_inside_urls():
    row = AdRow("+1", {"ad_1080x1920": "tall", "ad_600x600": "box"})
    assert write_table(GoogleFeedWriter, row, "https://cdn/a,b c").splitlines() == [
        "id\tadditional_image_link",
        "+1\thttps://cdn/a%2Cb%20c/box,https://cdn/a%2Cb%20c/tall",
    ]
