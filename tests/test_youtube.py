"""yt-dlp's real YouTube extractor, with made-up replies in place of YouTube's."""

import io
import json
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from yt_dlp.networking import RequestDirector, Response
from yt_dlp.networking.exceptions import HTTPError

from helpers import ingest, job, rows, statuses
from pano_batch.sources.identity import watch_url

VIDEO = "aaaaaaaaaaA"
PAGE = '<script>ytcfg.set({"INNERTUBE_CONTEXT": {"client": {"clientName": "WEB"}}});</script>'
FALLBACK = {"itag": 18, "mimeType": 'video/mp4; codecs="avc1.42001E, mp4a.40.2"', "width": 640, "height": 360}
FULL = {"itag": 266, "mimeType": 'video/mp4; codecs="avc1.640033"', "width": 3840, "height": 1920}


@pytest.fixture
def youtube(monkeypatch, site, bay_clip):
    """`player` gives an HTTP status or a player response for a video and a client. Only loopback is ever reached."""
    stub = SimpleNamespace(player=None, page=PAGE, asked=set(), url=site.add("a.mp4", bay_clip))
    send = RequestDirector.send

    def answer(director, request):
        parts, reply = urlsplit(request.url), {}
        if parts.hostname == "127.0.0.1":
            return send(director, request)
        if parts.path.endswith("/player"):
            question = json.loads(request.data)
            stub.asked.add(question["videoId"])
            reply = stub.player(question["videoId"], question["context"]["client"]["clientName"])
        status, body = (
            (reply, "") if isinstance(reply, int) else (200, json.dumps(reply) if request.data else stub.page)
        )
        response = Response(io.BytesIO(body.encode()), request.url, {}, status)
        if status != 200:
            raise HTTPError(response)
        return response

    monkeypatch.setattr(RequestDirector, "send", answer)
    return stub


def playable(video_id, *, muxed=(), adaptive=()):
    return {
        "playabilityStatus": {"status": "OK"},
        "videoDetails": {"videoId": video_id, "title": "Reef", "lengthSeconds": "30"},
        "streamingData": {"formats": list(muxed), "adaptiveFormats": list(adaptive)},
    }


def refused(reason, status="ERROR"):
    return lambda *_: {"playabilityStatus": {"status": status, "reason": reason}}


@pytest.mark.parametrize(
    ("player", "reason"),
    [
        (lambda *_: 429, "throttling"),
        (lambda *_: 403, "blocked"),
        (lambda *_: playable("bbbbbbbbbbA"), "blocked"),
        (refused("Sign in to confirm you’re not a bot", "LOGIN_REQUIRED"), "blocked"),
        (refused("Please sign in", "LOGIN_REQUIRED"), "Please sign in"),
        (refused("Video unavailable. This content isn't available, try again later."), "throttling"),
        (refused("The page needs to be reloaded.", "UNPLAYABLE"), "reloaded"),
        (refused("The following content is not available on this app."), "this app"),
        (refused("A message that is new"), "is new"),
    ],
)
def test_a_block_stops_the_site_and_fails_nothing(youtube, tmp_path, player, reason):
    youtube.player = player
    urls = [watch_url(f"{number:010d}A") for number in range(200)]
    job("ingest", *urls, "--downloads-per-hour", 36_000_000, "-d", tmp_path, status=1)
    assert statuses(tmp_path) == ["pending"] * 200
    assert [row["reason"] for row in rows(tmp_path, "sources") if reason not in row["reason"]] == []
    assert 0 < len(youtube.asked) <= 25


@pytest.mark.parametrize(
    ("player", "status"),
    [
        (refused("Private video", "LOGIN_REQUIRED"), "failed"),
        (refused("This video has been removed by the uploader"), "failed"),
        (refused("Video unavailable"), "failed"),
        (refused("We're processing this video. Check back later.", "UNPLAYABLE"), "pending"),
        (lambda *_: 404, "pending"),
    ],
)
def test_only_what_is_known_to_be_permanent_fails(youtube, tmp_path, player, status):
    youtube.player = player
    assert ingest(tmp_path, VIDEO).status == status


@pytest.mark.parametrize("projection", ["RECTANGULAR", "MESH"])
@pytest.mark.parametrize("options", [[], ["--projection", "equirectangular"]])
def test_the_fallback_format_alone_is_neither_flat_nor_small(youtube, site, tmp_path, projection, options):
    fallback = FALLBACK | {"url": youtube.url, "projectionType": projection}
    youtube.player = lambda video_id, _: playable(video_id, muxed=[fallback], adaptive=[FULL])
    row = ingest(tmp_path, VIDEO, *options)
    assert (row.status, "360p" in row.reason, site.requests) == ("pending", True, [])


@pytest.mark.parametrize(
    ("projections", "status"), [(["RECTANGULAR"], "skipped"), (["RECTANGULAR", "MESH"], "ingested")]
)
def test_a_video_is_flat_only_if_no_listing_of_it_is_spherical(youtube, tmp_path, projections, status):
    offers = [FULL | {"url": youtube.url, "projectionType": projection} for projection in projections]
    youtube.player = lambda video_id, _: playable(video_id, adaptive=offers)
    assert ingest(tmp_path, VIDEO).status == status


def test_a_link_to_a_clip_gives_that_clip(youtube, tmp_path):
    command = {"loopCommand": {"startTimeMs": "11000", "endTimeMs": "20000"}}
    button = {"buttonRenderer": {"command": {"commandExecutorCommand": {"commands": [command]}}}}
    popup = {"openPopupAction": {"popup": {"notificationActionRenderer": {"actionButton": button}}}}
    clip = {"clipAttributionRenderer": {"onScrubExit": {"commandExecutorCommand": {"commands": [popup]}}}}
    panel = {"engagementPanelSectionListRenderer": {"content": {"clipSectionRenderer": {"contents": [clip]}}}}
    data = {"currentVideoEndpoint": {"watchEndpoint": {"videoId": VIDEO}}, "engagementPanels": [panel]}
    youtube.page = f"<script>var ytInitialData = {json.dumps(data)};</script>"
    offer = FULL | {"url": youtube.url, "projectionType": "EQUIRECTANGULAR"}
    youtube.player = lambda video_id, _: playable(video_id, adaptive=[offer])
    row = ingest(tmp_path, "https://www.youtube.com/clip/UgkxAbc", "--exact-times")
    assert (row.status, row.clip_start_s, row.clip_end_s) == ("ingested", 11, 20), row.reason
    assert [frame["time_s"] for frame in rows(tmp_path, "frames")] == [11, 16]


def test_a_video_out_of_bounds_is_not_downloaded(youtube, site, tmp_path):
    offer = FULL | {"url": youtube.url, "projectionType": "EQUIRECTANGULAR"}
    sound = {"itag": 140, "mimeType": 'audio/mp4; codecs="mp4a.40.2"', "url": f"{site.url}/sound.m4a"}
    reply = playable(VIDEO, adaptive=[offer, sound])
    reply["videoDetails"]["viewCount"] = "49"
    youtube.player = lambda *_: reply
    row = ingest(tmp_path, VIDEO, "--min-views", 50)
    assert (row.status, row.view_count, "--min-views" in row.reason, site.requests) == ("skipped", 49, True, [])
    assert ("--max-duration" in ingest(tmp_path / "b", VIDEO, "--max-duration", 29).reason, site.requests) == (True, [])
    row = ingest(tmp_path, VIDEO, "--min-views", 49, "--max-duration", 31)
    assert (row.status, row.reason, row.has_audio) == ("ingested", None, True)
