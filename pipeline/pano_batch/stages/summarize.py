"""From frames and their saliency maps to regions, crops and highlights."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any

from pano_batch.pictures import decode_coverage, decode_map, decode_picture, encode_jpeg, resize
from pano_batch.regions.find import find_regions, load_kernels
from pano_batch.sphere.views import Region, crop
from pano_batch.stages.messages import Chunk, Outcome, SummaryOrder
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.catalog import SourceRow
from pano_batch.store.parts import CHUNK_FRAMES, read_part, write_part
from pano_batch.store.schemas import image
from pano_batch.summary.highlights import choose_highlights, photo_highlights
from pano_batch.summary.looks import FrameLook, look_at

_THUMBNAIL_WIDTH_PX = 480
_THUMBNAIL_QUALITY = 75


def _write_crops(
    order: SummaryOrder, source_id: str, chunk: int, wanted: dict[int, dict[int, Region]], watch: Stopwatch
) -> None:
    """`wanted` has the regions by frame index, then by rank."""
    with watch("read"):
        frames = read_part(order.folder, "frames", source_id, chunk=chunk, columns=["image"])
    rows: list[dict[str, Any]] = []
    with watch("crops"):
        for index, regions in wanted.items():
            frame = decode_picture(frames[index % CHUNK_FRAMES]["image"])
            for rank, region in regions.items():
                jpeg = encode_jpeg(crop(frame, region, longer_side_px=order.selection.crop_size_px))
                rows.append({"frame_index": index, "rank": rank, "image": image(jpeg)})
    with watch("write"):
        write_part(order.folder, "crops", source_id, rows, chunk=chunk)


def warm_up(order: SummaryOrder) -> Outcome:
    """For a worker to do while the first frames and the model are on their way."""
    watch = Stopwatch()
    with watch("start"):
        load_kernels()
    return Outcome(value=None, seconds=watch.seconds)


def summarize_chunk(order: SummaryOrder, row: SourceRow, chunk: Chunk, maps: Sequence[bytes]) -> Outcome:
    """Writes the chunk's `saliency` and `crops`, and gives its frames' looks; or None if that finished the source."""
    watch, settings = Stopwatch(), order.selection
    with watch("start"):
        load_kernels()
    searched = "image" if settings.method == "paper" else "preview"
    with watch("read"):
        columns = ["frame_index", "time_s", searched, "coverage"]
        frames = read_part(order.folder, "frames", chunk.source_id, chunk=chunk.number, columns=columns)
    looks, saliency = [], []
    for frame, png in zip(frames, maps, strict=True):
        with watch("regions"):
            picture, covered = decode_picture(frame[searched]), decode_coverage(frame["coverage"])
            regions = find_regions(picture, decode_map(png), settings, covered=covered)
        with watch("highlights"):
            small = resize(picture, width=_THUMBNAIL_WIDTH_PX)
            looks.append(look_at(small, regions, covered, frame_index=frame["frame_index"], time_s=frame["time_s"]))
            thumbnail = encode_jpeg(small, quality=_THUMBNAIL_QUALITY)
        saliency.append(
            {
                "frame_index": frame["frame_index"],
                "time_s": frame["time_s"],
                "image": image(png),
                "thumbnail": image(thumbnail),
            }
        )
    with watch("write"):
        write_part(order.folder, "saliency", chunk.source_id, saliency, chunk=chunk.number)
    if settings.crops == "all":
        wanted = {look.frame_index: dict(enumerate(look.regions)) for look in looks}
        _write_crops(order, chunk.source_id, chunk.number, wanted, watch)
    if chunk.frame_count < row.frame_count:
        return Outcome(value=looks, seconds=watch.seconds)
    watch.add(finish_source(order, row, looks).seconds)
    return Outcome(value=None, seconds=watch.seconds)


def finish_source(order: SummaryOrder, row: SourceRow, looks: Sequence[FrameLook]) -> Outcome:
    """Writes `rois` and `summaries` from the looks of all frames, in order."""
    watch, settings = Stopwatch(), order.selection
    with watch("highlights"):
        highlights = (photo_highlights if row.kind == "photo" else choose_highlights)(looks, count=settings.highlights)
    if settings.crops == "highlights":
        in_order = sorted(highlights, key=lambda one: (one.frame_index, one.rank))
        for chunk, group in groupby(in_order, lambda one: one.frame_index // CHUNK_FRAMES):
            wanted: dict[int, dict[int, Region]] = {}
            for one in group:
                wanted.setdefault(one.frame_index, {})[one.rank] = looks[one.frame_index].regions[one.rank]
            _write_crops(order, row.source_id, chunk, wanted, watch)
    with watch("write"):
        rois = [
            {"frame_index": look.frame_index, "time_s": look.time_s, "rank": rank, **asdict(region)}
            for look in looks
            for rank, region in enumerate(look.regions)
        ]
        write_part(order.folder, "rois", row.source_id, rois)
        summaries = [{"position": position, **asdict(one)} for position, one in enumerate(highlights)]
        write_part(order.folder, "summaries", row.source_id, summaries)
    return Outcome(value=None, seconds=watch.seconds)
