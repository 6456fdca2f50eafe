"""Ray tasks with deadlines and bounded tries, which Ray itself doesn't give."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pano_batch.errors import PanoError, SourceError, StorageError, first_line
from pano_batch.runtime.workers import Finished, Started, probe_folder, run_stage
from pano_batch.scratch import sweep
from pano_batch.store.folder import Folder

# A little under a core, so that downloads, which mostly wait, and saliency actors always fit beside the work.
COMPUTE_CPUS, DOWNLOAD_CPUS, ACTOR_CPUS = 0.9, 0.04, 0.01
_TRIES = 3
_NODE_CHECK_S = 120

_run_stage = ray.remote(max_retries=0)(run_stage)


@dataclass(kw_only=True)
class Task:
    stage: str
    arguments: tuple[Any, ...]
    cpus: float
    timeout_s: float
    on_result: Callable[[Any], None]
    on_failure: Callable[[SourceError], None]
    on_progress: Callable[[float], None] = lambda _: None
    node_id: str | None = None
    deadline_s: float = float("inf")
    strikes: list[str | None] = field(default_factory=list)  # the node of each try that died


def live_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _on_working_nodes(function: Callable[..., Any], *arguments: Callable[[int], Any]) -> dict[Any, dict[str, Any]]:
    nodes = [node for node in live_nodes() if node["Resources"].get("CPU") or node["Resources"].get("GPU")]
    remote = ray.remote(num_cpus=0, max_retries=2)(function)
    return {
        remote.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote(
            *(argument(number) for argument in arguments)
        ): node
        for number, node in enumerate(nodes)
    }


def check_nodes(folder: Folder) -> None:
    """Refuses a dataset unless what each node writes there, the driver sees."""
    stem = f"_staging/probe-{uuid.uuid4().hex}"
    probes = _on_working_nodes(probe_folder, lambda _: folder, lambda number: f"{stem}-{number}")
    ray.wait(list(probes), num_returns=len(probes), timeout=_NODE_CHECK_S) if probes else None
    for number, (probe, node) in enumerate(probes.items()):
        try:
            problem = ray.get(probe, timeout=0)
        except ray.exceptions.RayTaskError as error:
            problem = first_line(error.cause)
        except RayError:
            continue  # a node that is lost or slow does no work, and each task checks again
        if problem or not folder.exists(f"{stem}-{number}"):
            problem = problem or "it has another folder of that name"
            raise StorageError(f"the worker at {node['NodeManagerAddress']} can't write {folder}: {problem}")


class Tasks:
    def __init__(self, folder: Folder):
        self._folder = folder
        self._running: dict[Any, Task] = {}
        self._calls: dict[Any, Callable[[Any], None]] = {}
        self._left_scratch = False

    def computing(self) -> int:
        return sum(task.cpus == COMPUTE_CPUS for task in self._running.values())

    def submit(self, task: Task) -> None:
        strategy = "DEFAULT" if task.cpus == COMPUTE_CPUS else "SPREAD"
        remote = _run_stage.options(num_cpus=task.cpus, scheduling_strategy=strategy)
        task.node_id, task.deadline_s = None, float("inf")  # waiting for a core doesn't count
        self._running[remote.remote(task.stage, self._folder, task.arguments)] = task

    def watch(self, call: Any, on_done: Callable[[Any], None]) -> None:
        """Passes on an actor call's result, or the RayError that ended it."""
        self._calls[call] = on_done

    def step(self, timeout_s: float) -> None:
        """Handles whatever has happened, waiting for something if nothing has."""
        if waiting := [*self._running, *self._calls]:
            ray.wait(waiting, timeout=timeout_s)
            for ready in ray.wait(waiting, num_returns=len(waiting), timeout=0)[0]:
                self._finish_call(ready) if ready in self._calls else self._advance(ready)
        else:
            time.sleep(timeout_s)
        for stream, task in list(self._running.items()):
            if time.monotonic() > task.deadline_s:
                ray.cancel(stream, force=True)
                task.strikes.append(task.node_id)  # a hang is dear, so it counts twice
                self._retry(stream, f"it took longer than {task.timeout_s:g} s (--timeout)")

    def _finish_call(self, call: Any) -> None:
        try:
            result = ray.get(call)
        except RayError as error:
            result = error
        self._calls.pop(call)(result)

    def _advance(self, stream: Any) -> None:
        task = self._running[stream]
        try:
            event = ray.get(next(stream))
        except (RayError, StopIteration) as error:
            cause = "ran out of memory" if isinstance(error, OutOfMemoryError) else "crashed"
            self._retry(stream, f"its worker {cause} at every try", error)
            return
        if isinstance(event, Started):
            task.node_id, task.deadline_s = event.node_id, time.monotonic() + task.timeout_s
        elif not isinstance(event, Finished):
            task.on_progress(event)
        else:
            del self._running[stream]
            if isinstance(event.result, PanoError) and not isinstance(event.result, SourceError):
                raise event.result
            (task.on_failure if isinstance(event.result, SourceError) else task.on_result)(event.result)

    def _retry(self, stream: Any, reason: str, error: BaseException | None = None) -> None:
        task, self._left_scratch = self._running.pop(stream), True
        # A lost node is not the source's fault.
        blamed = {None, *(node["NodeID"] for node in live_nodes())}
        task.strikes = [node_id for node_id in (*task.strikes, task.node_id) if node_id in blamed]
        if sum(node_id is not None for node_id in task.strikes) >= _TRIES:
            task.on_failure(SourceError(reason))
        elif len(task.strikes) >= 3 * _TRIES:
            raise PanoError(f"Ray's workers don't start: {first_line(error or PanoError(reason))}")
        else:
            self.submit(task)

    def sweep_nodes(self) -> None:
        """Ends what is running, and removes the scratch folders that killed workers have left on any node."""
        for stream in self._running:
            ray.cancel(stream, force=True)
        if self._running or self._left_scratch:
            time.sleep(0.5)  # their locks end with them
            if sweeps := list(_on_working_nodes(sweep)):
                ray.wait(sweeps, num_returns=len(sweeps), timeout=5)
