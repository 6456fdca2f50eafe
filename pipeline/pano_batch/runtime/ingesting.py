"""The driver's side of ingest: which source starts when, and its row when it ends."""

from collections import deque
from dataclasses import dataclass, field, replace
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
from pano_batch.sources.identity import Source, with_span
from pano_batch.sources.pacing import NOT_TRIED, Pacer
from pano_batch.stages.download import DOWNLOAD, Downloaded, DownloadWork, Listed, Rejected
from pano_batch.stages.sample import SAMPLE, LostDownloadError, MissingFileError, Sampled, SampleWork
from pano_batch.store import lifecycle
from pano_batch.store.layout import MOST_WRITERS
from pano_batch.store.parts import StoredParts
from pano_batch.store.rows import Facts

_SPARE_ROOM = 2  # times the usual number of downloads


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
        self._pages = {row.source.rpartition("#")[0] for row in self._writer.catalog if "#" in row.source}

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
            untried = Rejected(DownloadError(f"{NOT_TRIED}: {reason}", "later"), "download", {})
            for source in sources:
                self._reject(_Open(source), untried, quietly=True)
        from_sites = sum(one.source.site is not None for one in self._open)
        while self._files and len(self._open) - from_sites < files:
            source = self._files.popleft()
            self._sample(_Open(source, {"title": PurePosixPath(source.shown).stem}), None)
        # Slow sites mustn't hold up the others, so past the usual number a site may still start its first.
        while from_sites < _SPARE_ROOM * downloads and (
            due := self._pacer.take(self._backend.now_s(), idle_sites_only=from_sites >= downloads)
        ):
            from_sites += 1
            self._download(_Open(due))
        self._downloads.feed()
        self.samples.feed()

    def _download(self, opened: _Open) -> None:
        def started(node_id: str) -> None:
            opened.node_id = node_id

        self._open.add(opened)
        plan, source, owner = self._plan, opened.source, owner_of(self._writer.folder.location)
        work = DownloadWork(
            source=source,
            sampling=self._sampling,
            limits=plan.limits,
            access=plan.access,
            owner=owner,
            was_a_list=source.shown in self._pages,
        )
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
        clip = opened.facts.get("clip_start_s"), opened.facts.get("clip_end_s")  # if the site says that it is one
        work = SampleWork(
            source=replace(opened.source, hints=with_span(opened.source.hints, clip)),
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
            if left_out := row.attempt.left_out:
                self._agenda.reporter.say(f"in part: {row.source}: {left_out}")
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
        fresh = self._agenda.as_known(children)
        fresh = fresh[: None if self._plan.limit is None else max(self._plan.limit - self._counted, 0)]
        self._counted += len(fresh)
        self._agenda.ask_for(fresh)
        self._writer.commit()
        if not self.left:
            self._agenda.end_ingest()
