"""What a source is, and when two spellings name the same one."""

import hashlib
import os
import posixpath
import re
from dataclasses import dataclass, replace
from urllib.parse import SplitResult, parse_qs, parse_qsl, urlencode, urlsplit

from pano_batch.credentials import escape_credentials
from pano_batch.media.suffixes import MEDIA_SUFFIXES
from pano_batch.redaction import hide_path_tokens, redact_url
from pano_batch.settings import Hints
from pano_batch.sources.clips import WHOLE, Span, span_in_link

type Cells = tuple[tuple[str, str], ...]  # each with its heading

YOUTUBE = "youtube.com"
VIDEO_ID = re.compile(r"[\w-]{11}", re.ASCII)
FILE_SUFFIXES = MEDIA_SUFFIXES | {".m3u8", ".mpd"}  # of a URL that names a file, and not a page
_WATCH_URL = re.compile(r"https://www\.youtube\.com/watch\?v=[\w-]{11}", re.ASCII)
_YOUTUBE_ADDRESS = re.compile(r"(?i)(https?://)?([\w-]+\.)?(youtube\.com|youtube-nocookie\.com|youtu\.be)(:\d+)?/")

# A file that is signed again is the same file. Each scheme has the parameters that prove it, and those that it adds.
# Any other parameter, even a token, may be what names the video.
_SIGNATURE = r"sig|signature|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid|x-(amz|goog)-.*"
_SCHEMES: list[tuple[set[str], str]] = [
    ({"x-amz-signature"}, _SIGNATURE),
    ({"x-goog-signature"}, _SIGNATURE),
    *(({"signature", key}, _SIGNATURE) for key in ("awsaccesskeyid", "googleaccessid", "key-pair-id")),
    *(({"sig", key}, r"sig|s[eiprstv]|s(pr|rt|ip|es|dd|cid)|sk[a-z]+|s[a-z]+oid") for key in ("sv", "se")),  # Azure
    *(({name}, name) for name in ("hdnts", "hdnea", "hdntl", "__token__")),  # Akamai
]
_TIME_IN_FRAGMENT = re.compile(r"(?:^|[&?])t=([^&]*)")


@dataclass(frozen=True, slots=True)
class Source:
    source_id: str
    location: str  # may hold credentials, so it is never stored
    shown: str
    hints: Hints
    site: str | None = None  # None for a file, local or in an object store
    file_version: str | None = None  # None for a URL, or a file that isn't there
    page_item: str | None = None  # which of the videos on a page
    alias: str | None = None  # the id that it would have, if the dataset didn't know it by an older one
    cells: Cells = ()  # of its list's other columns


def source_id_of(key: str, hints: Hints) -> str:
    clip = f" {hints.start_s or 0.0!r} {hints.end_s!r}" if hints.start_s or hints.end_s else ""
    return hashlib.sha256(os.fsencode(key + clip)).hexdigest()[:16]


def is_web_address(text: str) -> bool:
    return bool(re.match(r"(?i)https?://|www\.[\w.-]+/", text) or _YOUTUBE_ADDRESS.match(text))


def watch_url(video_id: str) -> str:
    return f"https://www.{YOUTUBE}/watch?v={video_id}"


def _youtube_link(url: str) -> tuple[str, Span]:
    """One spelling for each video, and the clip that the link asks for. `watch?v=…&list=…` is a video too."""
    if _WATCH_URL.fullmatch(url):
        return url, WHOLE
    parts = urlsplit(url)
    query = parse_qs(parts.query.replace("&amp;", "&").replace("?", "&"))
    if parts.path == "/attribution_link" and "u" in query:
        return _youtube_link(f"https://www.{YOUTUBE}{query['u'][0]}")
    prefix = "/" if parts.hostname and parts.hostname.endswith("youtu.be") else "/(?:embed|v|e|shorts|live|watch)/"
    in_path = re.match(prefix + r"(?!videoseries)([^/&]+)", parts.path)
    video_id = in_path[1] if in_path else query.get("v", [""])[0]
    if not VIDEO_ID.fullmatch(video_id):
        return url, WHOLE
    times = {name: values[0] for name, values in (parse_qs(f"{parts.path}&{parts.fragment}") | query).items()}
    start_s, end_s = span_in_link(times.get("t") or times.get("start", ""))
    return watch_url(video_id), (start_s, span_in_link(times.get("end", ""))[0] or end_s)


def split_time(text: str) -> tuple[str, Span]:
    """A URL or a path without its `#t=10,20`, and that clip."""
    address, _, fragment = text.rpartition("#")
    if not (address and (found := _TIME_IN_FRAGMENT.search(fragment))):
        return text, WHOLE
    return f"{address}#{_TIME_IN_FRAGMENT.sub('', fragment)}".removesuffix("#"), span_in_link(found[1])


def with_span(hints: Hints, span: Span) -> Hints:
    """Times that a list gives in its columns outrank those in the link."""
    if span == WHOLE or (hints.start_s, hints.end_s) != WHOLE:
        return hints
    return replace(hints, start_s=span[0], end_s=span[1])


def names_a_file(parts: SplitResult) -> bool:
    return posixpath.splitext(parts.path)[1].lower() in FILE_SUFFIXES


def unsigned(parts: SplitResult) -> tuple[str, list[tuple[str, str]]]:
    """The path and the sorted query, without what changes when a URL is signed again."""
    query = sorted(parse_qsl(parts.query, keep_blank_values=True))
    if query:
        names = {name.lower() for name, _ in query}
        signing = [added for proof, added in _SCHEMES if proof <= names] + [_SIGNATURE] * names_a_file(parts)
        query = [pair for pair in query if not (signing and re.fullmatch("|".join(signing), pair[0].lower()))]
    return hide_path_tokens(parts.path) if "hmac" in parts.path else parts.path, query


def _route(parts: SplitResult) -> str:
    """A fragment that may name a video, as in `app#/video/1`. A plain word is only a place on the page."""
    is_route = re.search(r"[/=\d]", parts.fragment) and not parts.fragment.startswith("__youtubedl_smuggle")
    return f"#{parts.fragment}" if is_route and not names_a_file(parts) else ""


def web_source(address: str, hints: Hints, *, page_item: str | None = None) -> Source:
    """Raises ValueError for a malformed URL."""
    url = escape_credentials(address if re.match(r"(?i)https?://", address) else f"https://{address}")
    is_youtube = bool(_YOUTUBE_ADDRESS.match(url))
    url, span = _youtube_link(url) if is_youtube else split_time(url)
    hints = with_span(hints, span)
    if _WATCH_URL.fullmatch(url):  # as below, but several times as fast: most long lists are of these
        return Source(source_id_of(url.removeprefix("https://www."), hints), url, url, hints, YOUTUBE)
    parts = urlsplit(url)
    if not parts.hostname:
        raise ValueError("it names no host")
    try:
        site = YOUTUBE if is_youtube else parts.hostname + (f":{parts.port}" if parts.port else "")
    except ValueError:  # Python's message quotes the port, which may be a password
        raise ValueError("its port is not a number") from None
    (path, query), route, item = unsigned(parts), _route(parts), f"#{page_item}" if page_item else ""
    source_id = source_id_of(f"{site}{path}?{urlencode(query)}{route}{item}", hints)
    return Source(source_id, url, redact_url(url.partition("#")[0] + route) + item, hints, site, page_item=page_item)


def file_source(location: str, hints: Hints, *, key: str, version: str | None) -> Source:
    shown = os.fsencode(location).decode(errors="replace") if location.startswith("/") else key
    return Source(source_id_of(key, hints), location, shown, hints, file_version=version)
