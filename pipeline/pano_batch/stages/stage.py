"""What a stage is, and what running one can come to.

Only a worker calls a stage's function. So a stage imports its heavy libraries inside it, and the driver loads none.
"""

import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pano_batch.errors import PanoError, StorageError, SuspectError, disk_fault, first_line
from pano_batch.redaction import redact
from pano_batch.stopwatch import Stopwatch

Device = Literal["cpu", "cuda"] | None  # None takes the best that there is

# A little under a core, so that downloads, which mostly wait, and actors always fit beside the work.
COMPUTE_CPUS = 0.9


@dataclass(frozen=True)
class Progress:
    share: float  # of one piece of work


@dataclass(frozen=True)
class Finished[Result]:
    results: list[Result]  # one for each piece of work
    seconds: dict[str, float]


@dataclass(frozen=True)
class Failed:
    error: PanoError


type Report[Result] = Progress | Finished[Result] | Failed


@dataclass(frozen=True, kw_only=True)
class Stage[Work, Result]:
    """A step that runs as a task. Its function may be a generator that yields its progress."""

    name: str
    function: Callable[[Work, Stopwatch], Result | Generator[Progress, None, Result]]
    cpus: float = COMPUTE_CPUS
    batch_frames: int = 1  # pieces of work share a task up to this many frames; at 1, each has its own
    spreads: bool = False  # over the nodes, rather than filling one after another

    def run(self, batch: Sequence[Work]) -> Iterator[Report[Result]]:
        watch = Stopwatch()
        results: list[Result] = []
        try:
            for work in batch:
                result = self.function(work, watch)
                results.append((yield from result) if isinstance(result, Generator) else result)
        except Exception as error:
            yield Failed(_explained(error, self.name))
        else:
            yield Finished(results, watch.seconds)


@dataclass(frozen=True, kw_only=True)
class ModelStage[Spec, Model, Work, Result]:
    """A step that runs on actors, each of which loads a model once. On a GPU, several threads call its function.

    A `Spec` says which model, and travels to each actor.
    """

    name: str
    load: Callable[[Spec, Device], Model]
    function: Callable[[Model, Sequence[Work], Stopwatch], list[Result]]
    cores_an_actor: int  # without GPUs, one actor keeps up with this many cores of other work
    batch_frames: int
    gpu_batch_frames: int


class ModelHost[Spec, Model, Work, Result]:
    """What lives in an actor."""

    def __init__(self, stage: ModelStage[Spec, Model, Work, Result]):
        self._stage = stage

    def load(self, spec: Spec, device: Device) -> Report[None]:
        try:
            self._model = self._stage.load(spec, device)
        except Exception as error:
            return Failed(_explained(error, self._stage.name))
        return Finished([], {})

    def run(self, batch: Sequence[Work]) -> Report[Result]:
        watch = Stopwatch()
        try:
            return Finished(self._stage.function(self._model, batch, watch), watch.seconds)
        except Exception as error:
            return Failed(_explained(error, self._stage.name))


def _explained(error: Exception, stage_name: str) -> PanoError:
    """Whose fault it is: the machine's, which stops the command, or perhaps the source's."""
    if isinstance(error, PanoError):
        return error
    if isinstance(error, ImportError):
        return PanoError(f"a worker lacks one of pano-batch's dependencies: {first_line(error)}")
    if fault := disk_fault(error):
        return StorageError(f"a worker can't write its scratch folder: {fault.strerror}; free some space or set TMPDIR")
    place = traceback.extract_tb(error.__traceback__)[-1]
    return SuspectError(
        f"unexpected {type(error).__name__} in {stage_name}: {redact(first_line(error))}",
        signature=f"{type(error).__name__} {place.filename} {place.lineno}",
        traceback=redact("".join(traceback.format_exception(error))),
    )
