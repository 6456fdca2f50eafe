"""A file keeps its row when it is moved or renamed.

A file's id comes from the path at which it was first seen. Once it has moved, its row's `alias` is the id of its
present path. If it is still at its old path too, the other file is a copy, and gets a row of its own.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from pano_batch.errors import StorageError
from pano_batch.settings import Hints
from pano_batch.sources.content import content_key
from pano_batch.sources.gathering import size_in, version_of
from pano_batch.sources.identity import Source, is_web_address, source_id_of
from pano_batch.stages.planning import source_of
from pano_batch.store.catalog import Catalog
from pano_batch.store.folder import Folder
from pano_batch.store.rows import SourceRow

_UNCOMPRESSED = (".tif", ".tiff", ".bmp", ".ppm", ".exr", ".hdr")  # their sizes say nothing of what they show


def _key_of(location: str) -> str | None:
    with suppress(OSError, StorageError):
        return content_key(location)
    return None


def _has_left(row: SourceRow, dataset: Folder) -> bool:
    """Whether its file is no longer where the row says."""
    location = source_of(row, None, dataset=dataset).location
    with suppress(StorageError):  # a store that doesn't answer may well have it still
        version = version_of(location)
        if version and version != row.file_version and row.content_key:  # it may only have been touched
            return _key_of(location) != row.content_key
        return version != row.file_version
    return False


def _row_that_left(source: Source, rows: Sequence[SourceRow]) -> SourceRow | None:
    """Takes rows of that size whose files have gone. One with no content key goes by its file's time or name."""
    key, name = _key_of(source.location), PurePosixPath(source.shown)

    def signs(row: SourceRow) -> tuple[bool, bool, bool]:
        has_name = PurePosixPath(row.source).name == name.name
        return bool(key and row.content_key == key), row.file_version == source.file_version, has_name

    def fits(row: SourceRow) -> bool:
        has_key, has_time, has_name = signs(row)
        return has_key if row.content_key else has_time or (has_name and name.suffix.lower() not in _UNCOMPRESSED)

    return max(filter(fits, rows), key=signs, default=None)


def follow_moves(sources: Sequence[Source], catalog: Catalog, dataset: Folder) -> list[Source]:
    """Gives each file the id of its row, or else one that no row has."""
    if all(source.site for source in sources):
        return list(sources)
    by_path: dict[str, list[SourceRow]] = defaultdict(list)
    by_size: dict[tuple[object, ...], list[SourceRow]] = defaultdict(list)
    for row in (row for row in catalog if not is_web_address(row.source)):
        by_path[row.alias or row.source_id].append(row)
        by_size[size_in(row.file_version), row.clip_start_s or None, row.clip_end_s].append(row)

    ids: dict[str, str] = {}  # of rows, by those of the paths
    files = [source for source in sources if not source.site]
    for source in files:
        unchanged = [row for row in by_path[source.source_id] if source.file_version in (None, row.file_version)]
        if unchanged:
            ids[source.source_id] = unchanged[0].source_id
    taken, gone = set(ids.values()), dict[tuple[object, ...], list[SourceRow]]()
    for source in (source for source in files if source.file_version and source.source_id not in ids):
        size = (size_in(source.file_version), source.hints.start_s or None, source.hints.end_s)
        if size[0] == "0" and by_path[source.source_id]:  # its own file has been emptied, and empty files are all alike
            continue
        if size not in gone:
            gone[size] = [row for row in by_size[size] if row.source_id not in taken and _has_left(row, dataset)]
        if gone[size] and (left := _row_that_left(source, gone[size])):
            gone[size].remove(left)
            taken.add(ids.setdefault(source.source_id, left.source_id))

    def known(source: Source) -> Source:
        if not source.file_version and source.source_id not in ids:  # perhaps the old path of one that has moved
            return source
        changed = (row.source_id for row in by_path[source.source_id] if row.source_id not in taken)
        source_id = ids.get(source.source_id) or next(changed, None)
        if not source_id:
            source_id = source.source_id
            while catalog.get(source_id):  # that row's file has moved away, and this is another in its place
                source_id = source_id_of(source_id, Hints())
        return source if source_id == source.source_id else replace(source, source_id=source_id, alias=source.source_id)

    named = [source if source.site else known(source) for source in sources]
    found = {source.source_id for source in named if source.file_version}
    return [source for source in named if source.file_version or source.source_id not in found]


def has_moved(row: SourceRow, source: Source) -> bool:
    return source.file_version is not None and row.alias != source.alias
