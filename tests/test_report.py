"""The report, in a browser from disk, at the widths of a laptop and of a phone."""

import csv
import shutil
import subprocess
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from clips import write_video
from helpers import COMMAND, HOSTILE, by_name, call, job, photo, rows, snapshot
from pano_batch import Dataset, View
from pano_batch.outputs.names import shared_names
from pano_batch.outputs.report.moments import moment_link, way_to_original
from pano_batch.outputs.report.outlines import left_edge_deg, outline_of, pieces_of
from pano_batch.pictures import resize
from pano_batch.store.folder import Folder
from pano_batch.store.rows import SourceRow
from pano_batch.store.writing import open_for_writing

KOELN = unicodedata.normalize("NFD", "Köln")  # as a Mac stores it
LEAST_TOUCH_PX = 44
SPHERE = ["--projection", "equirectangular", "--stereo", "mono"]


def change(dataset, name, **values):
    source_id = by_name(dataset)[name]["source_id"]
    with open_for_writing(Folder(dataset), create=False) as writer:
        writer.put(replace(writer.catalog[source_id], **values))


@pytest.fixture(scope="module")
def home(tmp_path_factory, bay, bay_clip):
    """Footage of each kind, with its dataset and report beside it."""
    home = tmp_path_factory.mktemp("anna-private")
    footage, dataset = home / "holiday", home / "set"
    for turn, name in enumerate(["alps/skiing.jpg", f"{KOELN}.jpg", "<b onclick=x>#1.jpg"]):
        photo(footage / name, np.roll(bay, 100 * turn, axis=1))
    photo(footage / "flat.jpg", bay[100:400, 200:600])
    shutil.copy(bay_clip, footage / "bay.mp4")
    write_video(footage / "old.avi", [bay[:, ::-1]] * 4, codec="mpeg4", options={"b": "8M"})
    job("run", footage, footage / "<i>gone.mp4", "--every", 1, "-d", dataset, status=1)
    clips = [f"{footage}/old.avi#t={span}" for span in ("0,2", "2,4")]
    job("run", *clips, write_video(footage / "black.mp4", [bay * 0] * 2), *SPHERE, "-d", dataset)
    change(dataset, "bay.mp4", title=HOSTILE, channel="@<b>x", left_out="the frame at 3 s: lost to damage in the file")
    job("reel", "-d", dataset, "--size", 64, "--seconds", 8, "--where", "channel is not null")
    call("report", "-d", dataset)
    return home


@pytest.fixture(params=[1280, 360])
def page(request, browser):
    """Whatever a test does, no script fails and nothing is asked of the network."""
    page, requests, errors = browser.new_page(viewport={"width": request.param, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    yield page
    page.close()
    assert errors == []
    assert all(url.startswith(("file:", "data:")) for url in requests)


def visit(page, dataset, search=None):
    """The index, or the page of the first source that is found."""
    page.goto((dataset / "report/index.html").as_uri())
    if search:
        page.fill("#search", search)
        page.click("article a")
        page.wait_for_url("**/sources/*")


def titles(page):
    return page.locator(".title").all_inner_texts()


def check_page(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert page.evaluate("window.ran") is None
    assert page.locator("b, i").count() == 0
    controls = page.locator("a[href]:visible, button:visible, select, input[type=search]")
    assert min(controls.evaluate_all("all => all.map(one => one.offsetHeight)")) >= LEAST_TOUCH_PX


def test_the_index_shows_what_was_made_and_what_was_left_out(page, home):
    visit(page, home / "set")
    check_page(page)
    assert page.locator("#overview a").all_inner_texts() == ["8 done", "1 skipped", "1 failed"]
    assert {HOSTILE, "<b onclick=x>#1", "<i>gone", "old (0:00–0:02)", "old (0:02–0:04)"} < set(titles(page))
    assert "no highlights" in page.locator("article", has_text="black").inner_text()
    if page.viewport_size["width"] > 1000:
        expect(page.locator("article").last).to_be_in_viewport(ratio=1)
    page.click("#overview [data-status=skipped]")
    expect(page.locator("#count")).to_have_text("1 of 10")
    page.wait_for_function("document.querySelector('article img').naturalWidth == 360")
    assert "give --projection" in page.inner_text("article .note")
    assert page.locator("article a[href]").count() == 0


def test_searching(page, home):
    visit(page, home / "set")
    wanted = {"ski": ["skiing"], "ALPS": ["skiing"], "koln": [KOELN], "köln": [KOELN], "no such": ["<i>gone"]}
    for words, found in (wanted | {"holiday": [], "anna": [], "skipped": []}).items():
        page.fill("#search", words)
        assert titles(page) == found


def test_sorting_and_filtering(page, home):
    sources, best, subjects = rows(home / "set", "sources"), {}, {}
    for view in rows(home / "set", "highlight_rois"):
        best[view["source_id"]] = max(best.get(view["source_id"], 0), round(view["worth"], 2))
        subjects.setdefault(view["source_id"], set()).add(view["subject"])

    def shown(**choices):
        visit(page, home / "set")
        for name, choice in choices.items():
            page.select_option(f"#{name}", choice)
        return page.locator("article").evaluate_all("all => all.map(one => one.id.slice('source-'.length))")

    def those(is_kept):
        return [row["source_id"] for row in sources if is_kept(row)]

    assert shown(sort="worth") == sorted(those(bool), key=lambda source_id: -best.get(source_id, 0))
    assert shown(worth="0.5") == those(lambda row: best.get(row["source_id"], 0) >= 0.5) != []
    assert shown(subject="person") == those(lambda row: "person" in subjects.get(row["source_id"], ())) != []
    assert shown(still="only") == those(lambda row: row["is_still"]) != []
    assert shown(duplicate="hide") == those(lambda row: not row["duplicate_of"]) != those(bool)


@pytest.fixture(scope="module")
def many(tmp_path_factory, bay):
    folder = tmp_path_factory.mktemp("many")
    for number in range(66):
        photo(folder / f"{'skiing' if number else 'beach'}-{number:02d}.jpg", resize(bay, width=128))
    job("run", folder, *SPHERE, "--model", "prior", "--rois", 1, "--crop-size", 16, "-d", folder / "set")
    call("report", "-d", folder / "set")
    return folder / "set"


def test_every_way_back_leads_to_the_same_place(page, many):
    visit(page, many)
    page.fill("#search", "skiing")
    page.select_option("#sort", "title")
    assert page.locator("article").count() == 60
    page.press("#more", "Enter")
    page.keyboard.press("Tab")
    link = page.locator("article a", has_text="skiing-62")
    expect(link).to_be_focused()
    place = link.bounding_box()
    for go_back in (page.go_back, lambda: page.press("#back", "Enter")):
        page.keyboard.press("Enter")
        page.wait_for_url("**/sources/*")
        assert page.inner_text("h1") == "skiing-62"
        page.reload()
        go_back()
        for _ in range(2):
            expect(link).to_be_focused()
            assert (page.input_value("#search"), page.inner_text("#count")) == ("skiing", "65 of 66")
            assert link.bounding_box() == pytest.approx(place, abs=1)
            page.reload()


def test_a_highlight_opens_at_full_size_by_keyboard_and_is_saved(page, home):
    visit(page, home / "set", "calc")
    check_page(page)
    highlights = Dataset(home / "set").highlights(by_name(home / "set")["bay.mp4"]["source_id"])
    assert (page.inner_text("h1"), page.locator("#highlights img").count()) == (HOSTILE, len(highlights))
    assert "lost to damage" in page.inner_text(".note")
    assert "in view from 0:" in page.inner_text("#highlights")
    assert page.locator("#timeline").bounding_box()["y"] < 2000
    page.press("#highlights button", "Enter")
    assert page.locator("#viewer img").bounding_box()["width"] > 0.9 * page.viewport_size["width"]
    for key, number in (("ArrowLeft", len(highlights)), ("ArrowRight", 1), ("Enter", 2)):
        page.keyboard.press(key)
        assert page.inner_text("#viewer p").startswith(f"{number} of {len(highlights)} ")
    with page.expect_download() as saved:
        page.press("#save", "Enter")
    assert saved.value.suggested_filename.startswith("cmd-C-calc-")
    assert Path(saved.value.path()).read_bytes() == highlights[1].jpeg
    page.keyboard.press("Escape")
    expect(page.locator("#highlights button").first).to_be_focused()


def test_each_outline_has_the_tag_of_its_crop(page, home):
    visit(page, home / "set", "calc")
    source_id = by_name(home / "set")["bay.mp4"]["source_id"]
    highlights = Dataset(home / "set").highlights(source_id)
    tags = page.locator("#timeline figure").evaluate_all(
        "all => all.map(one => ['svg text', '.tag'].map(part => [...one.querySelectorAll(part)].map(tag => tag.textContent)))"  # noqa: E501
    )
    assert all(sorted(outlines) == sorted(crops) for outlines, crops in tags)
    assert sum(len(crops) for _, crops in tags) == len(list(Dataset(home / "set").crops(source_id)))
    assert page.locator(".highlight .line").count() == len(highlights)
    page.click("#highlight-2 .to-frame")
    frame = page.locator(f"#frame-{highlights[1].frame_index}")
    expect(frame).to_be_in_viewport()
    tag = frame.locator(".highlight text", has_text="2")
    assert float(tag.get_attribute("x")) % 360 == pytest.approx(highlights[1].region.yaw_deg + 180, abs=0.1)
    frame.locator("[data-highlight='2']").click()
    assert page.inner_text("#viewer p").startswith("2 of ")
    page.keyboard.press("Escape")
    page.uncheck("#overlay")
    expect(page.locator(".tint").first).to_be_hidden()


def test_a_photo_has_no_timeline_and_a_blank_video_says_why_it_has_nothing(page, home):
    visit(page, home / "set", "skiing")
    assert "Timeline" not in page.inner_text("body")
    visit(page, home / "set", "black")
    assert "no highlights" in page.inner_text("#highlights")


def seconds_played(page, video, link):
    link.click()
    page.wait_for_function(f"document.querySelector('{video}').played.length")
    return page.evaluate(f"document.querySelector('{video}').played.start(0)")


def test_a_time_plays_the_original_or_else_the_reel_or_is_no_link(page, home, tmp_path):
    visit(page, home / "set", "calc")
    assert seconds_played(page, "#original", page.locator("#frame-7 .time[href]")) == pytest.approx(7, abs=0.1)
    visit(page, home / "set", "old.avi")
    page.wait_for_function("document.querySelector('#original').error")
    assert page.locator(".time[href]").count() == 0

    shutil.copytree(home / "set/report", tmp_path / "sent/report")
    visit(page, tmp_path / "sent", "calc")
    (table,) = home.glob("set/reels/*.csv")
    shown = {float(row["source_time_s"]): float(row["time_s"]) for row in csv.DictReader(table.open())}
    links = page.locator("#timeline .time[href]")
    expect(links).to_have_count(len(shown))
    assert seconds_played(page, "#reel", links.last) == pytest.approx(shown[max(shown)], abs=0.1)


def test_times_of_web_sources_are_links(page, home, tmp_path):
    dataset = shutil.copytree(home / "set", tmp_path / "set")
    change(dataset, "bay.mp4", source="https://www.youtube.com/watch?v=aaaaaaaaaaa")
    call("report", "-d", dataset)
    visit(page, dataset)
    page.fill("#search", "tube")
    assert titles(page) == []
    visit(page, dataset, "youtube.com/watch?v=aaaaaaaaaaa")
    assert page.get_attribute("#frame-7 .time", "href") == "https://www.youtube.com/watch?v=aaaaaaaaaaa&t=7s"


def video_at(address, **more):
    return SourceRow(source_id=address, source=address, kind="video", **more)


def test_a_link_is_given_only_where_a_browser_would_go_to_that_time():
    assert moment_link(video_at("https://example.org/a.MP4?id=1"), 61.5) == "https://example.org/a.MP4?id=1#t=61.50"
    others = ["https://example.org/a.mov", "https://example.org/page", "https://example.org/a.mp4?key=…", "/a.mp4"]
    assert {moment_link(video_at(one), 61.5) for one in [*others, "javascript:a.mp4", "s3://bucket/a.mp4"]} == {None}


def test_the_way_to_an_original_names_one_folder_at_most_and_no_other_file(tmp_path):
    (path := tmp_path / "films/trip/a b#.mp4").parent.mkdir(parents=True)
    path.write_text("four")

    def way(pages, size=4):
        return way_to_original(video_at(str(path), file_version=f"{size} 0"), path.name, Folder(pages))

    assert way(tmp_path / "films/report") == "../trip/a%20b%23.mp4"
    assert way(tmp_path / "report") is way("/report") is way(tmp_path / "films/report", size=5) is None


def test_names_leave_out_each_home_and_disk():
    names = {
        "/home/anna/films/2024/a.mp4": "2024/a.mp4",
        "/home/anna/films/b.mp4": "b.mp4",
        "/home/bob/c.mp4": "c.mp4",
        "/media/anna/card/d.mp4": "d.mp4",
        "/e.mp4": "e.mp4",
        "/mnt/c/Users/anna/g.mp4": "g.mp4",
        "/mnt/c/films/h.mp4": "h.mp4",
        "s3://bucket/f.mp4": "s3://bucket/f.mp4",
    }
    assert shared_names(list(map(video_at, names))) == names


def test_no_output_says_anything_of_this_machine(home, tmp_path):
    dataset = shutil.copytree(home / "set", tmp_path / "my set")
    change(dataset, "<i>gone.mp4", reason=f"can't use {dataset}: denied: '{home}/holiday/<i>gone.mp4', {home}/x/y")
    call("report", "-d", dataset, "-o", tmp_path / "out")
    for form in ("jpeg", "sheets", "parquet", "webdataset"):
        call("export", "-d", dataset, "-o", tmp_path / "out", "--format", form)
    (shard,) = tmp_path.glob("out/*.parquet")
    written = b"".join(snapshot(tmp_path / "out").values()) + repr(rows(shard.parent, shard.name)).encode()
    assert [word for word in (b"anna-private", b"holiday", b"pytest-of", b"my set") if word in written] == []
    assert b'"alps/skiing.jpg"' in (tmp_path / "out/metadata.csv").read_bytes()


def view_at(yaw_deg, pitch_deg, hfov_deg, vfov_deg):
    return View(yaw_deg=yaw_deg, pitch_deg=pitch_deg, hfov_deg=hfov_deg, vfov_deg=vfov_deg)


@given(
    st.lists(
        st.builds(view_at, *map(st.floats, (-180, -40, 20, 20), (179, 40, 50, 50), strict=True)),
        min_size=1,
        max_size=3,
    )
)
def test_no_view_is_split_while_there_is_room(views):
    outlines = list(map(outline_of, views))
    left_deg = left_edge_deg(outlines, [False] * len(views), earlier_deg=0)
    for outline in outlines:
        (piece,) = pieces_of(outline, left_deg)
        assert left_deg < piece.tag_x < left_deg + 360


def test_another_view_is_split_before_a_highlight():
    outlines = [outline_of(view_at(yaw_deg, 0, 110, 40)) for yaw_deg in (-180, -90, 0, 90)]
    left_deg = left_edge_deg(outlines, [True, True, False, True], earlier_deg=0)
    assert [len(pieces_of(outline, left_deg)) for outline in outlines] == [1, 1, 2, 1]


def test_a_missing_part_is_named_on_its_card(page, home, tmp_path):
    dataset = shutil.copytree(home / "set", tmp_path / "set", ignore=shutil.ignore_patterns("report"))
    next(dataset.glob(f"saliency/{by_name(dataset)['skiing.jpg']['source_id']}*")).unlink()
    job("report", "-d", dataset, status=1)
    visit(page, dataset)
    page.click("#overview [data-status=damaged]")
    expect(page.locator("article")).to_contain_text(["is missing: the same `pano-batch run` makes it again"])


def test_whatever_is_deleted_is_made_again(home, tmp_path):
    call("report", "-d", home / "set", "-o", tmp_path)
    whole = snapshot(tmp_path)
    for pattern in ("sources/*.jpg", "sources/*.mp4", "sources/*.html", "assets/*"):
        for path in list(tmp_path.glob(pattern)):
            path.unlink()
        call("report", "-d", home / "set", "-o", tmp_path)
        assert all((tmp_path / name).read_bytes() == data for name, data in whole.items() if name.suffix != ".json")


def test_commands_that_write_to_one_folder_take_turns(many, tmp_path):
    verbs = [["report"], ["report", "--where", "title < 'skiing-30'"], ["report"], ["export"]]
    running = [subprocess.Popen([*COMMAND, *verb, "-d", many, "-o", tmp_path]) for verb in verbs]
    assert [process.wait() for process in running] == [0] * len(verbs)
    assert len(list(tmp_path.glob("sources/*.html"))) == (tmp_path / "index.html").read_text().count('"page":') > 0
    assert not list(tmp_path.glob("_*"))


def test_a_removed_source_leaves_no_picture_though_it_was_skipped(home, tmp_path):
    dataset = shutil.copytree(home / "set", tmp_path / "set")
    source_id = by_name(dataset)["flat.jpg"]["source_id"]
    assert len(list(dataset.rglob(f"{source_id}*.jpg"))) == 2
    job("remove", source_id, "-d", dataset)
    assert not list(dataset.rglob(f"{source_id}*"))
