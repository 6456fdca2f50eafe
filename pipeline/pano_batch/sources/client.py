"""yt-dlp, with the bounds that it lacks: on the size of a page, and on how slowly a reply may come."""

import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPResponse
from typing import Any

import yt_dlp

from pano_batch.errors import SourceError
from pano_batch.limits import Limits
from pano_batch.sources.access import Access
from pano_batch.sources.failures import DownloadError

LARGEST_PAGE_BYTES = 32 << 20  # yt-dlp holds a page in memory, several times over; YouTube's have 1 or 2 MB
SLOWEST_BYTES_A_SECOND = 2000  # at this rate a minute of 4K video takes a day
_BLOCK_BYTES = 1 << 20

# yt-dlp's Python API neither retries nor minds a missing fragment unless it is told to.
_DEFAULTS = {"retries": 3, "fragment_retries": 3, "extractor_retries": 1, "socket_timeout": 20, "noplaylist": True}
_FIXED = {
    "skip_unavailable_fragments": False,
    "fixup": "never",
    "ignoreerrors": False,
    "ignore_no_formats_error": False,
    "extract_flat": "in_playlist",
    "format": "bv*/b/all",
    "check_formats": False,
    "postprocessors": [],
}
_QUIET = {"quiet": True, "noprogress": True, "color": "never"}


@dataclass
class _Watch:
    """What happened during one download. It is also yt-dlp's logger, whose messages quote signed URLs."""

    patience_s: float
    warnings: list[str]
    fault: SourceError | None = None  # yt-dlp would retry it, or pass over it

    def warning(self, message: str) -> None:
        self.warnings.append(message)

    def debug(self, _: str) -> None: ...

    error = debug  # errors arrive as exceptions

    def stop(self, fault: SourceError) -> OSError:
        self.fault = self.fault or fault
        return OSError(str(fault))


_watch: ContextVar[_Watch | None] = ContextVar("watch", default=None)


class _PacedSocket(io.RawIOBase):
    """A socket's time-out never ends a reply that drips, and one read of yt-dlp's waits for a whole block."""

    def __init__(self, raw: Any, watch: _Watch):
        self._raw, self._watch = raw, watch
        self._waited_s, self._bytes = 0.0, -1  # the wait for the first bytes is the server's thinking time

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._watch.fault:
            raise self._watch.stop(self._watch.fault)
        began_s = time.monotonic()
        count: int = self._raw.readinto(buffer)
        self._waited_s += (time.monotonic() - began_s) * (self._bytes >= 0)
        self._bytes = max(self._bytes, 0) + count
        if self._waited_s > self._watch.patience_s:
            if self._bytes < SLOWEST_BYTES_A_SECOND * self._waited_s:
                problem = f"the server sends under {SLOWEST_BYTES_A_SECOND // 1000} kB a second: run again to retry"
                raise self._watch.stop(DownloadError(problem, "unknown"))
            self._waited_s, self._bytes = 0, 0
        return count

    def close(self) -> None:
        self._raw.close()
        super().close()


class _WatchedResponse(HTTPResponse):
    """Both of yt-dlp's HTTP libraries make their replies from this. Outside a download it changes nothing."""

    def __init__(self, *arguments: Any, **options: Any):
        super().__init__(*arguments, **options)
        if watch := _watch.get():
            self.fp = io.BufferedReader(_PacedSocket(self.fp.detach(), watch))

    def begin(self) -> None:
        super().begin()
        if _watch.get() and self.getheader("Location") and self.status // 100 == 3:
            # Both would read a redirect's body to its end, however long, only to drop it.
            self.length, self.chunked, self.will_close = 0, False, True


class _Client(yt_dlp.YoutubeDL):  # type: ignore[misc]
    def __init__(self, options: dict[str, Any], watch: _Watch, limits: Limits):
        self._watch, self._limits = watch, limits
        super().__init__(options)

    def urlopen(self, request: Any) -> Any:
        if self._watch.fault:
            raise self._watch.fault
        try:
            return self._bounded(super().urlopen(request))
        except yt_dlp.networking.exceptions.HTTPError as error:  # extractors read these pages too
            self._bounded(error.response)
            raise

    def _bounded(self, response: Any) -> Any:
        """A file is read in blocks, and a page all at once. This counts after decompression."""
        read_block = response.read

        def read(size: int | None = None) -> Any:
            if size is not None:
                return read_block(size)
            page = bytearray()
            for block in iter(partial(read_block, _BLOCK_BYTES), b""):
                page += block
                self._limits.check_download(len(page))
                if len(page) > LARGEST_PAGE_BYTES:
                    raise SourceError(f"it is no video, but a page of over {LARGEST_PAGE_BYTES >> 20} MiB")
            return bytes(page)

        response.read = read
        return response


def _with_duplicate_formats(arguments: dict[str, Any]) -> dict[str, Any]:
    """YouTube's clients can give one format as flat and as a mesh, and yt-dlp would keep only the first."""
    youtube = arguments.get("youtube", {})
    return arguments | {"youtube": youtube | {"formats": [*youtube.get("formats", []), "duplicate"]}}


@contextmanager
def open_client(access: Access, limits: Limits, warnings: list[str]) -> Iterator[Any]:
    """A `YoutubeDL` for one source, which adds to `warnings`. A bound that is met outranks the error that follows."""

    def check_size(progress: dict[str, Any]) -> None:
        limits.check_download(max(progress.get("downloaded_bytes") or 0, progress.get("total_bytes") or 0))

    options: dict[str, Any] = _DEFAULTS | access.options | _FIXED | _QUIET
    watch = _Watch(options["socket_timeout"], warnings)
    options |= {"logger": watch, "progress_hooks": [check_size]}
    options["extractor_args"] = _with_duplicate_formats(options.get("extractor_args") or {})
    if access.cookies:
        options["cookiefile"] = io.StringIO(access.cookies)  # never on disk, where a kill would leave them
    HTTPConnection.response_class = _WatchedResponse
    token = _watch.set(watch)
    try:
        with _Client(options, watch, limits) as client:
            yield client
    finally:
        _watch.reset(token)
        if watch.fault:
            raise watch.fault from None
