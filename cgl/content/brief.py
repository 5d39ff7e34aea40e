"""A brief: what must be on the ad, and where nothing may be."""

import hashlib
import json
import posixpath
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from cgl.config.base import Spec, read_toml
from cgl.content.localization import CurrencyCode, LocaleName, TimezoneName
from cgl.content.theme import DEFAULT_THEME, FontWeight, HexColor, Treatments, load_theme
from cgl.core.candidate import Treatment
from cgl.core.layout import Kind
from cgl.core.product import normalize_column_name
from cgl.core.size import Size
from cgl.errors import ImageError, UsageError
from cgl.storage import Location, PathLike
from cgl.storage.manifests import read_manifest

FORMAT_VERSION = 1
STORED_BRIEF_NAME = "brief.json"
_MAX_ZONES = 32
_MAX_RULES = 256
_MAX_ASSET_BYTES = 60_000_000
_ROUNDING = 1e-6
# What the digests of format 1 hash for an unset key. Stored runs depend on these: add nothing.
_DIGEST_BRIEF_V1: dict[str, Any] = {
    "keep_out": None,
    "complete": False,
    "element": [],
    "font": None,
    "bold_font": None,
    "colours": {},
    "size": {},
}
_DIGEST_ELEMENT_V1 = {
    "role": None,
    "text": None,
    "image": None,
    "box": None,
    "size": None,
    "underlay": None,
    "optional": False,
    "shorten": False,
}
_DIGEST_COLORS_V1 = {"accent": None, "panel": None, "text": None}

Fractions = tuple[float, float, float, float]


def _validate_box(box: Fractions) -> Fractions:
    left, top, width, height = box
    inside = min(left, top) >= 0 and max(left + width, top + height) <= 1 + _ROUNDING
    if not inside or min(width, height) <= 0:
        raise ValueError(
            f"{list(box)} is not [left, top, width, height] in fractions of the canvas"
        )
    return box


def _normalize_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


FractionBox = Annotated[Fractions, AfterValidator(_validate_box)]
Zones = Annotated[tuple[FractionBox, ...], Field(max_length=_MAX_ZONES)]
Side = Annotated[float, Field(gt=0, le=1)]
Alignment = Annotated[Literal["left", "center", "right"], BeforeValidator(_normalize_case)]
CellValue = bool | int | float | str
Condition = Annotated[dict[str, CellValue | tuple[CellValue, ...]], Field(min_length=1)]


def matches_condition(condition: Condition | None, fields: Mapping[str, Any]) -> bool:
    """Return whether each column of `condition` has one of its values, in any letter case."""
    return all(
        str(fields.get(normalize_column_name(column), "")).strip().casefold()
        in [
            str(value).strip().casefold()
            for value in (values if isinstance(values, tuple) else [values])
        ]
        for column, values in (condition or {}).items()
    )


class ElementSpec(Spec):
    """One element of a brief."""

    kind: Annotated[Kind, BeforeValidator(_normalize_case)]
    role: str | None = None
    text: str | None = None
    image: str | None = None
    box: FractionBox | None = None
    size: tuple[Side, Side] | None = None
    underlay: bool | None = None
    optional: bool = False
    shorten: bool = False
    color: HexColor | None = None
    background: HexColor | None = None
    weight: FontWeight | None = None
    align: Alignment | None = None
    uppercase: bool | None = None
    priority: float | None = None
    when: Condition | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.text is not None and self.kind is not Kind.TEXT:
            raise ValueError(f"a {self.kind} has no text")
        if self.image and self.kind not in (Kind.LOGO, Kind.EMBELLISHMENT):
            raise ValueError(f"a {self.kind} has no image")
        if self.underlay and self.kind not in (Kind.TEXT, Kind.LOGO):
            raise ValueError("only a text or a logo can ask for an underlay")
        if self.box and self.size:
            raise ValueError("give box or size, not both")
        parse_template(self.text or "")
        return self

    @property
    def name(self) -> str:
        return (
            f"the {self.kind} {label!r}"
            if (label := self.role or self.text or self.box)
            else f"the {self.kind}"
        )

    @property
    def columns(self) -> list[str]:
        return [column for _, column in parse_template(self.text or "") if column]

    def copy_for(self, fields: Mapping[str, Any]) -> str | None:
        """The text with its columns filled in; None for an optional one that lacks them."""
        # A data frame gives NaN for an empty cell.
        values = {
            key: str(v).strip()
            for key in self.columns
            if (v := fields.get(key)) is not None and v == v
        }
        if empty := [column for column in self.columns if not values.get(column)]:
            if self.optional:
                return None
            raise ImageError("missing_copy", f"{self.name} needs {empty[0]!r}, which is empty")
        return "".join(
            literal + values.get(key, "") for literal, key in parse_template(self.text or "")
        )


def parse_template(text: str) -> list[tuple[str, str]]:
    """Literal text, each with the column after it. Names are looked up, never evaluated."""
    parts = list(string.Formatter().parse(text))
    if any(name == "" or form or conversion for _, name, form, conversion in parts):
        raise ValueError(f"in {text!r}, braces hold one column name; write {{{{ for a brace")
    return [(literal, normalize_column_name(name or "")) for literal, name, _, _ in parts]


class SizeConfig(Spec):
    """What holds for one size."""

    keep_out: Zones | None = None
    complete: bool = False
    element: tuple[ElementSpec, ...] = ()
    treatments: Treatments | None = None
    safe_zone: Annotated[Literal["stories", "reels"], BeforeValidator(_normalize_case)] = "stories"


class BriefColors(Spec):
    accent: HexColor | None = None
    panel: HexColor | None = None
    text: HexColor | None = None


class RuleSpec(Spec):
    """Replaces the brief's keys for the products that match `when`."""

    when: Condition
    theme: str | dict[str, Any] = DEFAULT_THEME
    treatments: Treatments | None = None
    font: str | None = None
    bold_font: str | None = None
    colours: BriefColors = Field(default_factory=BriefColors)


class BriefSpec(SizeConfig):
    locale: LocaleName | None = None
    currency: CurrencyCode | None = None
    timezone: TimezoneName | None = None
    theme: str | dict[str, Any] = DEFAULT_THEME
    rule: Annotated[tuple[RuleSpec, ...], Field(max_length=_MAX_RULES)] = ()
    font: str | None = None
    bold_font: str | None = None
    colours: BriefColors = Field(default_factory=BriefColors)
    size: dict[str, SizeConfig] = Field(default_factory=dict)

    @field_validator("size")
    @classmethod
    def _keys_are_sizes(cls, overrides: dict[str, SizeConfig]) -> dict[str, SizeConfig]:
        return {str(Size.parse(size)): rules for size, rules in overrides.items()}


@dataclass(frozen=True)
class Brief:
    """A spec with the bytes of its fonts and images, so that it can travel and be stored."""

    spec: BriefSpec = field(default_factory=BriefSpec)
    assets: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def load(cls, brief: "BriefSource | None") -> "Brief":
        """From a file, whose assets lie beside it, or from a table in the form of that file."""
        if brief is None or isinstance(brief, Brief):
            return brief or cls()
        if isinstance(brief, Mapping):
            directory, table = Location.parse("."), dict(brief)
        elif (file := Location.parse(brief)).name == STORED_BRIEF_NAME:
            directory, table = file.parent, read_manifest(file, "a brief", FORMAT_VERSION)["brief"]
        else:
            directory, table = file.parent, read_toml(file)
        assets: dict[str, bytes] = {}
        checked = BriefSpec.validate_config(table, "brief: ").model_dump(
            mode="json", exclude_unset=True
        )
        for rules in (checked, *checked.get("size", {}).values(), *checked.get("rule", ())):
            if "theme" in rules:
                rules["theme"] = _inline_theme(directory, rules["theme"], assets)
            for owner in (rules, *rules.get("element", ())):
                for key in ("font", "bold_font", "image"):
                    if owner.get(key):
                        owner[key] = _load_asset(directory, owner[key], assets)
        return cls(BriefSpec.validate_config(checked), assets)

    def resolve_spec(self, size: Size, fields: Mapping[str, Any] | None = None) -> BriefSpec:
        """Return the spec with the first rule that matches `fields`, then the table of `size`."""
        rule = next((r for r in self.spec.rule if matches_condition(r.when, fields or {})), None)
        overrides = {
            name: getattr(table, name)
            for table in (rule, self.spec.size.get(str(size)))
            if table
            for name in table.model_fields_set - {"when"}
        }
        return self.spec.model_copy(update=overrides)

    @property
    def elements(self) -> list[ElementSpec]:
        """Those of every size."""
        return [
            element for rules in (self.spec, *self.spec.size.values()) for element in rules.element
        ]

    @property
    def allows_cutout(self) -> bool:
        """False if no product's ad can be a cut-out, in any size."""
        tables: list[SizeConfig | RuleSpec] = [self.spec, *self.spec.rule, *self.spec.size.values()]
        lists = [table.treatments for table in tables if "treatments" in table.model_fields_set]
        # Without a list of its own, the brief takes a theme's.
        return bool(self.elements) and any(
            treatments is None or Treatment.CUTOUT in treatments
            for treatments in (self.spec.treatments, *lists)
        )

    @property
    def columns(self) -> list[str]:
        """The columns that texts and conditions read."""
        conditions = [e.when or {} for e in self.elements] + [r.when for r in self.spec.rule]
        return sorted(
            {column for element in self.elements for column in element.columns}
            | {normalize_column_name(column) for condition in conditions for column in condition}
        )

    def files(self) -> dict[str, bytes]:
        """A directory that `load` reads back from its `brief.json`."""
        table = self.spec.model_dump(mode="json", exclude_unset=True)
        content = json.dumps({"format_version": FORMAT_VERSION, "brief": table}, sort_keys=True)
        return self.assets | {STORED_BRIEF_NAME: content.encode()}

    @property
    def digests(self) -> dict[str, str]:
        """One for each key, so that a change can be named.

        They cover the keys that the user set, so a new field with a default changes none.
        """
        table = _DIGEST_BRIEF_V1 | self.spec.model_dump(mode="json", exclude_unset=True)
        table["element"] = [_DIGEST_ELEMENT_V1 | element for element in table["element"]]
        table["colours"] = _DIGEST_COLORS_V1 | table["colours"]
        texts = {key: json.dumps(value, sort_keys=True).encode() for key, value in table.items()}
        return {key: hashlib.sha256(text).hexdigest()[:10] for key, text in texts.items()}


BriefSource = Brief | PathLike | Mapping[str, Any]


def _inline_theme(
    directory: Location, theme: str | dict[str, Any], assets: dict[str, bytes]
) -> str | dict[str, Any]:
    """Replace a theme's file by its table, and the table's font files by asset keys."""
    if isinstance(theme, str) and theme.lower().endswith(".toml"):
        file = directory.resolve(theme)
        directory, theme = file.parent, read_toml(file)
    theme = _normalize_case(theme)
    load_theme(theme)
    for style in theme.get("role", {}).values() if isinstance(theme, dict) else ():
        if "." in style.get("font", ""):
            style["font"] = _load_asset(directory, style["font"], assets)
    return theme


def _load_asset(directory: Location, name: str, assets: dict[str, bytes]) -> str:
    """Read an asset, and name it by its content."""
    file = directory.resolve(name)
    if not file.is_file():
        raise UsageError(f"the brief names {name}, but {file} does not exist")
    content = file.read_bytes()
    if len(content) > _MAX_ASSET_BYTES:
        raise UsageError(f"{file} has over {_MAX_ASSET_BYTES:,} bytes")
    key = hashlib.sha256(content).hexdigest()[:16] + posixpath.splitext(file.name)[1].lower()
    assets[key] = content
    return key
