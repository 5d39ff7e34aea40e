"""Installed copies generate outside the checkout. They reuse this environment's dependencies."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.helpers import ROOT


def run_pip(*arguments):
    command = [sys.executable, "-m", "pip", *map(str, arguments)]
    subprocess.run(
        [*command, "--quiet", "--no-deps", "--no-index", "--no-build-isolation"], check=True
    )


def build_wheel(directory):
    run_pip("wheel", ROOT, "--wheel-dir", directory)
    [wheel] = directory.glob("cgl-*.whl")
    assert wheel.stat().st_size < 40_000_000
    return wheel


def get_git_url():
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs a git checkout")
    return f"git+{ROOT.as_uri()}"


def list_package_files(site):
    return sorted(path.relative_to(site) for path in (site / "cgl").rglob("*"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_pip("install", build_wheel(directory), "--target", directory / "site")
    return directory / "site"


def test_git_url_installs_the_files_of_the_wheel(site, tmp_path):
    run_pip("install", get_git_url(), "--target", tmp_path)
    assert list_package_files(tmp_path) == list_package_files(site)


@pytest.mark.ray
def test_installed_package_runs_the_demo(site, tmp_path):
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "cgl"}
    assert (site / "cgl/model_io/starter/README.md").is_file()
    assert (site / "cgl/py.typed").is_file()

    def read_output(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(
            command, cwd=tmp_path, env=environment, text=True, timeout=300
        )

    assert read_output(sys.executable, "-c", "import cgl; print(cgl.__file__)").startswith(
        str(site)
    )
    assert "; 6 of 6 images" in read_output(site / "bin/cgl", "demo")
    assert (tmp_path / "demo/ads.jpg").stat().st_size > 10_000


@pytest.mark.parametrize(("name", "extras"), [("runtime", []), ("dev", ["dev"])])
def test_pinned_requirements_satisfy_pyproject(name, extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + [
        line for extra in extras for line in project["optional-dependencies"][extra]
    ]
    pins = map(Requirement, (ROOT / f"requirements/{name}.txt").read_text().splitlines())
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    for requirement in map(Requirement, declared):
        assert versions[canonicalize_name(requirement.name)] in requirement.specifier


def test_python_version_is_the_same_in_every_file():
    version = (ROOT / ".python-version").read_text().strip()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert project["project"]["requires-python"].startswith(f">={version},")
    assert project["tool"]["mypy"]["python_version"] == version
    assert f"FROM python:{version}-" in (ROOT / "cluster/Dockerfile").read_text()
