"""The commands of the main job."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from pano_batch.cli import output
from pano_batch.cli.options import (
    DEFAULT_DATASET,
    DatasetOption,
    WhereOption,
    dataset_option,
    fetch_plan,
    ingest_plan,
    machines,
    reel_plan,
    summary_plan,
    with_groups,
)
from pano_batch.limits import Resources

if TYPE_CHECKING:
    from pano_batch.runtime.driver import Result
    from pano_batch.runtime.plan import FetchPlan, IngestPlan, Plan, ReelPlan, SummaryPlan

_INTERRUPTED = 130


def drive_plan(dataset: str, plan: Plan, resources: Resources) -> Result:
    from pano_batch.runtime import session
    from pano_batch.runtime.driver import drive
    from pano_batch.store.folder import Folder

    try:
        with output.meter() as meter:
            return drive(Folder(dataset), plan, resources, meter, session.ray_backend)
    except KeyboardInterrupt:
        output.warn("Interrupted. What was finished is kept: run the same command again to go on.")
        raise typer.Exit(_INTERRUPTED) from None


def _conclude(lines: list[str], *, has_failed: bool) -> None:
    print("\n".join(map(output.printable, lines)))
    if has_failed:
        raise typer.Exit(1)


def _reel_lines(result: Result) -> list[str]:
    tally = result.tally
    lines = [
        f"Videos: {tally.videos_made:,} made"
        + f"; {tally.films_there:,} sources had theirs" * bool(tally.films_there)
        + "."
    ]
    if unfilmed := ", ".join(f"{count:,} {why}" for why, count in result.unfilmed.most_common()):
        lines.append(f"Sources that get none: {unfilmed}.")
    return lines + [f"The videos are in {result.reel_folder}"] * bool(tally.videos_made or tally.films_there)


def _carry_out(dataset: str, plan: Plan, resources: Resources) -> None:
    from pano_batch.store.folder import Folder

    result = drive_plan(dataset, plan, resources)
    tally, statuses, option = result.tally, result.statuses, dataset_option(dataset)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common()) or "none"
    lines = [f"{'Sources' if tally.ended or tally.setbacks else 'Nothing was left to do. Sources'}: {counts}."]
    if tally.moved:
        lines.append(f"{tally.moved:,} had been moved or renamed, and keep their rows.")
    if result.duplicates:
        lines.append(f"{result.duplicates:,} show the same footage as an earlier source: see `duplicate_of`.")
    if tally.kept:
        lines.append(f"{tally.kept:,} could not be done again, and keep what they had. `pano-batch status` says why.")
    if statuses["pending"] and plan.ingest:
        lines.append("Run the same command again later for the pending ones.")
    if statuses["failed"]:
        lines.append("`pano-batch status` gives the reasons; --retry-failed tries the failed ones again.")
    if result.outdated:
        lines.append(f"{result.outdated:,} sources have results of another kind: see `pano-batch status{option}`.")
    lines += [*(_reel_lines(result) if plan.reels else ()), f"The dataset is in {Folder(dataset)}"]
    if usable := statuses["ingested"] + statuses["summarized"]:
        lines.append(f"Next: pano-batch {'summarize' if result.unsummarized else 'report'}{option}")
    _conclude(lines, has_failed=bool(tally.setbacks or not usable))


@with_groups(fetch=fetch_plan, ingesting=ingest_plan, summary=summary_plan, resources=machines)
def run(
    ingesting: IngestPlan,
    fetch: FetchPlan,
    summary: SummaryPlan,
    resources: Resources,
    dataset: DatasetOption = DEFAULT_DATASET,
    with_reels: Annotated[bool, Option("--reel", help="Make each video's reel too, from the same download.")] = False,
) -> None:
    """Ingest and summarize, side by side."""
    from pano_batch.runtime.plan import Plan, ReelPlan

    plan = Plan(fetch=fetch, ingest=ingesting, summary=summary, reels=ReelPlan() if with_reels else None)
    _carry_out(dataset, plan, resources)


@with_groups(fetch=fetch_plan, ingesting=ingest_plan, resources=machines)
def ingest(
    ingesting: IngestPlan, fetch: FetchPlan, resources: Resources, dataset: DatasetOption = DEFAULT_DATASET
) -> None:
    """Download or read sources, and store their sampled frames."""
    from pano_batch.runtime.plan import Plan

    _carry_out(dataset, Plan(fetch=fetch, ingest=ingesting), resources)


@with_groups(summary=summary_plan, resources=machines)
def summarize(summary: SummaryPlan, resources: Resources, dataset: DatasetOption = DEFAULT_DATASET) -> None:
    """Find the regions, crops and highlights of what is ingested."""
    from pano_batch.runtime.plan import Plan

    _carry_out(dataset, Plan(summary=summary), resources)


@with_groups(reels=reel_plan, fetch=fetch_plan, resources=machines)
def reel(
    reels: ReelPlan,
    fetch: FetchPlan,
    resources: Resources,
    dataset: DatasetOption = DEFAULT_DATASET,
    where: WhereOption = None,
) -> None:
    """Make a flat video of each video's best moments, with a moving camera and sound."""
    from pano_batch.runtime.plan import Plan
    from pano_batch.store.choosing import choose
    from pano_batch.store.reading import Dataset

    if where is not None:
        reels = replace(
            reels,
            choice=choose(Dataset(dataset), where, for_highlights=not (reels.reel and reels.reel.kind == "whole")),
        )
    result = drive_plan(dataset, Plan(fetch=fetch, reels=reels), resources)
    tally, lines = result.tally, _reel_lines(result)
    if result.unsummarized and result.unfilmed:
        lines.append(f"Next: pano-batch summarize{dataset_option(dataset)}")
    _conclude(lines, has_failed=bool(tally.setbacks or not (tally.videos_made or tally.films_there)))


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
