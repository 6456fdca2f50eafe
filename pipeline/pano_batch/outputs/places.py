"""Where files made from a dataset go."""

import os
import posixpath
from urllib.parse import quote

from pano_batch.errors import UsageError
from pano_batch.store.folder import WORKSHOP, Folder
from pano_batch.store.layout import MANIFEST, SOURCES_BACKUP
from pano_batch.store.schemas import SCHEMAS

RESERVED = (*SCHEMAS, SOURCES_BACKUP, WORKSHOP)


def inside(dataset: Folder, name: str) -> Folder:
    base, mark, options = (dataset.location, "", "") if dataset.is_local else dataset.location.partition("?")
    return Folder(f"{base.rstrip('/')}/{name if dataset.is_local else quote(name)}{mark}{options}")


def _resolved(folder: Folder) -> str:
    return os.path.realpath(folder.root) if folder.is_local else posixpath.normpath(folder.root)


def place_output(dataset: Folder, location: str | None, default_name: str) -> Folder:
    """By default inside the dataset, but never among its tables."""
    folder = Folder(location) if location else inside(dataset, default_name)
    barred = tuple(f"{_resolved(dataset)}/{name}/" for name in RESERVED)
    if folder.exists(MANIFEST) or f"{_resolved(folder)}/".startswith(barred):
        raise UsageError(f"--output {folder} would put files among a dataset's tables: name a folder of its own")
    return folder
