import json
import shutil
import signal
import threading
import uuid
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from cameras import Rig, lenses
from filmed import footage_of, videos_in
from helpers import by_name, cli, job, need, tables
from inline import Inline
from object_store import Proxy, seaweedfs, uri
from pano_batch import Dataset
from pano_batch.runtime import lane
from pano_batch.store.folder import Folder

pytestmark = pytest.mark.usefixtures("remembered_results")
QUICK = ["--model", "prior", "--crop-size", 32]


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    need(shutil.which("weed"), "needs SeaweedFS's `weed` on PATH, as an S3 server")
    with seaweedfs(tmp_path_factory.mktemp("weed")) as port:
        yield port


@pytest.fixture
def store(port):
    """`uri` goes through the proxy, and `direct` is the same place without it."""
    with Proxy(port) as proxy:
        prefix = uuid.uuid4().hex
        yield SimpleNamespace(
            proxy=proxy, uri=lambda key: uri(f"{prefix}/{key}", proxy.server_port), direct=Folder(uri(prefix, port))
        )


def test_a_dataset_is_overwritten_and_exported_as_on_a_disk(store, footage, tmp_path):
    for dataset in (store.uri("set"), tmp_path / "set"):
        job("run", footage, *QUICK, "-d", dataset)
        job("export", "-d", dataset)
        job("run", footage, "--redo", "--overwrite", "--rois", 2, "--discard-frames", "-d", dataset)
        job("export", "-d", dataset)
    for table, wanted in tables(tmp_path / "set").items():
        assert pq.read_table(store.direct.path(f"set/{table}"), filesystem=store.direct.system).to_pylist() == wanted
    assert sum(name.endswith(".jpg") for name in store.direct.files("set/export")) == 6
    assert store.direct.files("set/_pano-batch") == ["set/_pano-batch/lists.json"]

    job("report", "-d", store.uri("set"), "--where", "worth >= 0 and title != 'c'")
    job("remove", footage / "a.jpg", "-d", store.uri("set"))
    names, kept = store.direct.files("set"), by_name(tmp_path / "set")
    assert [name for name in names if kept["a.jpg"]["source_id"] in name] == []
    (page,) = (name for name in names if name.startswith("set/report/sources/") and name.endswith(".html"))
    assert kept["b.jpg"]["source_id"] in page


def test_a_pair_of_lens_files_is_one_source(store, tmp_path, bay):
    for mark, picture in zip(("00", "10"), lenses(bay, Rig(), 400), strict=True):
        clip = footage_of(tmp_path / "lens.mp4", [picture])
        store.direct.copy_file(f"my trip/VID_20240101_120000_{mark}_001.insv", Folder(tmp_path), clip.name)
    job("ingest", store.uri("my%20trip"), "-d", tmp_path / "set")
    (row,) = by_name(tmp_path / "set").values()
    assert (row["status"], row["projection"], row["width_px"]) == ("ingested", "dual_fisheye", 800)
    assert "Nothing was left to do" in job("ingest", store.uri("my%20trip"), "-d", tmp_path / "set")


def test_reels_from_and_to_a_store_are_as_on_a_disk(store, tmp_path, bay):
    clip = footage_of(tmp_path / "a b.mp4", [bay[::2, ::2]] * 30)
    store.direct.copy_file("a b.mp4", Folder(clip.parent), clip.name)
    job("run", store.uri("a%20b.mp4"), *QUICK, "-d", store.uri("set"))
    job("run", clip, *QUICK, "-d", tmp_path / "set")
    for dataset in (store.uri("set"), tmp_path / "set"):
        assert "1 made" in job("reel", "-d", dataset, "--size", 128)
        assert "1 sources had theirs" in job("reel", "-d", dataset, "--size", 128)
    (name,) = (name for name in store.direct.files("set/reels") if name.endswith(".mp4"))
    assert store.direct.read(name) == videos_in(tmp_path / "set/reels")[0].read_bytes()
    assert "secret" not in repr(Dataset(store.uri("set")).sources)
    store.direct.delete("a b.mp4")
    assert "there is no such object" in job("reel", "-d", store.uri("set"), "--whole", status=1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_an_upload_publishes_all_of_it(store, number):
    system = store.direct.system

    def open_and_signal(*arguments, **options):
        stream = system.open_output_stream(*arguments, **options)
        signal.raise_signal(number)
        return stream

    store.direct.write("dataset.json", b"old")
    store.direct.system = SimpleNamespace(open_output_stream=open_and_signal)
    before = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            store.direct.write("dataset.json", b"new")
    finally:
        signal.signal(number, before)
        store.direct.system = system
    assert store.direct.read("dataset.json") == b"new"


@pytest.mark.parametrize("name", ["dataset.json", "sources/part-00000.parquet"])
def test_status_while_a_commit_lands_between_its_requests(store, footage, name):
    job("ingest", footage / "a.jpg", "-d", store.uri("set"))
    old = store.direct.read(f"set/{name}")
    job("run", footage, *QUICK, "-d", store.uri("set"))
    commits = [store.direct.read(f"set/{name}")]
    store.direct.write(f"set/{name}", old)
    store.direct.delete("set/sources-backup/part-00000.parquet")

    def commit(method, path):
        if method == "GET" and path.endswith(name) and commits:  # it has asked for the size already
            store.direct.write(f"set/{name}", commits.pop())

    store.proxy.trick = commit
    assert json.loads(job("status", "--json", "-d", store.uri("set")))["by_status"] == {"summarized": 3}
    assert commits == []


@pytest.mark.parametrize("named", [["footage"], ["footage/a.jpg", "footage/b.jpg", "footage/c.jpg"]])
@pytest.mark.parametrize("methods", [("GET",), ("GET", "HEAD")])
def test_a_forbidden_object_costs_only_itself(store, footage, tmp_path, named, methods):
    for path in footage.iterdir():
        store.direct.write(f"footage/{path.name}", path.read_bytes())
    store.proxy.trick = lambda method, path: method in methods and path.endswith("a.jpg") and 403
    command = ["ingest", *map(store.uri, named), "-d", tmp_path / "set"]
    assert "a.jpg: the store denies access" in job(*command, status=1)
    assert [row.status for row in Dataset(tmp_path / "set").sources] == ["failed", "ingested", "ingested"]
    assert Dataset(tmp_path / "set").sources[0].stage == "download"
    assert "Nothing was left to do" in job(*command)


def test_a_store_that_fails_for_all_objects_blames_none_and_stops_early(store, footage, tmp_path):
    for number in range(30):
        store.direct.write(f"footage/{number}.jpg", (footage / "a.jpg").read_bytes())
    store.proxy.trick = lambda _, path: path.endswith(".jpg") and 400
    assert "in a row" in job("ingest", store.uri("footage"), "-d", tmp_path / "set", on=(cluster := Inline()), status=1)
    assert {row.status for row in Dataset(tmp_path / "set").sources} == {"pending"}
    assert cluster.count("decode") < 2 * lane.SUSPECTS_IN_A_ROW


def test_a_forbidden_file_of_the_dataset_costs_one_source(store, footage):
    job("run", footage, *QUICK, "-d", store.uri("set"))
    name = store.direct.files("set/crops")[0]
    store.proxy.trick = lambda _, path: path.endswith(name) and 403
    said = job("export", "-d", store.uri("set"), status=1)
    assert (name in said, "10 highlights" in said) == (True, True)


def test_deletes_go_side_by_side_while_the_scheduling_goes_on(store, footage):
    job("run", footage, *QUICK, "-d", store.uri("set"))
    # The store answers no delete until all three have come, and the driver has started another source.
    together = threading.Barrier(4, timeout=20)
    store.proxy.trick = lambda method, path: method == "DELETE" and "/frames/" in path and together.wait() and None

    def fate(call):
        if call.name == "decode":
            together.wait()
            store.proxy.trick = lambda method, path: None

    shutil.copy(footage / "a.jpg", footage / "d.jpg")
    job("run", footage, "--discard-frames", "-d", store.uri("set"), on=Inline(fate=fate))
    assert store.direct.files("set/frames") == ["set/frames/empty.parquet"]


def test_googles_store_is_not_awaited_for_a_quarter_of_an_hour():
    assert "can't use gs://bucket/set" in cli(
        "status", "-d", "gs://anonymous@bucket/set?scheme=http&endpoint_override=127.0.0.1:9", status=1
    )


def test_a_folder_is_walked_as_on_a_disk(store, footage):
    picture = (footage / "a.jpg").read_bytes()
    for name in ("a.jpg", "day/b.jpg", ".hidden/c.jpg", "day/@eaDir/b.jpg/d.jpg", "__MACOSX/e.jpg"):
        store.direct.write(name, picture)
    job("run", store.uri(""), *QUICK, "-d", store.uri(""))
    job("export", "-d", store.uri(""), "-o", store.uri("day/best"))
    assert "Nothing was left to do. Sources: 2 summarized" in job("run", store.uri(""), "-d", store.uri(""))


def test_a_key_with_two_slashes_costs_only_itself(site, tmp_path, bay_clip):
    """SeaweedFS can't hold such a key, so the listing is made up."""
    keys = "".join(
        f"<Contents><Key>f/{name}</Key><Size>9</Size><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
        for name in ("a//b.mp4", "/c.mp4")
    )
    (site.folder / "pano").write_text(f"<ListBucketResult><IsTruncated>false</IsTruncated>{keys}</ListBucketResult>")
    named = [uri(key, site.server.server_port) for key in ("f", "g//d.mp4")]
    job("ingest", *named, bay_clip, "-d", tmp_path / "set", status=1)
    *odd, other = Dataset(tmp_path / "set").sources
    assert [(row.status, "`//`" in row.reason) for row in odd] == [("failed", True)] * 3
    assert other.status == "ingested"
