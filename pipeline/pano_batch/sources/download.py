"""Downloading one source with yt-dlp."""

import datetime
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import yt_dlp

from pano_batch.errors import disk_fault
from pano_batch.limits import Bounds, Limits
from pano_batch.media.layout import Tags
from pano_batch.media.suffixes import MEDIA_SUFFIXES
from pano_batch.media.tags import note_tags
from pano_batch.redaction import redact, secrets_in
from pano_batch.sources.access import Access
from pano_batch.sources.client import open_client
from pano_batch.sources.clips import WHOLE
from pano_batch.sources.failures import DownloadError, classify, refusal_in
from pano_batch.sources.formats import choose_format, choose_sound, offers_sound, without_fallbacks
from pano_batch.sources.identity import YOUTUBE, Source
from pano_batch.sources.pages import children, is_link, item_names, videos_in
from pano_batch.store.rows import Facts


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**63 else None  # a page can say anything


def _facts(info: dict[str, Any], source: Source) -> Facts:
    secrets = secrets_in(source.location)  # a title may be made of the URL

    def text(value: object) -> str | None:
        return redact(str(value), secrets).encode(errors="replace").decode() if value else None

    facts = Facts(
        title=text(info.get("title")),
        channel=text(info.get("channel") or info.get("uploader")),
        license=text(info.get("license")),
        duration_s=info.get("duration"),
        view_count=_count(info.get("view_count")),
        like_count=_count(info.get("like_count")),
    )
    if offers_sound(info.get("formats") or []):
        facts["has_audio"] = True  # though the format that is fetched may have none
    with suppress(ValueError):
        facts["upload_date"] = datetime.date.fromisoformat(info.get("upload_date") or "")
    clip = info.get("section_start"), info.get("section_end")  # as for youtube.com/clip/…
    if clip != WHOLE and (source.hints.start_s, source.hints.end_s) == WHOLE:
        facts["clip_start_s"], facts["clip_end_s"] = clip
    return facts


def _choose(info: dict[str, Any], source: Source, width_px: int, warnings: list[str]) -> dict[str, Any]:
    if info.get("is_live") or info.get("live_status") in ("is_live", "is_upcoming", "post_live"):
        raise DownloadError("it is live, or upcoming: run again when it has ended", "later")
    offers, is_youtubes = info.get("formats") or [info], info.get("extractor_key") in ("Youtube", "YoutubeClip")
    try:
        return choose_format(
            without_fallbacks(offers) if is_youtubes else offers,
            max_width_px=width_px,
            must_be_spherical=is_youtubes and not source.hints.projection,
        )
    except DownloadError as error:  # the formats may be missing because we were refused
        raise (is_youtubes and refusal_in(warnings)) or error from None


def download(
    source: Source,
    scratch: Path,
    facts: Facts,
    *,
    width_px: int,
    with_sound: bool,
    limits: Limits,
    bounds: Bounds,
    access: Access,
    was_a_list: bool,
) -> tuple[Path, Path | None, Tags | None] | list[Source]:
    """The file, that of its sound if it is apart, and its format's note; or the sources in a playlist, channel or page.

    What the site says of the video goes into `facts`, so that a source that fails keeps its title.
    """
    suffix = PurePosixPath(urlsplit(source.location).path).suffix.lower()
    path, warnings = scratch / f"media{suffix if suffix in MEDIA_SUFFIXES else '.download'}", list[str]()
    sound_path = scratch / "sound.download"
    try:
        with open_client(access, limits, warnings) as client:
            videos = list(videos_in(client.extract_info(source.location, download=False)))
            if source.page_item:
                videos = [one for one, name in zip(videos, item_names(videos), strict=True) if name == source.page_item]
                if not videos:
                    raise DownloadError("it is no longer on its page", "permanent")
            elif not videos:
                raise refusal_in(warnings) or DownloadError("it lists no videos", "permanent")
            elif len(videos) > 1 or is_link(videos[0]) or was_a_list:
                return children(source, videos)
            info = videos[0]
            facts |= _facts(info, source)
            bounds.check(view_count=facts["view_count"], duration_s=facts["duration_s"])
            offers = {path: (offer := _choose(info, source, width_px, warnings))}
            if with_sound and (sound := choose_sound(info.get("formats") or [], offer)):
                offers[sound_path] = sound
            limits.check_download(sum(one.get("filesize") or 0 for one in offers.values()))
            warnings.clear()  # what goes wrong from here on names its own cause
            for target, one in offers.items():
                client.dl(str(target), {"id": info["id"], "title": "", "is_live": False, **one})
    except (yt_dlp.utils.YoutubeDLError, OSError, HTTPException) as error:
        if fault := disk_fault(error):
            raise fault from None
        message, on_youtube = redact(str(error), access.secrets_of(source.location)), source.site == YOUTUBE
        raise classify(message, on_youtube=on_youtube, warnings=warnings if on_youtube else ()) from None
    if not all(target.exists() and target.stat().st_size for target in offers):
        raise DownloadError("the downloaded file is empty: run again to retry", "passing")
    return path, sound_path if sound_path in offers else None, note_tags(offer.get("format_note") or "")
