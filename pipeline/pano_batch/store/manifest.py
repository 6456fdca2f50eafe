"""`dataset.json`: the format version, and the settings and model that made the tables."""

import json
from typing import Any

from pano_batch.errors import UsageError
from pano_batch.store.folder import Folder

FORMAT_VERSION = 1
MANIFEST = "dataset.json"


def read_manifest(folder: Folder) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(folder.read(MANIFEST))
        version = int(manifest["format_version"])
    except FileNotFoundError:
        raise UsageError(
            f"there is no dataset at {folder}: run `pano-batch ingest` first, or name one with -d"
        ) from None
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{folder}/{MANIFEST} is not pano-batch's") from None
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}: upgrade"
        )
    return manifest


def write_manifest(folder: Folder, manifest: dict[str, Any]) -> None:
    folder.write(MANIFEST, json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=2).encode() + b"\n")
