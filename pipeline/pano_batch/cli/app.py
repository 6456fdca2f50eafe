"""The `pano-batch` command."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from pano_batch.cli import curating, helping, job, output, research, results
from pano_batch.errors import PanoError, UsageError

app = typer.Typer(
    cls=helping.Group,
    help="Turn 360° videos into the few flat pictures worth seeing.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "The job": (job.run, job.ingest, job.summarize, job.reel, job.submit),
    "Its results": (results.status, results.report, results.export, curating.search, curating.remove),
    "Saliency models": (research.train, research.evaluate, research.gaze_map),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(cls=helping.Command, rich_help_panel=panel)(command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"pano-batch {version('pano-batch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    # Arrow's own allocator keeps what each reading thread has freed. It reads this when it is imported.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="pano-batch")
    except (PanoError, OSError) as error:
        output.warn(f"pano-batch: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
