"""The backend on Ray, whether that is embedded or a real cluster."""

import time
import uuid
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, cast

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pano_batch.errors import PanoError, StorageError, first_line
from pano_batch.runtime.backend import Actor, Cancel, Died, Event, Listener, Machines, Placement, Started
from pano_batch.runtime.workers import ModelActor, probe_folder, run_stage
from pano_batch.scratch import sweep
from pano_batch.stages.stage import ModelStage, Progress, Stage
from pano_batch.store.folder import STAGING, Folder

_ACTOR_CPUS = 0.01  # enough to keep actors off a head that has none
_NODE_CHECK_S, _SWEEP_S = 120, 5
_DYING_S = 0.5  # for cancelled workers to end, and their locks with them

_run_stage: Any = ray.remote(max_retries=0)(run_stage)
_ModelActor = ray.remote(ModelActor)


def _live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _working_nodes() -> list[dict[str, Any]]:
    return [node for node in _live_nodes() if node["Resources"].get("CPU") or node["Resources"].get("GPU")]


def _run_on(node: dict[str, Any], function: Callable[..., object], *arguments: object, **named: object) -> Any:
    there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    remote: Any = ray.remote(num_cpus=0, max_retries=2)(function)
    return remote.options(scheduling_strategy=there).remote(*arguments, **named)


def check_nodes(folder: Folder, owner: str) -> None:
    """Refuses a dataset unless what each node writes there, the driver sees."""
    nodes = {f"{STAGING}/probe-{uuid.uuid4().hex}": node for node in _working_nodes()}
    probes = {name: _run_on(node, probe_folder, folder, name, owner) for name, node in nodes.items()}
    if probes:
        ray.wait(list(probes.values()), num_returns=len(probes), timeout=_NODE_CHECK_S)
    for name, probe in probes.items():
        try:
            problem = ray.get(probe, timeout=0)
        except RayTaskError as error:
            problem = first_line(error.cause)
        except RayError:
            continue  # a node that is lost or slow does no work, and each task checks again
        if problem or not folder.exists(name):
            problem = problem or "it has another folder of that name"
            raise StorageError(f"the worker at {nodes[name]['NodeManagerAddress']} can't write {folder}: {problem}")
        folder.delete(name)


def _next_event(stream: Any) -> Event[Any]:
    try:
        # Ray's arrays are views, which would pin its buffers for as long as a long video's looks are kept.
        return cast(Event[Any], deepcopy(ray.get(next(stream))))
    except RayTaskError as error:  # a stage's own errors are values, so it didn't get as far as that
        raise PanoError(f"a worker can't run pano-batch: {first_line(error.cause)}") from error
    except (RayError, StopIteration) as error:
        return Died("ran out of memory" if isinstance(error, OutOfMemoryError) else "crashed", first_line(error))


@dataclass(frozen=True)
class _RayActor[Work, Result]:
    handle: Any
    listeners: dict[Any, Listener[Any]]

    def call(self, batch: Sequence[Work], listener: Listener[Result]) -> None:
        self.listeners[self.handle.run.remote(batch)] = listener

    def kill(self) -> None:
        ray.kill(self.handle)


class RayBackend:
    def __init__(self, check_health: Callable[[], None]):
        self._check_health = check_health
        self._listeners: dict[Any, Listener[Any]] = {}  # by each call's stream of events
        self._tasks: set[Any] = set()
        self._own_node_id = ray.get_runtime_context().get_node_id()

    def now_s(self) -> float:
        return time.monotonic()

    def survey(self) -> Machines:
        self._check_health()
        nodes = _live_nodes()
        node_ids = frozenset(node["NodeID"] for node in nodes)
        if self._own_node_id not in node_ids:
            raise PanoError("Ray has ended on this node. What was finished is kept: run the same command again")
        cpus, gpus = (int(sum(node["Resources"].get(kind, 0) for node in nodes)) for kind in ("CPU", "GPU"))
        return Machines(cpus=cpus, gpus=gpus, node_ids=node_ids)

    def start_task[Work, Result](
        self, stage: Stage[Work, Result], batch: Sequence[Work], listener: Listener[Result], node_id: str | None
    ) -> Cancel:
        anywhere = "SPREAD" if stage.spreads else "DEFAULT"
        strategy = NodeAffinitySchedulingStrategy(node_id, soft=True) if node_id else anywhere
        stream = _run_stage.options(num_cpus=stage.cpus, scheduling_strategy=strategy).remote(stage, batch)
        self._listeners[stream] = listener
        self._tasks.add(stream)
        return lambda: self._cancel(stream)

    def _cancel(self, stream: Any) -> None:
        ray.cancel(stream, force=True)
        self._forget(stream)

    def _forget(self, stream: Any) -> None:
        del self._listeners[stream]
        self._tasks.discard(stream)

    def start_actor[Spec, Model, Work, Result](
        self, stage: ModelStage[Spec, Model, Work, Result], spec: Spec, placement: Placement, listener: Listener[None]
    ) -> Actor[Work, Result]:
        handle: Any = _ModelActor.options(
            num_cpus=0 if placement.gpus else _ACTOR_CPUS,
            num_gpus=placement.gpus,
            max_concurrency=placement.threads,
            scheduling_strategy="SPREAD",
        ).remote()
        self._listeners[handle.load.remote(stage, spec, placement.device)] = listener
        return _RayActor(handle, self._listeners)

    def step(self, timeout_s: float) -> None:
        if not (streams := list(self._listeners)):
            time.sleep(timeout_s)
            return
        ray.wait(streams, timeout=timeout_s)
        for stream in ray.wait(streams, num_returns=len(streams), timeout=0)[0]:
            event, listener = _next_event(stream), self._listeners[stream]
            if not isinstance(event, Started | Progress):
                self._forget(stream)
            listener(event)

    def leave(self, owner: str) -> None:
        """Ends what is running on a cluster, and removes the scratch folders that this command has left there."""
        if self._tasks:
            for stream in list(self._tasks):
                self._cancel(stream)
            time.sleep(_DYING_S)
        if sweeps := [_run_on(node, sweep, owner=owner) for node in _working_nodes()]:
            ray.wait(sweeps, num_returns=len(sweeps), timeout=_SWEEP_S)
