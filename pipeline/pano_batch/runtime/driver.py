"""One command's work on one dataset. Ray is imported and started only if there is any."""

import math
import time
from collections import Counter
from dataclasses import dataclass

from pano_batch.limits import Resources
from pano_batch.runtime.plan import IngestPlan, SummaryPlan
from pano_batch.runtime.progress import Reporter, Tally
from pano_batch.runtime.session import ray_session
from pano_batch.sources.identity import Source
from pano_batch.stages.planning import contradicts, register, unsummarized
from pano_batch.store.catalog import SourceRow
from pano_batch.store.folder import Folder
from pano_batch.store.parts import chunk_count
from pano_batch.store.writing import Writer, check_sampling, open_for_writing, record_sampling, record_selection

_TICK_S = 0.1
_COMMIT_EVERY_S = 1.0  # Google's store takes one write a second to an object
# How far ingest may run ahead of summarize, for each task in the window: reading files, and downloading, which is
# less steady. This is what bounds the disk under --discard-frames.
_FRAMES_AHEAD = (32, 512)
_SMALLEST_CLUSTER_WINDOW = 8  # tasks that wait are what makes an autoscaler add nodes


@dataclass(frozen=True)
class Result:
    outcomes: Counter[str]  # the statuses that this command gave
    statuses: Counter[str]  # of all the sources that it was asked about


def drive(
    folder: Folder, ingest: IngestPlan | None, summary: SummaryPlan | None, resources: Resources, reporter: Reporter
) -> Result:
    tally, asked = Tally(), {source.source_id for source in ingest.sources} if ingest else set()
    with open_for_writing(folder, create=ingest is not None) as writer:
        sources, rows = _prepare(writer, ingest, summary, asked, reporter)
        if sources or rows:
            with ray_session(resources):
                _work(writer, ingest, summary, sources, rows, resources, tally, reporter)
        # A playlist has no row of its own, so then the whole dataset stands for what was asked.
        own = [writer.catalog.get(source_id) for source_id in asked]
        statuses: Counter[str] = Counter(row.status for row in (own if own and all(own) else writer.catalog) if row)
    return Result(tally.outcomes, statuses)


def _prepare(
    writer: Writer, ingest: IngestPlan | None, summary: SummaryPlan | None, asked: set[str], reporter: Reporter
) -> tuple[list[Source], list[SourceRow]]:
    """Refuses what would mix settings, and otherwise records them. Returns what to ingest and what to summarize."""
    sources, rows = [], []
    if ingest:
        check_sampling(writer, ingest.sampling)
    if summary:
        record_selection(writer, summary.selection, summary.model, overwrite=summary.overwrite, refetched=asked)
    if ingest:
        record_sampling(writer, ingest.sampling)
        sources = [source for source in ingest.sources if register(writer.catalog, source, ingest.retry)]
        if kept := [source for source in ingest.sources if contradicts(writer.catalog, source)]:
            reporter.say(
                f"{len(kept)} already ingested in another layout, such as {kept[0].shown}, are left as they are; "
                "--redo ingests them again"
            )
    if summary:
        rows = unsummarized(writer.catalog, summary.retry)
        if summary.limit:
            rows = [row for row in rows if row.source_id in asked] if ingest else rows[: summary.limit]
        for row in writer.catalog:
            if summary.discard_frames and row.status == "summarized" and not row.frames_discarded:
                writer.discard_frames(row.source_id)
    writer.commit()
    return sources, rows


def _work(
    writer: Writer,
    ingest: IngestPlan | None,
    summary: SummaryPlan | None,
    sources: list[Source],
    rows: list[SourceRow],
    resources: Resources,
    tally: Tally,
    reporter: Reporter,
) -> None:
    import ray

    from pano_batch.runtime.actors import Actors
    from pano_batch.runtime.ingesting import Ingesting
    from pano_batch.runtime.summarizing import Summarizing
    from pano_batch.runtime.tasks import Tasks, check_nodes

    if resources.address:
        check_nodes(writer.folder)
    tasks = Tasks(writer.folder)
    actors = summary and Actors(tasks, writer.folder, summary.model, resources)
    summarizing = summary and actors and Summarizing(summary, writer, tasks, actors, tally, reporter)
    hand_on = summarizing.add if summarizing else lambda _: None
    ingesting = ingest and Ingesting(ingest, writer, tasks, tally, reporter, hand_on)
    if ingesting:
        ingesting.add(sources)
    for row in rows:
        hand_on(row)

    cpus, committed_s = 0, -math.inf
    try:
        while (to_ingest := ingesting.left if ingesting else 0) or (summarizing and summarizing.is_busy):
            backlog = tally.frames_total - tally.frames_done
            if time.monotonic() - committed_s > _COMMIT_EVERY_S:
                writer.commit()
                available, committed_s = ray.cluster_resources(), time.monotonic()
                cpus = min(int(available.get("CPU", 0)), resources.cpus or 10**9)
                if actors:
                    actors.resize(
                        cpus=cpus, gpus=int(available.get("GPU", 0)), chunks_left=to_ingest + chunk_count(backlog)
                    )
            window = max(cpus + math.ceil(cpus / 2), _SMALLEST_CLUSTER_WINDOW if resources.address else 0)
            if ingesting:
                room = max(cpus, 1) if summarizing else window
                files, downloads = (room if backlog < ahead * window else 0 for ahead in _FRAMES_AHEAD)
                ingesting.feed(cpus=cpus, files=files, downloads=downloads)
            if summarizing:
                summarizing.feed(window=window, more_to_come=bool(to_ingest))
            tasks.step(_TICK_S)
            reporter.show(tally)
    finally:
        if resources.address:
            tasks.sweep_nodes()
