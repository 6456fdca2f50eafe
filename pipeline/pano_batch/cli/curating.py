"""The commands that find views, and take sources out."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from pano_batch.cli import output
from pano_batch.cli.job import drive_plan
from pano_batch.cli.options import DEFAULT_DATASET, DatasetOption, WhereOption, machines, with_groups
from pano_batch.cli.results import JsonOption, conclude, open_dataset
from pano_batch.errors import InUseError, PanoError, SourceError
from pano_batch.limits import Resources

if TYPE_CHECKING:
    from pano_batch.outputs.search import Hit
    from pano_batch.store.choosing import Choice
    from pano_batch.store.reading import Dataset
    from pano_batch.store.rows import SourceRow

_NAMED_AT_MOST = 10


def _has_highlights(dataset: Dataset, row: SourceRow) -> bool:
    with suppress(SourceError):  # the stage will name it
        return bool(dataset.read(row, "summaries"))
    return True


def _embed_missing(dataset: Dataset, choice: Choice | None, resources: Resources) -> bool:
    """Returns whether every source that was chosen has its vectors."""
    from pano_batch.runtime.plan import Plan
    from pano_batch.store.packed import source_ids_in

    done = source_ids_in(dataset.folder, "embeddings")
    chosen = (row for row in dataset.sources if row.has_results and (choice is None or row.source_id in choice))
    missing = [row for row in chosen if row.source_id not in done]
    if not any(_has_highlights(dataset, row) for row in missing):
        return True
    try:
        plan = Plan(to_embed=[row.source_id for row in missing])
        return not drive_plan(dataset.folder.location, plan, resources).tally.setbacks
    except InUseError as error:
        if not done:
            raise
        output.warn(f"not searched: {len(missing):,} sources that have no vectors yet, since {error}")
        return False


def _as_table(hits: list[Hit]) -> list[str]:
    from pano_batch.outputs.sheets import clock

    lines = [f"{'':>3}  {'score':>6}  {'time':>7}  {'source_id':<16}  title"]
    for number, hit in enumerate(hits, start=1):
        time, source = clock(hit.time_s) if hit.source.kind == "video" else "", hit.source
        lines.append(f"{number:>3}  {hit.score:>6.3f}  {time:>7}  {source.source_id}  {source.title or source.source}")
    return lines


def _as_json(hits: list[Hit]) -> str:
    records = [{"source_id": hit.source.source_id, **vars(hit), "source": hit.source.source} for hit in hits]
    return json.dumps(records, indent=2)


@with_groups(resources=machines)
def search(
    query: Annotated[str, Argument(metavar="TEXT|PICTURE", help="What to find, in words or as a picture's path.")],
    resources: Resources,
    dataset: DatasetOption = DEFAULT_DATASET,
    top: Annotated[int, Option(min=1, metavar="N", help="How many hits.")] = 24,
    where: WhereOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the highlights that show something. Needs the `search` extra."""
    from pano_batch.outputs import search as finding
    from pano_batch.outputs.meaning import require_search
    from pano_batch.outputs.owned import Made
    from pano_batch.outputs.places import place_output
    from pano_batch.store.choosing import choose

    require_search()
    wanted, opened = finding.read_query(query), open_dataset(dataset)
    if not any(row.has_results for row in opened.sources):
        raise PanoError(f"nothing in {opened.folder} is summarized yet: run `pano-batch summarize`")
    choice = choose(opened, where, for_highlights=True)
    vector = finding.vector_of(wanted)  # this fetches the model, before several actors would
    is_whole = _embed_missing(opened, choice, resources)
    hits, target = finding.find_hits(opened, vector, choice, top=top), place_output(opened.folder, None, "search")
    if as_json:
        print(_as_json(hits))
        made, last_line = Made(0, [], []), None
    else:
        print("\n".join(map(output.printable, _as_table(hits))))
        made = finding.write_sheet(opened, hits, target, name := finding.sheet_name(query))
        last_line = f"Their pictures are in {target}/{name}" if made.count else "No highlight was found."
    made.troubles.extend(choice.troubles if choice else ())
    conclude(opened, target, made, last_line)
    if not is_whole:
        raise Exit(1)


def remove(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Ids, URLs, files, folders or lists.")],
    dataset: DatasetOption = DEFAULT_DATASET,
) -> None:
    """Take sources out of the dataset's tables, reports, exports and reels. Originals are never touched."""
    from pano_batch.stages.removing import remove_sources
    from pano_batch.store.folder import Folder

    removal = remove_sources(Folder(dataset), sources, output.warn)
    lines = [f"Removed {row.source}" for row in removal.rows[:_NAMED_AT_MOST]]
    lines += [f"and {len(removal.rows) - _NAMED_AT_MOST:,} more"] * (len(removal.rows) > _NAMED_AT_MOST)
    it = "it" if len(removal.rows) == 1 else "them"
    lines += [f"{one} still lists {it}: running that again would bring {it} back." for one in removal.still_named_by]
    if not removal.still_named_by:
        lines.append(f"A `run` of any list or playlist that names {it} would bring {it} back.")
    print("\n".join(map(output.printable, lines)))
    for name in removal.left_alone:
        output.warn(f"left as it is, and may still show {it}: {name} has been edited since pano-batch wrote it")
    if removal.left_alone:
        raise Exit(1)
