"""Reading a dataset."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from pano_batch.arrays import Picture
from pano_batch.errors import DamagedError, SourceError, UsageError
from pano_batch.pictures import decode_picture
from pano_batch.settings import METHOD_VERSION
from pano_batch.sphere.views import Region
from pano_batch.store import lifecycle
from pano_batch.store.audit import note_damage
from pano_batch.store.catalog import Catalog
from pano_batch.store.folder import Folder
from pano_batch.store.layout import CHUNK_FRAMES, DRAFTS, is_ours, part_name
from pano_batch.store.manifest import FORMAT_VERSION, read_manifest
from pano_batch.store.parts import Row, read_rows
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import SCHEMAS


@dataclass(frozen=True, kw_only=True)
class Crop:
    """A region and its picture. Only a highlight has a position and a time span."""

    source_id: str
    frame_index: int
    rank: int
    time_s: float
    region: Region
    jpeg: bytes = field(repr=False)
    position: int | None = None
    start_s: float | None = None
    end_s: float | None = None

    @property
    def picture(self) -> Picture:
        """(height, width, 3) uint8 RGB, decoded at each use."""
        return decode_picture(self.jpeg)


class ReplacedError(SourceError):
    """Another command gave the source new results while they were read."""


def region_of(row: Row) -> Region:
    """A row of format 1 lacks some fields until it is migrated."""
    return Region(**{one.name: row[one.name] for one in fields(Region) if one.name in row})


def _key(row: Row) -> tuple[int, int]:
    return row["frame_index"], row["rank"]


def read_crops(source_id: str, wanted: Sequence[Row], read: Callable[..., list[Row]]) -> Iterator[Crop]:
    """Those of these rows of `summaries` or `rois`. `read` takes a table's name, and perhaps a `chunk`."""
    regions = {_key(row): row for row in read("rois")}
    for chunk, rows in groupby(sorted(wanted, key=_key), lambda row: row["frame_index"] // CHUNK_FRAMES):
        jpegs = {_key(row): row["image"] for row in read("crops", chunk=chunk)}
        for row in rows:
            if _key(row) not in jpegs or _key(row) not in regions:
                raise DamagedError(part_name("crops", source_id, chunk), "doesn't match its regions")
            region = regions[_key(row)]
            known = {name: row.get(name) for name in ("position", "start_s", "end_s")}
            yield Crop(
                source_id=source_id,
                frame_index=row["frame_index"],
                rank=row["rank"],
                time_s=region["time_s"],
                region=region_of(region),
                jpeg=jpegs[_key(row)],
                **known,
            )


def _origin(row: SourceRow) -> tuple[object, ...]:
    """What is the same for as long as a source's results are."""
    return row.summarized_with, row.file_version, row.frame_count, row.projection, row.stereo


def _shown(row: SourceRow) -> SourceRow:
    """We can read a source in the middle of its handover, so to our readers that is over."""
    return lifecycle.handed_over(row) if row.handover else row


class Dataset:
    """The dataset in a folder, or at an s3:// or gs:// URI. It can be read during a run.

    `sources` has a row for each source that it had when this was made, with the columns of that table as attributes.
    Raises `PanoError` if there is no dataset.
    """

    def __init__(self, location: str | Path = "pano-dataset"):
        self.folder = Folder(location)
        self.manifest = read_manifest(self.folder)
        self._catalog = Catalog(self.folder, self.manifest)
        self.sources: list[SourceRow] = [_shown(row) for row in self._catalog]
        self.strays = self._catalog.strays

    def narrowed(self, is_kept: Callable[[SourceRow], bool]) -> Dataset:
        """The same, with only some of its `sources`."""
        fewer = copy.copy(self)
        fewer.sources = list(filter(is_kept, self.sources))
        return fewer

    def table(self, name: str) -> Any:
        """A table, such as `rois`, as a lazy `pyarrow.dataset.Dataset`: `to_table()` reads it."""
        import pyarrow.dataset  # slow, where it brings pandas

        if name not in SCHEMAS:
            raise UsageError(f"there is no table {name!r}, only {', '.join(SCHEMAS)}")
        paths = [entry.path for entry in self.folder.entries(name) if is_ours(entry.base_name)]
        return pyarrow.dataset.FileSystemDataset.from_paths(
            paths, SCHEMAS[name], pyarrow.dataset.ParquetFileFormat(), self.folder.system
        )

    def latest(self, source: SourceRow) -> SourceRow:
        """The source's row as it is now."""
        return _shown(self._catalog.latest(source.source_id))

    def is_handing_over(self, source: SourceRow) -> bool:
        """Whether some of its files may still lie among the drafts."""
        return self._catalog[source.source_id].handover is not None

    def consistently[Read](self, source: SourceRow, read: Callable[[SourceRow], Read]) -> Read:
        """Calls `read` with the source's latest row, and again if its results were replaced meanwhile."""
        with suppress(ReplacedError):
            return read(self.latest(source))
        return read(self.latest(source))

    def read(self, source: SourceRow, table: str, *, chunk: int = 0) -> list[Row]:
        """One file of the results that this row describes. Raises `PanoError` if it is damaged, or was replaced."""
        name, handover = part_name(table, source.source_id, chunk), self._catalog[source.source_id].handover
        try:
            with suppress(DamagedError):  # it has been moved
                if handover and table in handover.tables:
                    return read_rows(self.folder, f"{DRAFTS}/{name}")
            return read_rows(self.folder, name)
        finally:
            if _origin(self.latest(source)) != _origin(source):
                raise ReplacedError("its results were replaced while they were read")

    def report_damage(self, error: DamagedError) -> None:
        """Tells the next writing command. A dataset of format 1 is left untouched."""
        if self.manifest.format_version == FORMAT_VERSION:
            note_damage(self.folder, error)

    def _row_of(self, source: SourceRow | str) -> SourceRow:
        source_id = source if isinstance(source, str) else getattr(source, "source_id", None)
        if not (isinstance(source_id, str) and self._catalog.get(source_id)):
            raise UsageError(f"{self.folder} has no such source: give one of `sources`, or its `source_id`")
        return _shown(self._catalog.latest(source_id))

    def crops(self, source: SourceRow | str) -> Iterator[Crop]:
        """Every crop that was kept of one of `sources`, or of the source with that id; by frame and then rank.

        A source that isn't summarized has none. Raises `PanoError` for an unknown id or a damaged file.
        """
        row = self._row_of(source)
        if not row.summarized_with:
            return iter(())
        kept = "summaries" if row.summarized_with.selection.crops == "highlights" else "rois"
        return self._with_pictures(row, self.read(row, kept))

    def highlights(self, source: SourceRow | str) -> list[Crop]:
        """Like `crops`, but only the source's highlights, in order of `position`."""

        def read(row: SourceRow) -> list[Crop]:
            return list(self._with_pictures(row, self.read(row, "summaries"))) if row.has_results else []

        return sorted(self.consistently(self._row_of(source), read), key=lambda crop: crop.position or 0)

    def _with_pictures(self, source: SourceRow, wanted: Sequence[Row]) -> Iterator[Crop]:
        return read_crops(source.source_id, wanted, partial(self.read, source))

    def status(self) -> dict[str, Any]:
        """Counts, reasons with an example of each, the kinds of result, and time by stage."""
        troubled = [row for row in self.sources if row.reason]
        examples = {(row.status, row.reason): row.source for row in reversed(troubled)}
        current = self.manifest.recipe and replace(self.manifest.recipe, method_version=METHOD_VERSION)
        kinds = Counter(row.summarized_with for row in self.sources if row.summarized_with)
        return {
            "dataset": str(self.folder),
            "sources": len(self.sources),
            "by_status": dict(Counter(row.status for row in self.sources).most_common()),
            "frames": sum(row.frame_count for row in self.sources if row.status in ("ingested", "summarized")),
            "reasons": [
                {"status": status, "reason": reason, "count": count, "example": examples[status, reason]}
                for (status, reason), count in Counter((row.status, row.reason) for row in troubled).most_common()
            ],
            "results": [
                {"count": count, "is_current": recipe == current, "summarized_with": recipe.to_dict()}
                for recipe, count in kinds.most_common()
            ],
            "duplicates": sum(row.duplicate_of is not None for row in self.sources),
            "still": sum(bool(row.is_still) for row in self.sources),
            "in_part": sum(row.left_out is not None for row in self.sources),
            "ingested_again": sum(row.has_drafted_frames for row in self.sources),
            **self.manifest.to_dict(),
        }
