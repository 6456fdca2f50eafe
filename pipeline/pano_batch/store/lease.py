"""One writing command at a time, on any store.

A command writes a lease of its own, then lists the leases, and gives way if it sees another that is alive. Of two
that start together, at least one sees the other.
"""

import json
import os
import random
import re
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from pano_batch.errors import InUseError, StorageError
from pano_batch.store.folder import STAGING, WORKSHOP, Folder

_LEASES = "_leases"
_LEASE_NAME = re.compile(r"[0-9a-f]{32}\.json")
_RENEW_S, _EXPIRY_S = 10, 60
_LONGEST_PAUSE_S = 1  # between tries; it is random, so that two that gave way to each other don't meet again


def _process_space() -> str:
    """Equal for two processes only if they see the same process ids."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"


def _is_alive(holder: dict[str, Any], age_s: float) -> bool:
    if holder["space"] != _process_space():
        return age_s < _EXPIRY_S
    try:
        process = psutil.Process(holder["pid"])
        return bool(process.status() != psutil.STATUS_ZOMBIE and abs(process.create_time() - holder["started"]) < 2)
    except psutil.NoSuchProcess:
        return False


def _give_way(folder: Folder, own: str) -> None:
    now_ns = folder.info(own).mtime_ns  # the store's clock, which all machines share
    for entry in folder.entries(_LEASES):
        name = f"{_LEASES}/{entry.base_name}"
        with suppress(FileNotFoundError):
            if name == own or not _LEASE_NAME.fullmatch(entry.base_name):
                continue
            try:
                holder = folder.parse(name, json.loads)
            except ValueError:  # damaged, so only its age can tell
                holder = {"space": "unknown", "pid": "unknown"}
            if _is_alive(holder, (now_ns - entry.mtime_ns) / 1e9):
                raise InUseError(
                    f"{folder} is in use by another command (process {holder['pid']} on {holder['space'].split()[0]}); "
                    f"wait for it, or for {_EXPIRY_S} s if that machine has died"
                )
            folder.delete(name)


@contextmanager
def lease(folder: Folder) -> Iterator[Callable[[], None]]:
    """Yields a check to call before each commit: it raises if another command has taken over."""
    own, done = f"{_LEASES}/{uuid.uuid4().hex}.json", threading.Event()
    holder = json.dumps({"space": _process_space(), "pid": os.getpid(), "started": psutil.Process().create_time()})

    def renew() -> None:
        while not done.wait(_RENEW_S):
            with suppress(StorageError):
                if folder.exists(own):
                    folder.write(own, holder.encode())

    def check() -> None:
        if not folder.exists(own):
            raise StorageError(
                f"this command's lease on {folder} is gone: another took over, or the folder was removed"
            )

    renewer = threading.Thread(target=renew, daemon=True)
    folder.write(own, holder.encode())
    renewer.start()
    try:
        _give_way(folder, own)
        folder.clear_staging()
        yield check
        done.set()
        renewer.join()  # it too writes through the staging folder
        folder.clear_staging()
    finally:
        done.set()
        renewer.join()
        with suppress(StorageError):
            folder.delete(own)


@contextmanager
def in_turn(folder: Folder, say: Callable[[str], None]) -> Iterator[None]:
    """A lease that is waited for. It is for a folder of outputs, and leaves nothing there."""
    with ExitStack() as stack:
        stack.callback(_tidy, folder, is_new=not folder.exists(""))
        for tries in count():
            with suppress(InUseError):
                stack.enter_context(lease(folder))
                break
            if not tries:
                say(f"waiting for another command that writes to {folder}")
            time.sleep(random.uniform(0, _LONGEST_PAUSE_S))
        yield


def _tidy(folder: Folder, *, is_new: bool) -> None:
    for name in (_LEASES, STAGING, WORKSHOP, *[""] * is_new):
        folder.remove_if_empty(name)
