"""Finding files that are missing or damaged, without reading the whole dataset.

A file is read only if there is cause: its row or a reading command has called it damaged, or it has changed since its
row was committed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from pano_batch.errors import DamagedError, StorageError
from pano_batch.store import lifecycle
from pano_batch.store.catalog import Catalog
from pano_batch.store.folder import Folder
from pano_batch.store.layout import (
    CHUNK_FRAMES,
    DAMAGE_NOTES,
    EMPTY_PART,
    PACKED_TABLES,
    PART_TABLES,
    STRAYS,
    chunk_count,
    is_stray,
    parse_part_name,
    part_name,
    part_names,
)
from pano_batch.store.parts import read_rows
from pano_batch.store.rows import SourceRow

# Listing more would hold up every resume. A larger dataset has a table listed only once that table is in doubt.
MOST_CHUNKS_LISTED = 30_000
_MOST_UNANNOUNCED = 100  # sources; reading more takes a while
_READERS = 4  # each may hold a file of frames


def note_damage(folder: Folder, error: DamagedError) -> None:
    """For reading commands, which change no row: tells the next writing command where to look."""
    with suppress(StorageError):  # the dataset may be read-only
        folder.write(f"{DAMAGE_NOTES}/{error.name}", b"", durable=False)


def _is_needed(folder: Folder, row: SourceRow, name: str) -> bool:
    """With `--crops highlights`, format 1 wrote no file for a chunk that has no highlight."""
    if not name.startswith("crops/") or not row.summarized_with or row.summarized_with.selection.crops == "all":
        return True
    highlights = read_rows(folder, part_name("summaries", row.source_id))
    return name in {part_name("crops", row.source_id, one["frame_index"] // CHUNK_FRAMES) for one in highlights}


def _first_damage(folder: Folder, row: SourceRow, suspects: set[str]) -> DamagedError | None:
    """Frames come first, since making them again makes all the rest."""
    try:
        for name in (name for table in PART_TABLES for name in part_names(row, table) if name in suspects):
            if _is_needed(folder, row, name):
                read_rows(folder, name)
    except DamagedError as error:
        return error
    return None


def _set_aside(folder: Folder, strays: Iterable[str], say: Callable[[str], None]) -> None:
    for name in strays:
        new_name = f"{STRAYS}/{name}"
        while folder.exists(new_name):
            new_name += "~"
        folder.move(name, new_name)
        say(f"{folder}/{name} is not ours, and its rows would stand twice: moved to {new_name}")


def audit(folder: Folder, catalog: Catalog, say: Callable[[str], None]) -> None:
    """Marks the rows of damaged sources, and clears those that are whole again. The caller commits."""
    reported = [name.removeprefix(f"{DAMAGE_NOTES}/") for name in folder.files(DAMAGE_NOTES)]
    suspects = reported + [row.damaged_file for row in catalog if row.damaged_file]
    is_small = sum(chunk_count(row.frame_count) for row in catalog) <= MOST_CHUNKS_LISTED
    doubted = {parse_part_name(name)[0] for name in reported}
    _set_aside(folder, catalog.strays, say)
    for table in PACKED_TABLES:
        _set_aside(
            folder, [f"{table}/{one.base_name}" for one in folder.entries(table) if is_stray(one.base_name)], say
        )
    for table in PART_TABLES:
        if is_small or table in doubted or not folder.exists(f"{table}/{EMPTY_PART}"):
            changed_ns = {f"{table}/{entry.base_name}": entry.mtime_ns for entry in folder.entries(table)}
            for row in (row for row in catalog if not row.handover):  # else its files are on the move
                committed_ns = catalog.committed_ns(row.source_id)
                names = part_names(row, table)
                suspects += [name for name in names if changed_ns.pop(name, committed_ns + 1) > committed_ns]
            _set_aside(folder, [name for name in changed_ns if is_stray(name.partition("/")[2])], say)

    by_source: dict[str, set[str]] = defaultdict(set)
    for name in suspects:
        by_source[parse_part_name(name)[1]].add(name)
    rows = [row for row in map(catalog.get, by_source) if row and not row.handover]
    if len(rows) > _MOST_UNANNOUNCED:
        say(f"Checking the files of {len(rows):,} sources, which have been changed, copied or removed")
    with ThreadPoolExecutor(_READERS) as pool:
        errors = pool.map(partial(_first_damage, folder), rows, (by_source[row.source_id] for row in rows))
        for row, error in zip(rows, errors, strict=True):
            if error:
                say(f"{row.source}: {folder}/{error}")
                row = lifecycle.damaged(row, error)
            elif row.damaged_file:
                row = lifecycle.mended(row)
            catalog.put(row)  # even if it is the same: its files are then older than its commit again
