import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pano_batch.errors import UsageError
from pano_batch.redaction import redact
from pano_batch.settings import Hints
from pano_batch.sources.gathering import gather

ID, OTHER_ID = "-Ab3dEf_hI0", "zY9xW8vU7tS"
WATCH, OTHER = (f"https://www.youtube.com/watch?v={one}" for one in (ID, OTHER_ID))


def listed(folder, name, contents, **options):
    (folder / name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return gather([str(folder / name)], **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", f"{WATCH}\ncafé/ä.mp4"),
        ("a.txt", f'My trip\n# a comment\n\n  {ID}  # the first\n"café/ä.mp4"\n\n'),
        ("a.txt", f"url\n{WATCH}\ncafé\\ä.mp4\n"),
        ("a.csv", f'id,title,URL\n1,"a, b",{WATCH}\n,,\n2,c,café/ä.mp4\n'),
        ("a.CSV", f"Videos, 2026;;\n\n Video URL ;Notes;\n{WATCH};1,5;\n# later\ncafé/ä.mp4;;\n"),
        ("a.csv", f'sep=;\n"path";"x"\n"{ID}";"two\nlines"\n"café/ä.mp4";""\n'),
        ("a.tsv", f"n\tPath\n1\t{WATCH}\n2\tcafé/ä.mp4\n"),
        ("a.jsonl", f'{{"ID": "{ID}"}}\n\n{{"path": "café/ä.mp4", "start": null}}\n'),
    ],
)
def test_lists_as_people_save_them(tmp_path, name, text, newline, encoding):
    (tmp_path / "café").mkdir()
    (tmp_path / "café/ä.mp4").touch()
    sources = listed(tmp_path, name, text.replace("\n", newline).encode(encoding))
    assert [source.shown for source in sources] == [WATCH, str(tmp_path / "café/ä.mp4")]


def test_every_spelling_of_a_video_is_one_source(tmp_path):
    spellings = [
        ID,
        f"youtu.be/{ID}?si=x&t=5",
        f"http://m.youtube.com/watch?list=PL1&v={ID}#t=3",
        f"HTTPS://YouTube.com/embed/{ID}",
    ]
    spellings += [f"www.youtube.com/{kind}/{ID}" for kind in ("shorts", "live", "v")] + [
        f"https://www.youtube-nocookie.com/embed/{ID}"
    ]
    assert [source.location for source in listed(tmp_path, "a.txt", "\n".join(spellings))] == [WATCH]


def test_parquet_with_an_id_column(tmp_path):
    pq.write_table(
        pa.table({"id": [ID, OTHER_ID], "start": [1.5, float("nan")], "blob": [b"x", b"y"]}), tmp_path / "a.parquet"
    )
    assert [(one.shown, one.hints.start_s) for one in gather([str(tmp_path / "a.parquet")])] == [
        (WATCH, 1.5),
        (OTHER, None),
    ]


def test_clips_and_layouts(tmp_path):
    text = f"id;Start (s);End time;Projection;Stereo\n{ID};1,5;1:30;EAC;\n"
    text += f"{ID};;0:01:02.5;;Top-Bottom\n{ID};0;;;\n{ID};;;;\n"
    assert [source.hints for source in listed(tmp_path, "a.csv", text, hints=Hints(projection="cubemap"))] == [
        Hints(start_s=1.5, end_s=90, projection="eac"),
        Hints(end_s=62.5, projection="cubemap", stereo="top_bottom"),
        Hints(start_s=0, projection="cubemap"),
    ]


@pytest.mark.parametrize("written", ["1200.25", "1,200.25", "1.200,25", "1 200,25", "20:00.25", "1200.25 s"])
def test_spellings_of_a_time(tmp_path, written):
    assert listed(tmp_path, "a.csv", f"id;end\n{ID};{written}\n")[0].hints.end_s == 1200.25


def test_words_are_told_from_ids_and_headers(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/a.mp4").touch()
    sources = listed(tmp_path, "a.txt", f"my_playlist\nAbcdefghijk\n{WATCH}\nsource\n")
    assert [source.shown[-11:] for source in sources] == ["Abcdefghijk", ID, "ource/a.mp4"]


def test_the_user_may_name_the_column(tmp_path):
    assert listed(tmp_path, "a.csv", f"url,My Clip\n{WATCH},{OTHER}\n", column="my clip")[0].shown == OTHER


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", f"{WATCH}\nnot a video\n", "line 2"),
        ("a.txt", f"htps://example.org/a.mp4\n{WATCH}\n", "line 1"),
        ("a.txt", f"{ID[:-1]}\n{WATCH}\n", "line 1"),
        ("a.txt", "https://[oops/a.mp4\n", "line 1"),
        ("a.txt", "# nothing\n", "lists no sources"),
        ("a.csv", f"name,where\nfirst,{WATCH}\n", "--column"),
        ("a.csv", f"{WATCH},10,20\n", "header"),
        ("a.csv", f"url,start\n{WATCH},soon\n", "line 2: start is 'soon'"),
        ("a.csv", f'url,start\n{WATCH},"1,234"\n', "thousands"),
        ("a.csv", f"url,start,end\n\n{WATCH},9,3\n", "line 3: the clip ends"),
        ("a.csv", f"url,projection\n{WATCH},round\n", "line 2: projection must be one of"),
        ("a.csv", f"url,projection\n{WATCH},eac\n{ID},cubemap\n", "given twice"),
        ("a.csv", f'url,title\n{WATCH},"open\n{OTHER},b\n', "line 2"),
        ("a.csv", f"title,url\na,b,{WATCH}\n", "line 2: 3 cells"),
        ("a.csv", "id,title\n#NAME?,mangled by a spreadsheet\n", "line 2"),
        ("a.csv", "url,title\n,orphan\n", "line 2: no source"),
        ("a.jsonl", json.dumps({"url": WATCH}) + "\n{oops\n", "line 2"),
        ("a.jsonl", json.dumps({"where": WATCH}), "--column"),
        ("a.parquet", "text", "Parquet"),
    ],
)
def test_a_list_that_cannot_be_understood_is_refused(tmp_path, name, text, message):
    with pytest.raises(UsageError, match=message):
        listed(tmp_path, name, text)


def test_folders_are_walked_without_sidecars_or_datasets(tmp_path):
    names = "a/X.MP4 b/X.MP4 b/GS01.360 a/X.LRV a/X.THM a/._X.MP4 Thumbs.db .trash/y.mp4"
    names += " out/dataset.json out/sources/p out/report/a.jpg"
    for name in names.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    sources = gather([str(tmp_path), str(tmp_path / "b/../a/X.MP4")])
    assert [source.shown for source in sources] == [
        str(tmp_path / name) for name in ("a/X.MP4", "b/GS01.360", "b/X.MP4")
    ]


def test_only_signatures_are_folded():
    assert len(gather([f"https://example.org/a.mp4?X-Amz-Signature={one}&Expires={one}" for one in "12"])) == 1
    assert len(gather([f"https://example.org/get.mp4?token={one}" for one in "12"])) == 2
    assert len(gather([f"https://example.org/a.mp4?take={one}" for one in "12"])) == 2


@given(
    st.text("abcXYZ0189%-_", min_size=8),
    st.sampled_from(["sig", "X-Amz-Credential", "access_token", "Policy", "apikey"]),
)
def test_secrets_are_hidden(secret, name):
    assert secret not in redact(f"can't get https://me:{secret}@example.org/a.mp4?n=1&{name}={secret}: 403")
