"""What of a video could not be used, in words for its row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Cause = Literal["not 360°", "damaged", "flawed"]

_WORDS: dict[Cause, str] = {
    "not 360°": "left out as not 360°",
    "damaged": "lost to damage in the file",
    "flawed": "kept, but may be smeared by damage just before",
}
_GAPS_SHOWN = 3


@dataclass(frozen=True)
class Loss:
    """One of the chosen frames."""

    time_s: float
    cause: Cause


@dataclass(frozen=True)
class Gap:
    """A stretch that has no frames to choose from."""

    start_s: float
    end_s: float
    cause: str


def describe(losses: Sequence[Loss], gaps: Sequence[Gap]) -> str | None:
    """None if nothing was lost."""
    parts = []
    for cause, words in _WORDS.items():
        if times_s := [round(loss.time_s, 1) for loss in losses if loss.cause == cause]:
            first_s, last_s = times_s[0], times_s[-1]
            which = (
                f"{len(times_s):,} frames between {first_s:g} and {last_s:g} s"
                if times_s[1:]
                else f"the frame at {first_s:g} s"
            )
            parts.append(f"{which}: {words}")
    for gap in gaps[:_GAPS_SHOWN]:
        until = "s on" if math.isinf(gap.end_s) else f"to {round(gap.end_s, 1):g} s"
        parts.append(f"from {round(gap.start_s, 1):g} {until}: {gap.cause}")
    if more := len(gaps[_GAPS_SHOWN:]):
        parts.append(f"and {more:,} more such gaps")
    return "; ".join(parts) or None
