"""The saliency actors: as many as the cluster has use for, replaced when they die."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError

from pano_batch.errors import PanoError, first_line
from pano_batch.limits import Resources
from pano_batch.runtime.tasks import ACTOR_CPUS, Tasks
from pano_batch.runtime.workers import SaliencyActor
from pano_batch.saliency.models import ModelChoice
from pano_batch.stages.messages import Chunk, Outcome
from pano_batch.store.folder import Folder

_CALLS_ON_GPU, _CALLS_ON_CPU = 4, 2  # in flight: on a GPU, threads read and decode while another has the model
_CORES_AN_ACTOR = 4  # the default model is under a quarter of the work on a frame
_SLOW_FRAME_S = 0.15  # a model slower than this is most of the work
_DEATHS_IN_A_ROW = 6
_CALL_TIMEOUT_S = 1800

_Remote = ray.remote(SaliencyActor)


@dataclass(eq=False)
class _Actor:
    handle: Any
    on_gpu: bool
    is_ready: bool = False
    calls_since_s: list[float] = field(default_factory=list)


class Actors:
    def __init__(self, tasks: Tasks, folder: Folder, model: ModelChoice, resources: Resources):
        self._tasks, self._folder, self._model, self._resources = tasks, folder, model, resources
        self._weights = model.path.read_bytes() if model.path else None
        self._actors: list[_Actor] = []
        self._deaths_in_a_row = 0
        self._frame_s = 0.0
        self.on_gpu = False

    def resize(self, *, cpus: int, gpus: int, chunks_left: int) -> None:
        gpus = gpus if self._resources.gpus is None else self._resources.gpus
        self.on_gpu = gpus > 0 and self._weights is not None
        cores_each = 1 if self._frame_s > _SLOW_FRAME_S else _CORES_AN_ACTOR
        wanted = gpus * self._resources.actors_per_gpu if self.on_gpu else max(math.ceil(cpus / cores_each), 1)
        for actor in list(self._actors):
            hangs = actor.calls_since_s and time.monotonic() - actor.calls_since_s[0] > _CALL_TIMEOUT_S
            if hangs or (actor.on_gpu != self.on_gpu and not actor.calls_since_s):
                self._drop(actor)
        for _ in range(min(wanted, chunks_left) - len(self._actors)):
            self._start()

    def _start(self) -> None:
        handle: Any = _Remote.options(
            num_cpus=0 if self.on_gpu else ACTOR_CPUS,
            num_gpus=math.floor(1e4 / self._resources.actors_per_gpu) / 1e4 if self.on_gpu else 0,
            max_concurrency=_CALLS_ON_GPU if self.on_gpu else 1,
            scheduling_strategy="SPREAD",
        ).remote()
        actor = _Actor(handle, self.on_gpu)
        self._actors.append(actor)

        def loaded(result: Any) -> None:
            actor.is_ready = self._survived(actor, result)

        # Without --gpus an actor may find Apple's GPU, which Ray need not know of.
        device = "cpu" if self._resources.gpus == 0 else None
        self._tasks.watch(handle.load.remote(self._model, self._weights, device), loaded)

    def _drop(self, actor: _Actor) -> None:
        ray.kill(actor.handle)
        self._actors.remove(actor)

    def _survived(self, actor: _Actor, result: Any) -> bool:
        if isinstance(result, PanoError):
            raise result
        if isinstance(result, RayError) and actor in self._actors:
            self._deaths_in_a_row += 1
            if self._deaths_in_a_row >= _DEATHS_IN_A_ROW + len(self._actors):
                raise PanoError(
                    f"the saliency actors keep failing: {first_line(getattr(result, 'cause', None) or result)}"
                )
            self._drop(actor)
        return not isinstance(result, RayError)

    def _with_room(self) -> list[_Actor]:
        most = _CALLS_ON_GPU if self.on_gpu else _CALLS_ON_CPU
        return [
            one for one in self._actors if one.is_ready and one.on_gpu == self.on_gpu and len(one.calls_since_s) < most
        ]

    def has_room(self) -> bool:
        return bool(self._with_room())

    def predict(self, chunks: list[Chunk], on_done: Callable[[Outcome | None], None]) -> None:
        """Calls back with None if the actor was lost."""
        actor = min(self._with_room(), key=lambda one: len(one.calls_since_s))
        actor.calls_since_s.append(time.monotonic())

        def done(result: Any) -> None:
            actor.calls_since_s.pop(0)
            if not self._survived(actor, result):
                on_done(None)
                return
            frame_count = sum(chunk.frame_count for chunk in chunks)
            self._deaths_in_a_row = 0
            self._frame_s += (result.seconds["saliency"] / frame_count - self._frame_s) * min(frame_count / 64, 1)
            on_done(result)

        self._tasks.watch(actor.handle.predict.remote(self._folder, chunks), done)
