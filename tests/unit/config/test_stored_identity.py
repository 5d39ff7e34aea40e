"""Digests and fingerprints keep the values that commit 13be62f computed."""

import dataclasses

import pytest

from cgl.config.stored_settings import check_settings_match
from cgl.content.brief import Brief, BriefSpec, ElementSpec
from cgl.core.layout import Kind
from cgl.core.size import Size
from cgl.datasets.annotations.fingerprint import compute_fingerprint
from cgl.datasets.annotations.records import Poster
from cgl.errors import UsageError
from cgl.storage import Location

BRIEF = {
    "complete": True,
    "colours": {"panel": "#fff"},
    "element": [{"kind": "text", "text": "Größe {id}", "box": [0, 0, 1, 0.5], "shorten": False}],
    "size": {"728x90": {"element": [{"kind": "logo", "size": [0.1, 0.5]}]}},
}


class ExtendedElement(ElementSpec):
    added_key: str = "default"


class ExtendedBrief(BriefSpec):
    element: tuple[ExtendedElement, ...] = ()
    added_key: str = "default"


@dataclasses.dataclass
class ExtendedPoster(Poster):
    added_key: str = "default"


@pytest.mark.parametrize("spec_type", [BriefSpec, ExtendedBrief])
def test_brief_digests_keep_the_released_values(spec_type):
    assert Brief(spec_type.validate_config(BRIEF)).digests == {
        "keep_out": "74234e98af",
        "complete": "b5bea41b6c",
        "element": "20e5c9eb2e",
        "font": "74234e98af",
        "bold_font": "74234e98af",
        "colours": "731bdc2226",
        "size": "2784dd09e3",
    }


@pytest.mark.parametrize(
    "change",
    [{"added_key": "other"}, {"element": [BRIEF["element"][0] | {"added_key": "other"}]}],
)
def test_brief_digests_cover_an_added_key_that_is_set(change):
    assert Brief(ExtendedBrief.validate_config(BRIEF | change)).digests != Brief.load(BRIEF).digests


@pytest.mark.parametrize("poster_type", [Poster, ExtendedPoster])
@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (None, "ae08a55226474b970e04d56b8b9a1551"),
        (Size(513, 750), "03eb5b248ba19f92318520c9fec6ff8f"),
    ],
)
def test_poster_fingerprint_keeps_the_released_value(poster_type, frame, expected):
    poster = poster_type("it's é", "s3://b/p.parquet", 7, True, frame, True)
    poster.add_box(Kind.TEXT, [1, 2.5, 30, 40], as_corners=False)
    for box in ("wide", None):
        poster.add_box(Kind.LOGO, box, as_corners=True)
    assert compute_fingerprint(poster, "etag") == expected


@pytest.mark.parametrize(
    ("stored", "current", "expected"),
    [
        ({}, {"seed": None}, "seed was absent, now None"),
        ({"loss": {"box": 5}}, {"loss": {}}, "loss.box was 5, now absent"),
        ({"a": 1, "b": 2, "c": 3}, {"a": 0, "b": 2, "c": 4}, "a was 1, now 0; c was 3, now 4"),
        ({"a": "masks/", "b": 1}, {"a": "masks", "b": 2}, "b was 1, now 2"),
    ],
)
def test_check_settings_match_names_each_difference(stored, current, expected):
    with pytest.raises(UsageError) as raised:
        check_settings_match(Location.parse("/out"), stored, current, "remedy")
    assert str(raised.value) == f"/out was made with other settings ({expected}); remedy"
