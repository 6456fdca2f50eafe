"""The driver's side of summarize: chunks of frames go to a saliency actor, then to a CPU task."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pano_batch.errors import SourceError
from pano_batch.runtime.actors import Actors
from pano_batch.runtime.plan import SummaryPlan
from pano_batch.runtime.progress import Reporter, Tally
from pano_batch.runtime.tasks import COMPUTE_CPUS, Task, Tasks
from pano_batch.saliency.model_facts import BATCH_FRAMES
from pano_batch.stages.messages import Chunk, Outcome, SummaryOrder, chunks_of
from pano_batch.store.catalog import SourceRow
from pano_batch.store.parts import CHUNK_FRAMES, RESULT_TABLES, chunk_count, delete_parts
from pano_batch.store.writing import Writer

_BATCH_WAIT_S = 2  # for more frames to fill a GPU's batch


@dataclass
class _Open:
    """A source that has chunks under way."""

    row: SourceRow
    chunks_left: int
    looks: dict[int, list[Any]] = field(default_factory=dict)  # by chunk
    error: SourceError | None = None


class Summarizing:
    def __init__(
        self, plan: SummaryPlan, writer: Writer, tasks: Tasks, actors: Actors, tally: Tally, reporter: Reporter
    ):
        self._plan, self._writer, self._tasks, self._actors = plan, writer, tasks, actors
        self._tally, self._reporter = tally, reporter
        self._order = SummaryOrder(folder=writer.folder, selection=plan.selection)
        self._waiting: deque[SourceRow] = deque()
        self._open: dict[str, _Open] = {}
        self._unpredicted: deque[Chunk] = deque()
        self._predicted: deque[tuple[Chunk, list[bytes]]] = deque()
        self._predicting = 0
        self._last_batch_s = time.monotonic()
        self._submit("warm_up", (), lambda _: None)

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._open)

    def add(self, row: SourceRow) -> None:
        self._waiting.append(row)
        self._tally.frames_total += row.frame_count

    def feed(self, *, window: int, more_to_come: bool) -> None:
        while self._predicted and self._tasks.computing() < window:
            self._start_chunk(*self._predicted.popleft())
        # Maps wait in the driver, so the actors run only a little ahead.
        while self._actors.has_room() and len(self._predicted) + self._predicting < 4 * window + BATCH_FRAMES:
            if not (batch := self._next_batch(more_to_come)):
                break
            self._predict(batch)

    def _next_batch(self, more_to_come: bool) -> list[Chunk]:
        room = BATCH_FRAMES if self._actors.on_gpu else CHUNK_FRAMES
        batch: list[Chunk] = []
        while self._unpredicted or self._waiting:
            if not self._unpredicted:
                self._open_source(self._waiting.popleft())
            if self._unpredicted[0].frame_count > room:
                return batch
            batch.append(self._unpredicted.popleft())
            room -= batch[-1].frame_count
        if room and self._actors.on_gpu and more_to_come and time.monotonic() - self._last_batch_s < _BATCH_WAIT_S:
            self._unpredicted.extend(batch)
            return []
        return batch

    def _open_source(self, row: SourceRow) -> None:
        self._open[row.source_id] = _Open(row, chunk_count(row.frame_count))
        self._unpredicted.extend(chunks_of(row))

    def _predict(self, batch: list[Chunk]) -> None:
        def done(outcome: Outcome | None) -> None:
            self._predicting -= len(batch)
            if outcome is None:
                self._unpredicted.extendleft(reversed(batch))
                return
            self._writer.stopwatch.add(outcome.seconds)
            for chunk, maps in zip(batch, outcome.value, strict=True):
                if isinstance(maps, SourceError):
                    self._end_chunk(chunk, maps)
                else:
                    self._predicted.append((chunk, maps))

        self._predicting, self._last_batch_s = self._predicting + len(batch), time.monotonic()
        self._actors.predict(batch, done)

    def _submit(self, function: str, arguments: tuple[Any, ...], on_end: Callable[[Any], None]) -> None:
        """`on_end` gets the stage's value, or a SourceError."""

        def done(outcome: Outcome) -> None:
            self._writer.stopwatch.add(outcome.seconds)
            on_end(outcome.value)

        task = Task(
            stage=f"summarize.{function}",
            arguments=(self._order, *arguments),
            cpus=COMPUTE_CPUS,
            timeout_s=self._plan.timeout_s,
            on_result=done,
            on_failure=on_end,
        )
        self._tasks.submit(task)

    def _start_chunk(self, chunk: Chunk, maps: list[bytes]) -> None:
        source = self._open[chunk.source_id]
        if source.error:
            self._end_chunk(chunk, source.error)
        else:
            self._submit("summarize_chunk", (source.row, chunk, maps), lambda result: self._end_chunk(chunk, result))

    def _end_chunk(self, chunk: Chunk, result: list[Any] | SourceError | None) -> None:
        source = self._open[chunk.source_id]
        source.chunks_left -= 1
        self._tally.frames_done += chunk.frame_count
        if isinstance(result, SourceError):
            source.error = source.error or result
        elif result is not None:
            source.looks[chunk.number] = result
        if source.chunks_left:
            return
        if source.error or result is None:
            self._close(source.row, source.error)
        else:
            looks = [look for number in sorted(source.looks) for look in source.looks[number]]
            self._submit("finish_source", (source.row, looks), lambda error: self._close(source.row, error))

    def _close(self, row: SourceRow, error: SourceError | None) -> None:
        del self._open[row.source_id]
        if error:
            delete_parts(self._writer.folder, row.source_id, RESULT_TABLES, frame_count=row.frame_count)
            self._writer.catalog.put(replace(row, status="failed", reason=str(error), stage="summarize"))
            self._reporter.say(f"failed: {row.source}: {error}")
        else:
            self._writer.catalog.put(replace(row, status="summarized"))
            if self._plan.discard_frames:
                self._writer.discard_frames(row.source_id)
        self._tally.outcomes["failed" if error else "summarized"] += 1
