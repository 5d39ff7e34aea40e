from hypothesis import given
from hypothesis import strategies as st

import cgl
from cgl.runs.filter_columns import FILTER_NAMES
from cgl.runs.thresholds import Threshold


@given(
    st.lists(
        st.sampled_from([*FILTER_NAMES, "<", "=", ">", "1", ".", "e", "-", " ", ";", "nan"]),
        max_size=6,
    )
)
def test_threshold_parses_or_raises_usage_error(parts):
    try:
        assert Threshold.parse("".join(parts)).name in FILTER_NAMES
    except cgl.UsageError as error:
        assert "threshold" in str(error)
