"""Themes: type styles, palettes and shapes as data. The bundled ones are in themes/."""

import json
import tomllib
from collections.abc import Mapping
from functools import lru_cache
from importlib.resources import files
from typing import Annotated, Any

from pydantic import Field

from cgl.config.base import Spec, merge_tables
from cgl.core.candidate import Treatment
from cgl.core.content import BackdropShape, BadgeShape
from cgl.errors import UsageError

THEME_NAMES = ("clean", "bold", "editorial", "sale")
DEFAULT_THEME = THEME_NAMES[0]

HexColor = Annotated[str, Field(pattern=r"^#([0-9a-fA-F]{3}){1,2}$")]
FontWeight = Annotated[int, Field(ge=1, le=1000)]
Treatments = Annotated[tuple[Treatment, ...], Field(min_length=1)]
ThemeSource = str | Mapping[str, Any]
"""A bundled theme's name, or a table whose `extends` key names one."""


class TypeSpec(Spec):
    """The fields are those of `ElementStyle`."""

    font: str = "Inter"
    weight: FontWeight = 400
    uppercase: bool = False
    letter_spacing: Annotated[float, Field(ge=-0.1, le=0.5)] = 0.0
    line_height: Annotated[float, Field(ge=0.8, le=2)] = 1.2
    scale: Annotated[float, Field(ge=0.5, le=2)] = 1.0


class RoleTypeSpecs(Spec):
    title: TypeSpec
    kicker: TypeSpec
    body: TypeSpec
    price: TypeSpec
    old_price: TypeSpec
    badge: TypeSpec
    rating: TypeSpec
    cta: TypeSpec
    legal: TypeSpec


class PaletteSpec(Spec):
    background: HexColor
    shape: HexColor
    text: HexColor
    accent: HexColor
    badge: HexColor


class Theme(Spec):
    treatments: Treatments
    backdrop_shape: BackdropShape
    badge_shape: BadgeShape
    corner_radius: Annotated[float, Field(ge=0, le=0.5)]
    role: RoleTypeSpecs
    palette: Annotated[tuple[PaletteSpec, ...], Field(min_length=1, max_length=64)]


def load_theme(source: ThemeSource) -> Theme:
    """Return the theme with every inherited key filled in. Raises UsageError if it is invalid."""
    table = {"extends": source} if isinstance(source, str) else source
    return _load_serialized_theme(json.dumps(table, default=str))


@lru_cache(maxsize=64)
def _load_serialized_theme(serialized_table: str) -> Theme:
    table = json.loads(serialized_table)
    name = table.pop("extends", DEFAULT_THEME)
    if name not in THEME_NAMES:
        raise UsageError(
            f"unknown theme {name!r}; use one of {', '.join(THEME_NAMES)}, or a .toml file that "
            "extends one"
        )
    base = tomllib.loads(files(__package__).joinpath(f"themes/{name}.toml").read_text("utf-8"))
    return Theme.validate_config(merge_tables(base, table), "theme: ")
