"""Which files below a folder are footage. The same rules hold on a disk and in an object store."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pano_batch.errors import UsageError
from pano_batch.media.suffixes import MEDIA_SUFFIXES
from pano_batch.store.folder import WORKSHOP
from pano_batch.store.layout import LEDGER, MANIFEST, SOURCES_BACKUP
from pano_batch.store.schemas import SCHEMAS

_PROXY_CLIP = re.compile(r"(?i)LRV_\d{8}_.*")  # Insta360's small copies have the real suffix
_SYSTEM_FOLDERS = ("@eaDir", "#recycle", "#snapshot", "@Recycle", "$RECYCLE.BIN", "__MACOSX", WORKSHOP)
# Outputs of release 0.1 have no ledger. They are known by these names, from a folder that has the file beside them.
_UNLISTED_OUTPUTS = {
    MANIFEST: r"report/.*|export/(highlights|crops)-(jpeg|sheets)/.*",
    "index.html": r"sources/[0-9a-f]{16}-[0-9a-f]{8}\.jpg",
    "metadata.csv": r"[\w-]+-[0-9a-f]{16}/\d{5,}-\d+\.jpg",
}


def _is_passed_over(folder_name: str) -> bool:
    return (folder_name.startswith(".") and folder_name != ".") or folder_name in _SYSTEM_FOLDERS


def _may_be_footage(name: str) -> bool:
    *folders, base_name = name.split("/")
    is_media = posixpath.splitext(base_name)[1].lower() in MEDIA_SUFFIXES
    return is_media and not (
        base_name[0] == "." or _PROXY_CLIP.fullmatch(base_name) or any(map(_is_passed_over, folders))
    )


def _in_ledgers(names: Iterable[str], read: Callable[[str], bytes]) -> Iterator[str]:
    for name in names:
        folder, is_ledger, _ = f"/{name}".partition(f"/{LEDGER}/")
        if is_ledger:
            with suppress(FileNotFoundError, ValueError):
                yield from (f"{folder}/{entered}"[1:] for entered in json.loads(read(name)))


def footage_among(names: Sequence[str], read: Callable[[str], bytes]) -> list[str]:
    """Takes the names of all files below a folder. Reports and exports are pictures too, but no footage."""
    present, ours = set(names), set(_in_ledgers(names, read))

    def is_unlisted_output(name: str) -> bool:
        return any(
            (found := re.fullmatch(f"(.*/|)(?:{pattern})", name)) and found[1] + mark in present
            for mark, pattern in _UNLISTED_OUTPUTS.items()
        )

    return [name for name in names if _may_be_footage(name) and name not in ours and not is_unlisted_output(name)]


def local_files(folder: Path) -> list[str]:
    """Their names from there. Links are followed, but each folder is entered once."""

    def refuse(error: OSError) -> None:
        raise UsageError(f"can't list {error.filename}: {error.strerror}")

    visited, found = set(), []
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        tables = (*SCHEMAS, SOURCES_BACKUP) if MANIFEST in names and SOURCES_BACKUP in folders else ()
        folders[:] = sorted(name for name in folders if name == LEDGER or not (_is_passed_over(name) or name in tables))
        prefix = Path(parent).relative_to(folder).as_posix()
        found += [f"{prefix}/{name}".removeprefix("./") for name in sorted(names)]
    return found
