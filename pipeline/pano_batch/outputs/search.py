"""The highlights whose vectors lie nearest to a query's."""

import heapq
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.errors import SourceError, UsageError
from pano_batch.limits import Limits
from pano_batch.media.suffixes import MEDIA_SUFFIXES
from pano_batch.outputs.meaning import encode_text, load_picture_encoder
from pano_batch.outputs.names import safe_words
from pano_batch.outputs.owned import Made, OwnedFolder
from pano_batch.outputs.sheets import clock, contact_sheet
from pano_batch.pictures import encode_jpeg
from pano_batch.store.choosing import Choice
from pano_batch.store.folder import Folder
from pano_batch.store.packed import read_packed
from pano_batch.store.reading import Dataset
from pano_batch.store.rows import SourceRow
from pano_batch.store.schemas import VECTOR_LENGTH

SHEET_KIND = "search"
_MOST_ON_SHEET, _SHEET_COLUMNS, _CELL_PX = 96, 6, 300


@dataclass(frozen=True, kw_only=True)
class Hit:
    source: SourceRow
    frame_index: int
    rank: int
    time_s: float
    score: float  # the cosine between the two vectors


def read_query(query: str) -> Picture | str:
    """The picture in the file of that name, or else the text."""
    from pano_batch.media.photo import read_photo

    path = Path(os.path.expanduser(query))  # noqa: PTH111, which unlike Path's raises nothing
    if not query.strip():
        raise UsageError("give a text to search for, or the path of a picture")
    if path.suffix.lower() not in MEDIA_SUFFIXES:
        return query.encode(errors="replace").decode()
    try:
        if photo := read_photo(path, Limits()):
            return photo[0]
    except SourceError as error:
        raise UsageError(f"{query}: {error}") from None
    raise UsageError(f"{query} is not a picture")


def vector_of(query: Picture | str) -> Array:
    return encode_text(query) if isinstance(query, str) else load_picture_encoder("cpu").encode([query])[0]


def _scores(table: Any, query: Array) -> Array:
    import torch  # NumPy takes several times as long to widen half-precision numbers

    column = table["vector"].combine_chunks()
    vectors = np.frombuffer(column.buffers()[1], "<f2", len(column) * VECTOR_LENGTH).reshape(-1, VECTOR_LENGTH)
    return np.asarray((torch.tensor(vectors, dtype=torch.float32) @ torch.tensor(query)).numpy())


def _hits_in(table: Any, query: Array, sources: dict[str, SourceRow], choice: Choice | None) -> Iterator[Hit]:
    """The best first."""
    scores, source_ids = _scores(table, query), table["source_id"].to_pylist()
    frames, ranks, times_s = (table[name].to_numpy() for name in ("frame_index", "rank", "time_s"))
    for at in np.argsort(-scores, kind="stable").tolist():
        source = sources.get(source_ids[at])
        if source and (choice is None or choice.has(source.source_id, frames[at], ranks[at])):
            place = {"frame_index": int(frames[at]), "rank": int(ranks[at])}
            yield Hit(source=source, **place, time_s=float(times_s[at]), score=round(float(scores[at]), 4))


def find_hits(dataset: Dataset, query: Array, choice: Choice | None, *, top: int) -> list[Hit]:
    """A few files at a time, so that memory doesn't grow with the dataset."""
    sources = {row.source_id: row for row in dataset.sources if row.has_results}
    columns = ["source_id", "frame_index", "rank", "time_s", "vector"]
    best = read_packed(
        dataset.folder, "embeddings", columns, lambda part: [*islice(_hits_in(part, query, sources, choice), top)]
    )
    return heapq.nlargest(top, chain.from_iterable(best), key=lambda hit: hit.score)


def sheet_name(query: str) -> str:
    return f"{safe_words(query) or 'hits'}.jpg"


def write_sheet(dataset: Dataset, hits: Sequence[Hit], folder: Folder, name: str) -> Made:
    """The pictures of the first hits, numbered as in the table. The sheets of other queries stay."""
    pictures, captions, troubles = [], [], {}
    for number, hit in enumerate(hits[:_MOST_ON_SHEET], start=1):
        try:
            for crop in dataset.highlights(hit.source):
                if (crop.frame_index, crop.rank) == (hit.frame_index, hit.rank):
                    pictures.append(crop.picture)
                    captions.append(f"{number}" + f"   {clock(hit.time_s)}" * (hit.source.kind == "video"))
        except SourceError as error:
            troubles[hit.source.source_id] = (hit.source, error)
    output = OwnedFolder(folder, SHEET_KIND)
    if pictures:
        output.write(
            name, encode_jpeg(contact_sheet(pictures, captions, columns=_SHEET_COLUMNS, cell_px=(_CELL_PX, _CELL_PX)))
        )
    output.flush()
    output.keep_rest()
    output.finish()
    return Made(len(pictures), list(troubles.values()), output.left_alone)
