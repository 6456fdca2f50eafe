"""The real command, on the real Ray."""

import shutil
import time
from collections import Counter

import numpy as np
import pytest

from helpers import build_dataset, by_name, cli, difference, photo, rows, statuses
from pano_batch import crop
from pano_batch.pictures import decode_map, decode_picture
from pano_batch.store.reading import region_of
from pano_batch.store.schemas import SCHEMAS


def test_real_videos_from_a_url_list_to_crops_on_one_cpu(site, tmp_path, data):
    names = ["congo.mp4", "overpass.mp4", "tunnel.webm", "mary.mp4", "dash/congo_dash.mpd", "hls/iceland.m3u8"]
    base = site.add("media", data / "media")
    (tmp_path / "urls.txt").write_text("".join(f"{base}/{name}\n" for name in names))
    assert "pano-dataset" in cli("ingest", "urls.txt", "--cpus", 1, cwd=tmp_path)
    dataset = tmp_path / "pano-dataset"
    assert [row["status"] for row in rows(dataset, "sources")] == ["ingested"] * 6
    assert rows(dataset, "rois") == []
    cli("summarize", "--cpus", 1, cwd=tmp_path)
    sources, frames, maps, rois, crops = (
        rows(dataset, table) for table in ("sources", "frames", "saliency", "rois", "crops")
    )
    assert [row["frame_count"] for row in sources] == [2, 1, 2, 1, 3, 1]
    by_place = {(row["source_id"], row["frame_index"]): row for row in frames}
    counts = Counter((row["source_id"], row["frame_index"]) for row in rois)
    assert (counts.keys(), max(counts.values())) == (by_place.keys(), 5)
    ranks = [rank for count in counts.values() for rank in range(count)]
    assert [row["rank"] for row in rois] == [row["rank"] for row in crops] == ranks
    assert all(decode_map(row["image"]["bytes"]).max() == 1 for row in maps)
    for region, stored in zip(rois, crops, strict=True):
        frame = by_place[region["source_id"], region["frame_index"]]
        again = crop(decode_picture(frame["image"]["bytes"]), region_of(region))
        assert difference(again, decode_picture(stored["image"]["bytes"])) < 4


def test_ray_gives_the_bytes_that_the_plain_stages_give(tmp_path, bay, bay_clip):
    sources = [bay_clip, *(photo(tmp_path / f"{turn}.jpg", np.roll(bay, 50 * turn, 1)) for turn in range(5))]
    cli("run", *sources, "--every", 1, "-d", tmp_path / "ray")
    build_dataset(tmp_path / "plain", sources)
    for table in SCHEMAS:
        assert rows(tmp_path / "ray", table) == rows(tmp_path / "plain", table), table


def test_bad_sources_get_a_row_and_a_line_and_are_retried_as_they_deserve(site, tmp_path, bay, bay_clip):
    (tmp_path / "broken.mp4").write_bytes(b"nothing")
    fog = photo(tmp_path / "fog.jpg", bay * 0 + 128)
    for name in ("flaky", "gone", "throttled"):
        site.add(f"{name}.mp4", bay_clip)
    urls = [site.refuse("flaky.mp4", 503, times=1), site.refuse("gone.mp4", 404), site.refuse("throttled.mp4", 429)]
    signed = [url.replace("//", "//me:SECRET@") + "?Signature=SECRET" for url in urls]
    command = ["ingest", tmp_path / "broken.mp4", fog, *signed, "-d", tmp_path / "set"]

    said = cli(*command, status=1)
    assert statuses(tmp_path / "set") == ["failed", "skipped", "ingested", "failed", "pending"]
    assert [said.count(name) for name in ("broken.mp4", "fog.jpg", "gone.mp4", "throttled.mp4")] == [1, 1, 1, 1]
    assert "SECRET" not in said + repr(rows(tmp_path / "set", "sources"))
    site.tricks.clear()
    site.requests.clear()
    cli(*command, "--projection", "equirectangular")
    assert statuses(tmp_path / "set") == ["failed", "ingested", "ingested", "failed", "ingested"]
    assert all(path.startswith("/throttled") for path, _ in site.requests)
    cli(*command, "--retry-failed", status=1)
    assert statuses(tmp_path / "set") == ["failed", "ingested", "ingested", "ingested", "ingested"]
    assert "Nothing was left to do" in cli(*command)


def test_a_dataset_through_its_life(tmp_path, bay, bay_clip):
    footage, dataset = tmp_path / "footage", tmp_path / "footage/set"
    photo(footage / "a/x.jpg", bay)
    shutil.copy(bay_clip, footage / "b.mp4")
    cli("run", footage, "-d", dataset, "--every", 1, "--limit", 1, "--model", "prior")
    assert [(name, row["frame_count"]) for name, row in by_name(dataset).items()] == [("b.mp4", 30)]

    photo(footage / "b.mp4", bay)  # changed, and now shorter
    cli("run", footage, "-d", dataset, "--every", 1, "--model", "prior")
    assert [len(rows(dataset, table)) for table in ("sources", "frames", "saliency", "crops")] == [2, 2, 2, 10]

    cli(
        "summarize",
        "-d",
        dataset,
        "--overwrite",
        "--rois",
        2,
        "--method",
        "paper",
        "--model",
        "signature",
        "--discard-frames",
    )
    assert [len(rows(dataset, table)) for table in ("frames", "rois", "crops", "summaries")] == [0, 4, 4, 4]

    assert "were discarded" in cli("summarize", "-d", dataset, "--overwrite", "--rois", 3, status=2)
    cli("run", footage, "-d", dataset, "--overwrite", "--rois", 3, "--model", "dog")
    assert [len(rows(dataset, table)) for table in ("frames", "rois", "crops")] == [2, 6, 6]


def test_a_feed_gives_way_to_its_videos_and_is_paced(site, tmp_path, bay_clip):
    urls = [site.add(f"{name}.mp4", bay_clip) for name in "abcd"]
    asked_s = {}
    for name in ("a.mp4", "b.mp4", "c.mp4", "d.mp4", "feed.xml"):
        site.tricks[f"/{name}"] = lambda request: asked_s.setdefault(request.path, time.monotonic()) and NotImplemented
    feed = site.feed("feed.xml", [*urls, urls[0]])
    cli("ingest", feed, urls[0], "--limit", 3, "--downloads-per-hour", 1200, "-d", tmp_path / "set")
    assert [(row["source"], row["status"]) for row in rows(tmp_path / "set", "sources")] == [
        (url, "ingested") for url in urls[:3]
    ]
    # The four start 3 s apart, though a worker on a busy machine may take seconds to make its request.
    assert sorted(asked_s) == ["/a.mp4", "/b.mp4", "/c.mp4", "/feed.xml"]
    assert max(asked_s.values()) - min(asked_s.values()) > 3


def test_nothing_usable_is_status_1(tmp_path, bay):
    assert "flat" in cli("ingest", photo(tmp_path / "a.jpg", bay[120:330, 400:830]), cwd=tmp_path, status=1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "absent.txt"],
        ["run", "a.mp4", "--every", "0"],
        ["run", "a.mp4", "--aspect", "wide"],
        ["run", "a.mp4", "--model", "absent"],
        ["ingest", "a.mp4", "--projection", "round"],
        ["run", "a.mp4", "--address", "ray://127.0.0.1:9"],
        ["summarize"],
        ["status"],
        ["submit", "--address", "http://127.0.0.1:9", "--", "run", "a.mp4", "--rois", "0"],
    ],
)
def test_a_wrong_call_is_status_2_and_writes_nothing(tmp_path, arguments):
    cli(*arguments, status=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
