"""From frames and what the model made of them to regions, crops and highlights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from pano_batch.arrays import Picture
from pano_batch.pictures import decode_coverage, decode_map, encode_jpeg, resize
from pano_batch.regions.motion import REACH_FRAMES, Motion, find_motions
from pano_batch.regions.observation import Observation
from pano_batch.settings import Selection
from pano_batch.sphere.views import Region, take
from pano_batch.stages.predict import Prediction
from pano_batch.stages.stage import Stage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.layout import CHUNK_FRAMES, chunk_count
from pano_batch.store.parts import Parts, Row, unpack, unpack_lazily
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
    predictions: Sequence[Prediction]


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
            frame = unpack_lazily(frames[index % CHUNK_FRAMES]["image"])
            for rank, region in regions.items():
                picture = take(frame, region, footage.selection.crop_size_px)
                rows.append({"frame_index": index, "rank": rank, "image": footage.parts.pack(picture)})
    with watch("write"):
        footage.parts.write("crops", rows, chunk=chunk)


def warm_up(_: None, watch: Stopwatch) -> None:
    with watch("start"):
        from pano_batch.regions.warming import load_kernels

        load_kernels()


def _motions(footage: Footage, chunk: int, previews: Sequence[Picture], watch: Stopwatch) -> list[Motion]:
    """The frames next to a chunk are read too, so that it doesn't matter where chunks end."""
    first = chunk * CHUNK_FRAMES
    pictures = dict(enumerate(previews, start=first))
    near = range(max(first - REACH_FRAMES, 0), min(first + CHUNK_FRAMES + REACH_FRAMES, footage.frame_count))
    with watch("read"):
        for other in {index // CHUNK_FRAMES for index in near} - {chunk}:
            rows = enumerate(footage.parts.read("frames", chunk=other, columns=["preview"]), start=other * CHUNK_FRAMES)
            pictures |= {index: unpack(row["preview"]) for index, row in rows if index in near}
    with watch("regions"):
        own = range(first - near.start, first - near.start + len(previews))
        return find_motions([pictures[index] for index in near], own)


def find_chunk_regions(work: RegionWork, watch: Stopwatch) -> list[FrameLook]:
    """Writes the chunk's `saliency` and `crops`. A source of one chunk is finished here too, which saves a task."""
    warm_up(None, watch)
    from pano_batch.regions.find import find_regions

    footage, settings = work.footage, work.footage.selection
    columns = ["frame_index", "time_s", "preview", "coverage", *["image"] * (settings.method == "paper")]
    with watch("read"):
        frames = footage.parts.read("frames", chunk=work.chunk, columns=columns)
        previews = [unpack(frame["preview"]) for frame in frames]
    motions = _motions(footage, work.chunk, previews, watch)
    looks, saliency = [], []
    for frame, preview, motion, predicted in zip(frames, previews, motions, work.predictions, strict=True):
        place = {"frame_index": frame["frame_index"], "time_s": frame["time_s"]}
        with watch("regions"):
            searched = unpack(frame["image"]) if settings.method == "paper" else preview
            density, covered = decode_map(predicted.map_png), decode_coverage(frame["coverage"])
            regions = find_regions(Observation(searched, density, predicted.contents, covered, motion), settings)
        with watch("highlights"):
            looks.append(look_at(preview, predicted.contents, regions, covered, **place))
            thumbnail = encode_jpeg(resize(preview, width=_THUMBNAIL_WIDTH_PX), quality=_THUMBNAIL_QUALITY)
            saliency.append(place | {"image": predicted.map_png, "thumbnail": thumbnail})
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
        if footage.is_photo:
            highlights = photo_highlights(looks[0], count=settings.highlights, keep_all=settings.method == "paper")
        else:
            highlights = choose_highlights(looks, count=settings.highlights)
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
