"""The options that the job's commands share, in groups that each make one value."""

import functools
import inspect
import shlex
from annotationlib import Format
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pano_batch.errors import UsageError
from pano_batch.limits import Bounds, Limits, Pace, Resources
from pano_batch.settings import (
    NEAR_FOV_DEG,
    NORMAL_FOV_DEG,
    Crops,
    GivenProjection,
    Hints,
    Method,
    Reel,
    ReelKind,
    Sampling,
    Selection,
    Stereo,
    parse_aspect,
)

if TYPE_CHECKING:
    from pano_batch.runtime.plan import FetchPlan, IngestPlan, ReelPlan, SummaryPlan

DEFAULT_DATASET = "pano-dataset"
DatasetOption = Annotated[str, Option("--dataset", "-d", metavar="DATASET", help="A folder, or an s3:// or gs:// URI.")]
WhereOption = Annotated[
    str | None, Option(metavar="SQL", help="A DuckDB condition on the columns of sources, of your lists and of rois.")
]
_Limit = Annotated[int | None, Option(min=1, metavar="N", help="Take only the first N sources.")]
_RetryFailed = Annotated[bool, Option("--retry-failed", help="Try failed sources again.")]
_Timeout = Annotated[float, Option(metavar="SECONDS", help="The longest that one step of one source may take.")]

_frames = functools.partial(Option, rich_help_panel="Frames")
_downloads = functools.partial(Option, rich_help_panel="Downloads")
_regions = functools.partial(Option, rich_help_panel="Regions")
_machines = functools.partial(Option, rich_help_panel="Machines")


def dataset_option(dataset: str) -> str:
    """For a command that we suggest."""
    from pano_batch.store.folder import Folder

    folder = Folder(dataset)
    return "" if dataset == DEFAULT_DATASET else f" -d {shlex.quote(dataset if folder.is_local else str(folder))}"


def given_only(**options: object) -> dict[str, Any]:
    """A setting that is left out is the dataset's, so its option has no default of its own."""
    return {name: value for name, value in options.items() if value is not None}


def _at_first(default: object) -> str:
    return f"the dataset's, or {default:g}" if isinstance(default, float) else f"the dataset's, or {default}"


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """What it returns may have a type that isn't imported until it is called."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def with_groups(**groups: Callable[..., Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replaces each named parameter of a command by the options of the function that makes its value."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters = {function: parameters_of(function) for function in (command, *groups.values())}
        merged = {name: one for own in parameters.values() for name, one in own.items() if name not in groups}

        @functools.wraps(command)
        def call(**given: Any) -> None:
            given |= {name: make(**{key: given[key] for key in parameters[make]}) for name, make in groups.items()}
            command(**{name: given[name] for name in parameters[command]})

        call.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in merged.values()])  # type: ignore[attr-defined]
        call.__annotations__ = {name: one.annotation for name, one in merged.items()}
        return call

    return decorate


def fetch_plan(
    timeout: _Timeout = Limits.timeout_s,
    max_megapixels: Annotated[float, _frames(metavar="N", help="Refuse larger frames.")] = Limits.megapixels,
    cookies: Annotated[Path | None, _downloads(metavar="FILE", help="Cookies in Netscape's format.")] = None,
    proxy: Annotated[str | None, _downloads(metavar="URL", help="An HTTP or SOCKS proxy.")] = None,
    yt_dlp: Annotated[str | None, _downloads(metavar="'OPTIONS'", help="More options for yt-dlp.")] = None,
    downloads_per_hour: Annotated[
        float | None,
        _downloads(metavar="N", help="From each site. By default 240 from YouTube, and 36,000 from others."),
    ] = None,
    downloads_at_once: Annotated[int, _downloads(metavar="N", help="From each site.")] = Pace.at_once,
    max_download_gb: Annotated[float, _downloads(metavar="GB", help="Refuse larger downloads.")] = Limits.download_gb,
) -> FetchPlan:
    from pano_batch.runtime.plan import FetchPlan
    from pano_batch.sources.access import read_access

    return FetchPlan(
        limits=Limits(megapixels=max_megapixels, download_gb=max_download_gb, timeout_s=timeout),
        pace=Pace(per_hour=downloads_per_hour, at_once=downloads_at_once),
        access=read_access(cookies=cookies, proxy=proxy, arguments=yt_dlp),
    )


def ingest_plan(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help="Lists, URLs, videos, photos or folders.")],
    column: Annotated[
        str | None, Option(metavar="NAME", help="A list's column of sources, if not url, path or id.")
    ] = None,
    limit: _Limit = None,
    retry_failed: _RetryFailed = False,
    redo: Annotated[bool, Option("--redo", help="Ingest these sources again, and replace what they have.")] = False,
    min_views: Annotated[int, _downloads(metavar="N", help="Skip a video with fewer, before its download.")] = 0,
    min_duration: Annotated[float, _downloads(metavar="SECONDS", help="Likewise for a shorter video.")] = 0,
    max_duration: Annotated[float | None, _downloads(metavar="SECONDS", help="Likewise for a longer one.")] = None,
    every: Annotated[
        float | None, _frames(metavar="SECONDS", help="Time between frames.", show_default=_at_first(Sampling.every_s))
    ] = None,
    exact_times: Annotated[bool, _frames("--exact-times", help="Don't prefer a nearby keyframe. Slower.")] = False,
    max_width: Annotated[
        int | None,
        _frames(
            metavar="PIXELS", help="Of stored frames and of downloads.", show_default=_at_first(Sampling.max_width_px)
        ),
    ] = None,
    projection: Annotated[
        GivenProjection | None,
        _frames(metavar="NAME", help="Instead of detecting it: equirectangular, eac, cubemap or vr180."),
    ] = None,
    stereo: Annotated[
        Stereo | None, _frames(metavar="NAME", help="Likewise: mono, top_bottom or side_by_side.")
    ] = None,
) -> IngestPlan:
    from pano_batch.runtime.plan import IngestPlan
    from pano_batch.sources.gathering import gather, list_or_folder

    sampling = given_only(every_s=every, exact_times=exact_times or None, max_width_px=max_width)
    Sampling(**sampling)  # checks them before a dataset is touched
    return IngestPlan(
        sampling=sampling,
        sources=gather(sources, hints=Hints(projection=projection, stereo=stereo), column=column)[:limit],
        lists=list(filter(None, map(list_or_folder, sources))),
        bounds=Bounds(min_views=min_views, min_duration_s=min_duration, max_duration_s=max_duration),
        redo=redo,
        retry_failed=retry_failed,
        limit=limit,
    )


def max_fov_of(max_fov: str) -> float | None:
    try:
        return None if max_fov.strip().lower() == "auto" else float(max_fov)
    except ValueError:
        raise UsageError(f"--max-fov must be a number of degrees, or auto, not {max_fov!r}") from None


def summary_plan(
    limit: _Limit = None,
    retry_failed: _RetryFailed = False,
    timeout: _Timeout = Limits.timeout_s,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace results that were made in another way.")] = False,
    discard_frames: Annotated[
        bool, Option("--discard-frames", help="Drop a source's frames once it is summarized.")
    ] = False,
    method: Annotated[
        Method | None,
        _regions(help="paper is the published method, to the letter. Slow.", show_default=_at_first(Selection.method)),
    ] = None,
    model: Annotated[
        str | None,
        _regions(
            metavar="NAME|PATH",
            help="default, large, a classical one, or a trained file.",
            show_default=_at_first("default"),
        ),
    ] = None,
    rois: Annotated[
        int | None, _regions(metavar="N", help="The most for one frame.", show_default=_at_first(Selection.rois))
    ] = None,
    balance: Annotated[
        float | None,
        _regions(metavar="0..1", help="0 avoids overlap; 1 seeks saliency.", show_default=_at_first(Selection.balance)),
    ] = None,
    max_fov: Annotated[
        str | None,
        _regions(
            metavar="DEGREES",
            help=f"The widest view, each way. auto is {NORMAL_FOV_DEG:g}, and {NEAR_FOV_DEG:g} round a near subject.",
            show_default=_at_first("auto"),
        ),
    ] = None,
    aspect: Annotated[
        str | None,
        _regions(metavar="W:H", help="One shape for every crop, such as 16:9.", show_default=_at_first("free")),
    ] = None,
    crop_size: Annotated[
        int | None,
        _regions(metavar="PIXELS", help="A crop's longer side.", show_default=_at_first(Selection.crop_size_px)),
    ] = None,
    highlights: Annotated[
        int | None, _regions(metavar="N", help="The most for one source.", show_default=_at_first(Selection.highlights))
    ] = None,
    crops: Annotated[
        Crops | None, _regions(help="Which regions get a crop.", show_default=_at_first(Selection.crops))
    ] = None,
) -> SummaryPlan:
    from pano_batch.runtime.plan import SummaryPlan
    from pano_batch.saliency.models import choose_model

    selection = given_only(
        method=method,
        rois=rois,
        balance=balance,
        crop_size_px=crop_size,
        highlights=highlights,
        crops=crops,
    )
    if max_fov is not None:
        selection["max_fov_deg"] = max_fov_of(max_fov)
    if aspect is not None:
        selection["aspect"] = parse_aspect(aspect)
    Selection(**selection)  # checks them before a dataset is touched
    return SummaryPlan(
        selection=selection,
        model=None if model is None else choose_model(model),
        retry_failed=retry_failed,
        timeout_s=Limits(timeout_s=timeout).timeout_s,
        overwrite=overwrite,
        discard_frames=discard_frames,
        limit=limit,
    )


def reel_plan(
    output_folder: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="By default DATASET/reels.")
    ] = None,
    whole: Annotated[bool, Option("--whole", help="Reframe each video's full length instead.")] = False,
    clips: Annotated[bool, Option("--clips", help="Write a file for each highlight instead.")] = False,
    seconds: Annotated[
        float | None, Option(metavar="N", help="The longest for a reel, or a clip.", show_default=f"{Reel.seconds:g}")
    ] = None,
    aspect: Annotated[str, Option(metavar="W:H", help="9:16 suits a phone.")] = "16:9",
    size: Annotated[int, Option(metavar="PIXELS", help="The longer side.")] = Reel.size_px,
) -> ReelPlan:
    from pano_batch.runtime.plan import ReelPlan

    if whole and (clips or seconds is not None):
        raise UsageError(
            f"--whole keeps a video's full length, so it doesn't go with {'--clips' if clips else '--seconds'}"
        )
    if (ratio := parse_aspect(aspect)) is None:
        raise UsageError("a video has one shape: --aspect must be like 16:9 or 9:16")
    kind: ReelKind = "whole" if whole else "clips" if clips else "reel"
    reel = Reel(kind=kind, aspect=ratio, size_px=size, **given_only(seconds=seconds))
    return ReelPlan(reel=reel, output_folder=output_folder)


def machines(
    address: Annotated[str | None, _machines(metavar="HOST:PORT", help="Join this Ray cluster, or `auto`.")] = None,
    cpus: Annotated[int | None, _machines(metavar="N", help="Cores to use. By default all.")] = None,
    gpus: Annotated[int | None, _machines(metavar="N", help="GPUs to ask for. By default all that are there.")] = None,
    actors_per_gpu: Annotated[
        int, _machines(metavar="N", help="Saliency actors that share a GPU.")
    ] = Resources.actors_per_gpu,
) -> Resources:
    return Resources(address=address, cpus=cpus, gpus=gpus, actors_per_gpu=actors_per_gpu)
