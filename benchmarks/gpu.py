"""The CUDA path against the CPU's, and its speed: python benchmarks/gpu.py DATA

Times are of whole calls, from pictures in memory to results in memory, with one CPU core beside the GPU.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from pano_batch.outputs.meaning import GPU_BATCH, load_picture_encoder
from pano_batch.saliency.labelled import read_examples
from pano_batch.saliency.metrics import correlation
from pano_batch.saliency.model_facts import BATCH_FRAMES
from pano_batch.saliency.models import choose_model, load_model, load_shipped
from pano_batch.sphere.geometry import solid_angles, wrap_deg
from pano_batch.sphere.views import View, crop
from timing import best_ms, use_one_core

SURE_SCORE = 0.4  # of a subject. One near the least score may come and go with the rounding


def rate(function, pictures, count):
    """Pictures a second."""
    return 1000 * count / best_ms(function, (pictures * count)[:count], repeats=5)[0]


def compare_maps(name, pictures):
    gpu, cpu = (load_model(choose_model(name), device=device) for device in ("cuda", "cpu"))
    maps = gpu.predict(pictures)
    least = min(correlation(*pair, solid_angles(128, 256)) for pair in zip(maps, cpu.predict(pictures), strict=True))
    is_alone_the_same = np.array_equal(gpu.predict(pictures[1:2])[0], maps[1])
    speed = rate(gpu.predict, pictures, BATCH_FRAMES)
    print(f"{name}: {speed:.0f} frames/s; least CC with the CPU {least:.4f}; the same alone: {is_alone_the_same}")


def compare_subjects(pictures):
    gpu, cpu = load_shipped("cuda"), load_shipped("cpu")
    apart_deg = []
    for ours, theirs in zip(*(model.predict_with_contents(pictures)[1] for model in (gpu, cpu)), strict=True):
        for box in (one.box for one in theirs.subjects if one.score > SURE_SCORE):
            offsets = (
                (wrap_deg(one.box.yaw_deg - box.yaw_deg), one.box.pitch_deg - box.pitch_deg) for one in ours.subjects
            )
            apart_deg.append(min((np.hypot(*offset) for offset in offsets), default=np.inf))
    speed = rate(gpu.predict_with_contents, pictures, BATCH_FRAMES)
    found = f"{np.sum(np.array(apart_deg) < 1)} of {len(apart_deg)} within 1° of the CPU's"
    print(f"default with subjects: {speed:.0f} frames/s; {found}")


def compare_embeddings(pictures):
    crops = [crop(one, View(yaw_deg=0, pitch_deg=0, hfov_deg=65, vfov_deg=50), longer_side_px=512) for one in pictures]
    gpu, cpu = load_picture_encoder("cuda"), load_picture_encoder("cpu")
    least = np.sum(gpu.encode(crops).astype(float) * cpu.encode(crops), axis=1).min()
    print(f"embeddings: {rate(gpu.encode, crops, GPU_BATCH):.0f} crops/s; least cosine with the CPU {least:.4f}")


def main(data):
    pictures = [example.picture for example in read_examples(data / "gaze360", map_width_px=256)]
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for name in ("default", "large"):
        compare_maps(name, pictures)
    compare_subjects(pictures)
    compare_embeddings(pictures)


if __name__ == "__main__":
    use_one_core()
    main(Path(sys.argv[1]))
