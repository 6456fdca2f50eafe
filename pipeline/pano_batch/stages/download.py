"""A URL to a file on the worker's node, or to the sources that it lists."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pano_batch.errors import OutOfBoundsError, SourceError
from pano_batch.limits import Bounds, Limits
from pano_batch.media.detection import LayoutError
from pano_batch.media.layout import Tags
from pano_batch.scratch import hold, scratch_folder, take_over
from pano_batch.sources.access import Access
from pano_batch.sources.identity import Source
from pano_batch.stages.stage import Stage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.rows import Facts, Step


@dataclass(frozen=True, kw_only=True)
class DownloadWork:
    source: Source
    width_px: int  # that would do
    with_sound: bool
    limits: Limits
    bounds: Bounds
    access: Access
    owner: str  # of the file, while it waits to be decoded
    was_a_list: bool = False  # so its video is one of a list, even if it is now the only one


@dataclass(frozen=True)
class Downloaded:
    path: Path  # in a scratch folder that is held for the next stage
    sound: Path | None  # beside it, if the site has that apart
    noted: Tags | None  # what the site said of its layout
    facts: Facts


@dataclass(frozen=True)
class Listed:
    sources: list[Source]


@dataclass(frozen=True)
class Rejected:
    """An error, with what was learnt before it, so that a source that fails keeps its title."""

    error: SourceError
    step: Step
    facts: Facts


def download_source(work: DownloadWork, watch: Stopwatch) -> Downloaded | Listed | Rejected:
    facts: Facts = {}
    with watch("download"), scratch_folder() as scratch:
        from pano_batch.sources.download import download

        try:
            got = download(
                work.source,
                scratch,
                facts,
                width_px=work.width_px,
                with_sound=work.with_sound,
                limits=work.limits,
                bounds=work.bounds,
                access=work.access,
                was_a_list=work.was_a_list,
            )
        except LayoutError as error:  # the site says that it is flat
            return Rejected(error, "layout", facts | {"projection": error.projection, "stereo": error.stereo})
        except SourceError as error:
            return Rejected(error, "bounds" if isinstance(error, OutOfBoundsError) else "download", facts)
        if isinstance(got, list):
            return Listed(got)
        hold(scratch, owner=work.owner)
        return Downloaded(*got, facts)


# It mostly waits. Its node is where the file will be decoded, so downloads are spread.
DOWNLOAD: Stage[DownloadWork, Downloaded | Listed | Rejected] = Stage(
    name="download", function=download_source, cpus=0.04, spreads=True
)


def discard_download(download: Downloaded, _: Stopwatch) -> None:
    with suppress(FileNotFoundError), take_over(download.path.parent):
        pass


DISCARD: Stage[Downloaded, None] = Stage(name="discard", function=discard_download, cpus=DOWNLOAD.cpus)
