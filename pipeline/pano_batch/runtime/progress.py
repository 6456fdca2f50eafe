"""How far a command has come."""

from dataclasses import dataclass
from typing import Protocol


@dataclass
class Tally:
    sources_total: int = 0
    sources_done: float = 0  # with the shares of those under way
    frames_total: int = 0  # of the sources that are ingested so far
    frames_done: int = 0
    films_total: int = 0  # sources that are due a reel
    films_done: float = 0
    films_there: int = 0  # sources that have theirs already
    videos_made: int = 0
    supplements_total: int = 0  # sources that are due their facts or their vectors
    supplements_done: int = 0
    moved: int = 0  # files that were found at another path
    ended: int = 0  # ingests, summaries and reels, however they went
    setbacks: int = 0  # sources for which this command could not do what was asked
    kept: int = 0  # those of them that keep what they had


class Reporter(Protocol):
    def say(self, line: str) -> None: ...

    def show(self, tally: Tally) -> None: ...
