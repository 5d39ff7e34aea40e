"""Declaring an option: one field gives its flag, TOML key, documentation and keyword argument.

    class RenderSpec(Spec):
        top: Option[PositiveInt] = declare_option("Ads per product and size.", default=1)

To a type checker, `Option[T]` and `Converted[Input, T]` are descriptors: a keyword argument may be
`Input` or None (unset), and the attribute is `T`. At run time they are `T`, which pydantic checks.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field
from pydantic.fields import FieldInfo

from cgl.core.size import Size
from cgl.errors import UsageError
from cgl.storage import Location, PathLike

Input = TypeVar("Input")
Value = TypeVar("Value")

if TYPE_CHECKING:

    class Converted[Input, Value]:
        def __get__(self, instance: object, owner: type) -> Value: ...
        def __set__(self, instance: object, value: Input | None) -> None: ...

    Option = Converted[Value, Value]
else:

    class Converted:
        def __class_getitem__(cls, types):
            return types[1]

    class Option:
        def __class_getitem__(cls, value_type):
            return value_type


PathRole = Literal["input", "output", "brief"]
"""How `cgl submit` treats a path: every node must see an input or output; a brief is uploaded."""


@dataclass(frozen=True)
class OptionInfo:
    """The part of a declaration that pydantic has no field for."""

    kind: Literal["option", "argument", "python_only"] = "option"
    flag: str | None = None
    metavar: str | None = None
    default_text: str | None = None
    path: PathRole | None = None
    keywords: tuple[str, ...] = ()
    is_variadic: bool = False


def declare_option(
    description: str,
    *,
    default: object,
    alias: str | None = None,
    flag: str | None = None,
    metavar: str | None = None,
    default_text: str | None = None,
    path: PathRole | None = None,
    keywords: tuple[str, ...] = (),
    omit_default: bool = False,
) -> Any:
    """Declare a field of a `Spec`.

    Args:
        description: Full sentences, shown by `--help`, `help()` and docs/configuration.md.
        default: The default value, a `Spec` class for a nested table, or `...` if required.
        alias: The public and stored key, if it differs from the attribute's name.
        flag: The command-line flag, if it differs from the key.
        metavar: The placeholder for the value in `--help`.
        default_text: What an empty default means, such as "one per CPU".
        path: The role of the value, if it is a path.
        keywords: Values that are not paths, such as "starter".
        omit_default: Whether dumps omit the default value. Settings that were stored before the
            option existed then still match.
    """
    info = OptionInfo("option", flag, metavar, default_text, path, keywords)
    if isinstance(default, type):
        return _attach_info(Field(default_factory=default, description=description), info)
    exclude_if = (lambda value: value == default) if omit_default else None
    field = Field(default, alias=alias, description=description, exclude_if=exclude_if)
    return _attach_info(field, info)


def declare_argument(
    description: str,
    *,
    kw_only: Literal[False],
    default: object = ...,
    metavar: str | None = None,
    path: PathRole | None = None,
    is_variadic: bool = False,
) -> Any:
    """Declare a positional argument of a `Command`.

    Args:
        kw_only: Always False. Type checkers read it from the call, not from a default.
        is_variadic: Whether the command line takes one or more values.
    """
    info = OptionInfo("argument", metavar=metavar, path=path, is_variadic=is_variadic)
    return _attach_info(Field(default, description=description), info)


def declare_python_parameter(description: str, *, default: object) -> Any:
    """Declare a keyword argument of a `Command` that has no flag or TOML key, as a callback."""
    return _attach_info(Field(default, description=description), OptionInfo("python_only"))


def override_default(spec_class: type[BaseModel], name: str, default: object) -> Any:
    """Declare the option `name` of `spec_class` again, with another default."""
    field = spec_class.model_fields[name]
    overridden = Field(default, alias=field.alias, description=field.description)
    return _attach_info(overridden, get_option_info(field))


def get_option_info(field: FieldInfo) -> OptionInfo:
    return next((item for item in field.metadata if isinstance(item, OptionInfo)), OptionInfo())


def _attach_info(field: Any, info: OptionInfo) -> Any:
    field.metadata.append(info)
    return field


def _wrap_string(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _parse_sizes(value: object) -> tuple[Size, ...]:
    if not isinstance(value, str | list | tuple):
        raise UsageError('expected a list of sizes, such as ["1080x1350"]')
    is_single = isinstance(value, str) or (
        len(value) == 2 and all(isinstance(side, int) for side in value)
    )
    return tuple(dict.fromkeys(map(Size.parse, [value] if is_single else value)))


def _convert_path(value: object) -> object:
    return str(value) if isinstance(value, os.PathLike | Location) else value


def _parse_pairs(value: object) -> object:
    """Convert the command-line form, a list of NAME=KIND, to a table."""
    if not isinstance(value, list | tuple):
        return value
    return dict(pair.rpartition("=")[::2] for pair in value)


Fraction = Annotated[float, Field(ge=0, le=1)]
PathString = Annotated[str, BeforeValidator(_convert_path)]
StringList = Annotated[tuple[str, ...], BeforeValidator(_wrap_string)]
Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["auto", "bf16", "fp32"]
ClassKind = Literal["logo", "text", "underlay", "embellishment", "ignore"]
LineCallback = Callable[[str], None]

SizeLike = str | Sequence[int]
SizeOption = Converted[SizeLike, Annotated[Size, BeforeValidator(Size.parse)]]
SizeListOption = Converted[
    SizeLike | Sequence[SizeLike], Annotated[tuple[Size, ...], BeforeValidator(_parse_sizes)]
]
PathOption = Converted[PathLike, PathString]
OptionalPathOption = Converted[PathLike, PathString | None]
StringListOption = Converted[Sequence[str], StringList]
ClassMapOption = Converted[
    Mapping[str, str] | Sequence[str],
    Annotated[dict[str, ClassKind], BeforeValidator(_parse_pairs)],
]
Table = Mapping[str, object]
"""The keyword argument for a nested table, as in `Converted[Table | LossSpec, LossSpec]`."""
