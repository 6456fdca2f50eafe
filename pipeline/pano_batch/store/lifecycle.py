"""Every change of a source's status, as a function from its row to its next row.

One rule runs through them: what a source has stays until its replacement is whole. A new try at a source that has
frames or results is a *draft*, a row within its row. Its files lie apart, and a *handover* moves them into the tables.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from pano_batch.delimited import plain_name
from pano_batch.errors import DamagedError, SourceError
from pano_batch.settings import Sampling
from pano_batch.store.layout import DRAFTS, RESULT_TABLES
from pano_batch.store.rows import Facts, Handover, Recipe, SourceRow, Step


def queued(row: SourceRow | None, blank: SourceRow) -> SourceRow:
    """It is to be ingested. `blank` holds what is known of it without opening it."""
    if row is None:
        return blank
    blank = replace(blank, extra=row.extra)
    if not row.frame_count:
        return blank
    if row.status == "failed" or row.damaged_file:
        return replace(row, draft=blank)
    return replace(row, draft=blank, reason=None, stage=None)


def claimed(row: SourceRow, alias: str | None) -> SourceRow:
    """A command has named this source of format 1, so it is known which id it would have now."""
    return replace(row, alias=alias)


def _with_draft(row: SourceRow, **changes: Any) -> SourceRow:
    """For what holds of a source whichever try at it counts."""
    return replace(row, draft=row.draft and replace(row.draft, **changes), **changes)


def labelled(row: SourceRow, cells: Sequence[tuple[str, str]]) -> SourceRow:
    """A list has given it these columns. An empty cell takes a value away, and columns that the list lacks stay."""
    given = {plain_name(name) for name, _ in cells}
    kept = {name: text for name, text in (row.extra or {}).items() if plain_name(name) not in given}
    extra = kept | {name: text for name, text in cells if text} or None
    return row if extra == row.extra else _with_draft(row, extra=extra)


def moved(row: SourceRow, blank: SourceRow) -> SourceRow:
    """Its file has been found where `blank` says."""
    if row.draft and row.draft.file_version == row.file_version:
        row = replace(row, draft=replace(row.draft, file_version=blank.file_version))
    return _with_draft(
        replace(row, file_version=blank.file_version),
        source=blank.source,
        title=row.title and PurePosixPath(blank.source).stem,
        store_options=blank.store_options,
        alias=blank.alias,
    )


def surveyed(row: SourceRow, facts: Facts) -> SourceRow:
    """Facts that were found later than its frames fill only what is unknown."""
    unknown: dict[str, Any] = {name: value for name, value in facts.items() if getattr(row, name) is None}
    return replace(row, **unknown)


def marked(row: SourceRow, duplicate_of: str | None) -> SourceRow:
    return _with_draft(row, duplicate_of=duplicate_of)


def emptied(row: SourceRow) -> SourceRow:
    """It is to be removed. Its row stays until its files are gone, so that a kill leaves none that no row counts."""
    old_frame_count = max(row.frame_count, row.handover.old_frame_count if row.handover else 0)
    return SourceRow(
        source_id=row.source_id,
        source=row.source,
        alias=row.alias,
        reason="its removal was interrupted",
        handover=Handover(old_frame_count=old_frame_count),
    )


def withdrawn(row: SourceRow) -> SourceRow | None:
    """It turned out to be a list of other sources. Its row goes, unless it has something from when it wasn't."""
    return replace(row, draft=None) if row.draft else None


def ingested(row: SourceRow, facts: Facts, sampling: Sampling) -> SourceRow:
    new = replace(row.attempt, status="ingested", reason=None, stage=None, ingested_with=sampling, **facts)
    return replace(row, draft=new) if row.draft else new


def frames_replaced(row: SourceRow) -> SourceRow:
    """Drafted frames take over without results. That is only for a source that has none to lose."""
    assert row.has_drafted_frames
    assert not row.has_results
    return replace(
        row.basis, status="replacing", handover=Handover(tables=("frames",), old_frame_count=row.frame_count)
    )


def _set_back(row: SourceRow, attempt: SourceRow) -> SourceRow:
    """The row of a source whose new try came to nothing."""
    if row.has_results or row.has_frames:
        return replace(row, reason=f"kept as it was, since a new try failed: {attempt.reason}", stage=attempt.stage)
    return replace(row, status=attempt.status, reason=attempt.reason, stage=attempt.stage)


def not_ingested(row: SourceRow, error: SourceError, step: Step, facts: Facts) -> SourceRow:
    attempt = replace(row.attempt, status=error.status, reason=str(error), stage=step, **facts)
    if row.draft:
        return replace(_set_back(row, attempt), draft=attempt)
    # This try or a killed one may have written some frames. One that stays pending will write over them.
    return attempt if attempt.status == "pending" else replace(attempt, handover=Handover())


def drafted_tables(row: SourceRow) -> tuple[str, ...]:
    """The tables whose files lie apart while it is summarized. First results have nothing to spare."""
    if row.has_drafted_frames:
        return ("frames", *RESULT_TABLES)
    return RESULT_TABLES if row.has_results else ()


def summarized(row: SourceRow, recipe: Recipe) -> SourceRow:
    new = replace(row.basis, status="summarized", summarized_with=recipe, damaged_file=None, reason=None, stage=None)
    if new.draft and new.draft.reason:  # made from the old frames, since new ones can't be had
        new = _set_back(new, new.draft)
    if tables := drafted_tables(row):
        return replace(new, status="replacing", handover=Handover(tables=tables, old_frame_count=row.frame_count))
    return new


def not_summarized(row: SourceRow, error: SourceError) -> SourceRow:
    if isinstance(error, DamagedError):
        row = damaged(row, error)
        return row if row.status != "failed" else replace(row, handover=Handover(old_frame_count=row.frame_count))
    attempt = replace(row.basis, status="failed", reason=str(error), stage="summarize")
    if row.has_drafted_frames:
        return replace(_set_back(row, attempt), draft=attempt)
    if row.has_results:
        return _set_back(row, attempt)
    return replace(attempt, handover=Handover(old_frame_count=row.frame_count))


def frames_discarded(row: SourceRow) -> SourceRow:
    assert row.has_results
    row = mended(row) if row.has_damaged_frames else row
    return replace(row, frames_discarded=True, handover=row.handover or Handover(old_frame_count=row.frame_count))


def damaged(row: SourceRow, error: DamagedError) -> SourceRow:
    if row.draft and error.name.startswith(DRAFTS):
        attempt = replace(row.draft, status="pending", reason=str(error), ingested_with=None, frame_count=0)
        return replace(_set_back(row, attempt), draft=attempt)
    row = replace(row, damaged_file=error.name, reason=str(error), stage="summarize")
    return row if row.has_results else replace(row, status="failed")


def mended(row: SourceRow) -> SourceRow:
    """Its damaged file is whole again, or no longer needed."""
    status = "ingested" if row.status == "failed" else row.status
    return replace(row, status=status, damaged_file=None, reason=None, stage=None)


def handed_over(row: SourceRow) -> SourceRow:
    """Its files agree with it."""
    if row.status == "replacing":
        row = replace(row, status="summarized" if row.has_results else "ingested")
    return replace(row, handover=None)
