"""`Spec`, the base class of every set of options: loading, validation and error messages."""

import difflib
import inspect
import tomllib
from typing import TYPE_CHECKING, Any, Self, TypeGuard, dataclass_transform, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from cgl.config.options import declare_argument, declare_option, declare_python_parameter
from cgl.errors import UsageError
from cgl.storage import Location, PathLike

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

STARTER = "starter"


@dataclass_transform(
    kw_only_default=True,
    field_specifiers=(Field, declare_option, declare_argument, declare_python_parameter),
)
class _DeclarativeModel(BaseModel):
    """Tells type checkers that the `declare_*` functions define fields."""


class Spec(_DeclarativeModel):
    """Validated, immutable options. A field with an alias is read and dumped under the alias."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )

    @classmethod
    def load(cls, config: PathLike | None = None, **overrides: object) -> Self:
        """Apply the TOML file `config` to the defaults, then every override that is not None."""
        table = {key: value for key, value in overrides.items() if value is not None}
        return cls.validate_config(merge_tables(read_toml(config) if config else {}, table))

    @classmethod
    def validate_config(cls, table: dict[str, Any], prefix: str = "") -> Self:
        """Validate `table`, or raise a UsageError that starts with `prefix` and names each key."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            details = error.errors()
            # Pydantic counts a list's length without its invalid items.
            parents = {detail["loc"][:i] for detail in details for i in range(len(detail["loc"]))}
            causes = (d for d in details if d["type"] != "too_short" or d["loc"] not in parents)
            raise UsageError(prefix + "; ".join(map(cls._format_error, causes))) from None

    @classmethod
    def get_fields_by_key(cls) -> dict[str, FieldInfo]:
        """Return the fields by public key: the class's own first, then those of each base."""
        names = (name for base in cls.__mro__ for name in inspect.get_annotations(base))
        fields = cls.model_fields
        return {fields[name].alias or name: fields[name] for name in names if name in fields}

    def select_options(self, spec_class: "type[Spec]") -> dict[str, Any]:
        """Return the values that `spec_class` also declares, as keyword arguments of a command."""
        return self.model_dump(include=set(spec_class.model_fields))

    @classmethod
    def _format_error(cls, error: "ErrorDetails") -> str:
        key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
        if error["type"] != "extra_forbidden":
            return f"{key}: {error['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        table_type: Any = cls
        for part in error["loc"][:-1]:
            if is_spec_class(table_type):
                table_type = table_type.get_fields_by_key()[str(part)].annotation
            else:
                table_type = next(filter(is_spec_class, get_args(table_type)))
        matches = difflib.get_close_matches(
            str(error["loc"][-1]), table_type.get_fields_by_key(), n=1
        )
        return f"unknown key {key!r}" + (f" (did you mean {matches[0]!r}?)" if matches else "")


def is_spec_class(annotation: object) -> TypeGuard[type[Spec]]:
    return isinstance(annotation, type) and issubclass(annotation, Spec)


def merge_tables(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Return `base` updated with `overrides`, recursing into tables that both contain."""
    merged_tables = {
        key: merge_tables(base[key], value)
        for key, value in overrides.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | overrides | merged_tables


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(Location.parse(path).read_bytes().decode("utf-8-sig"))
    except FileNotFoundError:
        raise UsageError(f"{path} does not exist") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path} as UTF-8 TOML: {error}") from None
