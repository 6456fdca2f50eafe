"""A clip's start and end, as lists and links give them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

type Span = tuple[float | None, float | None]  # the start and the end, in seconds
_Role = Literal["start", "end", "length", "pairs"]

WHOLE: Span = (None, None)

# A column's name is made of one word for its role, perhaps a unit, and any of the fillers.
_SURE_ROLES: dict[str, _Role] = {"start": "start", "begin": "start", "end": "end", "stop": "end"}
# These name other things too, such as `from` for a video's origin. They count only where the value is like a time.
_LOOSE_ROLES: dict[_Role, str] = {
    "start": "from in starting beginning onset offset seek",
    "end": "to until out ending finish",
    "length": "duration length dur len",
    "pairs": "timestamp timestamps time times timecode timecodes clip clips segment segments range span interval",
}
_UNITS = {
    1.0: "s sec secs second seconds hms hh_mm_ss h_mm_ss hhmmss",
    1e-3: "ms msec millis millisecond milliseconds",
    1e-6: "us usec microseconds",
    60.0: "min mins minute minutes",
}
_MINUTES_AND_SECONDS = "mm_ss m_ss mmss min_sec"
_FILLERS = f"{_LOOSE_ROLES['pairs']} t ts tc at in of point pos position offset seg video cut trim scene shot event"
_NOT_OF_A_CLIP = "date datetime day year month utc lat lon lng latitude longitude x y z yaw pitch roll id page url"
# In a plain name, `startTimeMs` has become one word.
_JOINED_WORDS = re.compile(r"(?<=_)(clip|t|segment|time)?(start|begin|end|stop)(time|frame)?(ms|secs?|seconds|s)?(?=_)")

_NUMBER = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)"
_CLOCK = re.compile(rf"(\d+:){{0,2}}{_NUMBER}([eE]\+?\d{{1,2}})?")
_WITH_LETTERS = re.compile(rf"(?i)(?:PT)?(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:({_NUMBER}) ?s(?:ec)?)?")
_ONLY_TIMES = re.compile(r"(?=.*\d)([\W\dhmsPT]|to|start|end)*", re.DOTALL)
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{4}\b|\d{8,}")  # or a Unix time


def seconds(text: str, *, unit_s: float = 1) -> float:
    """Raises ValueError with what is wrong."""
    if text and (lettered := _WITH_LETTERS.fullmatch(text)) and any(lettered.groups()):
        text, unit_s = ":".join(part or "0" for part in lettered.groups()), 1
    if text.endswith("ms"):
        text, unit_s = text.removesuffix("ms"), 1e-3
    text = text.removesuffix("s").strip()
    # A point is a decimal one in seconds, but who would give milliseconds to three places?
    if re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}" if unit_s < 1 else r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError("that may be thousands or thousandths: write it without that mark")
    if grouped := re.fullmatch(r"\d{1,3}([,.\s'])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text):
        text = text if re.fullmatch(_NUMBER, text) else text.replace(grouped[1], "")
    if not _CLOCK.fullmatch(text):
        raise ValueError("write seconds, M:SS or H:MM:SS")
    parts = [float(part.replace(",", ".")) for part in reversed(text.split(":"))]
    return round(sum(part * 60.0**power for power, part in enumerate(parts)) * (unit_s if len(parts) == 1 else 1), 9)


def span_in_link(value: str) -> Span:
    """Of the `t` of a media fragment or of YouTube: `90`, `1m30s`, `10,20` or `,20`."""
    try:
        start, end = (seconds(part) if part else None for part in value.removeprefix("npt:").partition(",")[::2])
    except ValueError as error:
        raise ValueError(f"its time is {value!r}; {error}") from None
    return start or None, end


@dataclass(frozen=True)
class _Column:
    name: str
    role: _Role
    is_sure: bool
    unit_s: float | None  # None if the name has words that we don't know
    is_minutes_and_seconds: bool

    def holds_times(self, text: str) -> bool:
        if self.is_sure and self.unit_s:
            return bool(text)
        is_like_times = _ONLY_TIMES.fullmatch(text) or (
            self.role == "pairs" and re.search(r"\d:\d\d|^[\[({].*\d", text)
        )
        if not is_like_times or _DATE.match(text):
            return False
        is_a_lone_number = re.fullmatch(_NUMBER, text)  # under `clip` or `time`, it may be anything
        return not (self.role == "pairs" and is_a_lone_number and "timestamp" not in self.name)

    def seconds(self, text: str) -> float:
        if self.unit_s is None:
            raise ValueError(
                "it looks like a clip's time, in a form that isn't known: give `start` and `end` in seconds"
            )
        if self.is_minutes_and_seconds and (text.count(":") > 1 or not re.match(r"\d+(:|$)", text)):
            raise ValueError("that is not M:SS, as the heading says; has a spreadsheet changed it?")
        return seconds(text, unit_s=self.unit_s)

    def spans(self, text: str) -> list[Span]:
        items = re.findall(r"\d+:[\d:]+,\d{3}\b|\d[\d:.hms]*", text)  # the first is as subtitles write a time
        times = [self.seconds(item) for item in items]
        if len(times) % 2 or not _ONLY_TIMES.fullmatch(text):
            raise ValueError("it looks like a clip's times, but they aren't pairs of a start and an end")
        return list(zip(times[::2], times[1::2], strict=True))


def _without(words: str, name: str) -> str:
    return re.sub(f"_({words.replace(' ', '|')})(?=_)", "", name)


@lru_cache(maxsize=1024)
def _column(name: str) -> _Column | None:
    """Takes a plain name. None if it has nothing to do with a clip."""
    rest = re.sub("_+", "_", _JOINED_WORDS.sub(r"_\1_\2_\3_\4_", f"_{name}_"))
    if _without(_NOT_OF_A_CLIP, rest) != rest:
        return None
    is_minutes_and_seconds = _without(_MINUTES_AND_SECONDS, rest) != rest and not re.search("_hh?_", rest)
    rest, unit_s = _without(_MINUTES_AND_SECONDS, rest) if is_minutes_and_seconds else rest, 1.0
    for size_s, words in _UNITS.items():
        if (shorter := _without(words, rest)) != rest:
            rest, unit_s = shorter, size_s
    for word, role in _SURE_ROLES.items():
        if f"_{word}_" in rest:
            is_known = _without(f"{word} {_FILLERS}", rest) == "_"
            return _Column(name, role, True, unit_s if is_known else None, is_minutes_and_seconds)
    # `clip` and `in` have a role only where they stand alone: not in `clip_length`, nor in `time_in_seconds`.
    core = re.sub("(?<=.)_in_$", "_", rest) if _without(_FILLERS, rest) == "_" else _without(_FILLERS, rest)
    for role, words in _LOOSE_ROLES.items():
        if _without(words, core) != core and _without(f"{words} {_FILLERS}", rest) == "_":
            return _Column(name, role, False, unit_s, is_minutes_and_seconds)
    return None


def says_when(name: str, text: str) -> bool:
    """Whether a cell of a row that has a clip is one of those that give it."""
    column = _column(name)
    return column is not None and column.role != "length" and (not text or column.holds_times(text))


def _agreed(columns: Iterable[_Column], cells: Mapping[str, str]) -> float | None:
    values = {column.name: _read(column, cells)[0][0] for column in columns}
    if len(set(values.values())) > 1:
        raise ValueError(f"{' and '.join(values)} give different times: remove one")
    return next(iter(values.values()), None)


def _read(column: _Column, cells: Mapping[str, str]) -> list[Span]:
    text = cells[column.name]
    try:
        return column.spans(text) if column.role == "pairs" else [(column.seconds(text), None)]
    except ValueError as error:
        raise ValueError(f"{column.name} is {text[:60]!r}; {error}, or rename the column") from None


def spans_in_row(cells: Mapping[str, str]) -> list[Span]:
    """The clips that a row asks for; `[WHOLE]` if none. Raises ValueError for times that can't be read."""
    columns = [column for name in cells if (column := _column(name))]
    if all(column.role == "length" for column in columns):
        return [WHOLE]
    filled = [column for column in columns if column.holds_times(cells[column.name])]
    # Beside a `from` that is a time, a `to` that is none is a mistake.
    loose_ends = [one for one in columns if one.role in ("start", "end") and not one.is_sure and cells[one.name]]
    if any(one in filled for one in loose_ends):
        filled += [one for one in loose_ends if one not in filled]

    def best(role: _Role) -> list[_Column]:
        """Beside `start`, neither `start_frame` nor `from` counts."""
        rank = max(((one.unit_s is not None, one.is_sure) for one in columns if one.role == role), default=None)
        return [one for one in filled if one.role == role and (one.unit_s is not None, one.is_sure) == rank]

    start_s, end_s = _agreed(best("start"), cells), _agreed(best("end"), cells)
    # In a list that gives no starts, or gives ends, a `duration` with no start beside it is the video's own.
    is_clips_length = start_s is not None or {one.role for one in columns if one.is_sure} == {"start"}
    if is_clips_length and end_s is None and (length_s := _agreed(best("length"), cells)) is not None:
        end_s = round((start_s or 0) + length_s, 9)
    if (start_s, end_s) != WHOLE:
        return [(start_s, end_s)]
    return [span for column in best("pairs") for span in _read(column, cells)] or [WHOLE]
