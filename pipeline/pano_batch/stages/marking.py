"""Bringing `duplicate_of` up to date. The driver does it, since it needs the whole dataset at once."""

from pano_batch.store import lifecycle
from pano_batch.store.layout import DUPLICATES_DUE
from pano_batch.store.packed import read_packed
from pano_batch.store.rows import SourceRow
from pano_batch.store.writing import Writer
from pano_batch.summary.duplicates import Print, find_duplicates


def _length_s(row: SourceRow) -> float:
    return (row.clip_end_s or row.duration_s or 0) - (row.clip_start_s or 0)


def mark_duplicates(writer: Writer) -> None:
    """Does nothing unless a fingerprint has come or gone."""
    writer.commit()
    if not writer.folder.exists(DUPLICATES_DUE):
        return
    with writer.stopwatch("duplicates"):
        files = read_packed(writer.folder, "fingerprints", digest=lambda part: part.to_pylist())
        fingerprints = {one["source_id"]: one["sketches"] for file in files for one in file}
        rows = [row for row in writer.catalog if row.frame_count and fingerprints.get(row.source_id)]
        places = find_duplicates([Print(fingerprints[row.source_id], _length_s(row)) for row in rows])
    originals = {row.source_id: rows[at].source_id for row, at in zip(rows, places, strict=True) if rows[at] is not row}
    for row in [row for row in writer.catalog if row.duplicate_of != originals.get(row.source_id)]:
        writer.catalog.put(lifecycle.marked(row, originals.get(row.source_id)))
    writer.commit()
    writer.folder.delete(DUPLICATES_DUE)
