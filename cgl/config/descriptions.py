"""The text that `--help`, `help()` and the configuration reference show for a declaration."""

import json
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from cgl.config.base import is_spec_class
from cgl.config.options import get_option_info
from cgl.core.size import Size


def describe_option(field: FieldInfo) -> str:
    """Return the description of `field`, with its choices and its default if it has any."""
    choices = get_choices(field)
    default = get_option_info(field).default_text or format_default(field)
    sentences = (
        field.description,
        f"One of {', '.join(choices)}." if choices else None,
        default and f"[default: {default}]",
    )
    return " ".join(filter(None, sentences))


def get_choices(field: FieldInfo) -> tuple[str, ...]:
    return get_args(field.annotation) if get_origin(field.annotation) is Literal else ()


def format_default(field: FieldInfo) -> str | None:
    """Return the default as a TOML value, or None if there is none or it is empty."""
    default = field.default
    if field.is_required() or is_spec_class(field.annotation) or callable(default):
        return None
    if default in (None, (), {}):
        return None
    return json.dumps(str(default) if isinstance(default, Size) else default)
