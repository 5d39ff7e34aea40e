"""Converting between a command line and the arguments of a command's function."""

import inspect
from collections.abc import Sequence
from typing import Any, get_origin

import click
from pydantic.fields import FieldInfo

from cgl.config.base import is_spec_class
from cgl.config.commands import COMMANDS
from cgl.config.descriptions import describe_option
from cgl.config.options import get_option_info


def build_parser(command_name: str) -> click.Command:
    """Build the parser of `cgl COMMAND_NAME`. It only splits the line; the spec validates."""
    entry = COMMANDS[command_name]
    declaration = entry.load_declaration()
    arguments = declaration.get_fields_of_kind("argument")
    parameters: list[click.Parameter] = [
        _build_argument(key, field) for key, field in arguments.items()
    ]
    parameters += [
        _build_option(key, field)
        for key, field in declaration.get_fields_of_kind("option").items()
        if not is_spec_class(field.annotation)
    ]
    verbose_help = "Log each step to stderr, and print the traceback of an error."
    parameters.append(click.Option(["--verbose", "-v"], is_flag=True, help=verbose_help))
    paragraphs = (
        entry.summary,
        inspect.cleandoc(declaration.__doc__ or ""),
        *(
            f"{get_metavar(key, field)}: {describe_option(field)}"
            for key, field in arguments.items()
        ),
    )
    return click.Command(
        command_name, params=parameters, help="\n\n".join(filter(None, paragraphs))
    )


def get_explicit_values(context: click.Context) -> dict[str, Any]:
    """Return the parsed values without those of absent flags, which the TOML file may set."""
    return {key: value for key, value in context.params.items() if value not in (None, ())}


def format_command_line(parser: click.Command, values: dict[str, Any]) -> list[str]:
    """Return the words, without the command's name, that `parser` parses to `values`."""
    words = []
    for parameter in parser.params:
        value = values.get(str(parameter.name))
        if isinstance(value, bool):
            words += (parameter.opts if value else parameter.secondary_opts)[:1]
        elif value is not None:
            prefix = f"{parameter.opts[0]}=" if isinstance(parameter, click.Option) else ""
            words += [f"{prefix}{item}" for item in ensure_sequence(value)]
    return words


def ensure_sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def get_flag(key: str, field: FieldInfo) -> str:
    return get_option_info(field).flag or f"--{key.replace('_', '-')}"


def get_metavar(key: str, field: FieldInfo) -> str:
    return get_option_info(field).metavar or key.upper()


def _build_argument(key: str, field: FieldInfo) -> click.Argument:
    metavar = get_metavar(key, field)
    return click.Argument(
        [key],
        metavar=metavar if field.is_required() else f"[{metavar}]",
        required=field.is_required(),
        nargs=-1 if get_option_info(field).is_variadic else 1,
    )


def _build_option(key: str, field: FieldInfo) -> click.Option:
    flag, description = get_flag(key, field), describe_option(field)
    if field.annotation is bool:
        return click.Option([f"{flag}/--no-{flag[2:]}", key], default=None, help=description)
    is_repeatable = get_origin(field.annotation) in (tuple, dict)
    return click.Option(
        [flag, key],
        multiple=is_repeatable,
        metavar=get_metavar(key, field),
        help=description + (" [repeatable]" if is_repeatable else ""),
    )
