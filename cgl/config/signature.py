"""A command's declaration, and the typed Python function that is derived from it."""

import functools
import inspect
import logging
import time
from collections.abc import Callable
from typing import Any, ClassVar

from pydantic.fields import FieldInfo

from cgl.config.base import Spec
from cgl.config.descriptions import describe_option
from cgl.config.options import declare_option, declare_python_parameter, get_option_info
from cgl.core.progress import ProgressCallback, noop
from cgl.storage import PathLike
from cgl.storage.redaction import redact

logger = logging.getLogger("cgl")


class Command(Spec):
    """The signature of a command. It is never instantiated.

    A subclass inherits from the command's `Spec` first, and adds the positional arguments and
    callbacks. Its docstring follows the command's summary in `--help`.
    """

    config: PathLike | None = declare_option(
        "A TOML file of options. Flags and keyword arguments override it.",
        default=None,
        metavar="FILE",
    )

    @classmethod
    def get_spec_class(cls) -> type[Spec]:
        return cls.__bases__[0]

    @classmethod
    def get_fields_of_kind(cls, kind: str) -> dict[str, FieldInfo]:
        """Return the fields whose `OptionInfo.kind` is `kind`, by public key."""
        fields = cls.get_fields_by_key().items()
        return {key: field for key, field in fields if get_option_info(field).kind == kind}

    @classmethod
    def load_spec(cls, values: dict[str, Any]) -> Spec:
        """Validate the options among the arguments `values`, on top of their `config` file."""
        other_keys = cls.get_fields_of_kind("argument") | cls.get_fields_of_kind("python_only")
        options = {key: value for key, value in values.items() if key not in other_keys}
        return cls.get_spec_class().load(**options)


class ProgressCommand(Command):
    """A command that reports its progress, counted in `progress_unit`."""

    progress_unit: ClassVar[str] = "images"

    progress: ProgressCallback = declare_python_parameter(
        "Called with the number of items done and the total.", default=noop
    )


def implement_command[**Parameters, Result](
    declaration: Callable[Parameters, Command],
) -> Callable[[Callable[..., Result]], Callable[Parameters, Result]]:
    """Turn a function into the public function that has the signature of `declaration`.

    The decorated function takes, by name, the declared arguments and Python-only parameters, and
    the validated options as `spec`. It stays available as `__wrapped__`.
    """
    assert isinstance(declaration, type) and issubclass(declaration, Command)
    arguments = declaration.get_fields_of_kind("argument")
    python_parameters = declaration.get_fields_of_kind("python_only")
    options = declaration.get_fields_of_kind("option")
    passed_parameters = [
        *_build_parameters(arguments, is_positional=True),
        *_build_parameters(python_parameters, is_positional=False),
    ]
    passed_signature = inspect.Signature(passed_parameters)

    def decorate(function: Callable[..., Result]) -> Callable[Parameters, Result]:
        @functools.wraps(function)
        def call_command(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            passed = {key: kwargs[key] for key in passed_signature.parameters if key in kwargs}
            bound = passed_signature.bind(*args, **passed)
            bound.apply_defaults()
            spec, start_time = declaration.load_spec(kwargs), time.monotonic()
            name, redacted_arguments = function.__name__, [redact(str(a)) for a in bound.args]
            logger.info("Starting %s: %s", name, ", ".join(redacted_arguments))
            logger.debug("Options: %s", redact(str(spec.model_dump(mode="json"))))
            result = function(**bound.arguments, spec=spec)
            logger.info("Finished %s in %.1f s", name, time.monotonic() - start_time)
            return result

        option_parameters = _build_parameters(options, is_positional=False)
        call_command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [*passed_parameters, *(option.replace(default=None) for option in option_parameters)],
            return_annotation=inspect.signature(function).return_annotation,
        )
        fields = arguments | options | python_parameters
        lines = (f"    {key}: {describe_option(field)}" for key, field in fields.items())
        call_command.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Args:", *lines])
        return call_command

    return decorate


def _build_parameters(fields: dict[str, FieldInfo], is_positional: bool) -> list[inspect.Parameter]:
    parameter = inspect.Parameter
    kind = parameter.POSITIONAL_OR_KEYWORD if is_positional else parameter.KEYWORD_ONLY
    return [
        parameter(key, kind, default=parameter.empty if field.is_required() else field.default)
        for key, field in fields.items()
    ]
