"""What a source is, and when two spellings name the same one."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import parse_qs, parse_qsl, urlencode, urlsplit

from pano_batch.pictures import PHOTO_SUFFIXES
from pano_batch.redaction import redact
from pano_batch.settings import Hints

_VIDEO_FORMATS = "mp4 m4v mov mkv webm avi ts mts m2ts mpg mpeg flv ogv wmv mxf"
_RAW_FORMATS = "360 insv insp osv"  # these get a row that says what to export instead
MEDIA_SUFFIXES = PHOTO_SUFFIXES | {f".{name}" for name in f"{_VIDEO_FORMATS} {_RAW_FORMATS}".split()}
YOUTUBE = "youtube.com"
VIDEO_ID = re.compile(r"[\w-]{11}", re.ASCII)
# Those of S3, CloudFront, Google's store and Azure. Another parameter, even a token, may be what names the video.
_SIGNING = re.compile(
    r"(?i)x-(amz|goog)-.*|sig|signature|expires|policy|key-pair-id|awsaccesskeyid|googleaccessid|s[etprv]|spr"
)
_YOUTUBE_ADDRESS = re.compile(r"(?i)(https?://)?([\w-]+\.)?(youtube\.com|youtube-nocookie\.com|youtu\.be)(:\d+)?/")


@dataclass(frozen=True, slots=True)
class Source:
    source_id: str
    location: str  # may hold credentials, so it is never stored
    shown: str
    hints: Hints
    site: str | None = None  # None for a file, local or in an object store
    file_version: str | None = None  # None for a URL, or a file that isn't there
    page_item: int | None = None  # which of the videos on a page


def _source_id(key: str, hints: Hints) -> str:
    clip = f" {hints.start_s or 0.0!r} {hints.end_s!r}" if hints.start_s or hints.end_s else ""
    return hashlib.sha256(os.fsencode(key + clip)).hexdigest()[:16]


def is_web_address(text: str) -> bool:
    return bool(re.match(r"(?i)https?://|www\.[\w.-]+/", text) or _YOUTUBE_ADDRESS.match(text))


def watch_url(video_id: str) -> str:
    return f"https://www.{YOUTUBE}/watch?v={video_id}"


def _youtube_url(url: str) -> str:
    """One spelling for each video. `watch?v=…&list=…` is a video too."""
    parts = urlsplit(url)
    query = parse_qs(parts.query.replace("&amp;", "&").replace("?", "&"))
    if parts.path == "/attribution_link" and "u" in query:
        return _youtube_url(f"https://www.{YOUTUBE}{query['u'][0]}")
    prefix = "/" if parts.hostname and parts.hostname.endswith("youtu.be") else "/(?:embed|v|e|shorts|live|watch)/"
    in_path = re.match(prefix + r"(?!videoseries)([^/&]+)", parts.path)
    video_id = in_path[1] if in_path else query.get("v", [""])[0]
    return watch_url(video_id) if VIDEO_ID.fullmatch(video_id) else url


def web_source(address: str, hints: Hints, *, page_item: int | None = None) -> Source:
    """Raises ValueError for a malformed URL."""
    url = address if re.match(r"(?i)https?://", address) else f"https://{address}"
    is_youtube = bool(_YOUTUBE_ADDRESS.match(url))
    url = _youtube_url(url) if is_youtube else url
    parts = urlsplit(url)
    if not parts.hostname:
        raise ValueError("it names no host")
    site = YOUTUBE if is_youtube else parts.hostname + (f":{parts.port}" if parts.port else "")
    query = parse_qsl(parts.query, keep_blank_values=True)
    # A file that is signed again is the same file.
    if PurePosixPath(parts.path).suffix.lower() in MEDIA_SUFFIXES | {".m3u8", ".mpd"}:
        query = [(name, value) for name, value in query if not _SIGNING.fullmatch(name)]
    item = f"#{page_item}" if page_item else ""
    key = f"{site}{parts.path}?{urlencode(sorted(query))}{item}"
    return Source(_source_id(key, hints), url, redact(url.partition("#")[0]) + item, hints, site, page_item=page_item)


def file_source(location: str, hints: Hints, *, key: str, version: str | None) -> Source:
    shown = os.fsencode(location).decode(errors="replace") if location.startswith("/") else key
    return Source(_source_id(key, hints), location, shown, hints, file_version=version)
