"""A Ray head, two workers and an S3 server, on a bridge with no way out. `test_cluster.py` runs this in namespaces.

Each node has a network and a process space of its own, and sees neither the others' files nor the client's, nor
the checkout's source: all of that must be shipped.
"""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pyarrow.parquet as pq
from demo_clip import render
from pyarrow import fs

from helpers import COMMAND, ROOT, build_dataset, cli, wait_for
from kills import make_sources
from loopback import Site
from pano_batch import Dataset
from pano_batch.saliency.models import SHIPPED
from pano_batch.store.schemas import SCHEMAS

PRIVATE, HERE, HEAD = Path(sys.argv[1]), "10.77.0.1", "10.77.0.2"
JOBS, TOKEN = f"http://{HEAD}:8265", "ab" * 32
SECRET = "crumbs" * 4
SUBMIT = ["submit", "--address", JOBS, "--"]


def shell(script):
    subprocess.run(["bash", "-ec", script], check=True)


def ask(path):
    """None for what isn't there."""
    request = urllib.request.Request(f"{JOBS}/api/{path}", headers={"Authorization": f"Bearer {TOKEN}"})
    try:
        with urllib.request.urlopen(request, timeout=20) as answer:
            return json.load(answer)
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise
    return None


def state(kind):
    return [one for one in ask(f"v0/{kind}?detail=1")["data"]["result"]["result"] if one["state"] == "ALIVE"]


def start_node(number, options):
    script = f"""
        until ip link set node{number} up 2>/dev/null; do sleep 0.1; done
        ip link set lo up; ip address add 10.77.0.{number}/24 dev node{number}
        for folder in {PRIVATE} /dev/shm {shlex.quote(str(ROOT / "pipeline"))}; do mount -t tmpfs none "$folder"; done
        echo '{{}}' >{PRIVATE}/ray_bootstrap_config.yaml; cd /
        exec ray start --block --node-ip-address 10.77.0.{number} --disable-usage-stats \
            --object-store-memory 200000000 {options}"""
    spaces = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    node = psutil.Popen([*spaces, "bash", "-ec", script], stdout=subprocess.DEVNULL)
    wait_for(node.children, "a node's namespaces")
    shell(f"ip link add to{number} type veth peer node{number} netns {node.pid}; ip link set to{number} master lan up")
    return node


def start_store():
    (PRIVATE / "weed").mkdir()
    options = f"-dir={PRIVATE}/weed -ip={HERE} -s3 -master.telemetry=false -master.volumeSizeLimitMB=256 -volume.max=32"
    subprocess.Popen(["weed", "server", *options.split()], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for(lambda: socket.create_connection((HERE, 8333)).close() is None, "the S3 server")
    store = fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], allow_bucket_creation=True)
    wait_for(lambda: store.create_dir("pano") is None, "a bucket")
    return store


def main():
    shell(f"ip link set lo up; ip link add lan type bridge; ip address add {HERE}/24 dev lan; ip link set lan up")
    shell(f"mount -t tmpfs none {PRIVATE}; echo '{{}}' >{PRIVATE}/ray_bootstrap_config.yaml")
    os.chdir(PRIVATE)
    del os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"], os.environ["PYTHONPATH"]
    os.environ |= {"HOME": str(PRIVATE), "TMPDIR": str(PRIVATE), "RAY_AUTH_TOKEN": TOKEN}
    os.environ |= {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_DEFAULT_REGION": "us-east-1"}
    os.environ |= {
        "AWS_ENDPOINT_URL": f"http://{HERE}:8333",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }

    head = start_node(2, f"--head --num-cpus 0 --dashboard-host {HEAD} --temp-dir {PRIVATE}/ray")
    store = start_store()
    clips = make_sources(PRIVATE / "my clips", render(width=1024), clips=12)
    fs.copy_files(str(clips[0].parent), "pano/my clips", destination_filesystem=store)
    Path("list.csv").write_text(f"url\ns3://pano/my clips\ns3://pano/my clips/{clips[0].name}\n")
    shutil.copy(SHIPPED["default"], "mine.safetensors")
    wait_for(lambda: state("nodes"), "the head")
    worker_options = f"--address {HEAD}:6379 --num-cpus 1 --num-gpus 1"
    doomed = start_node(3, worker_options)
    wait_for(lambda: len(state("nodes")) == 2, "the first worker")

    refused = cli(*SUBMIT, "ingest", "list.csv", "-d", PRIVATE / "local", status=1)
    assert "the worker at 10.77.0.3 can't write" in refused, refused

    Path("cookies.txt").write_text(f"{HERE}\tFALSE\t/\tFALSE\t0\tsession\t{SECRET}\n")
    with Site(PRIVATE / "site", host=HERE) as site:
        url = site.add("a.mp4", clips[0])
        said = cli(*SUBMIT, "ingest", f"{url}?token={SECRET}", "--cookies", "cookies.txt", "-d", "s3://pano/web")
    assert "1 ingested" in said, said
    assert site.requests[0][1]["Cookie"] == f"session={SECRET}"
    for node in (head, doomed):
        root = f"/proc/{node.children()[0].pid}/root{PRIVATE}/"
        assert subprocess.run(["grep", "-rq", "session_", root]).returncode == 0
        assert subprocess.run(["grep", "-rl", SECRET, root]).returncode == 1
    (entrypoint,) = (job["entrypoint"] for job in ask("jobs/") if job["status"] == "SUCCEEDED" and job["submission_id"])
    assert SECRET not in repr(ask("jobs/"))
    assert ask(f"packages/gcs/{entrypoint.rpartition('/')[2]}") is None

    arguments = ["run", "list.csv", "-d", "s3://pano/set", "--every", "1", "--model", "mine.safetensors"]
    # The log is repeated as it comes, to show how far the job got if a wait below runs out.
    logged = ["bash", "-o", "pipefail", "-c", '"$@" 2>&1 | tee job.log', "-"]
    job = subprocess.Popen([*logged, *COMMAND, *SUBMIT, *arguments])
    wait_for(lambda: Dataset("s3://pano/set").status()["frames"], "the first frames")
    start_node(4, worker_options)  # a node that joins is used
    wait_for(lambda: len(state("nodes")) == 3, "the second worker")
    done = wait_for(lambda: Dataset("s3://pano/set").status()["by_status"].get("summarized"), "the first results")
    assert done < len(clips)
    doomed.kill()
    assert job.wait(timeout=600) == 0
    log = Path("job.log").read_text()
    assert f"{len(clips)} summarized" in log, log
    assert log.count("finds no CUDA") == 1, log  # the workers only claim to have GPUs
    assert "state-dump" not in log, log

    shutil.move("mine.safetensors", "model.safetensors")  # as the job knows it
    build_dataset(PRIVATE / "plain", ["s3://pano/my clips"], "--model", "model.safetensors")
    for table in SCHEMAS:
        assert pq.read_table(f"pano/set/{table}", filesystem=store) == pq.read_table(PRIVATE / "plain" / table), table
    assert "Submitted" in cli("submit", "--detach", *SUBMIT[1:], "report", "-d", "s3://pano/set")
    wait_for(lambda: store.get_file_info("pano/set/report/index.html").is_file, "the detached job's report")
    build_dataset("s3://pano/one", [f"s3://pano/my clips/{clips[0].name}"])
    assert "1 made" in cli(*SUBMIT, "reel", "-d", "s3://pano/one", "--whole", "--size", "128")
    assert "a worker can't see" in cli(*SUBMIT, "reel", "-d", "s3://pano/one", "--whole", "-o", "reels", status=1)
    cli(*SUBMIT, "summarize", "-d", "s3://pano/set", "--rois", "3", status=2)


if __name__ == "__main__":
    main()
