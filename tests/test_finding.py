"""`search`, with the real model."""

import importlib.util
import json
import shutil
from functools import cache

import pytest

from helpers import by_name, cli, job, need, rows
from inline import Inline
from pano_batch import Dataset
from pano_batch.errors import PanoError
from pano_batch.outputs import meaning
from pano_batch.pictures import decode_picture
from pano_batch.store.folder import Folder
from pano_batch.store.writing import open_for_writing

THINGS = {
    "a motorbike in a mountain meadow": "clips/cows.webm",
    "a coral reef under water": "clips/reef.webm",
    "a church": "clips/cut_church.webm",
    "a man playing the sitar": "clips/sitar.webm",
    "paragliding": "clips/paraglider.webm",
    "a tractor": "clips/field_30.webm",
    "a castle": "media/castle.jpg",
    "a gorilla": "media/congo.mp4",
    "a parade": "clips/parade2.webm",
}


@pytest.fixture(scope="module", autouse=True)
def model():
    """Each part is loaded once, which saves most of these tests' time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(meaning, "pretrained", cache(meaning.pretrained))
        try:
            meaning.encode_text("a test")
        except PanoError as error:
            need(False, str(error))
        yield


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    dataset = tmp_path_factory.mktemp("finding")
    job("run", *(data / name for name in THINGS.values()), "--max-width", 1920, "--highlights", 3, "-d", dataset)
    said = cli("search", "a cow", "-d", dataset)  # on Ray's actors
    assert "leaked" not in said  # as Triton says at exit, if the garbage collector was frozen
    return dataset


@pytest.fixture
def dataset(real, tmp_path):
    return shutil.copytree(real, tmp_path / "set")


def hits(dataset, query, *options, embedded=0):
    found = json.loads(job("search", query, "-d", dataset, "--json", *options, on=(cluster := Inline())))
    assert cluster.count("embedding") == embedded
    return found


def test_the_first_hit_is_right(real, data):
    assert len(rows(real, "embeddings")) == len(rows(real, "summaries"))
    assert {thing: hits(real, thing)[0]["source"] for thing in THINGS} == {
        thing: str(data / name) for thing, name in THINGS.items()
    }
    assert decode_picture((real / "search/a-cow.jpg").read_bytes()).shape[1] > 1500


def test_a_picture_finds_itself(real, tmp_path):
    crop = Dataset(real).highlights(by_name(real)["sitar.webm"]["source_id"])[-1]
    (tmp_path / "query.JPG").write_bytes(crop.jpeg)
    first, second = hits(real, tmp_path / "query.JPG", "--top", 2)
    place = {name: getattr(crop, name) for name in ("source_id", "frame_index", "rank", "time_s")}
    assert first == place | {"source": by_name(real)["sitar.webm"]["source"], "score": pytest.approx(1, abs=0.002)}
    assert second["score"] < 0.99
    assert "gone.jpg" in job("search", tmp_path / "gone.jpg", "-d", real, status=2)


def test_where_narrows_it(real):
    found = hits(real, "a cow", "--where", "title <> 'cows' and rank = 0")
    assert found
    assert all(hit["rank"] == 0 and "cows" not in hit["source"] for hit in found)
    assert [hit["score"] for hit in found] == sorted((hit["score"] for hit in found), reverse=True)


def test_new_results_get_new_vectors_and_a_removed_source_is_not_found(dataset, data):
    job("run", data / "media/castle.jpg", "--overwrite", "--highlights", 1, "-d", dataset)
    with open_for_writing(Folder(dataset), create=False):
        assert "not searched: 1 sources" in job("search", "a castle", "-d", dataset, status=1)
    assert ["castle" in hit["source"] for hit in hits(dataset, "a castle", "--top", 2, embedded=1)] == [True, False]
    job("remove", data / "clips/cows.webm", "-d", dataset)
    assert (
        len(hits(dataset, "a cow", "--top", 99)) == len(rows(dataset, "embeddings")) == len(rows(dataset, "summaries"))
    )
    assert not list(dataset.glob("search/*.jpg"))


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "`search` extra" in job("search", "a cow", status=2)
