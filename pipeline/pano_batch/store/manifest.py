"""`dataset.json`: the format version, the settings that new work gets, and the time by stage."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pano_batch.errors import UsageError
from pano_batch.settings import FIRST_METHOD_VERSION, Sampling
from pano_batch.store.folder import Folder
from pano_batch.store.layout import MANIFEST, MANIFEST_BACKUP
from pano_batch.store.rows import Recipe

FORMAT_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    sampling: Sampling | None = None
    recipe: Recipe | None = None
    seconds_by_stage: dict[str, float] = field(default_factory=dict)
    is_from_backup: bool = False

    def to_dict(self) -> dict[str, Any]:
        settings = {
            "ingest": self.sampling and asdict(self.sampling),
            "summarize": self.recipe and self.recipe.to_dict(),
        }
        known = {name: value for name, value in settings.items() if value}
        return {"format_version": self.format_version, **known, "seconds_by_stage": self.seconds_by_stage}


def _parse(data: bytes) -> Manifest:
    try:
        stored = json.loads(data)
        if (version := int(stored["format_version"])) > FORMAT_VERSION:
            return Manifest(format_version=version)  # nothing else in it can be relied on
        sampling, recipe = stored.get("ingest"), stored.get("summarize")
        return Manifest(
            format_version=version,
            sampling=sampling and Sampling(**sampling),
            recipe=recipe and Recipe.from_dict({"method_version": FIRST_METHOD_VERSION} | recipe),
            seconds_by_stage=stored.get("seconds_by_stage", {}),
        )
    except (KeyError, TypeError) as error:
        raise ValueError(error) from error


def is_dataset(folder: Folder) -> bool:
    return folder.exists(MANIFEST) or folder.exists(MANIFEST_BACKUP)


def read_manifest(folder: Folder) -> Manifest:
    for name in (MANIFEST, MANIFEST_BACKUP):
        try:
            manifest = folder.parse(name, _parse)
        except FileNotFoundError, ValueError:
            continue
        if (version := manifest.format_version) > FORMAT_VERSION:
            raise UsageError(
                f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}: upgrade"
            )
        return replace(manifest, is_from_backup=name == MANIFEST_BACKUP)
    if is_dataset(folder):
        raise UsageError(f"{folder}/{MANIFEST} is damaged, or is not pano-batch's")
    raise UsageError(f"there is no dataset at {folder}: run `pano-batch ingest` first, or name one with -d")


def _encoded(manifest: Manifest) -> bytes:
    return json.dumps(manifest.to_dict(), indent=2).encode() + b"\n"


def write_manifest(folder: Folder, manifest: Manifest, *, stored: Manifest | None = None) -> None:
    """Writes what differs from the `stored` one. The backup has no times, which change every second."""
    if not stored or stored.is_from_backup or _encoded(manifest) != _encoded(stored):
        folder.write(MANIFEST, _encoded(manifest))
    settings = _encoded(replace(manifest, seconds_by_stage={}))
    if not stored or settings != _encoded(replace(stored, seconds_by_stage={})):
        folder.write(MANIFEST_BACKUP, settings)
