"""The commands that read a dataset."""

import json
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

from pano_batch.checks import check_range
from pano_batch.cli import output
from pano_batch.cli.options import DEFAULT_DATASET, DatasetOption, WhereOption, dataset_option
from pano_batch.errors import DamagedError, UsageError
from pano_batch.settings import METHOD_VERSION, WIDEST_PANORAMA_PX, as_option

if TYPE_CHECKING:
    from pano_batch.outputs.owned import Made
    from pano_batch.stages.resizing import Resizer
    from pano_batch.store.folder import Folder
    from pano_batch.store.reading import Dataset

JsonOption = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
_REASONS_SHOWN = 20


def open_dataset(dataset: str) -> Dataset:
    from pano_batch.store.reading import Dataset

    opened = Dataset(dataset)
    for name in opened.strays:
        output.warn(f"{opened.folder}/{name} is not ours, and is passed over; the next `run` sets it aside")
    return opened


def _describe(kind: dict[str, Any], others: list[dict[str, Any]]) -> str:
    """What sets one kind of result apart from the others."""
    apart = {name: value for name, value in kind.items() if any(other[name] != value for other in others)}
    if "model" in apart:
        apart.pop("model_fingerprint", None)
    return ", ".join(as_option(name, value) for name, value in apart.items())


def _kinds_of_result(facts: dict[str, Any], option: str) -> list[str]:
    kinds = facts["results"]
    if all(kind["is_current"] for kind in kinds):
        return []
    recipes = [facts["summarize"] | {"method_version": METHOD_VERSION}, *(kind["summarized_with"] for kind in kinds)]
    lines = ["", f"Results of {len(kinds)} kinds" if len(kinds) > 1 else "Results of an older kind"]
    for kind in kinds:
        age = "current" if kind["is_current"] else "older"
        lines.append(f"{kind['count']:>9,}  {age}: {_describe(kind['summarized_with'], recipes)}")
    return [
        *lines,
        f"Renew the older with `pano-batch summarize --overwrite{option}`.",
        f"Where frames were discarded, use `pano-batch run SOURCE... --overwrite{option}`.",
    ]


def status(dataset: DatasetOption = DEFAULT_DATASET, as_json: JsonOption = False) -> None:
    """Show counts, reasons and time by stage."""
    facts, option = open_dataset(dataset).status(), dataset_option(dataset)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    lines = [f"{facts['dataset']}: {facts['sources']:,} sources, {facts['frames']:,} frames"]
    lines += [f"{count:>9,}  {name}" for name, count in facts["by_status"].items()]
    if in_part := facts["in_part"]:
        lines.append(f"{in_part:>9,}  could be used only in part: the report and `sources.left_out` say why")
    if duplicates := facts["duplicates"]:
        lines.append(f"{duplicates:>9,}  show the same footage as an earlier source: `sources.duplicate_of` says which")
    if still := facts["still"]:
        lines.append(f"{still:>9,}  are videos of one still picture")
    if again := facts["ingested_again"]:
        lines.append(f"{again:>9,}  have new frames, which take over after `pano-batch summarize{option}`")
    lines += _kinds_of_result(facts, option)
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


def conclude(opened: Dataset, target: Folder, made: Made, last_line: str | None) -> None:
    """Names whatever had to be left out."""
    for source, error in made.troubles:
        if isinstance(error, DamagedError):
            opened.report_damage(error)
            output.warn(f"left out: {source.source}: {opened.folder}/{error}; the same `run` makes it again")
        else:
            output.warn(f"left out: {source.source}: {error}")
    for name in made.left_alone:
        output.warn(f"left as it is: {target}/{name} was not written by pano-batch, or has been edited since")
    if last_line:
        print(output.printable(last_line))
    if made.troubles or made.left_alone:
        raise Exit(1)


def report(
    dataset: DatasetOption = DEFAULT_DATASET,
    output_folder: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="By default DATASET/report.")
    ] = None,
    where: WhereOption = None,
) -> None:
    """Write HTML pages of the sources, their highlights and their timelines."""
    from pano_batch.outputs.places import place_output
    from pano_batch.outputs.report.writing import write_report
    from pano_batch.store.choosing import choose
    from pano_batch.store.lease import in_turn

    opened = open_dataset(dataset)
    target = place_output(opened.folder, output_folder, "report")
    if choice := choose(opened, where, for_highlights=False):
        # One whose regions are damaged is kept, so that the report says so.
        source_ids = {*choice.views, *(row.source_id for row, _ in choice.troubles)}
        opened = opened.narrowed(lambda row: row.source_id in source_ids)
    with in_turn(target, output.warn), output.meter() as meter:
        made = write_report(opened, target, lambda done, total: meter.update({"report": (done, total, "sources")}))
    conclude(opened, target, made, f"The report is {target}/index.html")


def _resizer(opened: Dataset, size: str | None) -> Resizer | None:
    if size is None:
        return None
    from pano_batch.stages.resizing import Resizer

    if size.strip().lower() == "full":
        return Resizer(opened, None)
    if not size.strip().isdecimal():
        raise UsageError(f"--size must be a number of pixels, or full, not {size!r}")
    check_range("--size", int(size), 16, WIDEST_PANORAMA_PX)
    return Resizer(opened, int(size))


def _say_how_rendered(resizer: Resizer) -> None:
    for origin in ("frame", "crop"):
        if count := resizer.origins[origin]:
            output.warn(f"{count:,} were rendered from the stored {origin}, since their original is not at hand")
    if factors := resizer.enlargements:
        output.warn(f"{len(factors):,} were enlarged, by up to {max(factors):.2f} times: `enlarged_by` says which")


def export(
    dataset: DatasetOption = DEFAULT_DATASET,
    output_folder: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="By default DATASET/export/WHAT-FORMAT.")
    ] = None,
    what: Annotated[
        Literal["highlights", "crops"], Option(help="Each source's highlights, or every crop.")
    ] = "highlights",
    form: Annotated[
        Literal["jpeg", "sheets", "parquet", "webdataset"],
        Option(
            "--format", help="JPEG files with a CSV, contact sheets, shards for Hugging Face datasets, or tar shards."
        ),
    ] = "jpeg",
    size: Annotated[
        str | None,
        Option(metavar="PIXELS|full", help="Render anew at this longer side, from the original if it is at hand."),
    ] = None,
    where: WhereOption = None,
) -> None:
    """Write crops or highlights as JPEG files, contact sheets, or shards of Parquet or WebDataset."""
    from pano_batch.outputs.export import Export, as_stored, write_export
    from pano_batch.outputs.places import place_output
    from pano_batch.store.choosing import choose
    from pano_batch.store.lease import in_turn

    if size is not None and form == "sheets":
        raise UsageError("a contact sheet has a size of its own, so --size doesn't go with --format sheets")
    opened = open_dataset(dataset)
    target, resizer = place_output(opened.folder, output_folder, f"export/{what}-{form}"), _resizer(opened, size)
    wanted = Export(
        what=what,
        form=form,
        choice=choose(opened, where, for_highlights=what == "highlights"),
        render=resizer or as_stored,
    )
    with in_turn(target, output.warn), output.meter() as meter:
        made = write_export(
            opened, target, wanted, lambda done, total: meter.update({"export": (done, total, "sources")})
        )
    if resizer:
        _say_how_rendered(resizer)
    conclude(opened, target, made, f"{made.count:,} {what} are in {target}")
