"""How far a command has come."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Protocol


@dataclass
class Tally:
    sources_total: int = 0
    sources_done: float = 0  # with the shares of those under way
    frames_total: int = 0  # of the sources that are ingested so far
    frames_done: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)  # the statuses that this command gave


class Reporter(Protocol):
    def say(self, line: str) -> None: ...

    def show(self, tally: Tally) -> None: ...
