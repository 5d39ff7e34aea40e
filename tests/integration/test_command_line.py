"""The program and the typed API, as seen from a new process."""

import inspect
import os
import re
import resource
import subprocess
import sys
from functools import partial

import pytest

import cgl
from cgl.config.commands import COMMANDS, get_function_name
from tests.support.helpers import ROOT, run_cgl

# Only the modules that define the signature are analyzed, which takes seconds instead of minutes.
MYPY_CONFIG = """\
[mypy]
strict = True
follow_imports = skip
[mypy-cgl,cgl.commands.generate,cgl.config.*,cgl.core.size,cgl.storage,cgl.storage.location]
follow_imports = silent
[mypy-pydantic,pydantic.main,pydantic.fields,pydantic.types]
follow_imports = silent
"""
VALID_CALLS = [
    'cgl.generate("a", "b", size=["1080x1350"], brief=Path("brief.toml"), config="job.toml")',
    'cgl.generate(Path("a"), run=Path("b"), size="300x250", allow_host="shop", seed=None)',
    'cgl.generate("a", "b", size=[(300, 250)], recheck_links=True, device="cuda", workers=2)',
    'cgl.generate("a", "b", cluster_timeout=30, progress=print)',
]
INVALID_CALLS = [
    'cgl.generate("a", "b", sizes=["1080x1350"])',
    'cgl.generate("a", "b", candidates="8")',
    'cgl.generate("a", "b", device="gpu")',
    'cgl.generate("a", "b", brief=1)',
    'cgl.generate("a")',
    'cgl.genrate("a", "b")',
]


def test_mypy_rejects_exactly_the_invalid_calls(tmp_path):
    lines = ["from pathlib import Path", "import cgl", *VALID_CALLS, *INVALID_CALLS]
    (tmp_path / "program.py").write_text("\n".join(lines))
    (tmp_path / "mypy.ini").write_text(MYPY_CONFIG)
    result = subprocess.run(
        [sys.executable, "-m", "mypy", "program.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    line_numbers = re.findall(r"program.py:(\d+): error", result.stdout)
    assert [lines[int(number) - 1] for number in line_numbers] == INVALID_CALLS, result


@pytest.mark.parametrize(
    ("arguments", "forbidden_modules"),
    [
        (["--help"], {"pydantic", "numpy", "ray", "torch"}),
        (["train", "--help"], {"numpy", "ray", "torch"}),
        (["train", "a", "b", "--epochs", "many"], {"ray", "torch"}),
    ],
)
def test_cli_avoids_slow_imports(arguments, forbidden_modules):
    stderr = run_cgl(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported_modules = set(re.findall(r"\| +(\w+)\n", stderr))
    assert "click" in imported_modules
    assert imported_modules & forbidden_modules == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_function_takes_the_declared_parameters(name):
    declaration = COMMANDS[name].load_declaration()
    expected = {"spec", *declaration.get_fields_of_kind("argument")}
    expected |= declaration.get_fields_of_kind("python_only").keys()
    implementation = getattr(cgl, get_function_name(name)).__wrapped__
    assert inspect.signature(implementation).parameters.keys() == expected


def test_report_function_is_not_shadowed_by_its_package():
    program = "import cgl.report.page; assert callable(cgl.report)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    ("resource_id", "limit", "expected_message"),
    [
        (resource.RLIMIT_AS, 150 << 20, "cgl: out of memory (`ulimit -v` is 150 MiB)"),
        (resource.RLIMIT_AS, 2 << 30, "cgl: not enough memory to start Ray"),
        (resource.RLIMIT_NOFILE, 6, "cgl: out of file descriptors (the limit is 6)"),
        (resource.RLIMIT_NOFILE, 40, "cgl: too few file descriptors to start Ray"),
    ],
)
def test_cli_names_exhausted_resource(catalog, tmp_path, resource_id, limit, expected_message):
    set_limit = partial(resource.setrlimit, resource_id, (limit, limit))
    # Each thread of OpenBLAS reserves virtual memory.
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    result = run_cgl(
        "generate", catalog, tmp_path, "--workers", 1, preexec_fn=set_limit, env=environment
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(expected_message)
    assert "Traceback" not in result.stderr


def test_designer_loads_neither_ray_nor_pytorch(catalog):
    program = (
        f"import cgl, sys; cgl.Designer().design({str(catalog / 'mug.jpg')!r}); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "onnxruntime" in loaded and not {"ray", "torch"} & set(loaded)
