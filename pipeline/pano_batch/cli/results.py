"""The commands that read a dataset."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from typer import Option

from pano_batch.cli import output
from pano_batch.cli.options import DEFAULT_DATASET, DatasetOption
from pano_batch.errors import PanoError

JsonOption = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
_REASONS_SHOWN = 20


def status(dataset: DatasetOption = DEFAULT_DATASET, as_json: JsonOption = False) -> None:
    """Show counts, reasons and time by stage."""
    from pano_batch.store.reading import Dataset

    facts = Dataset(dataset).status()
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    lines = [f"{facts['dataset']}: {facts['sources']:,} sources, {facts['frames']:,} frames"]
    lines += [f"{count:>9,}  {name}" for name, count in facts["by_status"].items()]
    lines += ["", "Reasons"] * bool(facts["reasons"])
    for reason in facts["reasons"][:_REASONS_SHOWN]:
        lines += [
            f"{reason['count']:>9,}  {reason['status']}: {reason['reason']}",
            f"{'':>9}  such as {reason['example']}",
        ]
    if more := len(facts["reasons"][_REASONS_SHOWN:]):
        lines.append(f"{'':>9}  and {more:,} other reasons, which --json lists")
    lines += ["", "Seconds by stage, summed over workers"] * bool(facts["seconds_by_stage"])
    lines += [f"{seconds:>9,.1f}  {stage}" for stage, seconds in facts["seconds_by_stage"].items()]
    print("\n".join(map(output.printable, lines)))


def report(
    dataset: DatasetOption = DEFAULT_DATASET,
    output_folder: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="By default DATASET/report.")
    ] = None,
) -> None:
    """Write HTML pages of the sources, their highlights and their timelines."""
    from pano_batch.outputs.report import write_report
    from pano_batch.store.reading import Dataset

    opened = Dataset(dataset)
    target = opened.output_folder(output_folder, "report")
    with output.meter() as meter:
        write_report(opened, target, on_page=lambda done, total: meter.update({"report": (done, total, "sources")}))
    target.clear_staging()
    print(output.printable(f"The report is {target}/index.html"))


def export(
    dataset: DatasetOption = DEFAULT_DATASET,
    output_folder: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="By default DATASET/export/WHAT-FORMAT.")
    ] = None,
    what: Annotated[
        Literal["highlights", "crops"], Option(help="Each source's highlights, or every crop.")
    ] = "highlights",
    form: Annotated[
        Literal["jpeg", "sheets", "parquet"],
        Option("--format", help="JPEG files with a CSV, contact sheets, or shards for Hugging Face datasets."),
    ] = "jpeg",
) -> None:
    """Write crops or highlights as JPEG files, contact sheets or Parquet shards."""
    from pano_batch.outputs.export import EXPORTERS
    from pano_batch.store.reading import Dataset

    opened = Dataset(dataset)
    target = opened.output_folder(output_folder, f"export/{what}-{form}")
    sources = [row for row in opened.sources if row.status == "summarized"]
    if not sources:
        raise PanoError(f"nothing in {opened.folder} is summarized yet: run `pano-batch summarize`")
    with output.meter() as meter:

        def selected() -> Iterator[Any]:
            for done, row in enumerate(sources):
                meter.update({"export": (done, len(sources), "sources")})
                yield row, opened.highlights(row) if what == "highlights" else opened.crops(row)

        count = EXPORTERS[form](selected(), target)
    target.clear_staging()
    print(output.printable(f"{count:,} {what} are in {target}"))
