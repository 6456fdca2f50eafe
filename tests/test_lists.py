import datetime
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pano_batch.errors import UsageError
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
        ("a.json", f'[\n"{ID}",\nnull,\n"café/ä.mp4"\n]'),
        ("a.json", f'{{"name": "trip",\n"videos": [{{"url": "{WATCH}"}}, {{}}, {{"path": "café/ä.mp4"}}]}}'),
        ("a.json", f'{{"url": {{"0": "{WATCH}", "1": "café/ä.mp4"}},\n"n": {{"0": 1, "1": 2}}}}'),
        ("a.json", f'{{"id": "PL1", "tags": [], "entries": [{{"url": "{WATCH}"}}, {{"url": "café/ä.mp4"}}]}}'),
        ("a.json", f'{{"url": "{WATCH}"}}\n{{"url": "café/ä.mp4"}}\n'),
        ("a.m3u", f"#EXTM3U\n#EXTINF:12,A title\n{WATCH}\n#EXTINF:-1,ä.mp4\ncafé\\ä.mp4\n"),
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
        f"youtu.be/{ID}?si=x&t=0s",
        f"http://m.youtube.com/watch?list=PL1&v={ID}#top",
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


@pytest.mark.parametrize(
    "written", ["1200.25", "1,200.25", "1.200,25", "1 200,25", "20:00.25", "1200.25 s", "1200.250", "20m0.25s"]
)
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
        ("a.xlsx", "text", "Excel"),
        ("a.ods", "text", "save it as .xlsx"),
        ("a.json", f'[\n"{WATCH}",\n]', "line [23]: not JSON"),
        ("a.json", json.dumps({ID: {"duration": 3}}), "--column"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\na.ts\n", "HLS stream"),
        ("a.csv", f"url,start_frame,end_frame\n{WATCH},30,90\n", "start_frame is '30'; it looks like a clip's time"),
        ("a.csv", f"url,start (hh:mm)\n{WATCH},1:30\n", "looks like a clip's time"),
        ("a.csv", f"url,start (mm:ss)\n{WATCH},01:30:00\n", "spreadsheet"),
        ("a.csv", f"url,timestamp\n{WATCH},0:30\n", "pairs"),
        ("a.csv", f"url,start_s,start_ms\n{WATCH},1,2000\n", "different times"),
        ("a.csv", f"url,start,duration\n{WATCH},1,0\n", "the clip ends"),
        ("a.csv", f"url,from,to\n{WATCH},0:30,soon\n", "to is 'soon'"),
        ("a.csv", f"url,clips\n{WATCH},dog 2 at 0:30\n", "pairs"),
        ("a.csv", f"url,start_ms\n{WATCH},1.500\n", "thousands"),
        ("a.txt", f"{WATCH}&t=soon\n", "its time is 'soon'"),
    ],
)
def test_a_list_that_cannot_be_understood_is_refused(tmp_path, name, text, message):
    with pytest.raises(UsageError, match=message):
        listed(tmp_path, name, text)


def spans(sources):
    return [(source.hints.start_s, source.hints.end_s) for source in sources]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start_ms,end_ms", "66000,90500"),
        ("startTimeMs,endTimeMs", "66000,90500"),
        ("start_ms,end", "66 000,90500 ms"),
        ("from,to", "66,1:30.5"),
        ("In,Out", "66,90.5"),
        ("begin,end", "1m6s,90.5"),
        ("time_start,time_end", "66,90.5"),
        ("t_start,t_stop", "66,90.5"),
        ("Start time in seconds,End time in seconds", "66,90.5"),
        ("start (mm:ss),end (mm:ss)", "1:06,1:30.5"),
        ("start (hh:mm:ss),end (hh:mm:ss)", "00:01:06,00:01:30.5"),
        ("start_min,duration_s", "1.1,24.5"),
        ("start,duration", "66,24.5"),
        ("offset_ms,length_ms", "66000,24500"),
        ("start,end,duration", "66,90.5,600"),
        ("start_frame,start,end,from", "1980,66,90.5,3"),
        ("timestamp", "1:06-1:30.5"),
        ("segment", '"[66, 90.5]"'),
        ("Time range", "1:06 to 1:30.5"),
        ("timecode", '"00:01:06,000 --> 00:01:30,500"'),
    ],
)
def test_clip_times_under_any_heading(tmp_path, header, cells):
    assert spans(listed(tmp_path, "a.csv", f"url,{header}\n{WATCH},{cells}\n")) == [(66, 90.5)]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("duration", "600"),
        ("from,to", "Paris,Rome"),
        ("from,to", "2020-01-05,2020-02-01"),
        ("timestamp", "1700000000"),
        ("timestamp", "2021-03-04 10:20:30"),
        ("start_date,end_lat,weekend", "2021-03-04,48.1,1"),
        ("clip,time", "3,12"),
        ("start_location", "harbour"),
    ],
)
def test_other_columns_are_not_taken_for_clip_times(tmp_path, header, cells):
    assert spans(listed(tmp_path, "a.csv", f"url,{header}\n{WATCH},{cells}\n")) == [(None, None)]


def test_pairs_of_times_in_one_column_are_clips(tmp_path):
    pairs = [["0:00:06.000", "0:00:09.000"], ["0:00:16.000", "0:00:18.000"]]
    pq.write_table(pa.table({"url": [WATCH], "timestamp": [pairs]}), tmp_path / "a.parquet")
    for sources in (
        listed(tmp_path, "a.csv", f'url,timestamp\n{WATCH},"{pairs}"\n'),
        listed(tmp_path, "a.jsonl", json.dumps({"url": WATCH, "segments": [[6, 9], [16, 18]]})),
        listed(tmp_path, "a.csv", f"url,clips\n{WATCH},0:06–0:09; 0:16–0:18\n"),
        listed(tmp_path, "a.csv", f"url,range\n{WATCH},6 to 9; 16 to 18\n"),
        listed(
            tmp_path,
            "a.json",
            json.dumps([{"url": WATCH, "clips": [{"start": 6, "end": 9}, {"start": 16, "end": 18}]}]),
        ),
        gather([str(tmp_path / "a.parquet")]),
    ):
        assert spans(sources) == [(6, 9), (16, 18)]


@pytest.mark.parametrize(
    ("link", "span"),
    [
        (f"{WATCH}&t=90", (90, None)),
        (f"youtu.be/{ID}?t=1m30s", (90, None)),
        (f"youtu.be/{ID}&t=90s", (90, None)),
        (f"{WATCH}#t=10,20", (10, 20)),
        (f"www.youtube.com/embed/{ID}?start=10&end=20", (10, 20)),
        ("https://example.org/a.mp4#t=npt:0:10,20", (10, 20)),
        ("https://example.org/a.mp4#t=,20", (None, 20)),
        ("https://example.org/a.mp4?t=1700", (None, None)),
        ("a.mp4#t=10,20", (10, 20)),
    ],
)
def test_clip_times_in_a_link(tmp_path, link, span):
    (source,) = listed(tmp_path, "a.txt", link)
    assert (spans([source]), "#" in source.shown) == ([span], False)
    assert spans(listed(tmp_path, "a.csv", f'url,start,end\n"{link}",1,2\n')) == [(1, 2)]


def test_clip_times_in_a_playlist(tmp_path):
    text = "#EXTVLCOPT:start-time=5\n#EXTVLCOPT:stop-time=8.5\na.mp4\nb.mp4\n"
    assert spans(listed(tmp_path, "a.m3u", text)) == [(5, 8.5), (None, None)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "# 2 trips\n#1 trip.mp4\n#old.mp4\n#shorts.mp4\nday #2\n"),
        ("a.csv", "path,n\n#1 trip.mp4,1\n#old.mp4,2\n#shorts.mp4,3\nday #2,4\n"),
        (
            "a.csv",
            'title,path\n"#shorts",#1 trip.mp4\n# off,old.mp4\n#a, remark\n#vr #360,#shorts.mp4\n# 1 fan,day #2\n',
        ),
        ("a.m3u", "#EXTM3U\n#1 trip.mp4\n#shorts.mp4\nday #2\n"),
    ],
)
def test_a_hash_in_a_name_or_a_title_makes_no_comment(tmp_path, name, text):
    (tmp_path / "day #2").mkdir()
    names = ["#1 trip.mp4", "#shorts.mp4", "day #2/a.mp4"]
    for file in names:
        (tmp_path / file).touch()
    assert [source.shown for source in listed(tmp_path, name, text)] == [str(tmp_path / file) for file in names]


def test_an_empty_row_of_parquet_is_passed_over(tmp_path):
    pq.write_table(pa.table({"url": [WATCH, None, " ", OTHER], "start": [1.0, None, None, 2]}), tmp_path / "a.parquet")
    assert [source.shown for source in gather([str(tmp_path / "a.parquet")])] == [WATCH, OTHER]


def test_a_workbook_is_read_as_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["What to do with these"])
    first, second = book.create_sheet("2026"), book.create_sheet("More")
    for row in (
        ["Videos"],
        [],
        [None, "URL", "Start", "End"],
        [None, WATCH, datetime.time(1, 30), datetime.time(0, 2)],
    ):
        first.append(row)
    first["C4"].number_format = "h:mm"  # what typing 1:30 gives
    second.append([OTHER])
    book.save(tmp_path / "a.xlsx")
    sources = gather([str(tmp_path / "a.xlsx")])
    assert ([source.shown for source in sources], spans(sources)) == ([WATCH, OTHER], [(90, 120), (None, None)])
