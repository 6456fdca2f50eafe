"""The names of sources in outputs, and of output files. A file that belongs to one source has its id in its name."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from pano_batch.store.reading import Crop
from pano_batch.store.rows import SourceRow

_PLACE_DEPTH = 2  # as in /home/anna or /mnt/disk
_MOUNTED_HOME = re.compile(r".*?/(home|Users)/[^/]+(?=/)")  # as in /mnt/c/Users/anna


def place_of(path: str) -> str:
    """The home or the disk that a file is in."""
    home = posixpath.expanduser("~").rstrip("/")
    if home and path.startswith(f"{home}/"):
        return home
    if mounted := _MOUNTED_HOME.match(path):
        return mounted[0]
    return "/".join(path.split("/")[:-1][: _PLACE_DEPTH + 1]) or "/"


def shared_names(sources: Sequence[SourceRow]) -> dict[str, str]:
    """By id, what others may be told of each: a URL, or a path below the folder that those in its place share."""
    names, files_by_place = {row.source_id: row.source for row in sources}, defaultdict(list)
    for row in sources:
        if row.source.startswith("/"):
            files_by_place[place_of(row.source)].append(row)
    for files in files_by_place.values():
        common = posixpath.commonpath(list({posixpath.dirname(row.source) for row in files}))
        names |= {row.source_id: row.source.removeprefix(common).lstrip("/") for row in files}
    return names


def safe_words(text: str) -> str:
    """Safe in any file system or shell."""
    return re.sub(r"[\W_]+", "-", text).encode()[:80].decode(errors="ignore").strip("-")


def file_stem(source: SourceRow) -> str:
    """Recognisable, and distinct."""
    return f"{safe_words(source.title or '') or 'source'}-{source.source_id}"


def picture_stem(source: SourceRow, crop: Crop) -> str:
    """Its frame, its rank and, in a video, its time. It has no dot."""
    minutes, milliseconds = divmod(round(crop.time_s * 1000), 60_000)
    time = f"-at-{minutes:02d}m{milliseconds // 1000:02d}s{milliseconds % 1000:03d}"
    return f"{crop.frame_index:05d}-{crop.rank}{time if source.kind == 'video' else ''}"


def source_ids_in_name(name: str) -> set[str]:
    """A title may hold an id too, but it comes first."""
    return set(re.findall(r"\b[0-9a-f]{16}\b", name)[-1:])
