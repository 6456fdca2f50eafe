import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import version

import typer
import yaml
from dockerfile_parse import DockerfileParser

from helpers import ROOT, need, need_namespaces
from pano_batch.cli.app import app


def test_a_job_on_nodes_that_share_no_disk_survives_the_loss_of_one():
    need_namespaces()
    need(shutil.which("weed"), "needs SeaweedFS's `weed` on PATH, as an S3 server")
    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'benchmarks'}:{ROOT / 'examples'}"}
    # When the scenario ends, so does its process space, and everything that it started.
    spaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="") as private:  # short, for Ray's sockets
        command = [*spaces, sys.executable, ROOT / "tests/cluster_scenario.py", private]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1500)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_second_model_gets_an_actor_on_each_gpu(tmp_path):
    """On the real Ray, which takes our word for the GPUs."""
    command = [sys.executable, ROOT / "tests/second_model.py", tmp_path]
    seen = json.loads(subprocess.check_output(command, timeout=120))
    assert [answer for answer, _ in seen] == [3 * number for number in range(40)]
    assert {place for _, place in seen} == {"cuda 0", "cuda 1"}


def test_the_cluster_file_is_valid_and_closed():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "ray_cluster.yaml").read_text()))
    validate_config(config)
    assert config["provider"]["use_internal_ips"]
    assert all(kind["node_config"]["SecurityGroupIds"] for kind in config["available_node_types"].values())
    assert not re.search(r"0\.0\.0\.0|pip install", str(config))
    assert "--env NVIDIA_VISIBLE_DEVICES=all" in config["docker"]["run_options"]


def test_the_rayjob_runs_a_valid_command_on_this_ray():
    spec = yaml.safe_load((ROOT / "jobs/rayjob.yaml").read_text())["spec"]
    _, name, *arguments = shlex.split(spec["entrypoint"])
    assert typer.main.get_command(app).commands[name].make_context(name, arguments).params["address"] == "auto"
    cluster = spec["rayClusterSpec"]
    assert (cluster["rayVersion"], cluster["headGroupSpec"]["serviceType"]) == (version("ray"), "ClusterIP")
    assert all(
        group["minReplicas"] <= group["replicas"] <= group["maxReplicas"] for group in cluster["workerGroupSpecs"]
    )


def test_the_dockerfile_copies_what_the_build_needs():
    with (ROOT / "jobs/Dockerfile").open("rb") as file:
        steps = [(step["instruction"], step["value"]) for step in DockerfileParser(fileobj=file).structure]
    copied = {name for instruction, value in steps if instruction == "COPY" for name in value.split()[:-1]}
    assert copied >= {
        "pyproject.toml",
        "pipeline",
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["readme"],
    }
    assert ("ENV", "HOME=/home/ray") in steps  # where the launcher puts the token, and the user looks for it
    assert all((ROOT / name).exists() for name in copied)
    for instruction, value in steps:
        assert instruction != "RUN" or subprocess.run(["sh", "-nc", value]).returncode == 0
