import pyarrow as pa
import pytest

from cgl.core.layout import Kind
from cgl.core.size import Size
from cgl.datasets.annotations.records import POSTER_TYPE, Poster


@pytest.mark.parametrize(
    "poster",
    [
        pytest.param(Poster("a", "/images/caf\udce9/a.jpg"), id="non-UTF-8 path"),
        pytest.param(Poster("é", "s3://b/p.parquet", 0, True, Size(513, 750), True), id="embedded"),
    ],
)
def test_poster_round_trips_through_arrow(poster):
    poster.add_box(Kind.TEXT, [1, 2.5, -30, 40], as_corners=False)
    poster.add_box(Kind.LOGO, "wide", as_corners=True)
    assert Poster.from_row(pa.scalar(poster.to_row(), POSTER_TYPE).as_py()) == poster
