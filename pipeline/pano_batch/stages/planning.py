"""What a command has left to do."""

from dataclasses import dataclass, replace

from pano_batch.sources.identity import Source
from pano_batch.store.catalog import Catalog, SourceRow


@dataclass(frozen=True, kw_only=True)
class Retry:
    failed: bool = False
    everything: bool = False


def _needs_ingest(row: SourceRow, source: Source, retry: Retry) -> bool:
    if retry.everything or row.status == "pending":
        return True
    if source.file_version not in (None, row.file_version):  # a file that is gone keeps its results
        return True
    if row.status == "skipped":
        return row.stage == "layout" and bool(source.hints.projection or source.hints.stereo)
    return row.status == "failed" and retry.failed and row.stage != "summarize"


def register(catalog: Catalog, source: Source, retry: Retry) -> bool:
    """Gives the source a pending row if it is to be ingested, and returns whether it is."""
    row = catalog.get(source.source_id)
    if row and not _needs_ingest(row, source, retry):
        return False
    pending = SourceRow(
        source_id=source.source_id,
        source=source.shown,
        clip_start_s=source.hints.start_s,
        clip_end_s=source.hints.end_s,
        file_version=source.file_version,
        frame_count=row.frame_count if row else 0,  # until the files of those frames are deleted
    )
    if pending != row:
        catalog.put(pending)
    return True


def contradicts(catalog: Catalog, source: Source) -> bool:
    """Whether the source was ingested in another layout than is now given."""
    row, hints = catalog.get(source.source_id), source.hints
    if row is None or row.status not in ("ingested", "summarized"):
        return False
    projection = "partial" if hints.projection == "vr180" else hints.projection
    return projection not in (None, row.projection) or hints.stereo not in (None, row.stereo)


def unsummarized(catalog: Catalog, retry: Retry) -> list[SourceRow]:
    if retry.failed:
        for row in [row for row in catalog if row.status == "failed" and row.stage == "summarize"]:
            catalog.put(replace(row, status="ingested", reason=None, stage=None))
    return [row for row in catalog if row.status == "ingested"]
