"""Packing a command, and the local files that it needs, for a cluster."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from pano_batch.cli.options import fetch_plan, ingest_plan, parameters_of, reel_plan, summary_plan
from pano_batch.errors import UsageError
from pano_batch.saliency.models import is_built_in, renamed
from pano_batch.sources.lists import SHIPPED_CELLS
from pano_batch.store.folder import Folder

_COMMANDS = ("run", "ingest", "summarize", "reel", "status", "report", "export", "search")
_OPTIONS = {"sources.jsonl": "", "cookies.txt": "--cookies="}  # how each file is named in the command


def _made_by(group: Any, given: dict[str, Any]) -> Any:
    return group(**{name: given[name] for name in parameters_of(group)})


def pack(context: typer.Context, words: list[str], parcel: Path) -> bytes:
    """Checks the command here, so that a wrong call costs no job.

    A model goes into the `parcel` folder. The command, its list and its cookies may hold secrets, and are returned.
    """
    name, *rest = words[1:] if words[0] == "pano-batch" and words[1:] else words
    if name not in _COMMANDS:
        raise UsageError(f"submit runs {', '.join(_COMMANDS)}; not {name!r}")
    command = context.find_root().command.get_command(context, name)  # type: ignore[attr-defined]
    given, files = dict(command.make_context(name, rest, parent=context.find_root()).params), {}
    # A job runs in a temporary folder, so no path may stay relative.
    given |= {key: Folder(given[key]).location for key in ("dataset", "output_folder") if given.get(key)}
    if "address" in given:
        given["address"] = "auto"
    if "sources" in given:
        plan = _made_by(ingest_plan, given)
        rows = ({"url": one.location, **asdict(one.hints), SHIPPED_CELLS: dict(one.cells)} for one in plan.sources)
        files["sources.jsonl"] = "".join(json.dumps(row) + "\n" for row in rows)
        given |= {"sources": None, "column": None}
    if "cookies" in given and (cookies := _made_by(fetch_plan, given).access.cookies):
        files["cookies.txt"], given["cookies"] = cookies, None
    if name == "reel":
        _made_by(reel_plan, given)
    if "model" in given and (model := _made_by(summary_plan, given).model) and not is_built_in(model.name):
        shutil.copyfile(model.path, parcel / "model.safetensors")
        given["model"] = renamed(model.name, "model.safetensors")
    arguments, query = [name], given.pop("query", None)
    for parameter in command.params:
        value, flag = given.get(parameter.name), parameter.opts[0]
        if value is not None and value is not False:
            arguments.append(flag if value is True else f"{flag}={value}")
    arguments += ["--", query] if query is not None else []
    return json.dumps({"arguments": arguments, "files": files}).encode()


def unpack(letter: bytes, links: Path) -> list[str]:
    """The command's arguments. Its files exist only in this process's memory, behind links in that folder."""
    contents = json.loads(letter)
    arguments: list[str] = contents["arguments"]
    for name, text in contents["files"].items():
        nameless = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)  # many builds of Python lack memfd_create
        (links / name).symlink_to(f"/proc/self/fd/{nameless}")
        (links / name).write_text(text, encoding="utf-8")
        arguments.append(f"{_OPTIONS[name]}{links / name}")
    return arguments
