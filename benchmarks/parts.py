"""The names of the parts, in the order of the table in docs/benchmarks.md."""

# Each module defines `run_benchmark(context: BenchmarkContext) -> Iterator[BenchmarkResult]`.
PART_MODULES = {
    "reference": "reference",
    "quality": "quality",
    "ads.framing": "ads.framing",
    "ads.sale": "ads.sale",
    "network": "network",
    "matting": "matting",
    "subject_attention": "subject_attention",
    "speed.job": "speed.job",
    "speed.inputs": "speed.inputs",
    "speed.paper_size": "speed.paper_size",
    "speed.alone": "speed.single_image",
    "speed.preparing": "speed.prepare",
    "speed.training": "speed.training",
    "gpu": "gpu",
    "publish.speed": "publish.speed",
    "publish.small": "publish.small",
    "publish.rendering": "publish.rendering",
    "publish.rerun": "publish.rerun",
    "publish.kills": "publish.kills",
    "publish.planning": "publish.planning",
    "scaling.driver": "scaling.driver",
    "scaling.workers": "scaling.workers",
    "scaling.memory": "scaling.memory",
    "faults": "faults",
    "nightly": "long_run",
    "large_feed": "large_feed",
    "latency": "latency",
    "scale": "scale",
    "review": "review",
    "alignment": "alignment",
    "annotation": "annotation",
    "house_style": "house_style",
    "band_style": "band_style",
    "paper": "paper",
    "two_nodes": "two_nodes",
}
DEFAULT_PARTS = ("reference", "quality", "ads", "speed")


def expand_part_name(name: str) -> list[str]:
    """Return the parts that `name` selects: "speed" selects every "speed.*"."""
    return [part for part in PART_MODULES if name in (part, part.partition(".")[0])]
