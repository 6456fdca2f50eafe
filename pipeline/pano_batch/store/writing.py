"""Opening a dataset to write to it, so that results of different settings never mix."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pano_batch.errors import StorageError, UsageError
from pano_batch.saliency.models import ModelChoice
from pano_batch.settings import OPTION_NAMES, Sampling, Selection
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.catalog import Catalog, SourceRow
from pano_batch.store.folder import Folder
from pano_batch.store.lease import lease
from pano_batch.store.manifest import MANIFEST, read_manifest, write_manifest
from pano_batch.store.parts import RESULT_TABLES, chunk_count, delete_parts, part_name
from pano_batch.store.schemas import SCHEMAS, to_parquet

_EMPTY = "empty.parquet"  # so that a table with no rows still opens, with its columns


@dataclass(frozen=True)
class Writer:
    folder: Folder
    catalog: Catalog
    manifest: dict[str, Any]
    check_lease: Callable[[], None]
    stopwatch: Stopwatch = field(default_factory=Stopwatch)  # since the last commit
    _discarding: list[str] = field(default_factory=list)

    def discard_frames(self, source_id: str) -> None:
        """Of a summarized source. They go at the next commit, once its row says that they are no longer needed."""
        self._discarding.append(source_id)

    def commit(self) -> None:
        self.check_lease()
        self.catalog.commit()
        while self._discarding:
            if row := self.catalog.get(self._discarding.pop()):
                delete_parts(self.folder, row.source_id, ["frames"], frame_count=row.frame_count)
                self.catalog.put(replace(row, frames_discarded=True))
        self.catalog.commit()
        if self.stopwatch.seconds:
            self.stopwatch.add(self.manifest.get("seconds_by_stage", {}))
            self.manifest["seconds_by_stage"] = {
                stage: round(total, 3) for stage, total in self.stopwatch.seconds.items()
            }
            self.stopwatch.seconds.clear()
            write_manifest(self.folder, self.manifest)


@contextmanager
def open_for_writing(folder: Folder, *, create: bool) -> Iterator[Writer]:
    if folder.is_local and folder.info("").is_file:
        raise UsageError(f"{folder} is a file, not a dataset's folder")
    if not create or folder.exists(MANIFEST):
        read_manifest(folder)  # refuses a newer format before anything is touched
    elif taken := [table for table in SCHEMAS if folder.exists(table)]:
        raise UsageError(f"{folder} is not a dataset, but has a `{taken[0]}` of its own: name another folder with -d")
    with lease(folder) as check_lease:
        if not folder.exists(MANIFEST):
            write_manifest(folder, {})
        for table, schema in SCHEMAS.items():
            if not folder.exists(f"{table}/{_EMPTY}"):
                folder.write(f"{table}/{_EMPTY}", to_parquet([], schema))
        writer = Writer(folder, Catalog(folder), read_manifest(folder), check_lease)
        try:
            yield writer
        except BaseException:
            with suppress(StorageError):  # keep what is done, but let the first error be the one that is told
                writer.commit()
            raise
        writer.commit()
        folder.clear_staging()


def _differences(recorded: dict[str, Any], wanted: dict[str, Any]) -> str:
    changed = [name for name in wanted if recorded.get(name) != wanted[name]]
    return ", ".join(f"{OPTION_NAMES[name]} {recorded.get(name)} (now {wanted[name]})" for name in changed)


def check_sampling(writer: Writer, sampling: Sampling) -> None:
    differences = _differences(writer.manifest.get("ingest", {}), asdict(sampling))
    if differences and any(row.frame_count for row in writer.catalog):
        raise UsageError(f"{writer.folder} was ingested with {differences}: give the same, or another dataset with -d")


def record_sampling(writer: Writer, sampling: Sampling) -> None:
    if writer.manifest.get("ingest") != asdict(sampling):
        writer.manifest["ingest"] = asdict(sampling)
        write_manifest(writer.folder, writer.manifest)


def _has_frames(folder: Folder, row: SourceRow) -> bool:
    """A discard that broke off has taken the last file first."""
    return not row.frames_discarded and folder.exists(
        part_name("frames", row.source_id, chunk_count(row.frame_count) - 1)
    )


def record_selection(
    writer: Writer, selection: Selection, model: ModelChoice, *, overwrite: bool, refetched: set[str]
) -> None:
    """`refetched` are the sources that this command can ingest again if their frames were discarded."""
    wanted = asdict(selection) | {"model_fingerprint": model.fingerprint}
    differences = _differences(writer.manifest.get("summarize", {}), wanted)
    if not differences and not overwrite:
        return
    summarized = [row for row in writer.catalog if row.status == "summarized"]
    if summarized and not overwrite:
        raise UsageError(
            f"{writer.folder} was summarized with {differences}: give the same, or --overwrite to replace those results"
        )
    frameless = {row.source_id for row in summarized if not _has_frames(writer.folder, row)}
    if lost := [row for row in summarized if row.source_id in frameless - refetched]:
        raise UsageError(
            f"the frames of {len(lost)} sources, such as {lost[0].source}, were discarded, so their results can't be "
            "made again from the dataset: give `run --overwrite` those sources too"
        )
    # Rows first and settings last: a kill between any two steps leaves nothing that claims to be done.
    for row in summarized:
        writer.catalog.put(replace(row, status="pending" if row.source_id in frameless else "ingested"))
    writer.commit()
    for table in RESULT_TABLES:
        for entry in writer.folder.entries(table):
            if entry.extension == "parquet" and entry.base_name != _EMPTY:
                writer.folder.delete(f"{table}/{entry.base_name}")
    writer.manifest["summarize"] = wanted | {"model": model.name}
    write_manifest(writer.folder, writer.manifest)
