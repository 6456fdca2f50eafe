"""The driver's side of downloading: one pace for each site, whichever stage wants the file."""

from collections.abc import Callable
from functools import partial

from pano_batch.errors import SourceError, SuspectError
from pano_batch.limits import Bounds
from pano_batch.redaction import redact
from pano_batch.runtime.agenda import Agenda
from pano_batch.runtime.backend import Backend
from pano_batch.runtime.lane import Lane, Tasks, Ticket
from pano_batch.runtime.plan import FetchPlan
from pano_batch.scratch import owner_of
from pano_batch.settings import Reel, Sampling
from pano_batch.sources.failures import DownloadError
from pano_batch.sources.identity import Source
from pano_batch.sources.pacing import NOT_TRIED, Pacer
from pano_batch.stages.download import DISCARD, DOWNLOAD, Downloaded, DownloadWork, Listed, Rejected

_SPARE_ROOM = 2  # times the usual number of downloads

OnFetched = Callable[[Downloaded | Listed | Rejected], None]


class NotTriedError(DownloadError):
    """Its site was stopped. That is said once, and not for each source."""


class Fetching:
    """A download takes up room, which bounds the disk, from its start until it is `used_up` or discarded."""

    def __init__(self, backend: Backend, agenda: Agenda, plan: FetchPlan, sampling: Sampling, reel: Reel | None):
        self._backend, self._agenda, self.plan, self._pacer = backend, agenda, plan, Pacer(plan.pace)
        watch, timeout_s = agenda.writer.stopwatch, plan.limits.timeout_s
        self._downloads = Lane(backend, Tasks(backend, DOWNLOAD), watch, timeout_s=timeout_s)
        self._discards = Lane(backend, Tasks(backend, DISCARD), watch, timeout_s=timeout_s)
        self._width_px = max(sampling.max_width_px, reel.source_width_px if reel else 0)
        self.is_for_reels = reel is not None
        self._pages = {row.source.rpartition("#")[0] for row in agenda.writer.catalog if "#" in row.source}
        self._listeners: dict[str, OnFetched] = {}  # these three go by source id
        self._node_ids: dict[str, str | None] = {}  # of all that take up room
        self._held: dict[str, Downloaded] = {}

    @property
    def is_discarding(self) -> bool:
        return self._discards.waiting + self._discards.running > 0

    def add(self, source: Source, on_end: OnFetched) -> None:
        self._listeners[source.source_id] = on_end
        self._pacer.add(source)

    def try_again(self, source: Source, on_end: OnFetched) -> bool:
        """For a download that was lost. False if the source has no try left."""
        self.used_up(source.source_id)
        if is_queued := self._pacer.try_again(source, self._backend.now_s()):
            self._listeners[source.source_id] = on_end
        return is_queued

    def held(self, source_id: str) -> Downloaded | None:
        return self._held.get(source_id)

    def node_of(self, source_id: str) -> str | None:
        return self._node_ids.get(source_id)

    def used_up(self, source_id: str) -> None:
        """A stage has removed its file, if it had one."""
        self._node_ids.pop(source_id, None)
        self._held.pop(source_id, None)

    def discard(self, source_id: str) -> None:
        if download := self.held(source_id):
            node_id = self.node_of(source_id)
            self._discards.add(Ticket(work=download, source_id=source_id, node_id=node_id, on_end=lambda _: None))
        self.used_up(source_id)

    def without_secrets(self, error: SourceError, source: Source) -> SourceError:
        if isinstance(error, SuspectError):  # no one has thought about what it says
            secrets = self.plan.access.secrets_of(source.location)
            error.args, error.traceback = (redact(str(error), secrets),), redact(error.traceback or "", secrets)
        return error

    def feed(self, *, room: int) -> None:
        """Starts downloads until that many take up room."""
        for reason, sources in self._pacer.given_up():
            self._agenda.reporter.say(f"{len(sources)} more from {sources[0].site} stay pending: {reason}")
            untried = Rejected(NotTriedError(f"{NOT_TRIED}: {reason}", "later"), "download", {})
            for source in sources:
                self._listeners.pop(source.source_id)(untried)
        # Slow sites mustn't hold up the others, so past the usual number a site may still start its first.
        while len(self._node_ids) < _SPARE_ROOM * room and (
            due := self._pacer.take(self._backend.now_s(), idle_sites_only=len(self._node_ids) >= room)
        ):
            self._download(due)
        self._downloads.feed()
        self._discards.feed()

    def _download(self, source: Source) -> None:
        def started(node_id: str) -> None:
            self._node_ids[source.source_id] = node_id

        self._node_ids[source.source_id] = None
        is_for_ingest = self._agenda.writer.catalog[source.source_id].attempt.status == "pending"
        work = DownloadWork(
            source=source,
            width_px=self._width_px,
            with_sound=self.is_for_reels,
            limits=self.plan.limits,
            bounds=self._agenda.wish.bounds if is_for_ingest else Bounds(),
            access=self.plan.access,
            owner=owner_of(self._agenda.writer.folder.location),
            was_a_list=source.shown in self._pages,
        )
        on_end = partial(self._downloaded, source)
        self._downloads.add(Ticket(work=work, source_id=source.source_id, on_start=started, on_end=on_end))

    def _downloaded(self, source: Source, result: Downloaded | Listed | Rejected | SourceError) -> None:
        """The site's slot is free from here on, however long decoding takes."""
        result = Rejected(result, "download", {}) if isinstance(result, SourceError) else result
        refusal = result.error if isinstance(result, Rejected) and isinstance(result.error, DownloadError) else None
        trouble, reason = (refusal.trouble, str(refusal)) if refusal else (None, "")
        if isinstance(result, Downloaded):
            self._held[source.source_id] = result
        else:
            self.used_up(source.source_id)
        if not self._pacer.finish(source, self._backend.now_s(), trouble=trouble, reason=reason):
            self._listeners.pop(source.source_id)(result)
