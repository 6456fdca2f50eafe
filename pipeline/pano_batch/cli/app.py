"""The `pano-batch` command."""

import signal
import sys
from collections.abc import Callable

import typer

from pano_batch.cli import curating, job, output, research, results
from pano_batch.errors import PanoError, UsageError

app = typer.Typer(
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
        app.command(rich_help_panel=panel)(command)


def main(arguments: list[str] | None = None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="pano-batch")
    except (PanoError, OSError) as error:
        output.warn(f"pano-batch: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
