"""`remove`: sources leave the dataset's outputs, then its tables, and their rows go last. So it can be repeated."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pano_batch.errors import PanoError, UsageError
from pano_batch.outputs.withdrawing import withdraw
from pano_batch.redaction import redact
from pano_batch.sources.aliases import Aliases
from pano_batch.sources.gathering import gather
from pano_batch.stages.marking import mark_duplicates
from pano_batch.stages.moves import follow_moves
from pano_batch.store import lifecycle
from pano_batch.store.folder import WORKSHOP, Folder
from pano_batch.store.layout import glimpse_name, log_name
from pano_batch.store.reading import Dataset
from pano_batch.store.rows import SourceRow
from pano_batch.store.writing import Writer, open_for_writing

_LISTS = f"{WORKSHOP}/lists.json"
_MOST_LISTS = 20


@dataclass(frozen=True, kw_only=True)
class Removal:
    rows: list[SourceRow]
    left_alone: list[str]  # outputs that may still show them
    still_named_by: list[str]  # lists and folders


def _known_lists(folder: Folder) -> list[str]:
    with suppress(FileNotFoundError, ValueError):
        return list(folder.parse(_LISTS, json.loads))
    return []


def remember_lists(folder: Folder, lists: Sequence[str]) -> None:
    """The lists and folders that were lately given, so that we can say which would bring a source back."""
    known = _known_lists(folder)
    if new := [one for one in map(redact, lists) if one not in known]:
        folder.write(_LISTS, json.dumps([*known, *new][-_MOST_LISTS:]).encode())


def _ids_named_by(argument: str, writer: Writer) -> set[str]:
    found = follow_moves(Aliases(writer.catalog).as_known(gather([argument])), writer.catalog, writer.folder)
    return {source.source_id for source in found}


def _rows_named_by(argument: str, writer: Writer) -> list[SourceRow]:
    """An address stands for all its clips, and a folder for all that was in it, even if that is gone."""
    if row := writer.catalog.get(argument):
        return [row]
    if not argument.strip("/ "):  # as from a variable that isn't set; it would stand for everything
        raise UsageError("a SOURCE is empty; nothing was removed")
    addresses, source_ids = {argument.rstrip("/"), os.path.abspath(os.path.expanduser(argument))}, set()  # noqa: PTH100, PTH111
    folders = tuple(f"{one}/" for one in addresses if not one.startswith("http"))
    with suppress(UsageError):
        source_ids = _ids_named_by(argument, writer)
    rows = [
        row
        for row in writer.catalog
        if row.source_id in source_ids or row.source in addresses or row.source.startswith(folders)
    ]
    if not rows:
        raise UsageError(f"{writer.folder} has no source that {redact(argument)!r} names; nothing was removed")
    return rows


def _still_naming(rows: Sequence[SourceRow], writer: Writer) -> list[str]:
    source_ids, found = {row.source_id for row in rows}, []
    for one in _known_lists(writer.folder):
        with suppress(PanoError):  # it is gone, or needs --column
            found += [one] * bool(source_ids & _ids_named_by(one, writer))
    return found


def remove_sources(folder: Folder, arguments: Sequence[str], say: Callable[[str], None]) -> Removal:
    with open_for_writing(folder, create=False) as writer:
        rows = list({row.source_id: row for one in arguments for row in _rows_named_by(one, writer)}.values())
        writer.make_whole(say)
        still_named_by = _still_naming(rows, writer)
        left_alone = list(withdraw(Dataset(folder.location), rows, say))
        for row in rows:
            writer.fingerprints.put(row.source_id, [])
            writer.embeddings.put(row.source_id, [])
            writer.put(lifecycle.emptied(writer.catalog[row.source_id]))
            for name in (log_name(row.source_id), glimpse_name(row.source_id)):
                folder.delete(name)
        writer.flush()
        mark_duplicates(writer)
        for row in rows:
            writer.catalog.remove(row.source_id)
    return Removal(rows=rows, left_alone=left_alone, still_named_by=still_named_by)
