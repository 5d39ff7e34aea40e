"""Assembling a page, with its styles and scripts inline, from the files in static/."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Literal

GENERATOR_TAG = '<meta name="generator" content="cgl">'

_REVIEW_SCRIPTS = (
    *("state", "ads", "gallery", "viewer", "decisions", "failures", "thresholds", "filters"),
    *("keyboard", "main"),
)
# The scripts of a page share one scope.
_SCRIPTS = {
    "server": ("dom", "server_source", *_REVIEW_SCRIPTS),
    "snapshot": ("dom", "snapshot_source", *_REVIEW_SCRIPTS),
    "study": ("dom", "study"),
}


def build_page(kind: Literal["server", "snapshot", "study"], data: object = None) -> bytes:
    """Return an HTML file. Its script reads `data`, and only that of "server" makes requests."""
    script = '"use strict";\n' + "\n".join(_read_asset(f"{name}.js") for name in _SCRIPTS[kind])
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    sources = "img-src 'self' data:; connect-src 'self'" if kind == "server" else "img-src data:"
    body_name = "study" if kind == "study" else "review"
    page = Template(_read_asset("page.html")).substitute(
        generator_tag=GENERATOR_TAG,
        policy=f"script-src 'sha256-{script_hash}'; {sources}",
        style=_read_asset("page.css") + _read_asset(f"{body_name}.css"),
        body=_read_asset(f"{body_name}.html"),
        # Escaping "<" prevents user text from closing the script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
    )
    return page.encode()


def encode_data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _read_asset(name: str) -> str:
    return (files(__package__) / "static" / name).read_text("utf-8")
