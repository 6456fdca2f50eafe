"""The driver's side of ingest: which source starts when, and its row when it ends."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from pano_batch.errors import PanoError, SourceError
from pano_batch.runtime.plan import IngestPlan
from pano_batch.runtime.progress import Reporter, Tally
from pano_batch.runtime.tasks import COMPUTE_CPUS, DOWNLOAD_CPUS, Task, Tasks
from pano_batch.sources.identity import Source
from pano_batch.sources.pacing import Pacer
from pano_batch.stages.messages import NO_SUCH_FILE, Ingested, IngestOrder
from pano_batch.stages.planning import register
from pano_batch.store.catalog import SourceRow
from pano_batch.store.parts import MOST_WRITERS, delete_parts
from pano_batch.store.writing import Writer


class Ingesting:
    def __init__(
        self,
        plan: IngestPlan,
        writer: Writer,
        tasks: Tasks,
        tally: Tally,
        reporter: Reporter,
        hand_on: Callable[[SourceRow], None],
    ):
        self._plan, self._writer, self._tasks, self._tally, self._reporter = plan, writer, tasks, tally, reporter
        self._hand_on = hand_on
        self._order = IngestOrder(folder=writer.folder, sampling=plan.sampling, limits=plan.limits, access=plan.access)
        self._known = {source.source_id for source in plan.sources}
        self._counted = len(self._known)  # towards --limit
        self._files: deque[Source] = deque()
        self._pacer = Pacer(plan.pace)
        self._shares: dict[str, float] = {}  # done, of each source under way
        self._downloading = 0

    @property
    def left(self) -> int:
        return self._tally.sources_total - round(self._tally.sources_done - sum(self._shares.values()))

    def add(self, sources: Iterable[Source]) -> None:
        for source in sources:
            (self._pacer.add if source.site else self._files.append)(source)
            self._tally.sources_total += 1

    def feed(self, *, cpus: int, files: int, downloads: int) -> None:
        """Starts sources until that many of each kind are under way."""
        for reason, sources in self._pacer.given_up():
            self._reporter.say(f"{len(sources)} more from {sources[0].site} stay pending: {reason}")
            for source in sources:
                self._settle(source, replace(self._row(source), reason=reason, stage="download"), quietly=True)
        while self._files and len(self._shares) - self._downloading < files:
            self._start(self._files.popleft(), cpus)
        while self._downloading < downloads and (due := self._pacer.take(time.monotonic())):
            self._downloading += 1
            self._start(due, cpus)

    def _row(self, source: Source) -> SourceRow:
        row = self._writer.catalog.get(source.source_id)
        assert row is not None
        return row

    def _start(self, source: Source, cpus: int) -> None:
        def progress(share: float) -> None:
            self._tally.sources_done += share - self._shares[source.source_id]
            self._shares[source.source_id] = share

        def fail(error: SourceError) -> None:
            row = replace(self._row(source), status=error.status, reason=str(error), stage="decode")
            self._finish(source, Ingested(row=row))

        self._shares[source.source_id] = 0
        threads = min(max(cpus // self.left, 1), MOST_WRITERS)  # a few long videos still fill the cores
        task = Task(
            stage="ingest.ingest_source",
            arguments=(self._order, source, self._row(source), threads),
            cpus=DOWNLOAD_CPUS if source.site else COMPUTE_CPUS,
            timeout_s=self._plan.limits.timeout_s,
            on_result=lambda result: self._finish(source, result),
            on_failure=fail,
            on_progress=progress,
        )
        self._tasks.submit(task)

    def _finish(self, source: Source, result: Ingested) -> None:
        self._tally.sources_done -= self._shares.pop(source.source_id)
        self._writer.stopwatch.add(result.seconds)
        if result.row.reason == NO_SUCH_FILE and source.file_version and Path(source.location).exists():
            raise PanoError(f"a worker can't see {source.shown}: put the footage on a shared disk or an object store")
        if source.site:
            self._downloading -= 1
            if self._pacer.finish(source, time.monotonic(), trouble=result.trouble, reason=result.row.reason or ""):
                self._writer.catalog.put(replace(self._row(source), frame_count=0))
                return
        if result.children is not None:
            self._expand(source, result.children)
            return
        if result.row.stage == "decode":  # it broke off, perhaps after some frames
            delete_parts(self._writer.folder, source.source_id, ["frames"], frame_count=0)
        self._settle(source, result.row)

    def _settle(self, source: Source, row: SourceRow, *, quietly: bool = False) -> None:
        self._writer.catalog.put(row)
        self._tally.sources_done += 1
        self._tally.outcomes[row.status] += 1
        if row.status == "ingested":
            self._hand_on(row)
        elif not quietly:
            self._reporter.say(f"{row.status}: {source.shown}: {row.reason}")

    def _expand(self, playlist: Source, children: list[Source]) -> None:
        self._writer.catalog.remove(playlist.source_id)
        self._tally.sources_total -= 1
        self._counted -= 1
        fresh = list({child.source_id: child for child in children if child.source_id not in self._known}.values())
        fresh = fresh[: None if self._plan.limit is None else max(self._plan.limit - self._counted, 0)]
        self._known.update(child.source_id for child in fresh)
        self._counted += len(fresh)
        self.add([child for child in fresh if register(self._writer.catalog, child, self._plan.retry)])
        self._writer.commit()  # before any of their files is deleted
