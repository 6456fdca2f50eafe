"""A source's own file, on the worker that is to decode it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath

from pano_batch.errors import ForbiddenError, SourceError, StorageError, SuspectError
from pano_batch.limits import Limits
from pano_batch.media.suffixes import refuse_unread
from pano_batch.scratch import scratch_folder, take_over
from pano_batch.sources.gathering import pair_at, split_object, version_of
from pano_batch.sources.identity import Source
from pano_batch.stages.download import Downloaded

_COPY_BYTES = 16 << 20


class MissingFileError(SourceError):
    """A local file isn't there, as far as this worker can see."""


class LostDownloadError(SourceError):
    """The node that held the download is gone."""

    status = "pending"


def _local_file(source: Source) -> Path:
    path = Path(source.location)
    if not os.path.exists(path):  # noqa: PTH110, which unlike Path's raises nothing
        raise MissingFileError("there is no such file")
    if not path.is_file() or not os.access(path, os.R_OK):
        raise SourceError("it is not a file that this user may read")
    return path


def _object_blocks(location: str, limits: Limits) -> Iterator[bytes]:
    """What goes wrong here is this object's trouble, unless it goes wrong for many in a row."""
    try:
        bucket, key = split_object(location)
        if "//" in key:
            raise SourceError("its key has `//` in it, which pyarrow can't open: copy it to a key without")
        if not (entry := bucket.info(key)).is_file:
            raise SourceError("there is no such object")
        limits.check_download(entry.size)
        with bucket.reaching(), bucket.system.open_input_stream(entry.path, compression=None) as stream:
            yield from iter(partial(stream.read, _COPY_BYTES), b"")
    except ForbiddenError:
        raise SourceError("the store denies access to it") from None
    except StorageError as error:
        raise SuspectError(str(error), signature="unreadable object", status="pending") from None


def fetch_original(
    source: Source, download: Downloaded | None, limits: Limits, stack: ExitStack, *, keep: bool = False
) -> Path:
    """A file that lasts as long as the stack. With `keep`, a download outlasts one that ends well."""
    if download:
        try:
            stack.enter_context(take_over(download.path.parent, keep=keep))
        except FileNotFoundError:
            raise LostDownloadError("its download was lost with a node: run again to retry") from None
        return download.path
    if source.location.startswith("/"):
        return _local_file(source)
    refuse_unread(suffix := PurePosixPath(source.shown).suffix)
    folder = stack.enter_context(scratch_folder())
    # The files of a pair find each other by their names.
    names = {one: PurePosixPath(split_object(one)[1]).name for one in pair_at(source.location)}
    for location in (source.location, *filter(version_of, names.keys() - {source.location})):
        with (folder / names.get(location, f"media{suffix}")).open("wb") as file:
            file.writelines(_object_blocks(location, limits))
    return folder / names.get(source.location, f"media{suffix}")
