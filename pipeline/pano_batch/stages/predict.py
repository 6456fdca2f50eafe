"""Saliency maps and contents for chunks of frames, perhaps of several sources."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pano_batch.pictures import decode_coverage, decode_picture, encode_map
from pano_batch.saliency.contents import Contents
from pano_batch.saliency.model_facts import BATCH_FRAMES
from pano_batch.saliency.models import ModelChoice, choose_model
from pano_batch.saliency.perception import Perceiver, load_perceiver
from pano_batch.scratch import scratch_folder
from pano_batch.stages.stage import Device, ModelStage
from pano_batch.stopwatch import Stopwatch
from pano_batch.store.layout import CHUNK_FRAMES
from pano_batch.store.parts import Parts


@dataclass(frozen=True, slots=True)
class Chunk:
    """One file's worth of a source's frames."""

    parts: Parts
    number: int


@dataclass(frozen=True)
class ModelSpec:
    choice: ModelChoice
    weights: bytes | None = field(default=None, repr=False)  # a user's file, which a worker may not see


@dataclass(frozen=True)
class Prediction:
    map_png: bytes
    contents: Contents


@dataclass(frozen=True)
class Predictor:
    model: Perceiver
    turn: threading.Lock = field(default_factory=threading.Lock)  # threads read ahead while one has the model


def load_predictor(spec: ModelSpec, device: Device) -> Predictor:
    if spec.weights is None:
        return Predictor(load_perceiver(choose_model(spec.choice.name), device=device))  # as it lies on this node
    with scratch_folder() as scratch:
        (path := scratch / "model.safetensors").write_bytes(spec.weights)
        return Predictor(load_perceiver(replace(spec.choice, path=path), device=device))


def predict_chunks(predictor: Predictor, chunks: Sequence[Chunk], watch: Stopwatch) -> list[list[Prediction]]:
    with watch("read"):
        read = [chunk.parts.read("frames", chunk=chunk.number, columns=["preview", "coverage"]) for chunk in chunks]
        previews = [decode_picture(row["preview"]) for rows in read for row in rows]
        coverages = [decode_coverage(row["coverage"]) for rows in read for row in rows]
    with predictor.turn, watch("saliency"):
        perceived = predictor.model.perceive(previews, coverages)
    predictions = (Prediction(encode_map(density), contents) for density, contents in perceived)
    return [[next(predictions) for _ in rows] for rows in read]


PREDICT: ModelStage[ModelSpec, Predictor, Chunk, list[Prediction]] = ModelStage(
    name="saliency",
    load=load_predictor,
    function=predict_chunks,
    cores_an_actor=4,  # the default model is under a quarter of the work on a frame
    batch_frames=CHUNK_FRAMES,
    gpu_batch_frames=BATCH_FRAMES,
)
