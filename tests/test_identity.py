"""When two URLs are one source, and what of a URL is kept out of the dataset."""

import hashlib

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, call, ingest, job, rows, snapshot
from pano_batch.errors import UsageError
from pano_batch.redaction import redact
from pano_batch.sources.access import read_access
from pano_batch.sources.gathering import gather
from pano_batch.store.folder import Folder

AZURE = "sv=2024&sr=b&sp=r&st={0}&se={0}&skoid={0}&sktid=t&skt={0}&ske={0}&sks=b&skv=2024&sig={0}"


@pytest.mark.parametrize(
    ("form", "count"),
    [
        ("a.mp4?X-Amz-Signature={0}&Expires={0}", 1),
        ("object?X-Amz-Date={0}&X-Amz-Credential={0}&X-Amz-Signature={0}", 1),
        ("object?AWSAccessKeyId={0}&Expires={0}&Signature={0}", 1),
        (f"a.mp4?{AZURE}", 1),
        (f"blob?{AZURE}", 1),
        ("exp={0}~hmac={0}/a.mp4", 1),
        ("a.mp4?hdnts=exp={0}~hmac={0}", 1),
        ("a.mp4#{0}", 1),
        ("object?versionId={0}&X-Amz-Signature=a", 2),
        ("get.mp4?token={0}", 2),
        ("get?signature={0}", 2),
        ("a.mp4?take={0}", 2),
        ("v.mp4?st={0}", 2),
        ("app#/video/{0}", 2),
        ("app#!v={0}", 2),
    ],
)
def test_only_signatures_and_anchors_are_folded(form, count):
    assert len(gather([f"https://example.org/{form.format(one)}" for one in "12"])) == count
    assert len(gather(["https://example.org/page", "https://example.org/page#comments"])) == 1


def as_format_1(dataset, older):
    """Gives the rows of a fresh dataset these ids and addresses, and the columns of format 1."""
    columns = pq.read_schema(ROOT / "tests/released/format-1/dataset/sources/part-00000.parquet")
    table = [
        row | {"source_id": hashlib.sha256(key.encode()).hexdigest()[:16], "source": shown}
        for row, (key, shown) in zip(rows(dataset, "sources"), older, strict=True)
    ]
    for row, new in zip(rows(dataset, "sources"), table, strict=True):
        (dataset / f"frames/{row['source_id']}-00000.parquet").rename(
            dataset / f"frames/{new['source_id']}-00000.parquet"
        )
    for place in ("sources", "sources-backup"):
        pq.write_table(columns.empty_table().from_pylist(table, columns), dataset / place / "part-00000.parquet")
    return [row["source_id"] for row in table]


def test_sources_of_format_1_keep_their_ids(site, tmp_path, bay_clip):
    for name in ("v.mp4", "object", "a.mp4", "b.mp4"):
        site.add(name, bay_clip)
    (site.folder / "page.html").write_text('<html><video src="a.mp4"></video><video src="b.mp4"></video>')
    (site.folder / "app.html").write_text('<html><video src="a.mp4"></video>')
    dataset, host = tmp_path / "set", site.url.removeprefix("http://")
    paths = ["v.mp4?st=1", "object?X-Amz-Signature=1", "app.html#/video/1", "page.html"]
    job("ingest", *(f"{site.url}/{path}" for path in paths), "--downloads-at-once", 1, "-d", dataset)
    older = [
        ("v.mp4?", "v.mp4?st=…"),
        ("object?X-Amz-Signature=1", "object?X-Amz-Signature=…"),
        ("app.html?", "app.html"),
    ]
    older += [(f"page.html?#{number}", f"page.html#{number}") for number in (1, 2)]
    ids = as_format_1(dataset, [(f"{host}/{key}", f"{site.url}/{shown}") for key, shown in older])

    paths[1] = "object?X-Amz-Signature=2"
    for more, fetched in [([], set()), (["v.mp4?st=2", "app.html#/video/2"], {"/v.mp4?st=2", "/app.html", "/a.mp4"})]:
        site.requests.clear()
        job("ingest", *(f"{site.url}/{path}" for path in more + paths), "-d", dataset)
        assert {path for path, _ in site.requests} - {"/page.html"} == fetched
    job("ingest", f"{site.url}/v.mp4?st=1", "--redo", "-d", dataset)
    found = [row["source_id"] for row in rows(dataset, "sources")]
    assert (found[:5], len(found)) == (ids, 7)


SECRET = "Zq7SECRET"
PLACES = [
    "a.mp4?n=1&sig={}",
    "a.mp4?{}",
    "a.mp4?{}==",
    "a.mp4?k={}",
    "exp=17~acl=/*~hmac={}/a.mp4",
    "a.mp4;jsessionid={}",
    "eyJhbGciOiJSUzI1NiJ9.{}.x/a.mp4",
    "get?file=https%3A%2F%2Fb.example%2Fa.mp4%3Fsig%3D{}",
    "get?path=https://b.example/a.mp4?token={}",
    "get?name=https%253A%252F%252Fme%253A{}%2540b.example%252F",
    "app#access_token={}",
    "app#/video/1?code={}",
]


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_hidden_wherever_it_stands_in_a_url(place):
    url = f"https://example.org/{place.format(SECRET)}"
    assert "SECRET" not in gather([url])[0].shown + redact(f"can't get {url}: 403 ({url!r})")


@pytest.mark.parametrize("quoted", ["/files/a.mp4?sig={}", "a.mp4?sig={}", "'a.mp4?n=1&token={}'", "(get?key={})"])
def test_a_secret_is_hidden_where_a_message_quotes_only_the_end_of_a_url(quoted):
    assert "SECRET" not in redact(f"[generic] {quoted.format(SECRET)}: HTTP Error 404")
    assert redact("Is it private? Sign in, or isn't it?x") == "Is it private? Sign in, or isn't it?x"


def test_short_codes_are_hidden_and_names_are_not():
    (source,) = gather(["https://example.org/@me/a@2x.mp4?code=81&otp=123456&id=holiday-2026&n=2"])
    assert source.shown == "https://example.org/@me/a@2x.mp4?code=…&otp=…&id=holiday-2026&n=2"
    assert gather(["http://nas:8080/@me/a@2x.mp4"])[0].shown == "http://nas:8080/@me/a@2x.mp4"


@given(st.text("qZ0189+=-_/#?:@", max_size=8), st.text("qZ0189+=-_/#?", max_size=8))
def test_a_password_is_hidden_whatever_marks_it_has(before, after):
    password = f"{before}SECRET{after}x"
    (source,) = gather([f"https://me:{password}@example.org/a.mp4"])
    assert (source.shown, source.site) == ("https://example.org/a.mp4", "example.org")
    assert redact(f"at https://me:{password}@example.org/a.mp4: no") == "at https://example.org/a.mp4: no"
    assert read_access(proxy=f"me:{password}@proxy.example:80").options["proxy"].count("/") == 2


def test_a_key_with_a_slash_opens_its_bucket():
    folder = Folder("s3://key:a/SECRET+b/@bucket/set?region=us-east-1&endpoint_override=127.0.0.1:9")
    assert (str(folder), folder.root) == ("s3://bucket/set", "bucket/set")
    with pytest.raises(UsageError) as caught:
        gather(["ftp://me:a/SECRET@example.org/a.mp4"])
    assert "SECRET" not in str(caught.value)


def test_no_secret_reaches_the_dataset_or_the_report(site, tmp_path, bay_clip):
    site.add(f"exp=17~hmac={SECRET}", bay_clip)
    site.add("a.mp4", bay_clip)
    with_password = site.url.replace("//", f"//me:a/b#{SECRET}@")
    assert ingest(tmp_path / "set", f"{with_password}/a.mp4").status == "ingested"
    urls = [f"{site.url}/exp=17~hmac={SECRET}", *(f"{site.url}/gone/{place.format(SECRET)}" for place in PLACES)]
    said = job("run", *urls, "--model", "prior", "--every", 5, "-d", tmp_path / "set", status=1)
    call("report", "-d", tmp_path / "set")
    assert "SECRET" not in said + repr(rows(tmp_path / "set", "sources")) + repr(snapshot(tmp_path / "set/report"))
