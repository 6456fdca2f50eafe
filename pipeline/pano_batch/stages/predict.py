"""Saliency maps for chunks of frames, perhaps of several sources."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pano_batch.errors import SourceError
from pano_batch.pictures import decode_coverage, decode_picture, encode_map
from pano_batch.saliency.models import SaliencyModel, predict_covered
from pano_batch.stages.messages import Chunk, Outcome
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.folder import Folder
from pano_batch.store.parts import read_part


def predict_chunks(
    model: SaliencyModel,
    folder: Folder,
    chunks: Sequence[Chunk],
    turn: AbstractContextManager[Any] = nullcontext(),  # noqa: B008
) -> Outcome:
    """Gives each chunk's PNG maps, or the error that it met. Threads read ahead, and take a `turn` at the model."""
    watch, rows = Stopwatch(), []
    results: list[list[bytes] | SourceError] = []
    with watch("read"):
        for chunk in chunks:
            try:
                rows += read_part(
                    folder, "frames", chunk.source_id, chunk=chunk.number, columns=["preview", "coverage"]
                )
                results.append([])
            except SourceError as error:
                results.append(error)
        previews = [decode_picture(row["preview"]) for row in rows]
    with turn, watch("saliency"):
        maps = iter(predict_covered(model, previews, [decode_coverage(row["coverage"]) for row in rows]))
    for chunk, result in zip(chunks, results, strict=True):
        if isinstance(result, list):
            result.extend(encode_map(next(maps)) for _ in range(chunk.frame_count))
    return Outcome(value=results, seconds=watch.seconds)
