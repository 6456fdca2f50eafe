"""The commands of the main job."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from pano_batch.cli import output
from pano_batch.cli.options import (
    DEFAULT_DATASET,
    DatasetOption,
    dataset_option,
    ingest_plan,
    machines,
    summary_plan,
    with_groups,
)
from pano_batch.limits import Resources

if TYPE_CHECKING:
    from pano_batch.runtime.plan import IngestPlan, SummaryPlan

_INTERRUPTED = 130


def _carry_out(dataset: str, ingest: "IngestPlan | None", summary: "SummaryPlan | None", resources: Resources) -> None:
    from pano_batch.runtime import session
    from pano_batch.runtime.driver import drive
    from pano_batch.store.folder import Folder

    folder = Folder(dataset)
    try:
        with output.meter() as meter:
            result = drive(folder, ingest, summary, resources, meter, session.ray_backend)
    except KeyboardInterrupt:
        output.warn("Interrupted. What was finished is kept: run the same command again to go on.")
        raise typer.Exit(_INTERRUPTED) from None
    tally, statuses, option = result.tally, result.statuses, dataset_option(dataset)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common()) or "none"
    lines = [f"{'Sources' if tally.ended or tally.setbacks else 'Nothing was left to do. Sources'}: {counts}."]
    if tally.kept:
        lines.append(f"{tally.kept:,} could not be done again, and keep what they had. `pano-batch status` says why.")
    if statuses["pending"] and ingest:
        lines.append("Run the same command again later for the pending ones.")
    if statuses["failed"]:
        lines.append("`pano-batch status` gives the reasons; --retry-failed tries the failed ones again.")
    if result.outdated:
        lines.append(f"{result.outdated:,} sources have results of another kind: see `pano-batch status{option}`.")
    lines.append(f"The dataset is in {folder}")
    if usable := statuses["ingested"] + statuses["summarized"]:
        lines.append(f"Next: pano-batch {'summarize' if result.unsummarized else 'report'}{option}")
    print("\n".join(map(output.printable, lines)))
    if tally.setbacks or not usable:
        raise typer.Exit(1)


@with_groups(ingesting=ingest_plan, summary=summary_plan, resources=machines)
def run(
    ingesting: "IngestPlan", summary: "SummaryPlan", resources: Resources, dataset: DatasetOption = DEFAULT_DATASET
) -> None:
    """Ingest and summarize, side by side."""
    _carry_out(dataset, ingesting, summary, resources)


@with_groups(ingesting=ingest_plan, resources=machines)
def ingest(ingesting: "IngestPlan", resources: Resources, dataset: DatasetOption = DEFAULT_DATASET) -> None:
    """Download or read sources, and store their sampled frames."""
    _carry_out(dataset, ingesting, None, resources)


@with_groups(summary=summary_plan, resources=machines)
def summarize(summary: "SummaryPlan", resources: Resources, dataset: DatasetOption = DEFAULT_DATASET) -> None:
    """Find the regions, crops and highlights of what is ingested."""
    _carry_out(dataset, None, summary, resources)


def submit(
    context: typer.Context,
    command: Annotated[
        list[str], Argument(metavar="-- COMMAND...", help="Such as: -- run urls.txt -d s3://bucket/set")
    ],
    address: Annotated[str, Option(metavar="URL", help="The head's Jobs API, such as http://127.0.0.1:8265.")],
    detach: Annotated[bool, Option("--detach", help="Return once the job is submitted.")] = False,
) -> None:
    """Run a command on a Ray cluster, with this code and the files that it names."""
    from pano_batch.cli.shipping import pack
    from pano_batch.runtime.jobs import follow_job, submit_job
    from pano_batch.scratch import scratch_folder

    with scratch_folder() as parcel:
        letter = pack(context, command, parcel)
        client, job_id = submit_job(address, module="pano_batch.cli.submitted", parcel=parcel, letter=letter)
    advice = f"Follow it with `ray job logs --follow {job_id}`, or end it with `ray job stop {job_id}`."
    if detach:
        print(f"Submitted {job_id}. {advice}")
        return
    try:
        status = follow_job(client, job_id, lambda text: print(text, end="", flush=True))
    except KeyboardInterrupt:
        output.warn(f"The job goes on. {advice}")
        status = _INTERRUPTED
    raise typer.Exit(status)
