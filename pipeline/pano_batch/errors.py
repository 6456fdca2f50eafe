"""The errors that users are meant to see. Each message names the cause and, where there is one, the remedy."""

from typing import Literal

Status = Literal["ingested", "summarized", "skipped", "failed", "pending"]


class PanoError(Exception):
    """Something that stops the whole command."""


class UsageError(PanoError, ValueError):
    """A wrong call: a bad option, or a file that can't be understood."""


class StorageError(PanoError):
    """A full disk or an unreachable store. It is never a source's fault."""


class SourceError(PanoError):
    """One source can't be used; the others go on."""

    status: Status = "failed"


class UnusableError(SourceError):
    """The source is not usable by its nature, so trying again would change nothing."""

    status: Status = "skipped"


def first_line(error: BaseException) -> str:
    """An error's own words, short enough for a table row."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:400]
