import inspect
import logging

import pytest

from cgl import UsageError
from cgl.config.generation import RenderCommand
from cgl.config.signature import implement_command
from cgl.core.progress import noop


@implement_command(RenderCommand)
def render(run, out, spec, progress):
    """Return the arguments."""
    return run, out, spec, progress


def test_command_passes_arguments_and_validated_options(tmp_path):
    (tmp_path / "job.toml").write_text("top = 3\nwireframe = true")
    run, out, spec, progress = render("a", out="b", config=tmp_path / "job.toml", top=2)
    assert (run, out, spec.top, spec.wireframe, progress) == ("a", "b", 2, True, noop)


def test_command_rejects_unknown_option_with_a_suggestion():
    with pytest.raises(UsageError, match=r"unknown key 'formt' \(did you mean 'format'"):
        render("a", "b", formt="png")


@pytest.mark.parametrize("arguments", [("a",), ("a", "b", "c")])
def test_command_rejects_wrong_argument_count(arguments):
    with pytest.raises(TypeError):
        render(*arguments)


def test_command_signature_lists_options_by_public_key():
    parameters = inspect.signature(render).parameters
    assert list(parameters)[:2] == ["run", "out"]
    assert parameters["link_prefix"].kind is inspect.Parameter.KEYWORD_ONLY
    assert {"spec", "url_prefix"}.isdisjoint(parameters)


def test_command_docstring_describes_options():
    assert render.__doc__.startswith("Return the arguments.\n\nArgs:\n    run: ")
    assert (
        'format: The file format. One of jpeg, png, webp, svg. [default: "jpeg"]' in render.__doc__
    )


def test_command_logs_its_call_without_url_secrets(caplog):
    with caplog.at_level(logging.DEBUG, "cgl"):
        render("https://u:secret@shop.example/a?sig=secret", "b")
    assert "Starting render: https://shop.example/a, b" in caplog.text
    assert "'top': 1" in caplog.text
    assert "secret" not in caplog.text
