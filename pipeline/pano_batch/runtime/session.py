"""Starting Ray on this machine, or joining a cluster."""

import importlib
import logging
import os
import secrets
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch

from pano_batch.errors import PanoError, first_line
from pano_batch.limits import Resources
from pano_batch.runtime.backend import Backend
from pano_batch.runtime.health import check_space, watching
from pano_batch.runtime.reaper import reaping
from pano_batch.scratch import owner_of, scratch_folder
from pano_batch.store.folder import Folder

PACKAGE_FOLDER = Path(__file__).parents[1]
IN_JOB = "PANO_BATCH_IN_JOB"
WORKER_ENVIRONMENT = {
    # A process gets one core. Fixed counts also keep sums in one order, and so results the same.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"),
    # Else glibc hands each frame's memory back to the kernel, and every page of the next frame is a fault.
    "MALLOC_MMAP_THRESHOLD_": str(256 << 20),
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_TRIM_THRESHOLD_": str(512 << 20),
}
_QUIET = {"logging_level": logging.CRITICAL, "log_to_driver": False}
_LONGEST_SOCKET_FOLDER = 15  # Ray's sockets lie deep below it, and a socket's path has at most 103 bytes


def _private(module: str, name: str) -> Any:
    """Only an embedded Ray needs these. If one is gone, it isn't started: it might call out, or listen to the LAN."""
    try:
        return getattr(importlib.import_module(f"ray._private.{module}"), name)
    except ImportError, AttributeError:
        raise PanoError(
            f"Ray {sys.modules['ray'].__version__} can't be kept from the network, as it lacks {module}.{name}: "
            "install an older Ray, or start one yourself and give --address"
        ) from None


def prepare_environment(*, embedded: bool) -> None:
    """Ray reads these when it is imported."""
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
    if embedded:
        # Despite its name, this keeps Ray on loopback on Linux too.
        os.environ |= WORKER_ENVIRONMENT | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # else Ray writes one to the home folder
        if "ray" in sys.modules and _private("ray_constants", "ENABLE_RAY_CLUSTER"):
            raise PanoError("Ray was imported too early to be kept on loopback: run pano-batch in a process of its own")


@contextmanager
def _without_side_processes() -> Iterator[None]:
    """The API server asks cloud metadata services which provider it runs on, even with the dashboard and usage
    statistics off. Nothing here needs it, nor the two monitors, which are slow to start and to stop."""
    _private("services", "start_api_server")
    if _private("ray_constants", "ENABLE_RAY_CLUSTER"):
        raise PanoError("this Ray can't be kept on loopback: start one yourself and give --address")
    with (
        patch("ray._private.services.start_api_server", return_value=(None, None)),
        patch.multiple(_private("node", "Node"), start_monitor=DEFAULT, start_log_monitor=DEFAULT, create=True),
    ):
        yield


def _start_embedded(resources: Resources, folder: Path) -> None:
    import ray

    with _without_side_processes():
        ray.init(
            address="local",
            num_cpus=resources.cpus or _usable_cpus(),
            num_gpus=resources.gpus,
            include_dashboard=False,
            object_store_memory=256 << 20,  # only maps and small records pass through it
            _temp_dir=str(folder),
            **_QUIET,  # type: ignore[arg-type]
        )


def _usable_cpus() -> int:
    """Ray counts a container's quota, but not the cores that this process is pinned to."""
    return max(min(int(_private("utils", "get_num_cpus")()), os.process_cpu_count() or 1), 1)


def join(address: str) -> None:
    import ray

    environment: dict[str, Any] = {"py_modules": [str(PACKAGE_FOLDER)], "env_vars": WORKER_ENVIRONMENT}
    ray.init(address=address, runtime_env=None if IN_JOB in os.environ else environment, **_QUIET)  # type: ignore[arg-type]


def _embed(resources: Resources, owner: str, stack: ExitStack) -> Callable[[], None]:
    """Returns a check of its health."""
    import ray

    parent = tempfile.gettempdir()
    folder = stack.enter_context(scratch_folder(parent if len(parent) <= _LONGEST_SOCKET_FOLDER else "/tmp"))
    check_space(folder)
    stack.enter_context(reaping(folder, owner))
    stack.callback(ray.shutdown)
    try:
        _start_embedded(resources, folder)
    except Exception:
        check_space(folder)
        raise
    return stack.enter_context(watching(folder, ray.shutdown))


@contextmanager
def ray_backend(resources: Resources, dataset: Folder) -> Iterator[Backend]:
    """An embedded Ray listens on loopback only, contacts no one, and leaves no process or file behind."""
    prepare_environment(embedded=resources.address is None)
    warnings.filterwarnings("ignore", module=r"ray\.")
    import ray

    from pano_batch.runtime.cluster import RayBackend, check_nodes

    owner = owner_of(dataset.location)
    with ExitStack() as stack:
        # Ray would print pages of a dead node's log, and a notice for each worker that we replace anyway.
        with suppress(ImportError, AttributeError):  # it is only noise, so any Ray will do without
            stack.enter_context(patch("ray._private.worker.listen_error_messages"))
        try:
            if resources.address is None:
                backend = RayBackend(_embed(resources, owner, stack))
            else:
                stack.callback(ray.shutdown)
                join(resources.address)
                backend = RayBackend(lambda: None)
        except PanoError, KeyboardInterrupt:
            raise
        except Exception as error:
            doing = f"join Ray at {resources.address}" if resources.address else "start Ray"
            raise PanoError(f"can't {doing}: {first_line(error)}") from error
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray's own handler would skip the last commit
        if resources.address:
            check_nodes(dataset, owner)
            stack.callback(backend.leave, owner)
        yield backend
