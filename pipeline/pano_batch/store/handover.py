"""Making a source's files agree with its committed row. Every step can be repeated, so a kill costs nothing."""

from collections.abc import Callable, Iterator
from functools import partial

from pano_batch.store.folder import Folder
from pano_batch.store.layout import DRAFTS, MOST_WRITERS, PART_TABLES, part_count, part_name, part_names
from pano_batch.store.rows import SourceRow


def delete_frames_from(folder: Folder, source_id: str, first_chunk: int) -> None:
    """Those of an ingest that broke off, which no row counts. They lie in order, but for gaps among the last few."""
    end = probe = first_chunk
    while probe < end + MOST_WRITERS:
        probe += 1
        end = probe if folder.exists(part_name("frames", source_id, probe - 1)) else end
    for chunk in reversed(range(first_chunk, end)):
        folder.delete(part_name("frames", source_id, chunk))


def handover_steps(folder: Folder, row: SourceRow) -> Iterator[Callable[[], None]]:
    """They may run in any order, or at once."""
    assert row.handover is not None
    for table in PART_TABLES:
        wanted = part_names(row, table)
        if table in row.handover.tables:
            yield from (partial(folder.move, f"{DRAFTS}/{name}", name) for name in wanted)
            for chunk in range(len(wanted), part_count(table, row.frame_count)):  # frames that are discarded at once
                yield partial(folder.delete, f"{DRAFTS}/{part_name(table, row.source_id, chunk)}")
        for chunk in range(len(wanted), part_count(table, row.handover.old_frame_count)):
            yield partial(folder.delete, part_name(table, row.source_id, chunk))
    if not row.frame_count:
        yield partial(delete_frames_from, folder, row.source_id, 0)
