import numpy as np
from pytest import approx

from cgl.core.layout import LayoutBatch
from cgl.core.size import Size
from cgl.metrics.summary import Summary
from tests.support.helpers import make_element

SIZE = Size(100, 100)


def test_summary_averages_defined_values():
    layouts = [
        (make_element("text", 0, 0, 40, 10), make_element("logo", 0, 50, 3, 3)),
        (),
        (make_element("text", 99, 0, 40, 5),),
    ]
    summary = Summary()
    summary.add_layouts(
        LayoutBatch.from_layouts(layouts, SIZE),
        np.arange(3),
        {"overlap": np.array([0.2, np.nan, 0.4])},
    )
    means = summary.compute_means()
    assert [means[name] for name in ("non_empty", "validity", "elements")] == approx([1 / 3] * 3)
    assert (means["overlap"], means["diversity"]) == (approx(0.3), None)


def test_summary_interval_treats_products_as_the_samples():
    summary = Summary()
    summary.add_values("overlap", np.array([1.0, 1.0, 3.0, 3.0]), np.array([0, 0, 1, 1]))
    # The product means 1 and 3 have a standard error of 1.
    assert summary.compute_intervals()["overlap"] == approx((2 - 1.959964, 2 + 1.959964))
