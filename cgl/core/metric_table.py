"""Every metric that a run stores: its column, the paper's symbol and its direction."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    """`name` is the stored column, `symbol` the paper's, and `better` the preferred direction."""

    name: str
    symbol: str | None
    better: Literal["lower", "higher"] | None


METRICS = (
    Metric("complexity", "R_com", "lower"),
    Metric("overlap", "R_ove", "lower"),
    Metric("underlay", "R_und", "higher"),
    Metric("alignment", "R_ali", "lower"),
    Metric("occlusion", None, "lower"),
    Metric("utilization", None, None),
    Metric("unreadability", None, "lower"),
    Metric("overlay", None, "lower"),
    Metric("underlay_strict", None, "higher"),
)
METRIC_NAMES = tuple(metric.name for metric in METRICS)

MODEL_BASED_METRICS = (
    Metric("subject_shift", "R_shm", "lower"),
    Metric("subject_attention", "R_sub", "lower"),
)
MODEL_BASED_METRIC_NAMES = tuple(metric.name for metric in MODEL_BASED_METRICS)

RUN_METRICS = (
    Metric("non_empty", "R_occ", "higher"),
    Metric("validity", None, "higher"),
    Metric("elements", None, None),
    Metric("diversity", None, "higher"),
)
