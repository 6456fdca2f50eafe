"""From the command line's SOURCE arguments to distinct sources. Nothing is downloaded here."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from pyarrow import fs

from pano_batch.credentials import escape_credentials
from pano_batch.delimited import plain_name
from pano_batch.errors import ForbiddenError, UsageError
from pano_batch.media.raw.pairs import is_surely_half, pair_of
from pano_batch.media.suffixes import MEDIA_SUFFIXES
from pano_batch.redaction import redact
from pano_batch.settings import Hints
from pano_batch.sources.folders import footage_among, local_files
from pano_batch.sources.identity import (
    VIDEO_ID,
    Cells,
    Source,
    file_source,
    is_web_address,
    split_time,
    watch_url,
    web_source,
    with_span,
)
from pano_batch.sources.lists import LIST_SUFFIXES, Entry, read_list
from pano_batch.store.folder import OBJECT_STORES, Folder

_LARGEST_LIST_BYTES = 2 << 30
_BETWEEN_VALUES = "; "
_NO_SOURCE = "is no URL, video id, video, photo or folder"
_SEVERAL_CELLS = re.compile(r"\t|[,;\s]\s*https?://|\.(mp4|webm|mkv|mov|jpe?g|png)(,|;(?!\w+=))|v=[\w-]{11}[,;\s]")
_WORDS_NOT_ID = re.compile(r"([A-Z][a-z]+|[a-z]+([_-][a-z]+)+)(?<![cgkosw])")  # no real id ends in another small letter


def _suffix(location: str) -> str:
    return PurePosixPath(location if location.startswith("/") else urlsplit(location).path).suffix.lower()


def split_object(uri: str) -> tuple[Folder, str]:
    """The bucket, with the URI's options, and the key in it."""
    parts = urlsplit(uri)
    return Folder(parts._replace(path="").geturl()), unquote(parts.path).strip("/")


def _object_version(entry: Any) -> str | None:
    return f"{entry.size} {entry.mtime_ns // 10**9}" if entry.is_file else None


def size_in(version: str | None) -> str | None:
    return version and version.partition(" ")[0]


def _version_of_one(location: str) -> str | None:
    if location.startswith(OBJECT_STORES):
        bucket, key = split_object(location)
        return _object_version(bucket.info(key))
    with suppress(OSError):
        status = Path(location).stat()
        return f"{status.st_size} {status.st_mtime_ns}"
    return None


def pair_at(location: str) -> list[str]:
    """The locations of the first and the second file, if its name is that of one of a pair."""
    if location.startswith("/"):
        return list(pair_of(location) or ())
    parts = urlsplit(location)
    return [parts._replace(path=path).geturl() for path in pair_of(parts.path) or ()]


def version_of(location: str) -> str | None:
    """Of a local file or an object; None if it isn't there. The first of a pair changes when the second does."""
    version = _version_of_one(location)
    seconds = [one for one in pair_at(location)[1:] if version and one != location]
    return version and " ".join(filter(None, [version, *map(_version_of_one, seconds)]))


def _object_source(uri: str, entry: Any, hints: Hints) -> Source:
    parts = urlsplit(uri)
    location = parts._replace(path=quote("/" + entry.path.partition("/")[2])).geturl()
    version = version_of(location) if entry.is_file and pair_at(location) else _object_version(entry)
    return file_source(location, hints, key=f"{parts.scheme}://{entry.path}", version=version)


def _object_sources(uri: str, hints: Hints) -> Iterator[Source]:
    bucket, key = split_object(uri)
    try:
        entry = fs.FileInfo(bucket.path(key)) if "//" in key else bucket.info(key)  # pyarrow refuses such a key
    except ForbiddenError:
        if _suffix(uri) not in MEDIA_SUFFIXES:
            raise
        entry = fs.FileInfo(bucket.path(key))  # it will fail on its own, and the others go on
    if entry.is_file or _suffix(uri) in MEDIA_SUFFIXES:
        yield _object_source(uri, entry, hints)
        return
    prefix = f"{bucket.path(key)}/"
    below = {one.path.removeprefix(prefix): one for one in bucket.entries(key, recursive=True) if one.is_file}
    names = footage_among(list(below), lambda name: bucket.read(posixpath.join(key, name)))
    yield from (_object_source(uri, below[name], hints) for name in names)


def _local_source(path: Path, hints: Hints) -> Source:
    return file_source(str(path), hints, key=os.path.realpath(path), version=version_of(str(path)))


def _walk(folder: Path, hints: Hints) -> list[Source]:
    names = footage_among(local_files(folder), lambda name: (folder / name).read_bytes())
    return [_local_source(folder / name, hints) for name in names]


def _locate(text: str, base: str) -> str:
    """An absolute path or a URI. `base` is the folder that relative paths start from."""
    if text.startswith(OBJECT_STORES):
        return escape_credentials(text)
    if text.startswith("file://"):
        return unquote(urlsplit(text).path)
    if base.startswith(OBJECT_STORES) and not text.startswith("/"):
        parts = urlsplit(base)
        return parts._replace(path=posixpath.normpath(f"{parts.path}/{quote(text)}")).geturl()
    spellings = [os.path.normpath(Path(base, os.path.expanduser(one))) for one in (text, text.replace("\\", "/"))]  # noqa: PTH111
    return next((one for one in spellings if os.path.lexists(one)), spellings[0])


def _exists(text: str, base: str) -> bool:
    if not text or "://" in text:
        return False
    location = _locate(text, base)
    if not location.startswith(OBJECT_STORES):
        return os.path.lexists(location)
    bucket, key = split_object(location)
    with suppress(ForbiddenError):  # as S3 answers of any missing key, to one who may not list
        return bucket.exists(key)
    return False


def _sources(entry: Entry, base: str) -> list[Source] | None:
    """None if the text names no source at all. A media file that isn't there is a source, and will fail."""
    text, hints = entry.text, entry.hints
    if is_web_address(text):
        return None if _SEVERAL_CELLS.search(text) else [web_source(text, hints)]
    if "://" in text and not text.startswith((*OBJECT_STORES, "file://")):
        return None
    if "#t=" in text and not _exists(text, base):
        text, span = split_time(text)
        hints = with_span(hints, span)
    location = _locate(text, base)
    is_id = VIDEO_ID.fullmatch(text) and not _WORDS_NOT_ID.fullmatch(text)
    if is_id and not os.path.lexists(location):
        return [web_source(watch_url(text), hints)]
    if location.startswith(OBJECT_STORES):
        return list(_object_sources(location, hints)) or None
    if os.path.isdir(location):  # noqa: PTH112, which unlike Path's takes a name that is too long
        if found := _walk(Path(location), hints):
            return found
        raise ValueError("the folder holds no videos or photos")
    is_media = _suffix(location) in MEDIA_SUFFIXES or (
        os.path.lexists(location) and _suffix(location) not in LIST_SUFFIXES
    )
    return [_local_source(Path(location), hints)] if is_media else None


def _whole_recording(source: Source) -> Source:
    """An Insta360's two files are one source, which goes by the first."""
    if source.site or not is_surely_half(source.shown):
        return source
    first = pair_at(source.location)[0]
    if first == source.location or not _version_of_one(first):
        return source
    return (
        _local_source(Path(first), source.hints)
        if first.startswith("/")
        else next(_object_sources(first, source.hints))
    )


def _why_no_source(text: str, base: str) -> str:
    if re.search("[,;\t]", text):
        return f"{_NO_SOURCE}; a table needs a header with url, path or id, or --column"
    if "://" in text or base.startswith(OBJECT_STORES) or _exists(text, base):
        return _NO_SOURCE
    missing = f"there is no file or folder {redact(_locate(text, base))[:300]}"
    return f"is not there: {missing}" if re.search(r"[/\\]", text) else f"is no URL or video id, and {missing}"


def _resolve(entries: Iterable[Entry], base: str) -> Iterator[Source]:
    title, started = None, False
    for entry in entries:
        try:
            found = _sources(entry, base)
        except ValueError as error:
            raise UsageError(f"{entry.place}: {redact(entry.text)[:200]!r}: {error}") from None
        if found is None:
            problem = UsageError(f"{entry.place}: {redact(entry.text)[:200]!r} {_why_no_source(entry.text, base)}")
            # Words above the first source are a title. Anything that looks like a mistyped source is not.
            is_words = not re.search(r"://|\w\.[a-zA-Z]\w{1,3}\b|^/|^[\w-]*\d[\w-]*$", entry.text)
            if started or not entry.may_be_title or not is_words:
                raise title or problem
            title = title or problem
        started = started or bool(found)
        yield from (
            replace(source, cells=entry.cells) if entry.cells else source
            for source in map(_whole_recording, found or ())
        )
    if title and not started:
        raise title


def read_if_list(argument: str) -> tuple[bytes, str] | None:
    """A list's contents, and the folder that its relative paths start from."""
    if is_web_address(argument) or _suffix(location := _locate(argument, str(Path.cwd()))) not in LIST_SUFFIXES:
        return None
    if location.startswith(OBJECT_STORES):
        bucket, key = split_object(location)
        parts = urlsplit(location)
        parent = parts._replace(path=posixpath.dirname(parts.path)).geturl()
        return (bucket.read(key), parent) if bucket.info(key).is_file else None
    path = Path(location)
    try:
        if path.is_dir() or (not path.suffix and not path.exists()):
            return None
        if path.stat().st_size > _LARGEST_LIST_BYTES:
            raise UsageError(f"{argument} is over the limit of {_LARGEST_LIST_BYTES >> 30} GiB for a list")
        return path.read_bytes(), str(path.parent if path.is_file() else Path.cwd())
    except OSError as error:
        raise UsageError(f"can't read {argument}: {error.strerror}") from None


def list_or_folder(argument: str) -> str | None:
    """Its absolute path or URI, if it may be one that a later command can read again."""
    if is_web_address(argument) or _suffix(location := _locate(argument, str(Path.cwd()))) in MEDIA_SUFFIXES:
        return None
    return location if os.path.exists(os.path.realpath(location)) or location.startswith(OBJECT_STORES) else None  # noqa: PTH110


def gather(arguments: Sequence[str], *, hints: Hints = Hints(), column: str | None = None) -> list[Source]:
    """In the order given, each once."""
    sources: dict[str, Source] = {}
    for argument in arguments:
        if listed := read_if_list(argument):
            (data, base), name = listed, redact(argument).partition("?")[0]
            entries = read_list(data, name=name, column=column, defaults=hints, exists=partial(_exists, base=base))
            found = list(_resolve(entries, base))
            if not found:
                raise UsageError(f"{name} lists no sources")
        else:
            found = list(_resolve([Entry("SOURCE", argument, hints)], str(Path.cwd())))
        for source in found:
            first = sources.setdefault(source.source_id, source)
            if (first.hints, first.cells) != (source.hints, source.cells):
                cells = _joined(first.cells, source.cells)
                sources[source.source_id] = replace(first, hints=_merged(first, source), cells=cells)
    return list(sources.values())


def _joined(first: Cells, second: Cells) -> Cells:
    """A source that is listed twice keeps both values of a column."""
    headings, values = dict[str, str](), defaultdict[str, list[str]](list)
    for heading, text in (*first, *second):
        own = values[headings.setdefault(plain_name(heading), heading)]
        own += [value for value in text.split(_BETWEEN_VALUES) if value and value not in own]
    return tuple((heading, _BETWEEN_VALUES.join(texts)) for heading, texts in values.items())


def _merged(first: Source, second: Source) -> Hints:
    ours, theirs = first.hints, second.hints
    for one, other in ((ours.projection, theirs.projection), (ours.stereo, theirs.stereo)):
        if one and other and one != other:
            raise UsageError(f"{first.shown} is given twice, as {one} and as {other}")
    return replace(ours, projection=ours.projection or theirs.projection, stereo=ours.stereo or theirs.stereo)
