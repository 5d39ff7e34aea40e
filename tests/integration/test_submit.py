import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import suppress

import psutil
import pytest

from cgl.datasets.sample_catalog import write_sample_brief
from cgl.distributed.local_cluster import isolate_local_ray
from cgl.storage import Location
from tests.support.helpers import run_cgl
from tests.support.servers import find_free_port
from tests.support.waiting import wait_until

pytestmark = pytest.mark.ray

SECRET = "secret-" + secrets.token_hex(16)


def is_job_agent_ready(port):
    """The dashboard accepts requests before the agent that starts jobs does."""
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def head():
    """The dashboard of a one-node cluster that requires a token, and a client's environment."""
    port, agent_port = find_free_port(), find_free_port()
    with isolate_local_ray(), tempfile.TemporaryDirectory() as temp_directory:
        bin_directory = os.path.dirname(sys.executable)
        path = f"{bin_directory}:{os.environ['PATH']}"
        environment = os.environ | {"RAY_AUTH_TOKEN": SECRET, "PATH": path}
        options = [
            f"--port={find_free_port()}",
            f"--dashboard-port={port}",
            f"--temp-dir={temp_directory}",
        ]
        options.append(f"--dashboard-agent-listen-port={agent_port}")
        command = [f"{bin_directory}/ray", "start", "--head", "--block", "--num-cpus=2", *options]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as node:
            assert any("Ray runtime started" in line for line in node.stdout)
            wait_until(lambda: is_job_agent_ready(agent_port))
            yield f"http://127.0.0.1:{port}", environment | {"AWS_SECRET_ACCESS_KEY": SECRET}
            for process in [*psutil.Process(node.pid).children(recursive=True), node]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def test_submit_uploads_config_and_brief_but_no_credentials(head, catalog, tmp_path):
    address, environment = head
    (tmp_path / "job.toml").write_text("candidates = 3")
    brief = write_sample_brief(Location.parse(tmp_path / "brand"), has_feed=False)
    command = ("generate", catalog, "a $(run)", "--config", "job.toml", "--brief", brief)
    result = run_cgl("submit", "--address", address, "--", *command, env=environment, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("has 18 candidates") == 1
    assert len(list((tmp_path / "a $(run)/brief").iterdir())) == 2
    request = urllib.request.Request(
        f"{address}/api/jobs/", headers={"Authorization": f"Bearer {SECRET}"}
    )
    jobs = json.dumps(json.load(urllib.request.urlopen(request)))
    assert "--config=job.toml" in jobs
    assert SECRET not in jobs + result.stdout + result.stderr


def test_submit_exits_with_the_status_of_the_job(head, posters, tmp_path):
    command = ("train", posters, tmp_path / "model", "--workers", 4, "--device", "cuda")
    command += ("--cluster-timeout", 1)
    result = run_cgl("submit", "--address", head[0], "--", *command, env=head[1])
    assert result.returncode == 1
    assert "0 of 4 required GPUs" in result.stdout


def test_submit_rejects_path_that_the_cluster_lacks(head, tmp_path):
    command = ("--", "evaluate", tmp_path / "absent")
    result = run_cgl("submit", "--address", head[0], *command, env=head[1])
    assert (result.returncode, result.stdout) == (2, "")
    assert f"cannot see {tmp_path}/absent" in result.stderr


def test_submit_reports_invalid_token(head, tmp_path):
    environment = head[1] | {"RAY_AUTH_TOKEN": "x"}
    result = run_cgl("submit", "--address", head[0], "--", "evaluate", tmp_path, env=environment)
    assert (result.returncode, result.stdout) == (1, "")
    assert "RAY_AUTH_TOKEN" in result.stderr


def test_smoke_passes_on_cpus(tmp_path):
    result = run_cgl("smoke", tmp_path, "--device", "cpu")
    assert result.returncode == 0, result.stderr
    assert "100% of the layouts match" in result.stdout
