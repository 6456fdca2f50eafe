"""Where a moment of a source can be watched: on the web, in its file, or in its reel."""

import csv
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote, urlsplit

import numpy as np

from pano_batch.outputs.names import place_of
from pano_batch.outputs.places import inside
from pano_batch.redaction import HIDDEN
from pano_batch.sources.gathering import size_in, version_of
from pano_batch.sources.identity import watch_url
from pano_batch.store.folder import Folder
from pano_batch.store.rows import SourceRow

_PLAYED_SUFFIXES = (".mp4", ".m4v", ".webm", ".ogv")  # a browser would download any other
_REEL_NAME = re.compile(r"(?:.*-)?([0-9a-f]{16})-reel-\d+x\d+\.mp4")
_NEAR_S = 0.5  # a frame of the reel stands for moments this close to it


def web_link(source: SourceRow) -> str | None:
    is_whole = source.source.lower().startswith(("http://", "https://")) and HIDDEN not in source.source
    return source.source.partition("#")[0] if is_whole else None


def moment_link(source: SourceRow, time_s: float) -> str | None:
    """None unless a browser is known to go to that time."""
    if not (address := web_link(source)):
        return None
    if address.startswith(watch_url("")):
        return f"{address}&t={int(time_s)}s"
    return f"{address}#t={time_s:.2f}" if urlsplit(address).path.lower().endswith(_PLAYED_SUFFIXES) else None


def _is_there(source: SourceRow) -> bool:
    """By its size alone, since a copy of the footage has other times of change."""
    return size_in(version_of(source.source)) == size_in(source.file_version)


def way_to_original(source: SourceRow, name: str, pages: Folder) -> str | None:
    """A relative URL. None if it would give away more than `name` and the folder that holds it."""
    if source.kind != "video" or not pages.is_local or not source.source.startswith("/"):
        return None
    way = PurePosixPath(posixpath.relpath(source.source, pages.root))
    names_on_the_way = [part for part in way.parts if part != ".."]
    is_beside = PurePosixPath(pages.root).is_relative_to(place_of(source.source))
    is_discreet = is_beside and len(names_on_the_way) <= len(PurePosixPath(name).parts) + 1
    return quote(str(way)) if is_discreet and _is_there(source) else None


@dataclass(frozen=True)
class ReelFile:
    name: str
    version: tuple[int, int]  # its size and time of change


class Reels:
    """Those in the dataset's own folder. Of a source's shapes, the first by name is taken, such as 16x9."""

    def __init__(self, dataset: Folder):
        self.folder = inside(dataset, "reels")
        self.by_source = {
            found[1]: ReelFile(entry.base_name, (entry.size, entry.mtime_ns))
            for entry in reversed(self.folder.entries())
            if (found := _REEL_NAME.fullmatch(entry.base_name))
        }

    def times_in(self, reel: ReelFile, times_s: Sequence[float]) -> dict[float, float]:
        """For those of the source's times that the reel shows, when it does. Without its table, it just plays."""
        with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
            rows = csv.DictReader(
                self.folder.read(reel.name.removesuffix(".mp4") + ".csv").decode("utf-8-sig").splitlines()
            )
            source_s, reel_s = np.array([(float(row["source_time_s"]), float(row["time_s"])) for row in rows]).T
            nearest = {time_s: np.abs(source_s - time_s).argmin() for time_s in times_s}
            return {time_s: reel_s[at] for time_s, at in nearest.items() if abs(source_s[at] - time_s) <= _NEAR_S}
        return {}
