"""The errors that users are meant to see. Each message names the cause and, where there is one, the remedy."""

import errno
from collections.abc import Iterator
from typing import Literal, Self

Setback = Literal["skipped", "failed", "pending"]  # the statuses that an error can give a source

_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class PanoError(Exception):
    """Something that stops the whole command."""

    def __reduce__(self) -> tuple[object, ...]:
        """Errors travel from workers as values, whatever arguments their classes take."""
        return type(self)._restored, self.args, vars(self)

    @classmethod
    def _restored(cls, *arguments: object) -> Self:
        return cls.__new__(cls, *arguments)


class UsageError(PanoError, ValueError):
    """A wrong call: a bad option, or a file that can't be understood."""


class StorageError(PanoError):
    """A full disk or an unreachable store. It is never a source's fault."""


class ForbiddenError(StorageError):
    """The store answers, but denies this request."""


class InUseError(PanoError):
    """Another command is writing to the dataset."""


class NoGpuError(PanoError):
    """Ray gave an actor a GPU that torch can't use."""


class SourceError(PanoError):
    """One source can't be used; the others go on."""

    status: Setback = "failed"


class UnusableError(SourceError):
    """The source is not usable by its nature, so trying again would change nothing."""

    status: Setback = "skipped"


class OutOfBoundsError(UnusableError):
    """The user doesn't want a video of that length, or with so few views."""


class DamagedError(SourceError):
    """A file of the dataset is missing, or not as it was written."""

    def __init__(self, name: str, problem: str):
        super().__init__(f"{name} {problem}")
        self.name = name  # within the dataset


class SuspectError(SourceError):
    """A fault that may be ours or the machine's. Many sources in a row with one `signature` stop the command."""

    def __init__(self, message: str, *, signature: str, traceback: str | None = None, status: Setback = "failed"):
        super().__init__(message)
        self.signature, self.traceback, self.status = signature, traceback, status


def first_line(error: BaseException) -> str:
    """An error's own words, short enough for a table row."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:400]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__


def disk_fault(error: BaseException) -> OSError | None:
    """The full or read-only disk behind an error, if there is one. It goes by number: a server can say anything."""
    return next((one for one in _causes(error) if isinstance(one, OSError) and one.errno in _DISK_FAULTS), None)
