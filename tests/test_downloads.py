import datetime
import gzip
import tempfile

import pytest
import yt_dlp
from yt_dlp.extractor.common import InfoExtractor

from helpers import by_name, ingest, job, photo, rows, snapshot, statuses
from pano_batch.errors import UsageError
from pano_batch.limits import Pace
from pano_batch.media.detection import LayoutError
from pano_batch.settings import Hints
from pano_batch.sources.access import read_access
from pano_batch.sources.failures import classify
from pano_batch.sources.formats import choose_format
from pano_batch.sources.identity import watch_url, web_source
from pano_batch.sources.pacing import Pacer


def offer(name, width, note="mesh", **more):
    return {
        "format_id": name,
        "width": width,
        "format_note": f"x, {note}",
        "vcodec": "vp9",
        "acodec": "none",
        "fps": 30,
    } | more


LISTING = [
    offer("audio", None, "medium", vcodec="none", acodec="opus"),
    offer("storyboard", 160, "storyboard", vcodec="none"),
    offer("muxed", 640, "equi", acodec="mp4a"),
    offer("1080", 1920),
    offer("1440", 2560),
    offer("2160", 3840),
    offer("2160-av1", 3840, vcodec="av01.0"),
    offer("2160-60", 3840, fps=60),
    offer("2160-hdr", 3840, dynamic_range="HDR10"),
    offer("2160-sr", 3840, "AI-upscaled, mesh"),
    offer("hls", 3840, "", protocol="m3u8_native"),
    offer("4320", 7680),
]


@pytest.mark.parametrize(
    ("width", "chosen"), [(3840, "2160"), (2560, "1440"), (1800, "1080"), (9000, "4320"), (256, "muxed")]
)
def test_the_format_is_spherical_plain_and_just_large_enough(width, chosen):
    assert choose_format(LISTING, max_width_px=width, must_be_spherical=True)["format_id"] == chosen


def test_only_marked_formats_can_prove_a_video_flat():
    hls = offer("hls", 1920, "", protocol="m3u8_native")
    assert choose_format([hls], max_width_px=3840, must_be_spherical=True) == hls
    with pytest.raises(LayoutError, match="flat"):
        choose_format([hls, offer("137", 1920, "1080p")], max_width_px=3840, must_be_spherical=True)


@pytest.mark.parametrize(
    ("text", "trouble", "status"),
    [
        ("Video unavailable. This content isn't available, try again later.", "throttled", "pending"),
        ("The current session has been rate-limited by YouTube for up to an hour", "throttled", "pending"),
        ("Unable to download webpage: HTTP Error 429: Too Many Requests", "throttled", "pending"),
        ("Sign in to confirm you’re not a bot. Use --cookies-from-browser", "blocked", "pending"),
        ("Video unavailable. YouTube is requiring a captcha challenge before playback", "blocked", "pending"),
        ("unable to download video data: HTTP Error 403: Forbidden", "passing", "pending"),
        ("HTTP Error 503: Service Unavailable", "passing", "pending"),
        ("The read operation timed out", "passing", "pending"),
        ("The downloaded file is empty", "passing", "pending"),
        ("No supported JavaScript runtime could be found", "environment", "pending"),
        ("No video formats found!", "environment", "pending"),
        ("This live event will begin in 3 hours.", "later", "pending"),
        ("Premieres in 2 days", "later", "pending"),
        ("Sign in to confirm your age. This video may be inappropriate for some users.", "access", "failed"),
        ("Join this channel to get access to members-only content like this video", "access", "failed"),
        ("The uploader has not made this video available in your country", "access", "failed"),
        (
            "Not available from your location due to geo restriction. You might use a VPN or a proxy server",
            "access",
            "failed",
        ),
        ("Private video. Sign in if you've been granted access to this video", "permanent", "failed"),
        ("Video unavailable. This video has been removed by the uploader", "permanent", "failed"),
        ("The account associated with this video has been terminated", "permanent", "failed"),
        ("This video is DRM protected", "permanent", "failed"),
        ("Video unavailable", "permanent", "failed"),
        ("Video unavailable. This content isn’t available.", "throttled", "pending"),
        ("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed (caused by X)", "environment", "pending"),
        ("could not find firefox cookies database in '/home/a'", "environment", "pending"),
        ("Unable to extract a thing; please report this issue on https://example.org", "environment", "pending"),
        ("Something that no one has seen yet", "unknown", "pending"),
        ("Unsupported URL: https://example.org/captcha-timeout", "permanent", "failed"),
    ],
)
def test_errors_are_told_apart(text, trouble, status):
    error = classify(f"ERROR: [youtube] timeout_429: {text}")
    assert (error.trouble, error.status) == (trouble, status)
    assert "timeout_429" not in str(error)  # so that `status` can count equal reasons


@pytest.mark.parametrize(("code", "words"), [(429, "Quota Exceeded"), (507, "No space left on device")])
def test_a_servers_words_are_not_taken_for_our_full_disk(site, tmp_path, bay_clip, code, words):
    site.tricks["/a.mp4"] = lambda request: request.send_error(code, words)
    job("ingest", f"{site.url}/a.mp4", bay_clip, "-d", tmp_path / "set", status=1)
    assert statuses(tmp_path / "set") == ["pending", "ingested"]


def simulate(videos, answer):
    """Runs YouTube's queue on a clock of its own. Returns the times of the starts, and how each video ended."""
    pacer, starts_s, ends = Pacer(Pace()), [], {}
    for number in range(videos):
        pacer.add(web_source(watch_url(f"{number:011d}"), Hints()))
    for now_s in range(10**5):
        ends |= {source.source_id: "not tried" for _, sources in pacer.given_up() for source in sources}
        if source := pacer.take(now_s):
            starts_s.append(now_s)
            if not pacer.finish(source, now_s, trouble=answer(now_s), reason="why"):
                ends[source.source_id] = answer(now_s)
    return starts_s, list(ends.values())


def test_youtube_is_asked_less_often_than_a_guest_may():
    starts_s, ends = simulate(400, lambda _: None)
    assert sum(start_s < 3600 for start_s in starts_s) == 240
    assert ends == [None] * 400


def test_an_hour_of_throttling_loses_nothing_in_a_long_queue():
    starts_s, ends = simulate(1000, lambda now_s: "throttled" if 600 < now_s < 4200 else None)
    assert sum(600 < start_s < 4200 for start_s in starts_s) < 10
    assert ends == [None] * 1000


@pytest.mark.parametrize(("trouble", "tries"), [("blocked", 1), ("environment", 5), ("unknown", 5)])
def test_a_trouble_of_ours_stops_the_site_early(trouble, tries):
    assert simulate(50, lambda _: trouble)[1] == [trouble] * tries + ["not tried"] * (50 - tries)


def test_slow_sites_leave_room_for_the_first_download_of_another():
    pacer = Pacer(Pace())
    for url in ("slow/1", "slow/2", "quick/1"):
        pacer.add(web_source(f"http://{url}", Hints()))
    assert [source and source.site for source in (pacer.take(s, idle_sites_only=True) for s in range(3))] == [
        "slow",
        "quick",
        None,
    ]


def test_direct_video_and_photo(site, tmp_path, bay, bay_clip, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    video = ingest(tmp_path, site.add("bay.mp4", bay_clip))
    assert (video.status, video.kind, video.frame_count, video.title, video.duration_s) == (
        "ingested",
        "video",
        6,
        "bay",
        30,
    )
    photo(site.folder / "still.jpg", bay)
    assert ingest(tmp_path, f"{site.url}/still.jpg").kind == "photo"
    assert not list(scratch.glob("pano-tmp-*/media*"))


@pytest.mark.parametrize(("stream", "frames"), [("dash/congo_dash.mpd", 3), ("hls/iceland.m3u8", 1)])
def test_dash_and_hls(site, tmp_path, data, stream, frames):
    row = ingest(tmp_path, site.add("media", data / "media") + f"/{stream}")
    assert (row.status, row.projection, row.stereo, row.frame_count) == (
        "ingested",
        "equirectangular",
        "top_bottom",
        frames,
    )
    assert not any("audio" in path for path, _ in site.requests)


def test_a_missing_fragment_is_not_passed_over(site, tmp_path, data):
    site.refuse("media/dash/congo_video_segment_3.m4s", 503)
    assert ingest(tmp_path, site.add("media", data / "media") + "/dash/congo_dash.mpd").status == "pending"


@pytest.mark.parametrize(("code", "status"), [(404, "failed"), (401, "failed"), (429, "pending"), (503, "pending")])
def test_http_errors(site, tmp_path, code, status):
    row = ingest(tmp_path, site.refuse("a.mp4", code))
    assert (row.status, row.stage) == (status, "download")
    assert str(code) in row.reason


@pytest.mark.parametrize(("cuts", "status"), [(3, "ingested"), (99, "pending")])
def test_cut_connections(site, tmp_path, bay_clip, cuts, status):
    turns, contents = iter(range(cuts)), bay_clip.read_bytes()

    def cut(request):
        if next(turns, None) is None:
            return NotImplemented
        request.begin(len(contents))
        return request.wfile.write(contents[:9000])

    site.tricks["/a.mp4"] = cut
    assert ingest(tmp_path, site.add("a.mp4", bay_clip)).status == status


def test_a_stall(site, tmp_path):
    site.tricks["/a.mp4"] = lambda request: (
        request.begin(10**6),
        request.wfile.write(bytes(4096)),
        site.closed.wait(9),
    )
    row = ingest(tmp_path, f"{site.url}/a.mp4", "--yt-dlp", "--socket-timeout 0.1 --retries 0")
    assert (row.status, "timed out" in row.reason) == ("pending", True)


def test_a_download_over_the_limit_is_refused_at_once(site, tmp_path):
    assert "--max-download-gb" in ingest(tmp_path, site.dribble("a.mp4"), "--max-download-gb", 0.01).reason


def test_cookies_and_the_proxy_are_used_and_kept_secret(site, tmp_path, bay_clip):
    jar = tmp_path / "cookies.txt"
    jar.write_text(text := "127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tSECRET1\n")
    access = [
        "--cookies",
        jar,
        "--proxy",
        site.url.replace("//", "//me:SECRET2@"),
        "--yt-dlp",
        "--add-header X-Team:blue",
    ]
    site.add("a.mp4", bay_clip)
    site.refuse("b.mp4", 403)
    results = [
        ingest(tmp_path / "dataset", f"http://you:SECRET3@127.0.0.1:9/{name}.mp4?sig=SECRET4", *access) for name in "ab"
    ]
    assert [result.status for result in results] == ["ingested", "pending"]
    path, headers = site.requests[0]
    assert path.endswith("sig=SECRET4")
    assert (headers["Cookie"], headers["X-Team"], "Proxy-Authorization" in headers) == ("session=SECRET1", "blue", True)
    assert "SECRET" not in repr(results)
    assert jar.read_text() == text


def test_cookies_never_lie_in_the_scratch_folder(site, tmp_path, bay_clip, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    (jar := tmp_path / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tSECRET\n")
    seen = []
    site.tricks["/a.mp4"] = lambda request: (
        seen.append((request.headers["Cookie"], snapshot(scratch))) or NotImplemented
    )
    assert ingest(tmp_path / "set", site.add("a.mp4", bay_clip), "--cookies", jar).status == "ingested"
    assert [(cookie, "SECRET" in repr(files)) for cookie, files in seen] == [("session=SECRET", False)] * 2


def test_wrong_yt_dlp_options_are_refused():
    with pytest.raises(UsageError, match="no such option"):
        read_access(arguments="--no-such-thing")


def test_the_videos_on_a_page_are_known_by_what_they_are(site, tmp_path, bay_clip):
    for name in "abc":
        site.add(f"{name}.mp4", bay_clip)
    for visit, (names, fetched) in enumerate([("ab", "ab"), ("cab", "c"), ("b", "")]):
        videos = "".join(f'<video src="{name}.mp4?token={visit}"></video>' for name in names)
        (site.folder / "page.html").write_text(f"<html>{videos}")
        site.requests.clear()
        ingest(tmp_path / "set", f"{site.url}/page.html")
        assert "".join(path[1] for path, _ in site.requests if ".mp4" in path) == fetched
    assert [(name[:11], row["frame_count"]) for name, row in by_name(tmp_path / "set").items()] == [
        (f"page.html#{name}", 6) for name in "abc"
    ]


def endless(code, headers, block, pause_s=0):
    def answer(request):
        request.send_response(code)
        for name, value in headers.items():
            request.send_header(name, value)
        request.end_headers()
        while not request.server.site.closed.wait(pause_s):
            request.wfile.write(block)

    return answer


PAGE = {"Content-Type": "text/html"}
TEXT = b"<html>" + b"<p>" * 99_999


@pytest.mark.parametrize(
    ("answer", "options", "reason"),
    [
        (endless(200, PAGE, TEXT), [], "page of over 32 MiB"),
        (endless(200, PAGE, TEXT), ["--max-download-gb", 0.002], "--max-download-gb"),
        (endless(200, PAGE | {"Content-Encoding": "gzip"}, gzip.compress(TEXT)), [], "page of over"),
        (endless(403, PAGE, TEXT), [], "page of over"),
        (endless(302, {"Location": "/gone"}, TEXT), [], "404"),
    ],
)
def test_an_endless_page_is_given_up(site, tmp_path, answer, options, reason):
    site.tricks["/a"] = answer
    row = ingest(tmp_path, f"{site.url}/a", *options)
    assert (row.status, reason in row.reason) == ("failed", True), row.reason


def drip_headers(request):
    request.wfile.write(b"HTTP/1.0 200 OK\r\nX: ")
    while not request.server.site.closed.wait(0.05):
        request.wfile.write(b"x")


@pytest.mark.parametrize(
    "answer", [endless(200, {"Content-Type": "video/mp4"}, b"\0", 0.05), endless(200, PAGE, b" ", 0.05), drip_headers]
)
def test_a_reply_that_drips_is_given_up(site, tmp_path, answer):
    site.tricks["/a"] = answer
    row = ingest(tmp_path, f"{site.url}/a", "--yt-dlp", "--socket-timeout 1")
    assert (row.status, "under 2 kB a second" in row.reason) == ("pending", True), row.reason
    assert len(site.requests) <= 2


def test_a_site_that_is_stopped_goes_on_with_the_rest_next_time(site, tmp_path, bay_clip):
    urls = [*(site.refuse(f"{number}.mp4", 418) for number in range(9)), site.add("good.mp4", bay_clip)]
    for wanted in ("pending", "ingested"):
        job("ingest", *urls, "--downloads-at-once", 1, "-d", tmp_path / "set", status=1)
        assert statuses(tmp_path / "set") == ["pending"] * 9 + [wanted]


@pytest.fixture
def youtube(monkeypatch):
    """Answers in place of YouTube's extractor, inside the real yt-dlp. No other extractor is loaded."""
    answers = {}

    class YoutubeIE(InfoExtractor):
        _VALID_URL = r".*"

        def _real_extract(self, url):
            return {"id": "x", "title": "Reef", "webpage_url": url} | answers[url]

    monkeypatch.setattr(
        yt_dlp.YoutubeDL, "add_default_info_extractors", lambda client: client.add_info_extractor(YoutubeIE())
    )
    return answers


def test_a_youtube_listing(youtube, site, tmp_path, bay_clip):
    small, large = (
        offer(name, width, "equi", url=site.add(f"{name}.mp4", bay_clip)) for name, width in (("a", 3840), ("b", 7680))
    )
    facts = {"channel": "Divers", "license": "CC BY", "upload_date": "20190203"}
    youtube[watch_url("a" * 11)] = facts | {"formats": [small, large]}
    youtube[watch_url("b" * 11)] = facts | {"formats": [large | {"format_note": "4320p"}]}
    youtube[watch_url("c" * 11)] = {"formats": [large], "is_live": True}
    spherical, flat, live = (ingest(tmp_path, watch_url(letter * 11)) for letter in "abc")
    assert (spherical.title, spherical.channel, spherical.license) == ("Reef", "Divers", "CC BY")
    assert (spherical.upload_date, spherical.layout_decided_by) == (datetime.date(2019, 2, 3), "pixels and format note")
    assert (flat.status, flat.projection, flat.title, live.status) == ("skipped", "flat", "Reef", "pending")
    assert [path for path, _ in site.requests] == ["/a.mp4"]


def test_a_channel_expands_through_its_tabs(youtube, tmp_path):
    def tab(letters):
        entries = [
            InfoExtractor.url_result(f"https://www.youtube.com/shorts/{letter * 11}", "Youtube") for letter in letters
        ]
        return {
            "_type": "playlist",
            "webpage_url_basename": letters,
            "id": letters,
            "entries": entries,
            "extractor": "tab",
            "extractor_key": "Tab",
            "webpage_url": f"https://www.youtube.com/@divers/{letters}",
        }

    youtube["https://www.youtube.com/@divers"] = {"_type": "playlist", "entries": [tab("ab"), tab("c")]}
    youtube |= {watch_url(letter * 11): {"formats": [offer("a", 3840, url="")], "is_live": True} for letter in "abc"}
    ingest(tmp_path, "www.youtube.com/@divers")
    assert [row["source"] for row in rows(tmp_path, "sources")] == [watch_url(one * 11) for one in "abc"]
