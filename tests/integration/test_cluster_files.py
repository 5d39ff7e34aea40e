"""The deployment files, checked as far as that is possible without a cloud."""

import copy
import json
import os
import re
import shlex
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from jsonschema import Draft4Validator
from ray.autoscaler._private.aws.config import _check_ami
from ray.autoscaler._private.command_runner import DockerCommandRunner
from ray.autoscaler._private.commands import _add_auth_token_file_mount
from ray.autoscaler._private.util import prepare_config, validate_config

from cgl.commands.submit import build_job
from cgl.distributed.local_cluster import isolate_local_ray
from tests.support.helpers import ROOT

RAY_JOBS = [ROOT / f"cluster/rayjob-{name}.yaml" for name in ("train", "generate", "smoke")]


def forbid_unknown_keys(schema):
    """Return `schema` with unknown keys rejected, so that a typo fails."""
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    children = (schema.get("items"), schema.get("additionalProperties"))
    for child in (*schema.get("properties", {}).values(), *children):
        if isinstance(child, dict):
            forbid_unknown_keys(child)
    return schema


@pytest.fixture(scope="module")
def validator():
    if not os.environ.get("KUBERAY_CRD"):
        pytest.skip("set KUBERAY_CRD to the file of KubeRay's RayJob definition")
    definition = yaml.load(Path(os.environ["KUBERAY_CRD"]).read_text(), yaml.CSafeLoader)
    [current] = [entry for entry in definition["spec"]["versions"] if entry["name"] == "v1"]
    return Draft4Validator(forbid_unknown_keys(current["schema"]["openAPIV3Schema"]))


@pytest.mark.parametrize("file", RAY_JOBS, ids=lambda file: file.stem)
def test_ray_job_matches_the_kuberay_schema(validator, file):
    job = yaml.safe_load(file.read_text())
    validator.validate(job)
    job["spec"]["rayClusterSpec"]["workerGroupSpecs"][0]["maxReplica"] = 1
    assert not validator.is_valid(job)


@pytest.mark.parametrize("file", RAY_JOBS, ids=lambda file: file.stem)
def test_entrypoints_are_valid_commands_that_fit_their_cluster(file, monkeypatch):
    monkeypatch.chdir(ROOT)
    spec = yaml.safe_load(file.read_text())["spec"]
    job = build_job(shlex.split(spec["entrypoint"]))
    assert all(location.on_s3 for location in job.inputs + job.outputs)
    workers = re.search(r"--workers (\d+)", spec["entrypoint"])
    [group] = spec["rayClusterSpec"]["workerGroupSpecs"]
    assert group["maxReplicas"] >= (int(workers[1]) if workers else 1)
    assert spec["rayClusterSpec"]["rayVersion"].split(".")[:2] == version("ray").split(".")[:2]


def test_vm_cluster_is_valid_without_setup_commands():
    config = yaml.safe_load((ROOT / "cluster/vm-cluster.yaml").read_text())
    prepared = prepare_config(copy.deepcopy(config))
    validate_config(prepared)
    assert prepared["head_setup_commands"] == prepared["worker_setup_commands"] == []


@pytest.fixture
def vm_config():
    return prepare_config(yaml.safe_load((ROOT / "cluster/vm-cluster.yaml").read_text()))


def build_docker_run_command(config, node_type):
    """The launcher's `docker run` for a node type, with the Dockerfile's ENV and no SSH."""
    dockerfile = (ROOT / "cluster/Dockerfile").read_text().replace("\\\n", " ")
    image_environment = " ".join(re.findall(r"^ENV (.*)", dockerfile, re.MULTILINE)).split()
    commands = []

    def record_command(command, **_):
        commands.append(command)
        return json.dumps(image_environment).encode() if ".Config.Env" in command else b"docker"

    runner = DockerCommandRunner(
        config["docker"] | config["available_node_types"][node_type].get("docker", {}),
        log_prefix="",
        node_id="node",
        provider=None,
        auth_config=config["auth"],
        cluster_name=config["cluster_name"],
        process_runner=None,
        use_internal_ip=True,
    )
    runner.ssh_command_runner = SimpleNamespace(
        run=record_command, ssh_user="ubuntu", cluster_name=config["cluster_name"]
    )
    is_head = node_type == config["head_node_type"]
    runner.run_init(as_head=is_head, file_mounts=config["file_mounts"], sync_run_yet=True)
    [command] = [command for command in commands if command.startswith("docker run")]
    return command


def test_vm_cluster_names_a_machine_image_for_every_node_type(vm_config):
    _check_ami(vm_config)
    node_types = vm_config["available_node_types"].values()
    assert {node_type["node_config"]["ImageId"] for node_type in node_types} == {"AMI_ID"}


@pytest.mark.parametrize(
    ("node_type", "expected"), [("head", False), ("cpu-spot", False), ("gpu-spot", True)]
)
def test_vm_cluster_exposes_gpus_on_gpu_nodes_only(vm_config, node_type, expected):
    assert ("--gpus all" in build_docker_run_command(vm_config, node_type)) == expected


def test_vm_cluster_mounts_the_users_token_in_the_image_home(vm_config):
    with isolate_local_ray():
        token_file, _ = _add_auth_token_file_mount(vm_config, keep_cluster_auth_token=False)
        with token_file:
            token_path = Path(vm_config["file_mounts"]["~/.ray/auth_token"])
            assert token_path.read_text() == os.environ["RAY_AUTH_TOKEN"]
    assert ":/home/ray/.ray/auth_token " in build_docker_run_command(vm_config, "gpu-spot")


def test_dockerfile_installs_the_programs_that_the_vm_autoscaler_runs():
    [packages] = re.findall(r"apt-get install (.*)", (ROOT / "cluster/Dockerfile").read_text())
    assert {"openssh-client", "rsync"} <= set(packages.split())


def test_dockerfile_matches_the_repository_files():
    dockerfile = (ROOT / "cluster/Dockerfile").read_text()
    copied = [name for line in re.findall(r"COPY (.*) \S+", dockerfile) for name in line.split()]
    assert "cgl" in copied and all((ROOT / name).exists() for name in copied)
    specs = "".join(file.read_text() for file in (ROOT / "jobs").glob("train-*.toml"))
    assert all(name in dockerfile for name in re.findall(r'backbone = "(.*)"', specs))
