"""The briefs of the benchmarks. They do not follow the demo's, so that results stay comparable."""

from pathlib import Path

from cgl.datasets.sample_catalog import write_sample_brief
from cgl.storage import Location

_BASIC_BRIEF = """element = [
    { kind = "text", role = "title", text = "{title}" },
    { kind = "text", role = "price", text = "{price}" },
    { kind = "text", role = "cta", text = "Shop now" },
    { kind = "logo", role = "brand", image = "logo.png" },
]
"""
_SALE_BRIEF = """element = [
    { kind = "logo", image = "logo.png" },
    { kind = "text", role = "kicker", text = "Winter sale", optional = true },
    { kind = "text", role = "title", text = "{title}" },
    { kind = "text", role = "price", text = "$129.99" },
    { kind = "text", role = "old_price", text = "$179.99", optional = true },
    { kind = "text", role = "badge", text = "-27%", optional = true },
    { kind = "text", role = "rating", text = "4.5 (120)", optional = true },
    { kind = "text", role = "cta", text = "Shop now" },
    { kind = "text", role = "legal", text = "Offer ends 31 January. \
While stocks last. Terms apply." },
]
"""


def write_basic_brief(directory: Path) -> Path:
    """Write a brief with a title, a price, a button and a logo, and return its path."""
    return _write_brief(directory, _BASIC_BRIEF)


def write_sale_brief(directory: Path) -> Path:
    """Write a brief with eight texts and a logo, and return its path."""
    return _write_brief(directory, _SALE_BRIEF)


def _write_brief(directory: Path, content: str) -> Path:
    """Replace the sample brief, and keep its logo.png."""
    path = Path(write_sample_brief(Location.parse(directory), has_feed=True).path)
    path.write_text(content, "utf-8")
    return path
