"""When each site may be asked for its next video. The driver keeps this, so it holds across the whole cluster."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from pano_batch.limits import Pace
from pano_batch.sources.failures import Trouble
from pano_batch.sources.identity import YOUTUBE, Source

_YOUTUBE_PER_HOUR, _OTHERS_PER_HOUR = 240, 36_000  # a guest on YouTube may fetch about 300
_TRIES = 3
_LONGEST_PAUSE_S = 900
_PATIENCE_S = (10, 3 * 3600)
# A site is stopped when this many sources in a row meet a trouble: it is then ours or the site's, and not theirs.
_WIDESPREAD: dict[Trouble | None, int] = {"blocked": 1, "environment": 5, "unknown": 5, "passing": 20}
NOT_TRIED = "left for later, as its site was stopped"


@dataclass
class _Site:
    gap_s: float
    waiting: deque[tuple[float, Source]] = field(
        default_factory=deque
    )  # each with the time before which it won't start
    running: int = 0
    next_start_s: float = 0
    paused_until_s: float = 0
    paused_for_s: float = 0  # in all, since the last download that went through
    troubled_in_a_row: set[str] = field(default_factory=set)  # source ids
    closed_because: str | None = None


class Pacer:
    def __init__(self, pace: Pace):
        self._pace = pace
        self._sites: dict[str | None, _Site] = {}
        self._busy: dict[str | None, _Site] = {}  # those with something waiting
        self._tries: Counter[str] = Counter()

    def add(self, source: Source, *, not_before_s: float = 0) -> None:
        if source.site not in self._sites:
            per_hour = self._pace.per_hour or (_YOUTUBE_PER_HOUR if source.site == YOUTUBE else _OTHERS_PER_HOUR)
            self._sites[source.site] = _Site(gap_s=3600 / per_hour)
        self._busy[source.site] = self._sites[source.site]
        self._sites[source.site].waiting.append((not_before_s, source))

    def take(self, now_s: float, *, idle_sites_only: bool = False) -> Source | None:
        """A source that may start now. Sites take turns."""
        at_once = 1 if idle_sites_only else self._pace.at_once
        for name, site in self._busy.items():
            ready_s = max(site.next_start_s, site.paused_until_s, site.waiting[0][0])
            if now_s >= ready_s and site.running < at_once and not site.closed_because:
                site.running, site.next_start_s = site.running + 1, now_s + site.gap_s
                source = site.waiting.popleft()[1]
                del self._busy[name]
                if site.waiting:
                    self._busy[name] = site
                return source
        return None

    def finish(self, source: Source, now_s: float, *, trouble: Trouble | None = None, reason: str = "") -> bool:
        """Notes how a download ended, and returns whether the source was queued for another try."""
        site = self._sites[source.site]
        site.running -= 1
        if trouble in _WIDESPREAD:
            site.troubled_in_a_row.add(source.source_id)
        elif trouble != "throttled":
            site.troubled_in_a_row.clear()
        if trouble is None:
            site.paused_for_s = 0
        if trouble == "throttled" and now_s >= site.paused_until_s:
            pause_s = min(max(site.paused_for_s, 4 * site.gap_s, 2), _LONGEST_PAUSE_S)
            site.paused_for_s, site.paused_until_s = site.paused_for_s + pause_s, now_s + pause_s
        # A long queue is worth waiting hours for; someone with a few videos would rather be told.
        patience_s = min(max(2 * len(site.waiting) * site.gap_s, _PATIENCE_S[0]), _PATIENCE_S[1])
        is_widespread = trouble in _WIDESPREAD and len(site.troubled_in_a_row) >= _WIDESPREAD[trouble]
        if is_widespread or (trouble == "throttled" and site.paused_for_s > patience_s):
            site.closed_because = reason
        return trouble in ("throttled", "passing") and not site.closed_because and self.try_again(source, now_s)

    def try_again(self, source: Source, now_s: float) -> bool:
        """Queues the source for another try, if it has one left."""
        self._tries[source.source_id] += 1
        tries = self._tries[source.source_id]
        if tries < _TRIES:
            self.add(source, not_before_s=now_s + tries**2)
        return tries < _TRIES

    def given_up(self) -> Iterator[tuple[str, list[Source]]]:
        """Empties the queue of each site that is closed for this command, and says why it is."""
        for name, site in [(name, site) for name, site in self._busy.items() if site.closed_because]:
            del self._busy[name]
            yield str(site.closed_because), [site.waiting.popleft()[1] for _ in range(len(site.waiting))]
