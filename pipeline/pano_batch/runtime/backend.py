"""What the scheduling needs of a cluster. Ray gives it, and so does the tests' stand-in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pano_batch.stages.stage import Device, ModelStage, Report, Stage


@dataclass(frozen=True)
class Started:
    node_id: str


@dataclass(frozen=True)
class Died:
    """The process ended, or never began."""

    how: Literal["crashed", "ran out of memory"]
    detail: str


type Event[Result] = Started | Report[Result] | Died
type Listener[Result] = Callable[[Event[Result]], None]
type Cancel = Callable[[], None]  # kills the process; that call's listener hears no more


@dataclass(frozen=True, kw_only=True)
class Machines:
    cpus: int
    gpus: int
    node_ids: frozenset[str]  # of those that are alive


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Of an actor."""

    gpus: float
    device: Device
    threads: int


class Actor[Given, Made](Protocol):
    def call(self, batch: Sequence[Given], listener: Listener[Made]) -> None: ...

    def kill(self) -> None:
        """Its calls end as `Died`."""


class Backend(Protocol):
    """Listeners are called only from `step`."""

    def now_s(self) -> float: ...

    def survey(self) -> Machines: ...

    def start_task[Work, Result](
        self, stage: Stage[Work, Result], batch: Sequence[Work], listener: Listener[Result], node_id: str | None
    ) -> Cancel:
        """With a `node_id`, it runs on that node for as long as that is alive."""

    def start_actor[Spec, Model, Work, Result](
        self, stage: ModelStage[Spec, Model, Work, Result], spec: Spec, placement: Placement, listener: Listener[None]
    ) -> Actor[Work, Result]:
        """The listener hears how loading goes."""

    def step(self, timeout_s: float) -> None:
        """Passes on whatever has happened, waiting for something if nothing has."""
