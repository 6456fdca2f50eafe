"""Downloading one source with yt-dlp."""

import datetime
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import yt_dlp

from pano_batch.errors import disk_fault
from pano_batch.limits import Limits
from pano_batch.media.layout import Tags
from pano_batch.media.tags import note_tags
from pano_batch.redaction import redact
from pano_batch.settings import Sampling
from pano_batch.sources.access import Access
from pano_batch.sources.failures import DownloadError, classify
from pano_batch.sources.formats import choose_format
from pano_batch.sources.identity import MEDIA_SUFFIXES, Source, is_web_address, web_source
from pano_batch.store.rows import Facts

# yt-dlp's Python API neither retries nor minds a missing fragment unless it is told to.
_DEFAULTS = {"retries": 3, "fragment_retries": 3, "extractor_retries": 1, "socket_timeout": 20, "noplaylist": True}
_FIXED = {"skip_unavailable_fragments": False, "fixup": "never", "ignoreerrors": False, "extract_flat": "in_playlist"}
_QUIET = {"quiet": True, "noprogress": True, "color": "never"}


class _Silence:
    """yt-dlp's messages quote signed URLs, so none is logged. Its errors arrive as exceptions."""

    def debug(self, _: str) -> None: ...

    warning = error = debug


def _videos(info: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A channel's tabs are playlists within a playlist."""
    if "entries" in info:
        for entry in filter(None, info["entries"]):
            yield from _videos(entry)
    else:
        yield info


def _children(source: Source, videos: list[dict[str, Any]]) -> list[Source]:
    hints = replace(source.hints, start_s=None, end_s=None)
    return [
        web_source(video["url"], hints) if _is_link(video) else web_source(source.location, hints, page_item=number)
        for number, video in enumerate(videos, start=1)
        if not _is_link(video) or is_web_address(video["url"])
    ]


def _is_link(info: dict[str, Any]) -> bool:
    return info.get("_type") in ("url", "url_transparent")


def _text(value: object) -> str | None:
    return redact(str(value)).encode(errors="replace").decode() if value else None


def _facts(info: dict[str, Any]) -> Facts:
    facts = Facts(
        title=_text(info.get("title")),
        channel=_text(info.get("channel") or info.get("uploader")),
        license=_text(info.get("license")),
        duration_s=info.get("duration"),
    )
    with suppress(ValueError):
        facts["upload_date"] = datetime.date.fromisoformat(info.get("upload_date") or "")
    return facts


def download(
    source: Source, scratch: Path, facts: Facts, *, sampling: Sampling, limits: Limits, access: Access
) -> tuple[Path, Tags | None] | list[Source]:
    """The file and its format's note, or the sources in a playlist, channel or page.

    What the site says of the video goes into `facts`, so that a source that fails keeps its title.
    """
    suffix = PurePosixPath(urlsplit(source.location).path).suffix.lower()
    path = scratch / f"media{suffix if suffix in MEDIA_SUFFIXES else '.download'}"

    def watch(progress: dict[str, Any]) -> None:
        limits.check_download(max(progress.get("downloaded_bytes") or 0, progress.get("total_bytes") or 0))

    options = _DEFAULTS | access.options | _FIXED | _QUIET | {"logger": _Silence(), "progress_hooks": [watch]}
    options |= {"format": "bv*/b/all", "check_formats": False, "postprocessors": []}
    try:
        if access.cookies:
            options["cookiefile"] = io.StringIO(access.cookies)  # never on disk, where a kill would leave them
        with yt_dlp.YoutubeDL(options) as client:
            videos = list(_videos(client.extract_info(source.location, download=False)))
            if source.page_item:
                videos = videos[source.page_item - 1 : source.page_item]
            if not videos:
                raise DownloadError("it lists no videos")
            if len(videos) > 1 or _is_link(videos[0]):
                return _children(source, videos)
            info = videos[0]
            facts |= _facts(info)
            if info.get("is_live") or info.get("live_status") in ("is_live", "is_upcoming", "post_live"):
                raise DownloadError("it is live, or upcoming: run again when it has ended", "later")
            offer = choose_format(
                info.get("formats") or [info],
                max_width_px=sampling.max_width_px,
                must_be_spherical=info.get("extractor_key") == "Youtube" and not source.hints.projection,
            )
            limits.check_download(offer.get("filesize") or 0)
            client.dl(str(path), {"id": info["id"], "title": "", "is_live": False, **offer})
    except (yt_dlp.utils.YoutubeDLError, OSError, HTTPException) as error:
        if fault := disk_fault(error):
            raise fault from None
        raise classify(redact(str(error), access.secrets_of(source.location))) from None
    if not path.exists() or not path.stat().st_size:
        raise DownloadError("the downloaded file is empty: run again to retry", "passing")
    return path, note_tags(offer.get("format_note") or "")
