"""The driver's side of summarize: chunks of frames go to a saliency actor, then to a CPU task."""

from dataclasses import dataclass, field
from functools import partial

from pano_batch.errors import SourceError
from pano_batch.limits import Resources
from pano_batch.runtime.actors import ActorPool
from pano_batch.runtime.agenda import Agenda
from pano_batch.runtime.backend import Backend, Machines
from pano_batch.runtime.lane import Lane, Tasks, Ticket
from pano_batch.stages.predict import PREDICT, Chunk, ModelSpec, Prediction
from pano_batch.stages.recipes import remember
from pano_batch.stages.summarize import FINISH, REGIONS, WARM_UP, FinishWork, Footage, RegionWork
from pano_batch.store import lifecycle
from pano_batch.store.layout import CHUNK_FRAMES, chunk_count
from pano_batch.store.parts import StoredParts
from pano_batch.store.rows import Recipe, SourceRow
from pano_batch.summary.looks import FrameLook

# For each task in the window. Predictions wait in the driver, so the actors run only a little ahead.
_CHUNKS_AHEAD = 4


@dataclass(eq=False)
class _Open:
    """A source that has chunks under way."""

    source_id: str
    footage: Footage
    chunks_left: int
    looks: dict[int, list[FrameLook]] = field(default_factory=dict)  # by chunk
    error: SourceError | None = None

    def frames_in(self, chunk: int) -> int:
        return min(CHUNK_FRAMES, self.footage.frame_count - chunk * CHUNK_FRAMES)


class Summarizing:
    def __init__(
        self, backend: Backend, agenda: Agenda, recipe: Recipe, model: ModelSpec, resources: Resources, timeout_s: float
    ):
        self._agenda, self._recipe, self._writer = agenda, recipe, agenda.writer
        self._model, self._has_result = model, False
        watch = self._writer.stopwatch
        self._actors = ActorPool(backend, PREDICT, model, resources, timeout_s=timeout_s, say=agenda.reporter.say)
        self._predictions = Lane(backend, self._actors, watch, timeout_s=timeout_s)
        self._regions = Lane(backend, Tasks(backend, REGIONS), watch, timeout_s=timeout_s)
        self._finishes = Lane(backend, Tasks(backend, FINISH), watch, timeout_s=timeout_s)
        self._open_count = 0
        self._warm_ups = Lane(backend, Tasks(backend, WARM_UP), watch, timeout_s=timeout_s)
        self._warm_ups.add(Ticket(work=None, source_id="", on_end=lambda _: None))

    @property
    def is_busy(self) -> bool:
        return self._agenda.has_summaries or self._open_count > 0

    def feed(self, machines: Machines, *, window: int, sampling: int, to_come: int) -> None:
        """`window` tasks may compute at once, of which ingest has `sampling`. It has `to_come` sources left."""
        most_ahead = _CHUNKS_AHEAD * window + PREDICT.gpu_batch_frames
        while self._agenda.has_summaries and self._predictions.waiting < most_ahead:
            self._open(self._agenda.next_summary())
        self._warm_ups.feed()
        self._finishes.feed()
        others = sampling + self._warm_ups.running + self._finishes.running
        self._regions.feed(most_calls=max(window - others, 1), least_batches=2 * window)
        self._actors.tend(machines, waiting=self._predictions.waiting + self._predictions.running, expected=to_come)
        most_calls = most_ahead if self._regions.waiting < most_ahead else 0
        self._predictions.feed(most_calls=most_calls, may_wait=self._actors.on_gpu and to_come > 0)

    def _open(self, row: SourceRow) -> None:
        source_id = row.source_id
        parts, basis = StoredParts(self._writer.folder, source_id, lifecycle.drafted_tables(row)), row.basis
        footage = Footage(
            parts=parts, frame_count=basis.frame_count, is_photo=basis.kind == "photo", selection=self._recipe.selection
        )
        opened = _Open(source_id, footage, chunk_count(basis.frame_count))
        self._open_count += 1
        for chunk in range(opened.chunks_left):
            on_end = partial(self._predicted, opened, chunk)
            self._predictions.add(
                Ticket(
                    work=Chunk(parts, chunk), source_id=source_id, frame_count=opened.frames_in(chunk), on_end=on_end
                )
            )

    def _predicted(self, opened: _Open, chunk: int, found: list[Prediction] | SourceError) -> None:
        if isinstance(found, SourceError):
            self._end_chunk(opened, chunk, found)
        elif opened.error:
            self._end_chunk(opened, chunk, opened.error)
        else:
            work, on_end = RegionWork(opened.footage, chunk, found), partial(self._end_chunk, opened, chunk)
            self._regions.add(Ticket(work=work, source_id=opened.source_id, frame_count=len(found), on_end=on_end))

    def _end_chunk(self, opened: _Open, chunk: int, looks: list[FrameLook] | SourceError) -> None:
        opened.chunks_left -= 1
        self._agenda.tally.frames_done += opened.frames_in(chunk)
        if isinstance(looks, SourceError):
            opened.error = opened.error or looks
        else:
            opened.looks[chunk] = looks
        if opened.chunks_left:  # even after an error, so that nothing is written once the source has ended
            return
        if opened.error or opened.footage.is_one_chunk:
            self._close(opened, opened.error)
        else:
            work = FinishWork(
                opened.footage, [look for number in sorted(opened.looks) for look in opened.looks[number]]
            )
            self._finishes.add(Ticket(work=work, source_id=opened.source_id, on_end=partial(self._close, opened)))

    def _close(self, opened: _Open, error: SourceError | None) -> None:
        self._open_count -= 1
        row = self._writer.catalog[opened.source_id]
        if error:
            self._agenda.put_setback(lifecycle.not_summarized(row, error), error)
            self._agenda.settle(row.source_id, has_failed=True)
            return
        if not self._has_result:  # only now, so that settings that never work don't become the dataset's
            self._has_result = True
            remember(self._writer, self._recipe, self._model)
        if row.has_results:
            self._writer.embeddings.put(row.source_id, [])
        self._agenda.put(lifecycle.summarized(row, self._recipe))
        self._agenda.tally.ended += 1
