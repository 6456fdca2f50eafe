"""A dataset that is open for writing."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from pano_batch.errors import StorageError, UsageError
from pano_batch.interrupts import uninterrupted
from pano_batch.stopwatch import Stopwatch
from pano_batch.store import lifecycle
from pano_batch.store.audit import audit
from pano_batch.store.catalog import Catalog
from pano_batch.store.folder import REQUESTS_AT_ONCE, Folder
from pano_batch.store.handover import handover_steps
from pano_batch.store.layout import (
    DAMAGE_NOTES,
    DRAFTS,
    DUPLICATES_DUE,
    EMPTY_PART,
    PACKED_TABLES,
    SOURCES_BACKUP,
    part_names,
)
from pano_batch.store.lease import lease
from pano_batch.store.manifest import FORMAT_VERSION, Manifest, is_dataset, read_manifest, write_manifest
from pano_batch.store.migration import widen_rois
from pano_batch.store.packed import PackedTable, highlight_rois
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import SCHEMAS, from_parquet, to_parquet

_MOST_HANDOVERS = 256  # under way at once; each holds a future for each of its files


class Writer:
    def __init__(self, folder: Folder, check_lease: Callable[[], None], pool: ThreadPoolExecutor):
        self.folder = folder
        self.manifest = self._stored_manifest = read_manifest(folder)  # replace it, and the next commit stores it
        self.catalog = Catalog(folder, self.manifest)
        self.fingerprints = PackedTable(folder, "fingerprints", self.catalog.file_number)
        self.embeddings = PackedTable(folder, "embeddings", self.catalog.file_number)
        self.stopwatch = Stopwatch()  # since the last commit
        self._check_lease, self._pool = check_lease, pool
        self._handovers_due: dict[str, None] = {}  # source ids, in order
        self._newly_settled: list[str] = []  # whose files have come to agree with their rows since the last commit
        self._handovers: dict[str, list[Future[None]]] = {}

    def put(self, row: SourceRow) -> None:
        if row != (earlier := self.catalog.get(row.source_id)):
            self.catalog.put(row)
        if row.handover:
            self._handovers_due[row.source_id] = None
        elif row.has_results and earlier and not earlier.has_results:
            self._newly_settled.append(row.source_id)

    def commit(self) -> None:
        """Stores the rows, and then starts their handovers: no file is replaced or deleted before its row says so."""
        self._check_lease()
        with uninterrupted():
            self._end_handovers()
            self._commit_manifest()
            if self.fingerprints.has_changes and not self.folder.exists(DUPLICATES_DUE):
                self.folder.write(DUPLICATES_DUE, b"")
            self.fingerprints.commit()
            self.embeddings.commit()  # before the rows, so that no vector outlasts its crop
            self._commit_rows()
            self._start_handovers()
            # A disk takes a moment. An object store takes longer, and allows one write a second to an object.
            if self.folder.is_local and self._handovers:
                self._wait_for_handovers()
                self._end_handovers()
                self._commit_rows()

    def flush(self) -> None:
        """Commits, and sees all handovers through."""
        self.commit()
        while self._handovers or self._handovers_due:
            self.commit_when_handed_over()

    def commit_when_handed_over(self) -> None:
        self._wait_for_handovers()
        self.commit()

    def _copy_highlights(self, rows: Iterable[SourceRow]) -> None:
        """A file at a time, so that a migration holds little."""
        table = PackedTable(self.folder, "highlight_rois", self.catalog.file_number)
        for _, group in groupby(sorted(rows, key=self._file_number), self._file_number):
            these = list(group)
            for row, regions in zip(these, self._pool.map(partial(highlight_rois, self.folder), these), strict=True):
                table.put(row.source_id, regions)
            table.commit()

    def _file_number(self, row: SourceRow) -> int:
        return self.catalog.file_number(row.source_id)

    def _commit_rows(self) -> None:
        self._copy_highlights(filter(None, map(self.catalog.get, self._newly_settled)))
        self._newly_settled.clear()
        self.catalog.commit()

    def _commit_manifest(self) -> None:
        if self.stopwatch.seconds:
            self.stopwatch.add(self.manifest.seconds_by_stage)
            totals = {stage: round(total, 3) for stage, total in self.stopwatch.seconds.items()}
            self.manifest = replace(self.manifest, seconds_by_stage=totals)
            self.stopwatch.seconds.clear()
        write_manifest(self.folder, self.manifest, stored=self._stored_manifest)
        self._stored_manifest = replace(self.manifest, is_from_backup=False)

    def _start_handovers(self) -> None:
        for source_id in list(self._handovers_due)[: _MOST_HANDOVERS - len(self._handovers)]:
            steps = handover_steps(self.folder, self.catalog[source_id])
            self._handovers[source_id] = [self._pool.submit(step) for step in steps]
            del self._handovers_due[source_id]

    def _wait_for_handovers(self) -> None:
        wait([step for steps in self._handovers.values() for step in steps])

    def _end_handovers(self) -> None:
        for source_id, steps in list(self._handovers.items()):
            if all(step.done() for step in steps):
                del self._handovers[source_id]
                for step in steps:
                    step.result()  # if one failed, the row keeps its handover for the next command
                self.catalog.put(lifecycle.handed_over(self.catalog[source_id]))
                self._newly_settled.append(source_id)

    def make_whole(self, say: Callable[[str], None]) -> None:
        """Migrates the dataset, finishes what a killed command left, and marks what is damaged.

        Call it before any other change, but after whatever may refuse the command.
        """
        self.manifest = replace(self.manifest, format_version=FORMAT_VERSION)  # stored first, to keep old releases out
        self.catalog.renew()
        audit(self.folder, self.catalog, say)  # it goes by the times of commits, so it comes before the first
        if self.catalog.has_format_1:
            self._commit_manifest()
            widen_rois(self.folder, self._pool)
            self._copy_highlights(self.catalog)
        self._handovers_due |= dict.fromkeys(row.source_id for row in self.catalog if row.handover)
        self.flush()
        self.tidy()
        self._delete(self.folder.files(DAMAGE_NOTES))
        _write_empty_parts(self.folder)  # last: other readers take a table's columns from this file

    def tidy(self) -> None:
        """Deletes the drafts that no row waits for."""
        if drafts := set(self.folder.files(DRAFTS)):
            for row in (row for row in self.catalog if row.has_drafted_frames):
                drafts -= {f"{DRAFTS}/{name}" for name in part_names(row.basis, "frames")}
            self._delete(sorted(drafts))

    def _delete(self, names: list[str]) -> None:
        list(self._pool.map(self.folder.delete, names))


def _write_empty_parts(folder: Folder) -> None:
    for table, schema in SCHEMAS.items():
        with suppress(FileNotFoundError, ValueError):
            if from_parquet(folder.read(f"{table}/{EMPTY_PART}")).column_names == schema.names:
                continue
        folder.write(f"{table}/{EMPTY_PART}", to_parquet({name: [] for name in schema.names}, schema))


@contextmanager
def open_for_writing(folder: Folder, *, create: bool) -> Iterator[Writer]:
    if folder.is_local and folder.info("").is_file:
        raise UsageError(f"{folder} is a file, not a dataset's folder")
    if not create or is_dataset(folder):
        version = read_manifest(folder).format_version  # refuses a newer format before anything is touched
        if version < FORMAT_VERSION and (taken := [name for name in PACKED_TABLES if folder.exists(name)]):
            raise UsageError(f"{folder}/{taken[0]} is not ours, and a new table needs its name: rename it")
    elif taken := [name for name in (*SCHEMAS, SOURCES_BACKUP) if folder.exists(name)]:
        raise UsageError(f"{folder} is not a dataset, but has a `{taken[0]}` of its own: name another folder with -d")
    with lease(folder) as check_lease, ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        if not is_dataset(folder):
            write_manifest(folder, Manifest())
        writer = Writer(folder, check_lease, pool)
        try:
            yield writer
        except BaseException:
            with suppress(StorageError):  # keep what is done, but let the first error be the one that is told
                writer.commit()
                writer.commit_when_handed_over()
            raise
        writer.flush()
        writer.tidy()
