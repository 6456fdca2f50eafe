"""A cluster within the test's own process: the real stages and scheduling, on a clock of its own and without Ray."""

import hashlib
import pickle
import random
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from unittest.mock import patch

from pano_batch.runtime.backend import Died, Machines, Started
from pano_batch.stages.stage import Finished, ModelHost, Progress
from pano_batch.store.folder import Folder

CRASH, HANG, LOSE_NODE = "crash", "hang", "lose its node"
_HOSTS = {}  # loading a network for each test would be most of their time


def shipped(value):
    """As Ray would bring it to another process."""
    return pickle.loads(pickle.dumps(value))


@dataclass(eq=False)
class Call:
    name: str  # the stage's; `load` for an actor's start
    batch: list
    run: object
    listener: object
    node_id: str | None
    actor: object = None
    events: object = None


@dataclass(eq=False)
class InlineActor:
    cluster: object
    stage: object
    placement: object
    host: object = None
    node_id: str | None = None
    is_alive: bool = True

    def load(self, spec):
        key = (self.stage, repr(spec), self.placement.device)
        self.host = _HOSTS.get(key) or ModelHost(self.stage)
        report = Finished([], {}) if key in _HOSTS else self.host.load(spec, self.placement.device)
        if isinstance(report, Finished):
            _HOSTS[key] = self.host
        return [report]

    def call(self, batch, listener):
        self.cluster.calls.append(
            Call(self.stage.name, batch, lambda: [self.host.run(shipped(batch))], listener, self.node_id, self)
        )

    def kill(self):
        self.is_alive = False


@dataclass
class Inline:
    """`fate` is asked as each call begins. It may answer CRASH, HANG, LOSE_NODE or an event to end it with."""

    cpus: int = 2
    gpus: int = 0
    seed: int | None = None  # shuffles the order in which calls go on
    fate: object = lambda call: None
    on_step: object = lambda cluster: None
    clock_s: float = 0
    node_ids: list = field(default_factory=lambda: ["node-0"])
    calls: list = field(default_factory=list)  # under way
    begun: list = field(default_factory=list)
    actors: list = field(default_factory=list)

    def __post_init__(self):
        self._chance = random.Random(self.seed)

    def now_s(self):
        return self.clock_s

    def survey(self):
        return Machines(cpus=self.cpus, gpus=self.gpus, node_ids=frozenset(self.node_ids))

    def start_task(self, stage, batch, listener, node_id):
        call = Call(stage.name, batch, lambda: stage.run(shipped(batch)), listener, node_id)
        self.calls.append(call)
        return lambda: self.calls.remove(call)

    def start_actor(self, stage, spec, placement, listener):
        self.actors.append(actor := InlineActor(self, stage, placement))
        self.calls.append(Call("load", [], lambda: actor.load(spec), listener, None, actor))
        return actor

    def lose_node(self):
        """Another takes its place."""
        self.node_ids[:] = [f"{self.node_ids[0]}+"]

    def _events(self, call):
        if call.actor and call.actor.placement.gpus and not self.gpus:
            while True:  # it can't be placed
                yield None
        call.node_id = self.node_ids[0]
        if call.actor:
            call.actor.node_id = call.node_id
        self.begun.append(call)
        yield Started(call.node_id)
        fate = self.fate(call)
        while fate == HANG:
            yield None
        if fate == LOSE_NODE:
            self.lose_node()
        if fate in (CRASH, LOSE_NODE):
            yield Died("crashed", "the test said so")
        yield from [fate] if fate else map(shipped, call.run())

    def _is_cut_off(self, call):
        if call.actor:
            return not call.actor.is_alive or call.actor.node_id not in (None, *self.node_ids)
        return call.events is not None and call.node_id not in self.node_ids

    def step(self, timeout_s):
        self.clock_s += timeout_s
        assert self.clock_s < 3600, "the scheduling is stuck"
        self.on_step(self)
        due = list(self.calls) if self.seed is None else [call for call in self.calls if self._chance.random() < 0.3]
        for call in due:
            is_cut_off, call.events = self._is_cut_off(call), call.events or self._events(call)
            if event := Died("crashed", "it is gone") if is_cut_off else next(call.events):
                if not isinstance(event, Started | Progress):
                    self.calls.remove(call)
                call.listener(event)

    def count(self, name):
        """How many pieces of work a stage was given."""
        return sum(len(call.batch) for call in self.begun if call.name == name)


@contextmanager
def remembering_results():
    """Each frame is perceived once by each model, and searched once with each setting."""
    from pano_batch.regions import find
    from pano_batch.saliency.perception import Perceiver

    known, perceive, find_regions = {}, Perceiver.perceive, find.find_regions

    def once(function, *arguments, owner=None):
        key = owner, hashlib.sha256(pickle.dumps(arguments)).digest()
        if key not in known:
            known[key] = function(*arguments), function  # which keeps its owner's id from being used again
        return shipped(known[key][0])

    def perceive_each(model, panoramas, coverages):
        frames = zip(panoramas, coverages, strict=True)
        return [once(partial(perceive, model), [one], [covered], owner=id(model))[0] for one, covered in frames]

    with (
        patch.object(Perceiver, "perceive", perceive_each),
        patch.object(find, "find_regions", partial(once, find_regions)),
    ):
        yield


class Killed(BaseException):
    pass


@contextmanager
def killed_after(changes):
    """The process is as good as dead once it has changed that many files. Yields the changes that it asked for."""
    made = []

    def counted(change):
        def wrapper(folder, name, *arguments, **options):
            if not name.startswith("_leases/"):  # a dead process's lease is taken over, but this one lives on
                made.append((change.__name__, name))
                if len(made) > changes:
                    raise Killed
            return change(folder, name, *arguments, **options)

        return wrapper

    with patch.multiple(Folder, **{name: counted(getattr(Folder, name)) for name in ("write", "move", "delete")}):
        try:
            yield made
        except Killed:
            assert len(made) > changes
