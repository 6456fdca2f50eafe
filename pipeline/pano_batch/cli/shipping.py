"""Packing a command, and the local files that it needs, for a cluster."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from pano_batch.cli.options import ingest_plan, summary_plan
from pano_batch.errors import UsageError
from pano_batch.runtime.jobs import ARGUMENTS_FILE
from pano_batch.saliency.models import SHIPPED
from pano_batch.store.folder import Folder

_COMMANDS = ("run", "ingest", "summarize", "status", "report", "export")


def _made_by(group: Any, given: dict[str, Any]) -> Any:
    return group(**{name: given[name] for name in group.__annotations__ if name != "return"})


def pack(context: typer.Context, words: list[str], parcel: Path) -> None:
    """Checks the command here, so that a wrong call costs no job. The job gets it in a file: Ray logs command lines."""
    name, *rest = words[1:] if words[0] == "pano-batch" and words[1:] else words
    if name not in _COMMANDS:
        raise UsageError(f"submit runs {', '.join(_COMMANDS)}; not {name!r}")
    command = context.find_root().command.get_command(context, name)  # type: ignore[attr-defined]
    given = dict(command.make_context(name, rest, parent=context.find_root()).params)
    # A job runs in a temporary folder, so no path may stay relative.
    given |= {key: Folder(given[key]).location for key in ("dataset", "output_folder") if given.get(key)}
    if "address" in given:
        given["address"] = "auto"
    if "sources" in given:
        plan = _made_by(ingest_plan, given)
        rows = ({"url": source.location, **asdict(source.hints)} for source in plan.sources)
        (parcel / "sources.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        given |= {"sources": ["sources.jsonl"], "column": None}
        if plan.access.cookies:
            (parcel / "cookies.txt").write_text(plan.access.cookies, encoding="utf-8")
            given["cookies"] = "cookies.txt"
    if "model" in given:
        model = _made_by(summary_plan, given).model
        if model.path and model.name not in SHIPPED:
            shutil.copyfile(model.path, parcel / "model.safetensors")
            given["model"] = "model.safetensors"
    arguments = [name]
    for parameter in command.params:
        value, flag = given.get(parameter.name), parameter.opts[0]
        if parameter.name == "sources":
            arguments += value or []
        elif value is not None and value is not False:
            arguments.append(flag if value is True else f"{flag}={value}")
    (parcel / ARGUMENTS_FILE).write_text(json.dumps(arguments))
