"""Where files made from a dataset go."""

import os
import posixpath

from pano_batch.errors import UsageError
from pano_batch.store.folder import WORKSHOP, Folder
from pano_batch.store.layout import MANIFEST, SOURCES_BACKUP
from pano_batch.store.schemas import SCHEMAS


def _resolved(folder: Folder) -> str:
    return os.path.realpath(folder.root) if folder.is_local else posixpath.normpath(folder.root)


def place_output(dataset: Folder, location: str | None, default_name: str) -> Folder:
    """By default inside the dataset, but never among its tables."""
    base, mark, options = (dataset.location, "", "") if dataset.is_local else dataset.location.partition("?")
    folder = Folder(location or f"{base.rstrip('/')}/{default_name}{mark}{options}")
    barred = tuple(f"{_resolved(dataset)}/{name}/" for name in (*SCHEMAS, SOURCES_BACKUP, WORKSHOP))
    if folder.exists(MANIFEST) or f"{_resolved(folder)}/".startswith(barred):
        raise UsageError(f"--output {folder} would put files among a dataset's tables: name a folder of its own")
    return folder
