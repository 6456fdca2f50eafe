"""The driver's side of reels: each settled source's file is fetched, unless it is still held, and filmed."""

from dataclasses import dataclass
from functools import partial

from pano_batch.errors import SourceError
from pano_batch.outputs.reels import ReelFolder
from pano_batch.runtime.agenda import Agenda
from pano_batch.runtime.backend import Backend
from pano_batch.runtime.fetching import Fetching, NotTriedError
from pano_batch.runtime.lane import Lane, Tasks, Ticket
from pano_batch.sources.identity import Source
from pano_batch.stages import planning
from pano_batch.stages.download import Downloaded, Listed, Rejected
from pano_batch.stages.film import FILM, Filmed, FilmWork
from pano_batch.stages.originals import LostDownloadError
from pano_batch.store.parts import StoredParts
from pano_batch.store.rows import SourceRow


@dataclass(eq=False)
class _Open:
    row: SourceRow
    source: Source
    share: float = 0  # done


class Filming:
    def __init__(self, backend: Backend, agenda: Agenda, fetching: Fetching, output: ReelFolder):
        self._agenda, self._fetching, self._output = agenda, fetching, output
        self._writer, self._tally = agenda.writer, agenda.tally
        timeout_s = fetching.plan.limits.timeout_s
        self._films = Lane(backend, Tasks(backend, FILM), self._writer.stopwatch, timeout_s=timeout_s)
        self._open_count = 0

    @property
    def is_busy(self) -> bool:
        return bool(
            self._agenda.to_film or self._agenda.not_to_film or self._open_count or self._fetching.is_discarding
        )

    def feed(self, *, most_calls: int) -> None:
        to_film = self._agenda.to_film
        while self._agenda.not_to_film:
            self._fetching.discard(self._agenda.not_to_film.pop())
        # New results can be read once their handover is over.
        while to_film and self._films.waiting < most_calls and not self._writer.catalog[to_film[0][0]].handover:
            source_id, named = to_film.popleft()
            self._open(self._writer.catalog[source_id], named)
        self._films.feed(most_calls=most_calls)

    def _open(self, row: SourceRow, named: Source | None) -> None:
        self._open_count += 1
        opened = _Open(row, planning.source_of(row, named, dataset=self._writer.folder))
        if problem := planning.why_out_of_reach(opened.source):
            self._end(opened, problem)
        elif opened.source.site and not self._fetching.held(row.source_id):
            self._fetching.add(opened.source, partial(self._fetched, opened))
        else:
            self._film(opened)

    def _fetched(self, opened: _Open, result: Downloaded | Listed | Rejected) -> None:
        if isinstance(result, Downloaded):
            self._film(opened)
        elif isinstance(result, Rejected):
            self._end(opened, result.error)
        else:
            self._end(opened, SourceError("its address now lists other videos: name it to `pano-batch run --reel`"))

    def _film(self, opened: _Open) -> None:
        def progress(share: float) -> None:
            self._tally.films_done += share - opened.share
            opened.share = share

        source_id = opened.row.source_id
        work = FilmWork(
            row=opened.row,
            source=opened.source,
            download=self._fetching.held(source_id),
            parts=StoredParts(self._writer.folder, source_id),
            reel=self._output.reel,
            folder=self._output.folder,
            limits=self._fetching.plan.limits,
            views=self._agenda.views_of(source_id),
        )
        node_id, on_end = self._fetching.node_of(source_id), partial(self._filmed, opened)
        self._films.add(Ticket(work=work, source_id=source_id, node_id=node_id, on_progress=progress, on_end=on_end))

    def _filmed(self, opened: _Open, result: Filmed | SourceError) -> None:
        is_lost = isinstance(result, LostDownloadError)
        if not (is_lost and self._fetching.try_again(opened.source, partial(self._fetched, opened))):
            self._end(opened, result)

    def _end(self, opened: _Open, result: Filmed | SourceError) -> None:
        self._open_count -= 1
        self._tally.films_done += 1 - opened.share
        self._tally.ended += 1
        if isinstance(result, SourceError):
            self._fetching.discard(opened.row.source_id)  # a worker that crashed has left it
            error = self._fetching.without_secrets(result, opened.source)
            self._agenda.report(opened.row, "no reel", error, quietly=isinstance(error, NotTriedError))
            self._tally.setbacks += error.status != "skipped"
            return
        self._fetching.used_up(opened.row.source_id)
        self._tally.videos_made += result.count
        if result.left_out:
            self._agenda.reporter.say(f"reel in part: {opened.row.source}: {result.left_out}")
