"""Some of a source's frames, each with its views' outlines and crops."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pano_batch.outputs.report.outlines import Piece, left_edge_deg, outline_of, pieces_of
from pano_batch.pictures import decode_picture, decode_quarter, encode_jpeg, shrunk
from pano_batch.store.layout import CHUNK_FRAMES
from pano_batch.store.parts import Row
from pano_batch.store.reading import Crop, Dataset, region_of
from pano_batch.store.rows import SourceRow

_MOST_FRAMES = 60  # evenly spread; those of the highlights come on top
_SMALL_SIDE_PX, _SMALL_QUALITY = 128, 75


@dataclass(frozen=True, kw_only=True)
class ShownView:
    tag: str  # a highlight's number, or else a letter
    is_highlight: bool
    pieces: list[Piece]
    jpeg: bytes | None  # None if its crop wasn't kept


@dataclass(frozen=True, kw_only=True)
class ShownFrame:
    index: int
    time_s: float
    jpeg: bytes
    saliency_png: bytes
    left_deg: int
    views: list[ShownView]


def _letter(rank: int) -> str:
    """A to Z, then A2 and so on."""
    rounds, place = divmod(rank, 26)
    return f"{chr(ord('A') + place)}{rounds + 1 if rounds else ''}"


def _small(jpeg: bytes) -> bytes:
    quarter = decode_quarter(jpeg)
    picture = quarter if max(quarter.shape) >= _SMALL_SIDE_PX else decode_picture(jpeg)
    return encode_jpeg(shrunk(picture, _SMALL_SIDE_PX), quality=_SMALL_QUALITY)


def _stored(dataset: Dataset, source: SourceRow, indices: list[int]) -> Iterator[tuple[Row, dict[int, bytes]]]:
    """For each of these frames, its row of `saliency`; and its crops by rank, if all were kept."""
    has_all = source.summarized_with and source.summarized_with.selection.crops == "all"
    for chunk, in_chunk in groupby(indices, lambda index: index // CHUNK_FRAMES):
        rows, crops = dataset.read(source, "saliency", chunk=chunk), defaultdict[int, dict[int, bytes]](dict)
        for row in dataset.read(source, "crops", chunk=chunk) if has_all else ():
            crops[row["frame_index"]][row["rank"]] = row["image"]
        yield from ((rows[index % CHUNK_FRAMES], crops[index]) for index in in_chunk)


def timeline(dataset: Dataset, source: SourceRow, highlights: Sequence[Crop]) -> Iterator[ShownFrame]:
    regions = defaultdict[int, list[Row]](list)
    for row in dataset.read(source, "rois"):
        regions[row["frame_index"]].append(row)
    numbers = {(crop.frame_index, crop.rank): number for number, crop in enumerate(highlights, start=1)}
    spread = np.linspace(0, source.frame_count - 1, _MOST_FRAMES).round().astype(int).tolist()
    left_deg = 0
    for frame, jpegs in _stored(dataset, source, sorted({*spread, *(crop.frame_index for crop in highlights)})):
        index = frame["frame_index"]
        jpegs |= {crop.rank: crop.jpeg for crop in highlights if crop.frame_index == index}
        outlines = {row["rank"]: outline_of(region_of(row)) for row in regions[index]}
        are_highlights = [(index, rank) in numbers for rank in outlines]
        left_deg = left_edge_deg(list(outlines.values()), are_highlights, earlier_deg=left_deg)
        views = [
            ShownView(
                tag=str(numbers.get((index, rank)) or _letter(rank)),
                is_highlight=is_highlight,
                pieces=pieces_of(outline, left_deg),
                jpeg=_small(jpegs[rank]) if rank in jpegs else None,
            )
            for (rank, outline), is_highlight in zip(outlines.items(), are_highlights, strict=True)
        ]
        yield ShownFrame(
            index=index,
            time_s=frame["time_s"],
            jpeg=frame["thumbnail"],
            saliency_png=frame["image"],
            left_deg=left_deg,
            views=sorted(views, key=lambda view: not view.is_highlight),
        )
