"""What the commands print. Results go to standard output; progress and troubles to standard error."""

import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta

from pano_batch.runtime.progress import Tally

_LINE_EVERY_S = 10


def printable(text: str) -> str:
    """A title or file name must not steer the terminal, or forge a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def warn(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def print_table(rows: Mapping[str, Mapping[str, str]], *, heading: str) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines: list[Sequence[str]] = [[heading, *columns]]
    lines += [[name, *(row.get(column, "") for column in columns)] for name, row in rows.items()]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for name, *cells in lines:
        print(
            printable(name.ljust(widths[0])),
            *(cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)),
            sep="  ",
        )


class Meter:
    """Bars on a terminal, and a plain line now and then elsewhere."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskID, TextColumn

        self._start_s = self._printed_s = time.monotonic()
        self._bars: dict[str, TaskID] = {}
        columns = (TextColumn("{task.description:<9}"), BarColumn(), TextColumn("{task.fields[figures]}"))
        self.display = Progress(
            *columns,
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
            disable=not sys.stderr.isatty(),
        )

    def say(self, line: str) -> None:
        warn(line)

    def update(self, counts: Mapping[str, tuple[float, float, str]]) -> None:
        """By name: what is done, the total, and their unit."""
        now_s, lines = time.monotonic(), []
        for name, (done, total, unit) in counts.items():
            rate = done / max(now_s - self._start_s, 1e-9)
            left = f", {timedelta(seconds=round((total - done) / rate))} left" if rate else ""
            figures = f"{int(done):,}/{round(total):,} {unit}, {rate:.{1 if rate >= 1 else 2}f}/s{left}"
            if name not in self._bars:
                self._bars[name] = self.display.add_task(name, figures="")
            self.display.update(self._bars[name], completed=done, total=total, figures=figures)
            lines.append(f"{name}: {figures}")
        if self.display.disable and now_s - self._printed_s > _LINE_EVERY_S:
            self._printed_s = now_s
            warn("; ".join(lines))

    def show(self, tally: Tally) -> None:
        counts = {}
        if tally.sources_total:
            counts["ingest"] = (tally.sources_done, float(tally.sources_total), "sources")
        if tally.frames_total:
            # The sources still to come are taken to be like those so far.
            scale = tally.sources_total / tally.sources_done if tally.sources_done >= 1 else 1
            counts["summarize"] = (tally.frames_done, tally.frames_total * scale, "frames")
        if tally.films_total:
            counts["reel"] = (tally.films_done, float(tally.films_total), "sources")
        if tally.supplements_total:
            counts["index"] = (tally.supplements_done, float(tally.supplements_total), "sources")
        self.update(counts)


@contextmanager
def meter() -> Iterator[Meter]:
    shown = Meter()
    if shown.display.disable:
        yield shown
    else:
        with shown.display:
            yield shown
