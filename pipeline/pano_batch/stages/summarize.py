"""From frames and their saliency maps to regions, crops and highlights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from pano_batch.pictures import decode_coverage, decode_map, encode_jpeg, resize
from pano_batch.settings import Selection
from pano_batch.sphere.views import Region, crop
from pano_batch.stages.stage import Stage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.layout import CHUNK_FRAMES, chunk_count
from pano_batch.store.parts import Parts, Row, unpack
from pano_batch.summary.highlights import choose_highlights, photo_highlights
from pano_batch.summary.looks import FrameLook, look_at

_THUMBNAIL_WIDTH_PX = 480
_THUMBNAIL_QUALITY = 75


@dataclass(frozen=True, kw_only=True)
class Footage:
    """A source that is being summarized."""

    parts: Parts
    frame_count: int
    is_photo: bool
    selection: Selection

    @property
    def is_one_chunk(self) -> bool:
        return self.frame_count <= CHUNK_FRAMES


@dataclass(frozen=True)
class RegionWork:
    footage: Footage
    chunk: int
    maps: Sequence[bytes]


@dataclass(frozen=True)
class FinishWork:
    footage: Footage
    looks: Sequence[FrameLook]  # of all its frames, in order


def _write_crops(footage: Footage, chunk: int, wanted: dict[int, dict[int, Region]], watch: Stopwatch) -> None:
    """`wanted` has the regions by frame index, then by rank."""
    with watch("read"):
        frames = footage.parts.read("frames", chunk=chunk, columns=["image"]) if wanted else []
    rows: list[Row] = []
    with watch("crops"):
        for index, regions in wanted.items():
            frame = unpack(frames[index % CHUNK_FRAMES]["image"])
            for rank, region in regions.items():
                picture = crop(frame, region, longer_side_px=footage.selection.crop_size_px)
                rows.append({"frame_index": index, "rank": rank, "image": footage.parts.pack(picture)})
    with watch("write"):
        footage.parts.write("crops", rows, chunk=chunk)


def warm_up(_: None, watch: Stopwatch) -> None:
    with watch("start"):
        from pano_batch.regions.find import load_kernels

        load_kernels()


def find_chunk_regions(work: RegionWork, watch: Stopwatch) -> list[FrameLook]:
    """Writes the chunk's `saliency` and `crops`. A source of one chunk is finished here too, which saves a task."""
    warm_up(None, watch)
    from pano_batch.regions.find import find_regions

    footage, settings = work.footage, work.footage.selection
    searched = "image" if settings.method == "paper" else "preview"
    with watch("read"):
        frames = footage.parts.read("frames", chunk=work.chunk, columns=["frame_index", "time_s", searched, "coverage"])
    looks, saliency = [], []
    for frame, png in zip(frames, work.maps, strict=True):
        place = {"frame_index": frame["frame_index"], "time_s": frame["time_s"]}
        with watch("regions"):
            picture, covered = unpack(frame[searched]), decode_coverage(frame["coverage"])
            regions = find_regions(picture, decode_map(png), settings, covered=covered)
        with watch("highlights"):
            small = resize(picture, width=_THUMBNAIL_WIDTH_PX)
            looks.append(look_at(small, regions, covered, **place))
            saliency.append(place | {"image": png, "thumbnail": encode_jpeg(small, quality=_THUMBNAIL_QUALITY)})
    with watch("write"):
        footage.parts.write("saliency", saliency, chunk=work.chunk)
    if settings.crops == "all":
        _write_crops(footage, work.chunk, {look.frame_index: dict(enumerate(look.regions)) for look in looks}, watch)
    if footage.is_one_chunk:
        finish_source(FinishWork(footage, looks), watch)
    return looks


def finish_source(work: FinishWork, watch: Stopwatch) -> None:
    """Writes `rois` and `summaries`."""
    footage, looks, settings = work.footage, work.looks, work.footage.selection
    with watch("highlights"):
        highlights = (photo_highlights if footage.is_photo else choose_highlights)(looks, count=settings.highlights)
    if settings.crops == "highlights":
        by_chunk: dict[int, dict[int, dict[int, Region]]] = defaultdict(dict)
        for index, rank in sorted((one.frame_index, one.rank) for one in highlights):
            by_chunk[index // CHUNK_FRAMES].setdefault(index, {})[rank] = looks[index].regions[rank]
        # Every chunk gets a file, even an empty one, so that a row alone says which files its source has.
        for chunk in range(chunk_count(footage.frame_count)):
            _write_crops(footage, chunk, by_chunk[chunk], watch)
    with watch("write"):
        rois = [
            {"frame_index": look.frame_index, "time_s": look.time_s, "rank": rank, **asdict(region)}
            for look in looks
            for rank, region in enumerate(look.regions)
        ]
        footage.parts.write("rois", rois)
        footage.parts.write("summaries", [{"position": at, **asdict(one)} for at, one in enumerate(highlights)])


# For a worker to do while the first frames and the model are on their way.
WARM_UP: Stage[None, None] = Stage(name="start", function=warm_up)
REGIONS: Stage[RegionWork, list[FrameLook]] = Stage(
    name="regions", function=find_chunk_regions, batch_frames=CHUNK_FRAMES
)
FINISH: Stage[FinishWork, None] = Stage(name="highlights", function=finish_source)
