"""The names of a source's flat videos, and how it is known that they are made."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from fractions import Fraction

from pano_batch.errors import StorageError
from pano_batch.outputs.names import file_stem
from pano_batch.outputs.owned import OwnedFolder, sealed_kinds
from pano_batch.settings import REEL_VERSION, Reel
from pano_batch.store.folder import Folder
from pano_batch.store.layout import LEDGER
from pano_batch.store.rows import SourceRow

_READY = f"{LEDGER}/reels/ready.json"  # an empty ledger, by which a worker knows that it sees the driver's folder
_LARGEST_DENOMINATOR = 100


def _shape(reel: Reel) -> str:
    ratio = Fraction(reel.aspect).limit_denominator(_LARGEST_DENOMINATOR)
    return f"{ratio.numerator}x{ratio.denominator}"


def reel_stem(source: SourceRow, reel: Reel, *, position: int | None = None) -> str:
    """Each kind and shape has names of its own, so they can share a folder. Only a clip has a `position`."""
    return f"{file_stem(source)}-{reel.kind if position is None else f'clip-{position:02d}'}-{_shape(reel)}"


def _ledger_kind(source: SourceRow, reel: Reel) -> str:
    """Each source has ledgers of its own, which only the worker that has it writes."""
    return f"reels/{source.source_id}/{reel.kind}-{_shape(reel)}"


def seal_of(source: SourceRow, reel: Reel, views: tuple[int, ...] | None) -> str:
    """It stands for all that decides the videos. `views` are the numbers of those that `--where` left."""
    facts: list[object] = [REEL_VERSION, source.frame_count, source.projection, source.stereo, source.file_version]
    if reel.kind == "whole" or not source.summarized_with:
        facts.append(asdict(replace(reel, seconds=Reel.seconds)))
    else:
        facts += [asdict(reel), source.summarized_with.to_dict() | {"model": None}, views]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


class ReelFolder:
    """As the driver sees it."""

    def __init__(self, folder: Folder, reel: Reel):
        self.folder, self.reel = folder, reel
        self._seals = sealed_kinds(folder, "reels")

    def has(self, source: SourceRow, views: tuple[int, ...] | None) -> bool:
        return self._seals.get(_ledger_kind(source, self.reel)) == seal_of(source, self.reel, views)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.folder.write(_READY, b"{}")
        yield
        self.folder.clear_staging()


def own_part(folder: Folder, source: SourceRow, reel: Reel) -> OwnedFolder:
    """For a worker."""
    if not folder.exists(_READY):
        raise StorageError(f"a worker can't see {folder}: it must be on a disk that all nodes share, s3:// or gs://")
    return OwnedFolder(folder, _ledger_kind(source, reel))
