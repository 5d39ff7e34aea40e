import pytest

from cgl.config.command_line import build_parser, format_command_line, get_explicit_values
from cgl.config.commands import COMMANDS


def parse_line(line):
    name, *words = line.split()
    values = get_explicit_values(build_parser(name).make_context(name, words))
    assert values.pop("verbose") is False
    return values


def load_spec(line):
    return COMMANDS[line.split()[0]].load_declaration().load_spec(parse_line(line))


def test_parser_omits_absent_flags():
    assert parse_line("generate a b") == {"source": "a", "run": "b"}


@pytest.mark.parametrize(
    ("line", "attribute", "expected"),
    [
        ("generate a b --raw", "raw", True),
        ("generate a b --size 300x250 --size=728x90", "size", ((300, 250), (728, 90))),
        ("generate a b --candidates 3", "candidates", 3),
        ("generate a b --recheck-links", "recheck_urls", True),
        (
            "prepare a b --class a=b=text --class c=ignore",
            "classes",
            {"a=b": "text", "c": "ignore"},
        ),
        ("evaluate a b --json", "as_json", True),
        ("render a b --format JPG", "format", "jpeg"),
        ("submit --address x --no-wait -- train a b --workers 2", "wait", False),
    ],
)
def test_parser_sets_option(line, attribute, expected):
    assert getattr(load_spec(line), attribute) == expected


def test_parser_flag_overrides_config_file(tmp_path):
    (tmp_path / "job.toml").write_text("raw = true\nprune = true\nseed = 3")
    spec = load_spec(f"generate a b --config {tmp_path}/job.toml --no-raw --seed 0")
    assert (spec.raw, spec.prune, spec.seed) == (False, True, 0)


def test_format_command_line_inverts_parsing():
    values = parse_line("evaluate a b --no-json --class x=text --class y=logo --model m")
    words = format_command_line(build_parser("evaluate"), values)
    assert parse_line(" ".join(["evaluate", *words])) == values
