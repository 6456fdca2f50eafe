"""Reading a dataset."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from pano_batch.arrays import Picture
from pano_batch.errors import UsageError
from pano_batch.pictures import decode_picture
from pano_batch.sphere.views import Region
from pano_batch.store.catalog import Catalog, SourceRow
from pano_batch.store.folder import Folder
from pano_batch.store.manifest import MANIFEST, read_manifest
from pano_batch.store.parts import CHUNK_FRAMES, read_part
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
        return decode_picture(self.jpeg)


def region_of(row: dict[str, Any]) -> Region:
    return Region(**{name: row[name] for name in ("yaw_deg", "pitch_deg", "hfov_deg", "vfov_deg", "saliency")})


class Dataset:
    """A dataset as it was committed when this was made. It takes no lease, so it can be read during a run."""

    def __init__(self, location: str | Path = "pano-dataset"):
        self.folder = Folder(location)
        self.manifest = read_manifest(self.folder)
        self.sources: list[SourceRow] = list(Catalog(self.folder))

    def table(self, name: str) -> Any:
        """A lazy `pyarrow.dataset.Dataset`."""
        import pyarrow.dataset  # slow, where it brings pandas

        if name not in SCHEMAS:
            raise UsageError(f"there is no table {name!r}, only {', '.join(SCHEMAS)}")
        return pyarrow.dataset.dataset(self.folder.path(name), SCHEMAS[name], filesystem=self.folder.system)

    def output_folder(self, location: str | None, default_name: str) -> Folder:
        """Where files made from the dataset go: never among its tables."""
        base, mark, options = (
            (self.folder.location, "", "") if self.folder.is_local else self.folder.location.partition("?")
        )
        folder = Folder(location or f"{base.rstrip('/')}/{default_name}{mark}{options}")
        root = posixpath.normpath(folder.root) + "/"
        if folder.exists(MANIFEST) or root.startswith(tuple(f"{self.folder.path(table)}/" for table in SCHEMAS)):
            raise UsageError(f"--output {folder} would put files among a dataset's tables: name a folder of its own")
        return folder

    def crops(self, source: SourceRow) -> Iterator[Crop]:
        """Every crop of a source that was kept, by frame and rank."""
        if source.status == "summarized":
            kept = "summaries" if self.manifest["summarize"]["crops"] == "highlights" else "rois"
            yield from self._with_pictures(source, sorted(read_part(self.folder, kept, source.source_id), key=_key))

    def highlights(self, source: SourceRow) -> list[Crop]:
        if source.status != "summarized":
            return []
        found = self._with_pictures(source, sorted(read_part(self.folder, "summaries", source.source_id), key=_key))
        return sorted(found, key=lambda crop: crop.position or 0)

    def _with_pictures(self, source: SourceRow, wanted: Sequence[dict[str, Any]]) -> Iterator[Crop]:
        regions = {_key(row): row for row in read_part(self.folder, "rois", source.source_id)}
        for chunk, rows in groupby(wanted, lambda row: row["frame_index"] // CHUNK_FRAMES):
            jpegs = {_key(row): row["image"] for row in read_part(self.folder, "crops", source.source_id, chunk=chunk)}
            for row in rows:
                region = regions[_key(row)]
                known = {name: row.get(name) for name in ("position", "start_s", "end_s")}
                yield Crop(
                    source_id=source.source_id,
                    frame_index=row["frame_index"],
                    rank=row["rank"],
                    time_s=region["time_s"],
                    region=region_of(region),
                    jpeg=jpegs[_key(row)],
                    **known,
                )

    def status(self) -> dict[str, Any]:
        """Counts, reasons with an example of each, and time by stage."""
        troubled = [row for row in self.sources if row.reason]
        examples = {(row.status, row.reason): row.source for row in reversed(troubled)}
        return {
            "dataset": str(self.folder),
            "sources": len(self.sources),
            "by_status": dict(Counter(row.status for row in self.sources).most_common()),
            "frames": sum(row.frame_count for row in self.sources if row.status in ("ingested", "summarized")),
            "reasons": [
                {"status": status, "reason": reason, "count": count, "example": examples[status, reason]}
                for (status, reason), count in Counter((row.status, row.reason) for row in troubled).most_common()
            ],
            "seconds_by_stage": {},
            **self.manifest,
        }


def _key(row: dict[str, Any]) -> tuple[int, int]:
    return row["frame_index"], row["rank"]
