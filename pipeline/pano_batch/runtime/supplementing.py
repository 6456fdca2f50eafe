"""The driver's side of what is made from a source's stored files alone: missing facts, and vectors for search."""

from functools import partial

from pano_batch.errors import DamagedError, SourceError
from pano_batch.limits import Resources
from pano_batch.runtime.actors import ActorPool
from pano_batch.runtime.agenda import Agenda
from pano_batch.runtime.backend import Backend, Machines
from pano_batch.runtime.lane import Lane, Tasks, Ticket
from pano_batch.stages.embed import EMBED
from pano_batch.stages.survey import SURVEY, Surveyed, SurveyWork
from pano_batch.store import lifecycle
from pano_batch.store.audit import note_damage
from pano_batch.store.parts import Row, StoredParts

_SOURCES_AHEAD = 64  # for each task in the window: enough for full batches


def _report(agenda: Agenda, source_id: str, outcome: str, error: SourceError) -> None:
    if isinstance(error, DamagedError):
        note_damage(agenda.writer.folder, error)
    agenda.report(agenda.writer.catalog[source_id], outcome, error, quietly=False)
    agenda.tally.setbacks += 1


class Surveying:
    def __init__(self, backend: Backend, agenda: Agenda, timeout_s: float):
        self._agenda, self._writer = agenda, agenda.writer
        self._surveys = Lane(backend, Tasks(backend, SURVEY), self._writer.stopwatch, timeout_s=timeout_s)

    @property
    def is_busy(self) -> bool:
        return bool(self._agenda.to_survey or self._surveys.waiting or self._surveys.running)

    def feed(self, *, window: int) -> None:
        while self._agenda.to_survey and self._surveys.waiting < _SOURCES_AHEAD * window:
            row = self._writer.catalog[self._agenda.to_survey.popleft()]
            work, on_end = (
                SurveyWork(row, StoredParts(self._writer.folder, row.source_id)),
                partial(self._end, row.source_id),
            )
            self._surveys.add(Ticket(work=work, source_id=row.source_id, frame_count=row.frame_count, on_end=on_end))
        self._surveys.feed(most_calls=window, least_batches=window)

    def _end(self, source_id: str, result: Surveyed | SourceError) -> None:
        self._agenda.tally.supplements_done += 1
        if isinstance(result, SourceError):
            _report(self._agenda, source_id, "no facts", result)
            return
        self._writer.catalog.put(lifecycle.surveyed(self._writer.catalog[source_id], result.facts))
        self._writer.fingerprints.put(source_id, [{"sketches": result.fingerprint}])
        self._agenda.tally.ended += 1


class Embedding:
    def __init__(self, backend: Backend, agenda: Agenda, resources: Resources, timeout_s: float):
        self._agenda, self._writer = agenda, agenda.writer
        self._actors = ActorPool(backend, EMBED, None, resources, timeout_s=timeout_s, say=agenda.reporter.say)
        self._embeddings = Lane(backend, self._actors, self._writer.stopwatch, timeout_s=timeout_s)

    @property
    def is_busy(self) -> bool:
        return bool(self._agenda.to_embed or self._embeddings.waiting or self._embeddings.running)

    def feed(self, machines: Machines, *, window: int) -> None:
        lane = self._embeddings
        while self._agenda.to_embed and lane.waiting < _SOURCES_AHEAD * window:
            row = self._writer.catalog[self._agenda.to_embed.popleft()]
            assert row.summarized_with
            parts, most = StoredParts(self._writer.folder, row.source_id), row.summarized_with.selection.highlights
            lane.add(
                Ticket(work=parts, source_id=row.source_id, frame_count=most, on_end=partial(self._end, row.source_id))
            )
        self._actors.tend(machines, waiting=lane.waiting + lane.running, expected=0)
        lane.feed()

    def _end(self, source_id: str, result: list[Row] | SourceError) -> None:
        self._agenda.tally.supplements_done += 1
        if isinstance(result, SourceError):
            _report(self._agenda, source_id, "not searched", result)
        else:
            self._writer.embeddings.put(source_id, result)
