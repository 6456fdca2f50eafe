"""`dataset.json`: the format version, the settings that new work gets, and the time by stage."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from pano_batch.errors import UsageError
from pano_batch.settings import Sampling
from pano_batch.store.folder import Folder
from pano_batch.store.layout import MANIFEST
from pano_batch.store.rows import Recipe

FORMAT_VERSION = 2
_FIRST_METHOD_VERSION = 1  # format 1 recorded none


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    sampling: Sampling | None = None
    recipe: Recipe | None = None
    seconds_by_stage: dict[str, float] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        settings = {
            "ingest": self.sampling and asdict(self.sampling),
            "summarize": self.recipe and self.recipe.to_dict(),
        }
        known = {name: value for name, value in settings.items() if value}
        return {"format_version": self.format_version, **known, "seconds_by_stage": self.seconds_by_stage}


def read_manifest(folder: Folder) -> Manifest:
    try:
        stored = folder.parse(MANIFEST, json.loads)
        if (version := int(stored["format_version"])) <= FORMAT_VERSION:
            sampling, recipe = stored.get("ingest"), stored.get("summarize")
            return Manifest(
                format_version=version,
                sampling=sampling and Sampling(**sampling),
                recipe=recipe and Recipe.from_dict({"method_version": _FIRST_METHOD_VERSION} | recipe),
                seconds_by_stage=stored.get("seconds_by_stage", {}),
            )
    except FileNotFoundError:
        raise UsageError(
            f"there is no dataset at {folder}: run `pano-batch ingest` first, or name one with -d"
        ) from None
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{folder}/{MANIFEST} is damaged, or is not pano-batch's") from None
    raise UsageError(f"{folder} has format version {version}, and this release reads up to {FORMAT_VERSION}: upgrade")


def write_manifest(folder: Folder, manifest: Manifest) -> None:
    folder.write(MANIFEST, json.dumps(manifest.to_dict(), indent=2).encode() + b"\n")
