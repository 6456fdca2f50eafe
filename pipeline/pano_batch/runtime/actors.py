"""The actors of one model: as many as there is use for, replaced when they die, and let go when they idle."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from pano_batch.errors import NoGpuError, PanoError, SourceError
from pano_batch.limits import Resources
from pano_batch.runtime.backend import Actor, Backend, Cancel, Died, Event, Listener, Machines, Placement, Started
from pano_batch.runtime.lane import Strikes, Ticket
from pano_batch.stages.stage import Device, Failed, Finished, ModelStage, Progress

IDLE_S = 60  # an autoscaler removes only nodes on which no actor lives
PATIENCE_S = 20  # before the user is told that no actor has been placed
_CALLS_ON_GPU, _CALLS_ON_CPU = 4, 2  # in flight: on a GPU, threads read and decode while another has the model
_SLOW_FRAME_S = 0.15  # a model slower than this is most of the work, and gets an actor for each core
_AVERAGED_FRAMES = 64
_GPU_STEP = 1e-4  # Ray counts resources in these


@dataclass(eq=False, kw_only=True)
class _Member[Work, Result]:
    actor: Actor[Work, Result] = field(init=False)
    on_gpu: bool
    strikes: Strikes  # shared with those that it replaces, if they died while loading
    node_id: str | None = None
    is_ready: bool = False
    calls: int = 0
    has_lone_call: bool = False
    busy_until_s: float


class ActorPool[Spec, Model, Work, Result]:
    def __init__(
        self,
        backend: Backend,
        stage: ModelStage[Spec, Model, Work, Result],
        spec: Spec,
        resources: Resources,
        *,
        timeout_s: float,
        say: Callable[[str], None],
    ):
        self._backend, self._stage, self._spec, self._resources = backend, stage, spec, resources
        self._timeout_s, self._say = timeout_s, say
        self._members: list[_Member[Work, Result]] = []
        self._inherited: list[Strikes] = []
        self._may_use_gpu = resources.gpus != 0
        self._frame_s = 0.0
        self._has_idled = self._has_told = False
        self._waiting_since_s = backend.now_s()
        self.on_gpu = False

    @property
    def batch_frames(self) -> int:
        return self._stage.gpu_batch_frames if self.on_gpu else self._stage.batch_frames

    def tend(self, machines: Machines, *, waiting: int, expected: int) -> None:
        """`waiting` pieces of work are queued or under way, and at least `expected` more will come."""
        now_s = self._backend.now_s()
        gpus = machines.gpus if self._resources.gpus is None else self._resources.gpus
        self.on_gpu = self._may_use_gpu and gpus > 0
        for member in [member for member in self._members if not member.calls]:
            has_idled = now_s - member.busy_until_s > IDLE_S and len(self._members) > waiting
            self._has_idled |= has_idled
            if has_idled or member.on_gpu != self.on_gpu:
                self._drop(member)
        cores_each = 1 if self._frame_s > _SLOW_FRAME_S else self._stage.cores_an_actor
        most = gpus * self._resources.actors_per_gpu if self.on_gpu else max(math.ceil(machines.cpus / cores_each), 1)
        # At first they load while the first frames are on their way. Later they start only for work that is there.
        for _ in range(min(most, waiting + (0 if self._has_idled else expected)) - len(self._members)):
            self._add_member()
        self._mind_the_wait(now_s, is_waiting=waiting > 0 and not any(member.is_ready for member in self._members))

    def _mind_the_wait(self, now_s: float, *, is_waiting: bool) -> None:
        if not is_waiting:
            self._waiting_since_s = now_s
            return
        is_placed = any(member.node_id for member in self._members)
        lack = "the cluster has no free GPU; --gpus 0 does without" if self.on_gpu else "the cluster has no free core"
        if now_s - self._waiting_since_s > max(self._timeout_s, 2 * PATIENCE_S):
            cause = "its model is still loading" if is_placed else lack
            raise PanoError(f"no {self._stage.name} actor was ready in time (--timeout): {cause}")
        if now_s - self._waiting_since_s > PATIENCE_S and not is_placed and not self._has_told:
            self._has_told = True
            self._say(f"Waiting for a place for a {self._stage.name} actor: {lack}")

    def _add_member(self) -> None:
        share = math.floor(1 / self._resources.actors_per_gpu / _GPU_STEP + 1e-6) * _GPU_STEP
        # An actor without one of Ray's GPUs may still find Apple's.
        device: Device = "cuda" if self.on_gpu else None if self._may_use_gpu else "cpu"
        placement = Placement(
            gpus=round(share, 4) if self.on_gpu else 0, device=device, threads=_CALLS_ON_GPU if self.on_gpu else 1
        )
        strikes = self._inherited.pop() if self._inherited else Strikes()
        member: _Member[Work, Result] = _Member(on_gpu=self.on_gpu, strikes=strikes, busy_until_s=self._backend.now_s())
        member.actor = self._backend.start_actor(self._stage, self._spec, placement, partial(self._loading, member))
        self._members.append(member)

    def _drop(self, member: _Member[Work, Result]) -> None:
        if member in self._members:
            self._members.remove(member)
            member.actor.kill()

    def _loading(self, member: _Member[Work, Result], event: Event[None]) -> None:
        if member not in self._members:
            return
        match event:
            case Started():
                member.node_id = event.node_id
            case Finished():
                member.is_ready, member.busy_until_s = True, self._backend.now_s()
            case Failed(error=NoGpuError()) if self._resources.gpus is None:
                if self._may_use_gpu:
                    self._say(f"{event.error}. Going on with {self._stage.name} on the CPUs; --gpus 0 does so at once")
                self._may_use_gpu = False
            case Failed(error=SourceError()):  # no source has had a part in it
                raise PanoError(f"can't load the {self._stage.name} model: {event.error}")
            case Failed():
                raise event.error
            case Died():
                self._drop(member)
                self._inherited.append(member.strikes)
                if member.strikes.add(self._backend, member.node_id, event):
                    raise PanoError(f"the {self._stage.name} actors {event.how} at every try to load their model")

    def _with_room(self, *, alone: bool) -> list[_Member[Work, Result]]:
        most = 1 if alone else _CALLS_ON_GPU if self.on_gpu else _CALLS_ON_CPU
        usable = (one for one in self._members if one.is_ready and one.on_gpu == self.on_gpu)
        return [one for one in usable if one.calls < most and not one.has_lone_call]

    def has_room(self, *, alone: bool) -> bool:
        return bool(self._with_room(alone=alone))

    def answers_for_false_starts(self) -> bool:
        return True

    def start(self, tickets: Sequence[Ticket[Work, Result]], listener: Listener[Result]) -> Cancel:
        member = min(self._with_room(alone=tickets[0].goes_alone), key=lambda one: one.calls)
        member.calls, member.has_lone_call = member.calls + 1, tickets[0].goes_alone
        frame_count = sum(ticket.frame_count for ticket in tickets)

        def hear(event: Event[Result]) -> None:
            if not isinstance(event, Started | Progress):
                member.calls, member.has_lone_call = member.calls - 1, False
                member.busy_until_s = self._backend.now_s()
            if isinstance(event, Died):
                self._drop(member)
            if isinstance(event, Finished):
                frame_s = sum(event.seconds.values()) / frame_count
                self._frame_s += (frame_s - self._frame_s) * min(frame_count / _AVERAGED_FRAMES, 1)
            listener(event)

        member.actor.call([ticket.work for ticket in tickets], hear)
        return partial(self._drop, member)
