"""The videos that a playlist, a channel or a page lists, each as a source of its own."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlencode, urlsplit

from pano_batch.redaction import SECRET_NAME, hide_path_tokens
from pano_batch.sources.identity import Source, is_web_address, unsigned, web_source

# These number a page's videos. The ids of other extractors are the site's own.
_NUMBERING_EXTRACTORS = ("Generic", "HTML5MediaEmbed")
_DIGEST_LENGTH = 8


def videos_in(info: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A channel's tabs are playlists within a playlist."""
    if "entries" in info:
        for entry in filter(None, info["entries"]):
            yield from videos_in(entry)
    else:
        yield info


def is_link(video: dict[str, Any]) -> bool:
    return video.get("_type") in ("url", "url_transparent")


def _item_name(video: dict[str, Any], *, with_tokens: bool) -> str:
    if video.get("extractor_key") not in _NUMBERING_EXTRACTORS:
        return str(video["id"])
    parts = urlsplit(min(offer.get("manifest_url") or offer["url"] for offer in video.get("formats") or [video]))
    path, query = unsigned(parts)
    if not with_tokens:
        path, query = hide_path_tokens(path), [pair for pair in query if not SECRET_NAME.fullmatch(pair[0])]
    digest = hashlib.sha256(f"{path}?{urlencode(query)}".encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]
    return f"{PurePosixPath(hide_path_tokens(path)).stem}-{digest}"


def item_names(videos: Sequence[dict[str, Any]]) -> list[str | None]:
    """For each video that has no page of its own, a name that stays as others come and go; None for a link.

    A page may give new tokens at each visit, so they count only where nothing else tells two videos apart.
    """
    names = [None if is_link(video) else _item_name(video, with_tokens=False) for video in videos]
    counts = Counter(names)
    return [
        _item_name(video, with_tokens=True) if name and counts[name] > 1 else name
        for video, name in zip(videos, names, strict=True)
    ]


def children(page: Source, videos: Sequence[dict[str, Any]]) -> list[Source]:
    hints = replace(page.hints, start_s=None, end_s=None)
    return [
        web_source(page.location, hints, page_item=name) if name else web_source(video["url"], hints)
        for video, name in zip(videos, item_names(videos), strict=True)
        if name or is_web_address(video["url"])
    ]
