"""The highlights of some sources to their rows in `embeddings`."""

from collections.abc import Sequence

from pano_batch.outputs.meaning import GPU_BATCH, MODEL, PictureEncoder, load_picture_encoder
from pano_batch.stages.stage import ModelStage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.parts import Row, StoredParts
from pano_batch.store.reading import read_crops


def embed_highlights(encoder: PictureEncoder, sources: Sequence[StoredParts], watch: Stopwatch) -> list[list[Row]]:
    with watch("read"):
        highlights = [list(read_crops(parts.source_id, parts.read("summaries"), parts.read)) for parts in sources]
        pictures = [crop.picture for crops in highlights for crop in crops]
    with watch("embed"):
        vectors = (vector.astype("<f2").tobytes() for vector in encoder.encode(pictures))
    place = ("frame_index", "time_s", "rank")
    return [
        [{name: getattr(crop, name) for name in place} | {"model": MODEL, "vector": next(vectors)} for crop in crops]
        for crops in highlights
    ]


EMBED: ModelStage[None, PictureEncoder, StoredParts, list[Row]] = ModelStage(
    name="embedding",
    load=lambda _, device: load_picture_encoder(device),
    function=embed_highlights,
    cores_an_actor=1,  # it is all of the work
    batch_frames=1,
    gpu_batch_frames=4 * GPU_BATCH,
)
