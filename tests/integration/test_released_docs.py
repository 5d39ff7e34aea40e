"""A program that follows the docs of commit 13be62f keeps working.

`interface.json` holds that commit's commands, options, config keys, names and examples. These tests
use only the public API, so that they stay unchanged when the internals change.
"""

import contextlib
import csv
import json
import re
import runpy
import shlex
import shutil
import signal
import sys
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from PIL import Image

import cgl

TESTS_DIRECTORY = next(path for path in Path(__file__).parents if path.name == "tests")
FIXTURES = TESTS_DIRECTORY / "fixtures/format_v1"
INTERFACE = json.loads((FIXTURES / "interface.json").read_text())
COMMANDS = INTERFACE["commands"]


def run_command(line):
    """Run a `cgl` command line in this process, so that it shares Ray. Return its exit status."""
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", shlex.split(line))
        try:
            runpy.run_module("cgl", run_name="__main__")
        except SystemExit as error:
            return error.code or 0
        finally:
            signal.signal(signal.SIGTERM, handler)
    return 0


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def assert_attributes(function_name, summary):
    assert [n for n in INTERFACE["summaries"][function_name] if not hasattr(summary, n)] == []


@pytest.fixture(scope="module", autouse=True)
def working_directory(tmp_path_factory):
    """The files that the examples name."""
    directory = tmp_path_factory.mktemp("docs")
    with tarfile.open(FIXTURES / "shop.tar.xz") as archive:
        inputs = ("photos/", "posters/", "logo.png", "feed.csv")
        members = [member for member in archive if member.name.startswith(inputs)]
        archive.extractall(directory, members, filter="data")
    shutil.copy(directory / "photos/bottle.jpg", directory / "shoe.jpg")
    feed = directory / "feed.csv"
    feed.write_text(re.sub(r"(?m)^lost,.*\n", "", feed.read_text()))
    (directory / "brief.toml").write_text(INTERFACE["brief"])
    (directory / "jobs").mkdir()
    for name, text in INTERFACE["jobs"].items():
        (directory / "jobs" / name).write_text(text)
    with contextlib.chdir(directory):
        yield


@pytest.fixture(scope="module")
def brief_run(working_directory, local_ray):
    line = "cgl generate feed.csv ad-run --brief brief.toml --size 1080x1350 --size 300x250"
    assert run_command(line) == 0
    return "ad-run"


def test_package_exports_the_released_names():
    assert [name for name in INTERFACE["names"] if not callable(getattr(cgl, name))] == []
    assert issubclass(cgl.UsageError, cgl.CglError)
    assert issubclass(cgl.ImageError, cgl.CglError)


@pytest.mark.parametrize("name", COMMANDS)
def test_command_lists_the_released_options(name, capsys):
    assert run_command(f"cgl {name} --help") == 0
    options = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
    assert set(COMMANDS[name]["options"]) - options == set()


def get_config_error(name, text):
    """Return the message for a config file that has `text` and one unknown key."""
    Path("config.toml").write_text(f"zzz_unknown = 1\n{text}")
    arguments = ["argument"] * COMMANDS[name]["argument_count"]
    function = getattr(cgl, COMMANDS[name]["function"])
    with pytest.raises(cgl.UsageError, match="zzz_unknown") as raised:
        function(*arguments, config="config.toml")
    return str(raised.value)


@pytest.mark.parametrize("name", COMMANDS)
def test_command_accepts_the_released_config_keys(name):
    # The unknown key stops the command before it does any work, and must be the only error.
    minimal = 'address = "http://127.0.0.1:8265"' if name == "submit" else ""
    text = "\n".join(COMMANDS[name]["config"])
    assert get_config_error(name, text) == get_config_error(name, minimal)


@pytest.mark.parametrize("file_name", INTERFACE["jobs"])
def test_command_accepts_the_released_job_file(file_name):
    name = "train" if file_name == "finetune.toml" else file_name.partition("-")[0]
    assert get_config_error(name, INTERFACE["jobs"][file_name]) == get_config_error(name, "")


def test_config_error_names_every_unknown_key():
    # The two tests above depend on this.
    assert "other_unknown" in get_config_error("generate", "other_unknown = 1")


def test_designer_example_runs():
    names = {}
    exec(INTERFACE["python_examples"][0], names)
    best = names["best"]
    assert (best.width, best.height, best.rank, best.contents) == (1080, 1350, 0, None)
    for box in (best.photo, best.window, *best.elements):
        assert max(box.left, box.top) < 1350
        assert min(box.width, box.height) > 0
    assert (best.elements[0].role, best.elements[0].pinned) == (None, False)
    assert isinstance(best.score, float)
    assert (names["saliency"].shape, names["saliency"].dtype) == ((400, 300), "float32")
    [content] = [content for content in names["briefed"][0].contents if content.text]
    assert (content.text, content.image, content.voice) == ("Trail runner", None, "title")
    assert 0 <= content.align <= 1


@pytest.mark.usefixtures("local_ray")
def test_function_example_runs():
    names = {}
    exec(INTERFACE["python_examples"][1], names)
    assert (names["summary"].images, names["summary"].failed_images) == (3, 0)
    assert_attributes("generate", names["summary"])
    assert {row["rank"] for row in read_csv("best.csv")} == {"0"}


def test_designer_raises_image_error_with_a_reason():
    with pytest.raises(cgl.ImageError) as raised:
        cgl.Designer().design(b"plain text", brief=cgl.Brief.load("brief.toml"))
    assert raised.value.reason == "not_an_image"


def test_generate_writes_the_released_columns(brief_run):
    def get_leaf_columns(file):
        return {(column.path, column.physical_type) for column in pq.ParquetFile(file).schema}

    with tarfile.open(FIXTURES / "shop.tar.xz") as archive:
        for name in ("candidates", "errors"):
            expected = archive.extractfile(f"runs/brief/{name}/part-000000.parquet")
            actual = next(Path(brief_run, name).glob("*.parquet"))
            assert get_leaf_columns(expected) - get_leaf_columns(actual) == set()


def test_readme_commands_write_ads(brief_run):
    assert run_command(f'cgl filter {brief_run} out/best --where "occlusion<=0.05" --top 1') == 0
    assert run_command("cgl render out/best out/ads") == 0
    rows = read_csv("out/ads/ads.csv")
    assert set(rows[0]) == {"id", "ad_1080x1350", "ad_300x250"}
    file_name = next(row["ad_300x250"] for row in rows if row["ad_300x250"])
    with Image.open(Path("out/ads", file_name)) as image:
        assert (image.format, image.size) == ("JPEG", (300, 250))


def test_report_command_writes_a_page(brief_run):
    assert run_command(f"cgl report {brief_run} page.html") == 0
    assert "data:image/" in Path("page.html").read_text()


def test_report_command_writes_a_study(brief_run):
    line = "cgl generate feed.csv raw-ad-run --brief brief.toml --size 300x250 --raw"
    assert run_command(line) == 0
    assert run_command(f"cgl report {brief_run} study.html --against raw-ad-run") == 0
    assert "data:image/" in Path("study.html").read_text()


def test_evaluate_command_prints_json(brief_run, capsys):
    assert run_command(f"cgl evaluate {brief_run} --json") == 0
    assert json.loads(capsys.readouterr().out)["canvases"] == 6


def test_summaries_have_the_released_attributes(brief_run):
    assert_attributes("filter_run", cgl.filter_run(brief_run, "top", top=1))
    assert_attributes("render", cgl.render("top", "wireframes", wireframe=True))
    assert_attributes("report", cgl.report("top", "top.html"))
    assert_attributes("synth", cgl.synth("photos", "synthetic", count=1))


@pytest.mark.usefixtures("local_ray")
def test_prepare_command_resumes():
    assert run_command("cgl prepare posters/annotations.json data/ --images posters/") == 0
    summary = cgl.prepare("posters/annotations.json", "data/", images="posters/")
    assert (summary.posters, summary.finished) == (8, 8)
    assert_attributes("prepare", summary)


@pytest.mark.parametrize(
    ("line", "expected_status"),
    [
        ("cgl --version", 0),
        ("cgl evaluate absent", 1),
        ("cgl generate photos other --size wide", 2),
        ("cgl generate --no-such-option", 2),
    ],
)
def test_command_exits_with_the_released_status(line, expected_status):
    assert run_command(line) == expected_status
