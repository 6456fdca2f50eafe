"""What a source has left to do: the difference between its row and what a command asks for."""

from dataclasses import dataclass, replace

from pano_batch.sources.identity import Source
from pano_batch.store.rows import Recipe, SourceRow


@dataclass(frozen=True, kw_only=True)
class Wish:
    recipe: Recipe | None = None  # None if the command only ingests
    overwrite: bool = False
    redo: bool = False
    retry_failed: bool = False
    discard_frames: bool = False


def blank_row(source: Source) -> SourceRow:
    hints = source.hints
    return SourceRow(
        source_id=source.source_id,
        source=source.shown,
        clip_start_s=hints.start_s,
        clip_end_s=hints.end_s,
        file_version=source.file_version,
        given_projection=hints.projection,
        given_stereo=hints.stereo,
        alias=source.alias,
    )


def with_earlier_layout(source: Source, row: SourceRow | None) -> Source:
    """A layout that was given once holds until another is given. One that came to nothing doesn't outrank it."""
    if row is None:
        return source
    earlier, hints = row if row.attempt.status in ("skipped", "failed") else row.attempt, source.hints
    if hints.projection not in (None, earlier.given_projection):
        return source
    hints = replace(hints, projection=earlier.given_projection, stereo=hints.stereo or earlier.given_stereo)
    return replace(source, hints=hints)


def contradicts(row: SourceRow, source: Source) -> bool:
    """Whether it was ingested in another layout than is now given."""
    basis, hints = row.basis, source.hints
    projection = "partial" if hints.projection == "vr180" else hints.projection
    differs = projection not in (None, basis.projection) or hints.stereo not in (None, basis.stereo)
    return differs and basis.ingested_with is not None


def needs_new_results(row: SourceRow, wish: Wish) -> bool:
    """Whether it has results, and they are to be replaced."""
    if not (wish.recipe and row.has_results):
        return False
    are_damaged = row.damaged_file is not None and not row.has_damaged_frames
    return are_damaged or (wish.overwrite and row.summarized_with != wish.recipe)


def may_discard_frames(row: SourceRow, wish: Wish) -> bool:
    """Not while they may be needed: for new results, or because the source itself can no longer be read."""
    is_done = row.has_results and row.draft is None and not needs_new_results(row, wish)
    return wish.discard_frames and is_done and not row.frames_discarded


def lacks_frames(row: SourceRow, wish: Wish) -> bool:
    """Whether only ingesting it again can give what is asked."""
    if row.basis.has_frames or may_discard_frames(row, wish):
        return False
    return row.damaged_file is not None or needs_new_results(row, wish)


def needs_ingest(row: SourceRow, source: Source, wish: Wish) -> bool:
    attempt = row.attempt
    if wish.redo or attempt.status == "pending" or lacks_frames(row, wish):
        return True
    if source.file_version not in (None, attempt.file_version):  # a file that is gone keeps what it has
        return True
    if wish.overwrite and contradicts(row, source):
        return True
    if attempt.status == "skipped":
        return attempt.stage == "layout" and bool(source.hints.projection or source.hints.stereo)
    return attempt.status == "failed" and wish.retry_failed and not attempt.has_frames


def needs_summary(row: SourceRow, wish: Wish) -> bool:
    basis = row.basis
    if not (wish.recipe and basis.has_frames):
        return False
    is_due = basis.status == "ingested" or (basis.status == "failed" and wish.retry_failed)
    return is_due or needs_new_results(row, wish)
