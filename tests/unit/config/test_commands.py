"""Rules that every declaration must follow."""

import inspect

import pytest
from pydantic import TypeAdapter

import cgl
from cgl.config.base import is_spec_class
from cgl.config.commands import COMMANDS, get_function_name
from cgl.config.reference import build_reference
from tests.support.helpers import ROOT


def iterate_fields(spec_class):
    for key, field in spec_class.get_fields_by_key().items():
        yield key, field
        if is_spec_class(field.annotation):
            yield from iterate_fields(field.annotation)


@pytest.mark.parametrize("name", COMMANDS)
def test_declaration_describes_every_field(name):
    fields = iterate_fields(COMMANDS[name].load_declaration())
    assert [key for key, field in fields if not (field.description or "").endswith(".")] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_declaration_defaults_pass_validation_unchanged(name):
    for key, field in iterate_fields(COMMANDS[name].load_declaration().get_spec_class()):
        if not field.is_required() and not is_spec_class(field.annotation):
            validated = TypeAdapter(field.rebuild_annotation()).validate_python(field.default)
            assert validated == field.default, key


@pytest.mark.parametrize("name", COMMANDS)
def test_command_is_exported_for_type_checkers(name):
    function_name = get_function_name(name)
    assert f"import {function_name} as {function_name}\n" in inspect.getsource(cgl)


def test_configuration_reference_is_current():
    actual = (ROOT / "docs/configuration.md").read_text()
    assert actual == build_reference(), "run `make docs`"


def test_configuration_reference_lists_nested_keys():
    row = "| `schedule.generator_rate` | number > 0 | `0.0005` | The generator's peak learning"
    assert row in build_reference()
