"""The driver's side of ingest: which source starts when, and its row when it ends."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath

from pano_batch.errors import PanoError, SourceError, SuspectError
from pano_batch.redaction import redact
from pano_batch.runtime.agenda import Agenda
from pano_batch.runtime.backend import Backend
from pano_batch.runtime.lane import Lane, Tasks, Ticket
from pano_batch.runtime.plan import IngestPlan
from pano_batch.scratch import owner_of
from pano_batch.settings import Sampling
from pano_batch.sources.failures import DownloadError
from pano_batch.sources.identity import Source
from pano_batch.sources.pacing import Pacer
from pano_batch.stages.download import DOWNLOAD, Downloaded, DownloadWork, Listed, Rejected
from pano_batch.stages.sample import SAMPLE, LostDownloadError, MissingFileError, Sampled, SampleWork
from pano_batch.store import lifecycle
from pano_batch.store.layout import MOST_WRITERS
from pano_batch.store.parts import StoredParts
from pano_batch.store.rows import Facts


@dataclass(eq=False)
class _Open:
    """A source that is under way."""

    source: Source
    facts: Facts = field(default_factory=Facts)
    share: float = 0  # done
    node_id: str | None = None  # of its download


class Ingesting:
    def __init__(self, backend: Backend, agenda: Agenda, plan: IngestPlan, sampling: Sampling):
        self._backend, self._agenda, self._plan, self._sampling = backend, agenda, plan, sampling
        self._writer, self._tally = agenda.writer, agenda.tally
        watch, timeout_s = self._writer.stopwatch, plan.limits.timeout_s
        self._downloads = Lane(backend, Tasks(backend, DOWNLOAD), watch, timeout_s=timeout_s)
        self.samples = Lane(backend, Tasks(backend, SAMPLE), watch, timeout_s=timeout_s)
        self._files: deque[Source] = deque()
        self._pacer = Pacer(plan.pace)
        self._open: set[_Open] = set()
        self._ended = 0
        self._counted = len(plan.sources)  # towards --limit
        self._cpus = 1

    @property
    def left(self) -> int:
        return self._tally.sources_total - self._ended

    def feed(self, *, cpus: int, files: int, downloads: int) -> None:
        """Starts sources until that many of each kind are under way."""
        self._cpus = cpus
        while self._agenda.to_ingest:
            source = self._agenda.to_ingest.popleft()
            (self._pacer.add if source.site else self._files.append)(source)
        for reason, sources in self._pacer.given_up():
            self._agenda.reporter.say(f"{len(sources)} more from {sources[0].site} stay pending: {reason}")
            for source in sources:
                self._reject(_Open(source), Rejected(DownloadError(reason, "later"), "download", {}), quietly=True)
        from_sites = sum(one.source.site is not None for one in self._open)
        while self._files and len(self._open) - from_sites < files:
            source = self._files.popleft()
            self._sample(_Open(source, {"title": PurePosixPath(source.shown).stem}), None)
        while from_sites < downloads and (due := self._pacer.take(self._backend.now_s())):
            from_sites += 1
            self._download(_Open(due))
        self._downloads.feed()
        self.samples.feed()

    def _download(self, opened: _Open) -> None:
        def started(node_id: str) -> None:
            opened.node_id = node_id

        self._open.add(opened)
        plan, source, owner = self._plan, opened.source, owner_of(self._writer.folder.location)
        work = DownloadWork(source=source, sampling=self._sampling, limits=plan.limits, access=plan.access, owner=owner)
        on_end = partial(self._downloaded, opened)
        self._downloads.add(Ticket(work=work, source_id=source.source_id, on_start=started, on_end=on_end))

    def _downloaded(self, opened: _Open, result: Downloaded | Listed | Rejected | SourceError) -> None:
        """The site's slot is free from here on, however long decoding takes."""
        result = Rejected(result, "download", {}) if isinstance(result, SourceError) else result
        refusal = result.error if isinstance(result, Rejected) and isinstance(result.error, DownloadError) else None
        trouble, reason = (refusal.trouble, str(refusal)) if refusal else (None, "")
        if self._pacer.finish(opened.source, self._backend.now_s(), trouble=trouble, reason=reason):
            self._close(opened)
        elif isinstance(result, Listed):
            self._expand(opened, result.sources)
        elif isinstance(result, Rejected):
            self._reject(opened, result)
        else:
            opened.facts |= result.facts
            self._sample(opened, result)

    def _sample(self, opened: _Open, download: Downloaded | None) -> None:
        def progress(share: float) -> None:
            self._tally.sources_done += share - opened.share
            opened.share = share

        self._open.add(opened)
        source_id = opened.source.source_id
        drafted = ("frames",) if self._writer.catalog[source_id].draft else ()
        work = SampleWork(
            source=opened.source,
            download=download,
            parts=StoredParts(self._writer.folder, source_id, drafted),
            sampling=self._sampling,
            limits=self._plan.limits,
            threads=min(max(self._cpus // self.left, 1), MOST_WRITERS),  # a few long videos still fill the cores
        )
        on_end = partial(self._sampled, opened)
        self.samples.add(
            Ticket(work=work, source_id=source_id, node_id=opened.node_id, on_progress=progress, on_end=on_end)
        )

    def _sampled(self, opened: _Open, result: Sampled | Rejected | SourceError) -> None:
        result = Rejected(result, "decode", {}) if isinstance(result, SourceError) else result
        source, error = opened.source, result.error if isinstance(result, Rejected) else None
        if isinstance(error, MissingFileError) and source.file_version and Path(source.location).exists():
            raise PanoError(f"a worker can't see {source.shown}: put the footage on a shared disk or an object store")
        if isinstance(error, LostDownloadError) and self._pacer.try_again(source, self._backend.now_s()):
            self._close(opened)
        elif isinstance(result, Rejected):
            self._reject(opened, result)
        else:
            row = lifecycle.ingested(
                self._writer.catalog[source.source_id], opened.facts | result.facts, self._sampling
            )
            self._writer.put(row)
            self._tally.ended += 1
            self._end(opened)

    def _reject(self, opened: _Open, rejected: Rejected, *, quietly: bool = False) -> None:
        error, facts = rejected.error, opened.facts | rejected.facts
        if isinstance(error, SuspectError):  # no one has thought about what it says
            secrets = self._plan.access.secrets_of(opened.source.location)
            error.args, error.traceback = (redact(str(error), secrets),), redact(error.traceback or "", secrets)
        row = lifecycle.not_ingested(self._writer.catalog[opened.source.source_id], error, rejected.step, facts)
        self._agenda.put_setback(row, error, quietly=quietly)
        self._end(opened)

    def _close(self, opened: _Open) -> None:
        self._open.discard(opened)
        self._tally.sources_done -= opened.share

    def _end(self, opened: _Open) -> None:
        self._close(opened)
        self._ended += 1
        self._tally.sources_done += 1
        self._agenda.follow_up(self._writer.catalog[opened.source.source_id])
        if not self.left:
            self._agenda.end_ingest()

    def _expand(self, playlist: _Open, children: list[Source]) -> None:
        self._close(playlist)
        self._tally.sources_total -= 1
        self._counted -= 1
        if kept := lifecycle.withdrawn(self._writer.catalog[playlist.source.source_id]):
            self._writer.put(kept)
        else:
            self._writer.catalog.remove(playlist.source.source_id)
        fresh = list(
            {child.source_id: child for child in children if child.source_id not in self._agenda.asked}.values()
        )
        fresh = fresh[: None if self._plan.limit is None else max(self._plan.limit - self._counted, 0)]
        self._counted += len(fresh)
        self._agenda.ask_for(fresh)
        self._writer.commit()
        if not self.left:
            self._agenda.end_ingest()
