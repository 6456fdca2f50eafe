"""What a source has left to do: the difference between its row and what a command asks for."""

from dataclasses import dataclass, field, replace
from urllib.parse import quote, urlsplit

from pano_batch.errors import SourceError
from pano_batch.limits import Bounds
from pano_batch.redaction import HIDDEN, redact_url
from pano_batch.settings import Hints, Reel
from pano_batch.sources.identity import Source, is_web_address, web_source
from pano_batch.store.folder import OBJECT_STORES, Folder
from pano_batch.store.rows import Recipe, SourceRow

_RAW = ("raw dual fisheye", "raw GoPro")  # how release 0.1, which stitched nothing, began its reason for a skip


@dataclass(frozen=True, kw_only=True)
class Wish:
    recipe: Recipe | None = None  # None if the command only ingests
    overwrite: bool = False
    redo: bool = False
    retry_failed: bool = False
    discard_frames: bool = False
    bounds: Bounds = field(default_factory=Bounds)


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
        page_item=source.page_item,
        store_options=_store_options(source.location),
        alias=source.alias,
        extra={heading: text for heading, text in source.cells if text} or None,
    )


def _store_options(location: str) -> str | None:
    return (urlsplit(redact_url(location)).query or None) if location.startswith(OBJECT_STORES) else None


def _object_location(row: SourceRow, dataset: Folder) -> str:
    """A row has no credentials. Those in the dataset's URI serve for its own bucket, or its own store."""
    scheme, _, path = row.source.partition("://")
    own = urlsplit(dataset.location)
    credentials, at, bucket = own.netloc.rpartition("@")
    options = (own.query if path.startswith(f"{bucket}/") else None) if row.store_options is None else row.store_options
    is_same_store = own.scheme == scheme and (options or "") == own.query
    return f"{scheme}://{(credentials + at) * is_same_store}{quote(path)}{f'?{options}' if options else ''}"


def source_of(row: SourceRow, named: Source | None, *, dataset: Folder) -> Source:
    """The source as it was ingested. Where the command has `named` it, that has a fresh signature or password."""
    hints = Hints(
        projection=row.given_projection, stereo=row.given_stereo, start_s=row.clip_start_s, end_s=row.clip_end_s
    )
    if named:
        return replace(named, hints=hints)
    if is_web_address(row.source):
        address = row.source.removesuffix(f"#{row.page_item}") if row.page_item else row.source
        return replace(web_source(address, hints, page_item=row.page_item), source_id=row.source_id)
    location = _object_location(row, dataset) if row.source.startswith(OBJECT_STORES) else row.source
    return Source(row.source_id, location, row.source, hints, file_version=row.file_version)


def why_out_of_reach(source: Source) -> SourceError | None:
    if source.site and HIDDEN in source.location:
        return SourceError(
            "the dataset doesn't keep the secret part of its address: name it to `pano-batch run --reel`"
        )
    return None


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
    if attempt.stage == "bounds":
        return not wish.bounds.why_not(view_count=attempt.view_count, duration_s=attempt.duration_s)
    if attempt.status == "skipped":
        is_worth_a_try = source.hints.projection or source.hints.stereo or (attempt.reason or "").startswith(_RAW)
        return attempt.stage == "layout" and bool(is_worth_a_try)
    return attempt.status == "failed" and wish.retry_failed and not attempt.has_frames


def needs_summary(row: SourceRow, wish: Wish) -> bool:
    basis = row.basis
    if not (wish.recipe and basis.has_frames):
        return False
    is_due = basis.status == "ingested" or (basis.status == "failed" and wish.retry_failed)
    return is_due or needs_new_results(row, wish)


def why_no_reel(row: SourceRow, reel: Reel) -> str | None:
    """In words that follow a count."""
    if row.kind == "photo":
        return "photos"
    if not (row.has_results or (reel.kind == "whole" and row.ingested_with)):
        return "not summarized" if row.status == "ingested" else row.status
    return None
