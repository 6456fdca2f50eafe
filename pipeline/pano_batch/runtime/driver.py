"""One command's work on one dataset. Ray is imported and started only if there is any."""

from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from pano_batch.errors import UsageError
from pano_batch.limits import Resources
from pano_batch.outputs.places import place_output
from pano_batch.outputs.reels import ReelFolder
from pano_batch.runtime.agenda import Agenda, frames_needed
from pano_batch.runtime.backend import Backend
from pano_batch.runtime.fetching import Fetching
from pano_batch.runtime.filming import Filming
from pano_batch.runtime.ingesting import Ingesting
from pano_batch.runtime.plan import IngestPlan, Plan, ReelPlan, SummaryPlan
from pano_batch.runtime.progress import Reporter, Tally
from pano_batch.runtime.scheduling import Crew, schedule
from pano_batch.runtime.summarizing import Summarizing
from pano_batch.runtime.supplementing import Embedding, Surveying
from pano_batch.saliency.model_facts import require_backbone
from pano_batch.settings import Reel, Sampling
from pano_batch.stages.marking import mark_duplicates
from pano_batch.stages.planning import Wish, needs_new_results
from pano_batch.stages.predict import ModelSpec
from pano_batch.stages.recipes import find_model, recipe_in_force, remember, sampling_in_force
from pano_batch.stages.removing import remember_lists
from pano_batch.store.folder import Folder
from pano_batch.store.rows import Recipe, Status
from pano_batch.store.writing import Writer, open_for_writing


@dataclass(frozen=True, kw_only=True)
class Result:
    tally: Tally
    statuses: Counter[Status]  # of all the sources that it was asked about
    unsummarized: int  # of those, the ones whose latest frames have no results
    outdated: int  # sources in the dataset whose results were made in another way than is now in force
    duplicates: int  # of the sources that it was asked about
    reel_folder: Folder | None
    unfilmed: Counter[str]  # sources that can have no reel, by why


def _wish(writer: Writer, ingest: IngestPlan | None, summary: SummaryPlan | None) -> Wish:
    """Refuses what would mix settings, or can't be done."""
    wish = Wish(redo=ingest.redo, retry_failed=ingest.retry_failed, bounds=ingest.bounds) if ingest else Wish()
    if not summary:
        return wish
    wish = replace(
        wish,
        recipe=recipe_in_force(writer, summary.selection, summary.model, overwrite=summary.overwrite),
        overwrite=summary.overwrite,
        retry_failed=summary.retry_failed,
        discard_frames=summary.discard_frames,
    )
    if summary.overwrite and not ingest:
        stale = [row for row in writer.catalog if needs_new_results(row, wish)]
        if stale and all(row.basis.frames_discarded for row in stale):
            raise UsageError(frames_needed(stale))
    return wish


def _reel_folder(writer: Writer, plan: ReelPlan, recipe: Recipe | None) -> ReelFolder:
    reel = plan.reel or Reel(aspect=(recipe and recipe.selection.aspect) or Reel.aspect)
    return ReelFolder(place_output(writer.folder, plan.output_folder, "reels"), reel)


def _draw_up(writer: Writer, plan: Plan, reporter: Reporter) -> Agenda:
    """Settings are checked first, so that a command that is refused for them changes nothing."""
    ingest, summary = plan.ingest, plan.summary
    sampling = sampling_in_force(writer, ingest.sampling) if ingest else writer.manifest.sampling
    wish = _wish(writer, ingest, summary)
    agenda = Agenda(writer, wish, reporter, _reel_folder(writer, plan.reels, wish.recipe) if plan.reels else None)
    writer.make_whole(reporter.say)
    writer.manifest = replace(writer.manifest, sampling=sampling)
    if ingest:
        remember_lists(writer.folder, ingest.lists)
        agenda.ask_for(agenda.as_known(ingest.sources))
        if summary and not ingest.limit:
            agenda.ask_for_unsummarized()
    elif summary:
        agenda.ask_for_dataset(summary.limit)
    elif plan.reels:
        agenda.ask_for_reels(plan.reels.choice)
    else:
        agenda.ask_for_vectors(plan.to_embed)
    if (main := ingest or summary) and not main.limit:
        agenda.ask_for_surveys()
    return agenda


def _prepare_model(agenda: Agenda, recipe: Recipe, *, is_model_given: bool) -> ModelSpec | None:
    """None if it isn't needed."""
    writer = agenda.writer
    model = find_model(writer, recipe) if agenda.has_work or is_model_given else None
    # Settings that would replace others become the dataset's only once they have given a result.
    recipes = {row.summarized_with for row in writer.catalog if row.summarized_with}
    if not recipes or recipe in recipes:
        remember(writer, recipe, model)
    return model


def _crew(backend: Backend, agenda: Agenda, plan: Plan, model: ModelSpec | None, resources: Resources) -> Crew:
    sampling, recipe, reels = agenda.writer.manifest.sampling or Sampling(), agenda.wish.recipe, agenda.reels
    fetching, summarizing = Fetching(backend, agenda, plan.fetch, sampling, reels.reel if reels else None), None
    if plan.summary and recipe and model:
        summarizing = Summarizing(backend, agenda, recipe, model, resources, plan.summary.timeout_s)
    return Crew(
        fetching=fetching,
        ingesting=Ingesting(backend, agenda, fetching, plan.ingest, sampling) if plan.ingest else None,
        summarizing=summarizing,
        filming=Filming(backend, agenda, fetching, reels) if reels else None,
        surveying=Surveying(backend, agenda, plan.fetch.limits.timeout_s) if agenda.to_survey else None,
        embedding=Embedding(backend, agenda, resources, plan.fetch.limits.timeout_s) if agenda.to_embed else None,
    )


def drive(
    folder: Folder,
    plan: Plan,
    resources: Resources,
    reporter: Reporter,
    open_backend: Callable[[Resources, Folder], AbstractContextManager[Backend]],
) -> Result:
    ingest, summary = plan.ingest, plan.summary
    if summary and summary.model and summary.model.backbone:
        require_backbone(summary.model.backbone)
    with open_for_writing(folder, create=ingest is not None) as writer:
        agenda = _draw_up(writer, plan, reporter)
        recipe, reels = agenda.wish.recipe, agenda.reels
        model = _prepare_model(agenda, recipe, is_model_given=bool(summary.model)) if summary and recipe else None
        writer.commit()
        if agenda.has_work:
            with reels.in_use() if reels else nullcontext(), open_backend(resources, folder) as backend:
                schedule(backend, agenda, _crew(backend, agenda, plan, model, resources), resources)
        mark_duplicates(writer)
    asked = [row for row in writer.catalog if row.source_id in agenda.asked or not ingest]
    return Result(
        tally=agenda.tally,
        statuses=Counter(row.status for row in asked),
        unsummarized=sum(row.basis.status == "ingested" for row in asked),
        outdated=sum(row.summarized_with not in (None, recipe) for row in writer.catalog) if recipe else 0,
        duplicates=sum(row.duplicate_of is not None for row in asked),
        reel_folder=reels.folder if reels else None,
        unfilmed=agenda.unfilmed,
    )
