"""Tries, deadlines, actors and pacing, on a cluster that misbehaves to order."""

import shutil
import tempfile

import numpy as np
import pytest
import torch

import inline
from helpers import by_name, job, photo, statuses, tables
from inline import CRASH, HANG, LOSE_NODE, Inline
from pano_batch.pictures import resize
from pano_batch.regions import find
from pano_batch.runtime import actors, lane
from pano_batch.saliency.models import choose_model, load_model
from pano_batch.saliency.networks import inference
from pano_batch.sources import download
from pano_batch.stages.download import DOWNLOAD
from pano_batch.stages.sample import SAMPLE

QUICK = ["--model", "prior", "--crop-size", 32]
SPHERE = ["--projection", "equirectangular", "--stereo", "mono"]


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "pano-dataset"


@pytest.fixture
def many(tmp_path, bay):
    for number in range(25):
        photo(tmp_path / f"many/{number:02d}.jpg", np.roll(resize(bay, width=256), number, axis=1))
    return tmp_path / "many"


def involves(call, dataset, name):
    return by_name(dataset)[name]["source_id"] in repr(call.batch)


def test_the_tables_do_not_depend_on_the_scheduling(footage, bay_clip):
    for seed, cpus in enumerate((1, 2, 16)):
        job("run", bay_clip, footage, "--every", 1, *QUICK, "-d", seed, on=Inline(cpus=cpus, seed=seed))
    assert tables("0") == tables("1") == tables("2")
    assert len(tables("0")["crops"]) == len(tables("0")["rois"]) > 150


@pytest.mark.parametrize(("fate", "tries", "reason"), [(CRASH, 3, "crashed"), (HANG, 2, "--timeout")])
@pytest.mark.parametrize("stage", ["decode", "saliency", "regions"])
def test_a_crash_or_a_hang_costs_one_source_in_any_stage(dataset, footage, stage, fate, tries, reason):
    cluster = Inline(fate=lambda call: call.name == stage and involves(call, dataset, "b.jpg") and fate)
    job("run", footage, *QUICK, "--timeout", 5, on=cluster, status=1)
    assert statuses(dataset) == ["summarized", "failed", "summarized"]
    assert reason in by_name(dataset)["b.jpg"]["reason"]
    own = [call for call in cluster.begun if call.name == stage and involves(call, dataset, "b.jpg")]
    assert sum(len(call.batch) == 1 for call in own) == tries
    job("run", footage, "--retry-failed")
    assert statuses(dataset) == ["summarized"] * 3


@pytest.mark.parametrize("stage", ["decode", "load", "saliency", "regions"])
def test_lost_nodes_blame_no_source_and_never_end_the_run(dataset, many, stage):
    losses = iter(range(20))
    cluster = Inline(cpus=64, fate=lambda call: call.name == stage and next(losses, None) is not None and LOSE_NODE)
    job("run", many, *SPHERE, *QUICK, on=cluster)
    assert (statuses(dataset), next(losses, None)) == (["summarized"] * 25, None)


def test_actors_that_never_load_stop_the_command(dataset, footage):
    said = job("run", footage, on=Inline(fate=lambda call: call.name == "load" and CRASH), status=1)
    assert "saliency actors crashed" in said
    assert "failed" not in statuses(dataset)


def test_a_bug_of_ours_leaves_tracebacks_and_stops_early(dataset, many, monkeypatch):
    with monkeypatch.context() as patches:
        patches.setattr(find, "find_regions", lambda *_, **__: [][0])
        assert "10 sources in a row failed in the same way" in job("run", many, *SPHERE, *QUICK, status=1)
    assert statuses(dataset).count("failed") == lane.SUSPECTS_IN_A_ROW
    logs = [path.read_text() for path in dataset.glob("logs/*.log")]
    assert [("Traceback" in log, "in find_chunk_regions" in log) for log in logs] == [(True, True)] * 10
    job("run", many, "--retry-failed")
    assert statuses(dataset) == ["summarized"] * 25


def test_sources_that_always_crash_cannot_keep_the_rest_from_being_renewed(dataset, many):
    job("run", many, "--rois", 2, *SPHERE, *QUICK)
    bad = [row["source_id"] for row in list(by_name(dataset).values())[:12]]
    for _ in range(2):
        cluster = Inline(
            fate=lambda call: call.name == "regions" and any(one in repr(call.batch) for one in bad) and CRASH
        )
        job("summarize", "--overwrite", "--rois", 1, on=cluster, status=1)
    assert len(tables(dataset)["crops"]) == 12 * 2 + 13


def test_a_traceback_shows_no_secret(dataset, monkeypatch):
    def bug(source, *_, access, **__):
        raise KeyError(f"{source.location} {access.options}")

    monkeypatch.setattr(download, "download", bug)
    url = "http://me:SECRET1@127.0.0.1:9/a.mp4?Signature=SECRET2"
    said = job("ingest", url, "--yt-dlp", "--add-header Authorization:SECRET3", status=1)
    (log,) = dataset.glob("logs/*.log")
    assert (str(log) in said, "KeyError" in log.read_text()) == (True, True)
    assert "SECRET" not in said + log.read_text() + repr(tables(dataset))


def test_a_gpu_without_cuda_is_never_used_in_silence(dataset, footage, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "finds no CUDA" in job("run", footage, "--gpus", 1, on=Inline(gpus=1), status=1)
    assert job("run", footage, on=(cluster := Inline(cpus=8, gpus=1))).count("finds no CUDA") == 1
    assert [(actor.placement.gpus, actor.placement.device) for actor in cluster.actors[:2]] == [(1, "cuda"), (0, "cpu")]
    assert statuses(dataset) == ["summarized"] * 3


def test_an_actor_that_cannot_be_placed_is_spoken_of_and_then_given_up(dataset, footage):
    said = job("run", footage, "--gpus", 1, "--timeout", 100, on=Inline(gpus=0), status=1)
    assert said.count("Waiting for a place for a saliency actor: the cluster has no free GPU") == 1
    assert "no saliency actor was ready in time" in said
    assert statuses(dataset) == ["ingested"] * 3


def test_idle_actors_are_let_go_and_started_again(dataset, site, footage):
    urls, alive = [site.add(f"{name}.jpg", footage / f"{name}.jpg") for name in "ab"], {}

    def note(cluster):
        alive[int(cluster.clock_s)] = sum(actor.is_alive for actor in cluster.actors)

    job("run", *urls, "--downloads-per-hour", 30, *QUICK, on=Inline(cpus=16, on_step=note))
    assert (alive[actors.IDLE_S - 5], alive[actors.IDLE_S + 5], alive[max(alive)]) == (2, 0, 1)
    assert statuses(dataset) == ["summarized"] * 2


def test_decoding_takes_a_core_and_frees_the_sites_slot(site, footage):
    urls, most = [site.add(f"{number}.jpg", footage / "a.jpg") for number in range(8)], {"download": 0, "decode": 0}

    def note(cluster):
        for name in most:
            most[name] = max(most[name], sum(call.name == name for call in cluster.calls))

    cluster = Inline(cpus=16, on_step=note, fate=lambda call: call.name == "decode" and cluster.clock_s < 9 and HANG)
    job("ingest", *urls, "--downloads-at-once", 2, "--timeout", 10, on=cluster)
    assert most == {"download": 2, "decode": 8}
    assert (DOWNLOAD.cpus, SAMPLE.cpus) == (0.04, 0.9)


def test_a_download_that_is_lost_with_its_node_is_fetched_again(dataset, site, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()

    def fate(call):
        if call.name == "decode" and cluster.count("decode") == 1:
            shutil.rmtree(next(scratch.iterdir()))
            return LOSE_NODE
        return None

    job("ingest", site.add("a.jpg", footage / "a.jpg"), on=(cluster := Inline(fate=fate)))
    assert (statuses(dataset), cluster.count("download"), list(scratch.iterdir())) == (["ingested"], 2, [])


def test_a_site_is_paced(site, footage):
    started_s = []
    cluster = Inline(fate=lambda call: started_s.append(cluster.clock_s) if call.name == "download" else None)
    job("ingest", *(site.add(f"{n}.jpg", footage / "a.jpg") for n in range(4)), "--downloads-per-hour", 360, on=cluster)
    assert np.diff(started_s) == pytest.approx([10] * 3, abs=0.25)


def test_a_gpu_gets_full_batches(dataset, many, bay_clip, monkeypatch):
    on_the_cpu = load_model(choose_model("default"), device="cpu")
    monkeypatch.setattr(inference, "load_for_inference", lambda *_, **__: on_the_cpu)
    monkeypatch.setattr(inline, "_HOSTS", {})
    job("ingest", many, bay_clip, "--every", 1, *SPHERE)
    job("summarize", "--crop-size", 32, "--actors-per-gpu", 3, on=(cluster := Inline(gpus=1)))
    assert [len(call.batch) for call in cluster.begun if call.name == "saliency"] == [25, 2]
    assert [actor.placement.gpus for actor in cluster.actors] == [0.3333] * 3
