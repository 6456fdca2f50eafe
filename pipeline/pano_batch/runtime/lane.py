"""One stage's queue, with the batches, deadlines and bounded tries that Ray itself doesn't give."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from pano_batch.errors import PanoError, SourceError, SuspectError
from pano_batch.runtime.backend import Backend, Cancel, Died, Event, Listener, Started
from pano_batch.stages.stage import Failed, Finished, Progress, Stage
from pano_batch.stopwatch import Stopwatch

TRIES = 3
FALSE_STARTS = 9
SUSPECTS_IN_A_ROW = 10  # sources; so many that fail alike point to us, not to them
_BATCH_WAIT_S = 2


class Strikes:
    """The deaths of one piece of work, or of one actor and its replacements."""

    def __init__(self) -> None:
        self._node_ids: list[str] = []
        self._false_starts = 0

    def add(self, backend: Backend, node_id: str | None, death: Died, *, count: int = 1) -> bool:
        """Returns whether its tries are used up. `node_id` is None if it died before it began."""
        # A lost node is no one's fault. Its loss may be noticed late, so earlier deaths are judged again.
        alive = backend.survey().node_ids
        self._node_ids = [one for one in (*self._node_ids, *[node_id] * count) if one is not None and one in alive]
        self._false_starts += node_id is None
        if self._false_starts >= FALSE_STARTS:
            raise PanoError(f"Ray's workers don't start: {death.detail}")
        return len(self._node_ids) >= TRIES


@dataclass(eq=False, kw_only=True)
class Ticket[Work, Result]:
    """A piece of work, and whom to tell."""

    work: Work
    source_id: str
    on_end: Callable[[Result | SourceError], None]
    on_start: Callable[[str], None] = lambda _: None  # with the node's id
    on_progress: Callable[[float], None] = lambda _: None
    frame_count: int = 1
    node_id: str | None = None  # where it must run
    goes_alone: bool = False  # it was part of something that went wrong, and the culprit is to be found
    strikes: Strikes = field(default_factory=Strikes)


class Workers[Work, Result](Protocol):
    """Tasks, or a pool of actors."""

    @property
    def batch_frames(self) -> int: ...

    def has_room(self, *, alone: bool) -> bool: ...

    def start(self, tickets: Sequence[Ticket[Work, Result]], listener: Listener[Result]) -> Cancel: ...

    def answers_for_false_starts(self) -> bool:
        """If so, a call that dies before it begins isn't held against its work."""


@dataclass(frozen=True)
class Tasks[Work, Result]:
    backend: Backend
    stage: Stage[Work, Result]

    @property
    def batch_frames(self) -> int:
        return self.stage.batch_frames

    def has_room(self, *, alone: bool) -> bool:
        return True

    def start(self, tickets: Sequence[Ticket[Work, Result]], listener: Listener[Result]) -> Cancel:
        return self.backend.start_task(self.stage, [one.work for one in tickets], listener, tickets[0].node_id)

    def answers_for_false_starts(self) -> bool:
        return False


@dataclass(eq=False)
class _Call[Work, Result]:
    tickets: list[Ticket[Work, Result]]
    cancel: Cancel = lambda: None
    node_id: str | None = None
    deadline_s: float = math.inf  # waiting for a core doesn't count


class Lane[Work, Result]:
    def __init__(self, backend: Backend, workers: Workers[Work, Result], stopwatch: Stopwatch, *, timeout_s: float):
        self._backend, self._workers, self._stopwatch, self._timeout_s = backend, workers, stopwatch, timeout_s
        self._queue: deque[Ticket[Work, Result]] = deque()
        self._calls: dict[_Call[Work, Result], None] = {}  # in order
        self._last_start_s = backend.now_s()
        self._suspects: dict[str, set[str]] = {}  # source ids by signature, since the last success

    @property
    def waiting(self) -> int:
        return len(self._queue)

    @property
    def running(self) -> int:
        return len(self._calls)

    def add(self, ticket: Ticket[Work, Result]) -> None:
        self._queue.append(ticket)

    def feed(self, *, most_calls: float = math.inf, least_batches: int = 1, may_wait: bool = False) -> None:
        """Ends what is overdue, and starts calls until that many are under way.

        The queue is shared out over `least_batches`, so that a little work still fills the cores. With `may_wait`, a
        batch that isn't full waits a moment for more.
        """
        now_s = self._backend.now_s()
        for call in [call for call in self._calls if now_s > call.deadline_s]:
            del self._calls[call]
            call.cancel()
            error = SourceError(f"it took longer than {self._timeout_s:g} s (--timeout)")
            self._strike(call, Died("crashed", str(error)), error, count=TRIES - 1)  # a hang is dear: two tries
        while self._queue and self.running < most_calls and self._workers.has_room(alone=self._queue[0].goes_alone):
            queued_frames = sum(ticket.frame_count for ticket in self._queue)
            if may_wait and queued_frames < self._workers.batch_frames and now_s - self._last_start_s < _BATCH_WAIT_S:
                return
            call = _Call(self._take(min(self._workers.batch_frames, math.ceil(queued_frames / least_batches))))
            self._calls[call], self._last_start_s = None, now_s
            call.cancel = self._workers.start(call.tickets, partial(self._hear, call))

    def _take(self, room_frames: int) -> list[Ticket[Work, Result]]:
        batch = [self._queue.popleft()]
        while self._queue and not (batch[0].goes_alone or self._queue[0].goes_alone):
            if sum(ticket.frame_count for ticket in batch) + self._queue[0].frame_count > room_frames:
                break
            batch.append(self._queue.popleft())
        return batch

    def _hear(self, call: _Call[Work, Result], event: Event[Result]) -> None:
        if call not in self._calls:  # it was overdue
            return
        if not isinstance(event, Started | Progress):
            del self._calls[call]
        match event:
            case Started():
                call.node_id, call.deadline_s = event.node_id, self._backend.now_s() + self._timeout_s
                for ticket in call.tickets:
                    ticket.on_start(event.node_id)
            case Progress():
                call.tickets[0].on_progress(event.share)
            case Finished():
                self._stopwatch.add(event.seconds)
                self._suspects.clear()
                for ticket, result in zip(call.tickets, event.results, strict=True):
                    ticket.on_end(result)
            case Failed(error=SourceError() as error) if len(call.tickets) == 1:
                self._give_up(call.tickets[0], error)
            case Failed(error=SourceError()):
                self._try_singly(call.tickets)
            case Failed():
                raise event.error
            case Died() if call.node_id is None and self._workers.answers_for_false_starts():
                self._queue.extendleft(reversed(call.tickets))
            case Died():
                self._strike(call, event, SuspectError(f"its worker {event.how} at every try", signature=event.how))

    def _try_singly(self, tickets: list[Ticket[Work, Result]]) -> None:
        for ticket in reversed(tickets):
            ticket.goes_alone = True
            self._queue.appendleft(ticket)

    def _strike(self, call: _Call[Work, Result], death: Died, error: SourceError, *, count: int = 1) -> None:
        ticket, *others = call.tickets
        if not others and ticket.strikes.add(self._backend, call.node_id, death, count=count):
            self._give_up(ticket, error)
        else:
            self._try_singly(call.tickets)

    def _give_up(self, ticket: Ticket[Work, Result], error: SourceError) -> None:
        ticket.on_end(error)
        if isinstance(error, SuspectError):
            (alike := self._suspects.setdefault(error.signature, set())).add(ticket.source_id)
            if len(alike) >= SUSPECTS_IN_A_ROW:
                raise TooManyFailuresError(error)


class TooManyFailuresError(PanoError):
    def __init__(self, last: SuspectError):
        logs = " The dataset's logs/ has the tracebacks." if last.traceback else ""
        super().__init__(
            f"stopped, since {SUSPECTS_IN_A_ROW} sources in a row failed in the same way.{logs} "
            "Run again to go on with the others, and with --retry-failed once the cause is mended"
        )
