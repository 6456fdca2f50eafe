"""The driver's side of ingest: which source starts when, and its row when it ends."""

from collections import deque
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

from pano_batch.errors import PanoError, SourceError
from pano_batch.runtime.agenda import Agenda
from pano_batch.runtime.backend import Backend
from pano_batch.runtime.fetching import Fetching, NotTriedError
from pano_batch.runtime.lane import Lane, Tasks, Ticket
from pano_batch.runtime.plan import IngestPlan
from pano_batch.settings import Sampling
from pano_batch.sources.identity import Source, with_span
from pano_batch.stages.download import Downloaded, Listed, Rejected
from pano_batch.stages.originals import LostDownloadError, MissingFileError
from pano_batch.stages.sample import SAMPLE, SampleWork
from pano_batch.stages.survey import Surveyed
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


class Ingesting:
    def __init__(self, backend: Backend, agenda: Agenda, fetching: Fetching, plan: IngestPlan, sampling: Sampling):
        self._agenda, self._fetching, self._plan, self._sampling = agenda, fetching, plan, sampling
        self._writer, self._tally, self._limits = agenda.writer, agenda.tally, fetching.plan.limits
        self.samples = Lane(backend, Tasks(backend, SAMPLE), self._writer.stopwatch, timeout_s=self._limits.timeout_s)
        self._files: deque[Source] = deque()
        self._open_files: set[_Open] = set()
        self._ended = 0
        self._counted = len(plan.sources)  # towards --limit
        self._cpus = 1

    @property
    def left(self) -> int:
        return self._tally.sources_total - self._ended

    def feed(self, *, cpus: int, files: int) -> None:
        """Queues the downloads, and starts files until that many are under way."""
        self._cpus = cpus
        while self._agenda.to_ingest:
            source = self._agenda.to_ingest.popleft()
            if source.site:
                self._fetching.add(source, partial(self._downloaded, source))
            else:
                self._files.append(source)
        while self._files and len(self._open_files) < files:
            source = self._files.popleft()
            self._open_files.add(opened := _Open(source, {"title": PurePosixPath(source.shown).stem}))
            self._sample(opened, None)
        self.samples.feed()

    def _downloaded(self, source: Source, result: Downloaded | Listed | Rejected) -> None:
        if isinstance(result, Listed):
            self._expand(source, result.sources)
        elif isinstance(result, Rejected):
            self._reject(_Open(source), result)
        else:
            self._sample(_Open(source, result.facts), result)

    def _sample(self, opened: _Open, download: Downloaded | None) -> None:
        def progress(share: float) -> None:
            self._tally.sources_done += share - opened.share
            opened.share = share

        source_id = opened.source.source_id
        drafted = ("frames",) if self._writer.catalog[source_id].draft else ()
        clip = opened.facts.get("clip_start_s"), opened.facts.get("clip_end_s")  # if the site says that it is one
        work = SampleWork(
            source=replace(opened.source, hints=with_span(opened.source.hints, clip)),
            download=download,
            parts=StoredParts(self._writer.folder, source_id, drafted),
            sampling=self._sampling,
            limits=self._limits,
            bounds=self._plan.bounds,
            threads=min(max(self._cpus // self.left, 1), MOST_WRITERS),  # a few long videos still fill the cores
            keeps_download=self._fetching.is_for_reels,
        )
        node_id, on_end = self._fetching.node_of(source_id), partial(self._sampled, opened)
        self.samples.add(Ticket(work=work, source_id=source_id, node_id=node_id, on_progress=progress, on_end=on_end))

    def _sampled(self, opened: _Open, result: Surveyed | Rejected | SourceError) -> None:
        result = Rejected(result, "decode", {}) if isinstance(result, SourceError) else result
        source, error = opened.source, result.error if isinstance(result, Rejected) else None
        if isinstance(error, MissingFileError) and source.file_version and Path(source.location).exists():
            raise PanoError(f"a worker can't see {source.shown}: put the footage on a shared disk or an object store")
        if isinstance(error, LostDownloadError) and self._fetching.try_again(source, partial(self._downloaded, source)):
            self._close(opened)
        elif isinstance(result, Rejected):
            self._reject(opened, result)
        else:
            row = lifecycle.ingested(
                self._writer.catalog[source.source_id], opened.facts | result.facts, self._sampling
            )
            self._writer.put(row)
            self._writer.fingerprints.put(row.source_id, [{"sketches": result.fingerprint}])
            self._tally.ended += 1
            if not self._fetching.is_for_reels:
                self._fetching.used_up(source.source_id)
            if left_out := row.attempt.left_out:
                self._agenda.reporter.say(f"in part: {row.source}: {left_out}")
            self._end(opened)

    def _reject(self, opened: _Open, rejected: Rejected) -> None:
        error, facts = self._fetching.without_secrets(rejected.error, opened.source), opened.facts | rejected.facts
        row = lifecycle.not_ingested(self._writer.catalog[opened.source.source_id], error, rejected.step, facts)
        self._agenda.put_setback(row, error, quietly=isinstance(error, NotTriedError))
        self._fetching.used_up(row.source_id)
        self._end(opened)

    def _close(self, opened: _Open) -> None:
        self._open_files.discard(opened)
        self._tally.sources_done -= opened.share

    def _end(self, opened: _Open) -> None:
        self._close(opened)
        self._ended += 1
        self._tally.sources_done += 1
        self._agenda.follow_up(self._writer.catalog[opened.source.source_id])
        if not self.left:
            self._agenda.end_ingest()

    def _expand(self, playlist: Source, children: list[Source]) -> None:
        self._tally.sources_total -= 1
        self._counted -= 1
        if kept := lifecycle.withdrawn(self._writer.catalog[playlist.source_id]):
            self._writer.put(kept)
        else:
            self._writer.catalog.remove(playlist.source_id)
        fresh = self._agenda.as_known([replace(child, cells=playlist.cells) for child in children])
        fresh = fresh[: None if self._plan.limit is None else max(self._plan.limit - self._counted, 0)]
        self._counted += len(fresh)
        self._agenda.ask_for(fresh)
        self._writer.commit()
        if not self.left:
            self._agenda.end_ingest()
