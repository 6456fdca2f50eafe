"""Which sources a command works on, what each needs next, and how each has ended."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence

from pano_batch.errors import SourceError, SuspectError
from pano_batch.outputs.reels import ReelFolder
from pano_batch.runtime.progress import Reporter, Tally
from pano_batch.sources.aliases import Aliases
from pano_batch.sources.identity import Source
from pano_batch.sources.pacing import NOT_TRIED
from pano_batch.stages import planning
from pano_batch.stages.moves import follow_moves, has_moved
from pano_batch.stages.planning import Wish
from pano_batch.store import lifecycle
from pano_batch.store.choosing import Choice
from pano_batch.store.layout import log_name
from pano_batch.store.packed import source_ids_in
from pano_batch.store.rows import UNCLAIMED, SourceRow
from pano_batch.store.writing import Writer


class Agenda:
    def __init__(self, writer: Writer, wish: Wish, reporter: Reporter, reels: ReelFolder | None):
        self.writer, self.wish, self.reporter, self.tally = writer, wish, reporter, Tally()
        self.to_ingest: deque[Source] = deque()
        # In both queues, those that failed before go last, so that they can't stop every try at the rest.
        self._to_summarize: tuple[deque[str], deque[str]] = deque(), deque()
        self.asked: set[str] = set()
        self._takes_unsummarized = False
        self._aliases = Aliases(writer.catalog)
        self.reels = reels
        self.to_film: deque[tuple[str, Source | None]] = deque()  # each id with its source, if that was named
        self.not_to_film: list[str] = []  # their downloads needn't be held
        self.unfilmed: Counter[str] = Counter()  # those that can have no reel, by why
        self.to_survey: deque[str] = deque()
        self.to_embed: deque[str] = deque()
        self._choice: Choice | None = None
        self._named: dict[str, Source] = {}  # until they are settled
        self._renewed: set[str] = set()  # their results are made by this command

    def as_known(self, sources: Sequence[Source]) -> list[Source]:
        """Those that haven't been asked for yet, each once, under the ids that the dataset has for them."""
        found = follow_moves(self._aliases.as_known(sources), self.writer.catalog, self.writer.folder)
        known = {source.source_id: source for source in found}
        return [source for source in known.values() if source.source_id not in self.asked]

    def _updated(self, source: Source) -> SourceRow | None:
        """Its row, if it has one, with what naming it has told us."""
        if not (stored := self.writer.catalog.get(source.source_id)):
            return None
        row = lifecycle.labelled(stored, source.cells) if source.cells else stored
        if row.alias == UNCLAIMED:
            row = lifecycle.claimed(row, source.alias)
        elif has_moved(row, source):
            row = lifecycle.moved(row, planning.blank_row(source))
            self.tally.moved += 1
        if row is not stored:
            self.writer.catalog.put(row)
        return self.writer.catalog[source.source_id]

    def ask_for(self, sources: Iterable[Source]) -> None:
        """Takes on sources that were named, `as_known`. The caller commits before any is started."""
        contradicted = []
        last: list[Source] = []
        for source in sources:
            self.asked.add(source.source_id)
            if self.reels:
                self._named[source.source_id] = source
            row = self._updated(source)
            if row is None or planning.needs_ingest(row, source, self.wish):
                source = planning.with_earlier_layout(source, row)
                self.writer.put(lifecycle.queued(row, planning.blank_row(source)))
                has_failed_before = row and row.reason and NOT_TRIED not in row.reason
                (last if has_failed_before else self.to_ingest).append(source)
                self.tally.sources_total += 1
                continue
            if planning.contradicts(row, source):
                contradicted.append(source)
            self.follow_up(row)
        self.to_ingest.extend(last)
        if contradicted:
            self.reporter.say(
                f"{len(contradicted)} already ingested in another layout, such as {contradicted[0].shown}, are left as "
                "they are; --redo ingests them again"
            )

    def ask_for_dataset(self, limit: int | None) -> None:
        """Takes on the sources that the dataset has; with a limit, the first that are to be summarized."""
        rows = list(self.writer.catalog)
        if limit:
            rows = [row for row in rows if planning.needs_summary(row, self.wish)][:limit]
        for row in rows:
            self.follow_up(row)
        if stranded := [row for row in rows if planning.lacks_frames(row, self.wish)]:
            self.tally.setbacks += len(stranded)
            self.reporter.say(frames_needed(stranded))

    def ask_for_unsummarized(self) -> None:
        """Takes on what earlier commands ingested, once every playlist is read and it is known what was named."""
        self._takes_unsummarized = True
        if not self.to_ingest:
            self.end_ingest()

    def end_ingest(self) -> None:
        if not self._takes_unsummarized:
            return
        # These sources weren't named, so nothing of theirs is overwritten or discarded.
        plain = Wish(recipe=self.wish.recipe, retry_failed=self.wish.retry_failed)
        for row in self.writer.catalog:
            if row.source_id not in self.asked and planning.needs_summary(row, plain):
                self._queue_summary(row)

    def follow_up(self, row: SourceRow) -> None:
        """For a source that needs no ingest, or no more."""
        self.asked.add(row.source_id)
        if planning.needs_summary(row, self.wish):
            self._queue_summary(row)
        elif row.has_drafted_frames and row.basis.status == "ingested" and not row.has_results:
            self.writer.put(lifecycle.frames_replaced(row))
        else:
            self.put(row)

    def _queue_summary(self, row: SourceRow) -> None:
        self._to_summarize[row.reason is not None].append(row.source_id)
        self._renewed.add(row.source_id)
        self.tally.frames_total += row.basis.frame_count

    @property
    def has_summaries(self) -> bool:
        return any(self._to_summarize)

    @property
    def has_work(self) -> bool:
        return bool(self.to_ingest or self.to_film or self.to_survey or self.to_embed) or self.has_summaries

    def next_summary(self) -> SourceRow:
        untroubled, troubled = self._to_summarize
        return self.writer.catalog[(untroubled or troubled).popleft()]

    def put(self, row: SourceRow) -> None:
        """Stores a row that needs no more work, and lets its frames go if that was asked."""
        if row.source_id in self.asked and planning.may_discard_frames(row, self.wish):
            self.writer.put(lifecycle.frames_discarded(row))
        elif row is not self.writer.catalog[row.source_id]:
            self.writer.put(row)
        self.settle(row.source_id)

    def settle(self, source_id: str, *, has_failed: bool = False) -> None:
        """Its frames and results are as this command will leave them, so its reel may follow."""
        if not (self.reels and source_id in self.asked):
            return
        row, named = self.writer.catalog[source_id], self._named.pop(source_id, None)
        if why := "failed" if has_failed else planning.why_no_reel(row, self.reels.reel):
            self.unfilmed[why] += 1
            self.not_to_film.append(source_id)
        elif self.reels.has(row, self.views_of(source_id)) and source_id not in self._renewed:
            self.tally.films_there += 1
        else:
            self.to_film.append((source_id, named))
            self.tally.films_total += 1

    def views_of(self, source_id: str) -> tuple[int, ...] | None:
        """The numbers of those that its reel may show; None for all."""
        numbers = self._choice.views[source_id] if self._choice else None
        return None if numbers is None else tuple(numbers.tolist())

    def ask_for_reels(self, choice: Choice | None) -> None:
        self._choice = choice
        for row, error in choice.troubles if choice else ():
            self.report(row, "no reel", error, quietly=False)
            self.tally.setbacks += 1
        for row in (row for row in self.writer.catalog if choice is None or row.source_id in choice):
            self.asked.add(row.source_id)
            self.settle(row.source_id)

    def ask_for_surveys(self) -> None:
        """Of the sources that lack their fingerprint or their facts, and won't get them by being ingested again."""
        with_facts = {row.source_id for row in self.writer.catalog if row.basis.brightness is not None}
        done = source_ids_in(self.writer.folder, "fingerprints") & with_facts  # a kill may fall between their commits
        done |= {source.source_id for source in self.to_ingest}
        rows = (row for row in self.writer.catalog if row.source_id not in done and not row.damaged_file)
        self.to_survey.extend(row.source_id for row in rows if row.has_frames or row.has_results)
        self.tally.supplements_total = len(self.to_survey)

    def ask_for_vectors(self, source_ids: Sequence[str]) -> None:
        rows = filter(None, map(self.writer.catalog.get, source_ids))
        self.to_embed.extend(row.source_id for row in rows if row.has_results)
        self.tally.supplements_total = len(self.to_embed)

    def put_setback(self, row: SourceRow, error: SourceError, *, quietly: bool = False) -> None:
        """Stores the row of a source that has met this error, and tells the user."""
        self.writer.put(row)
        is_kept = row.has_results or row.status == "ingested"
        self.tally.ended += 1
        self.tally.kept += is_kept
        self.tally.setbacks += is_kept or error.status != "skipped"
        self.report(row, "kept as it was" if is_kept else error.status, error, quietly=quietly)

    def report(self, row: SourceRow, outcome: str, error: SourceError, *, quietly: bool) -> None:
        note = ""
        if isinstance(error, SuspectError) and error.traceback:
            self.writer.folder.write(
                log_name(row.source_id), f"{row.source}\n{error.traceback}".encode(errors="replace")
            )
            note = f" (see {self.writer.folder}/{log_name(row.source_id)})"
        if not quietly:
            self.reporter.say(f"{outcome}: {row.source}: {error}{note}")


def frames_needed(rows: list[SourceRow]) -> str:
    example = rows[0]
    fate = "were discarded" if example.frames_discarded else "are damaged"
    return (
        f"the frames of {len(rows):,} sources, such as {example.source}, {fate}, so the dataset alone can't give "
        "their results again: name those sources to `pano-batch run`, with the same options"
    )
