"""Every saliency model's quality and time: python benchmarks/models.py DATA WORK

WORK is the folder that the recipe of the shipped weights wrote. Each panorama is scored by the network that was
calibrated without its fold.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from pano_batch.saliency.evaluation import score_maps
from pano_batch.saliency.gaze import read_fixations
from pano_batch.saliency.labelled import read_examples
from pano_batch.saliency.metrics import correlation
from pano_batch.saliency.model_facts import BATCH_FRAMES
from pano_batch.saliency.models import SHIPPED, choose_model, load_model
from pano_batch.saliency.settings import Dwelling
from pano_batch.saliency.training.recipe import assign_folds
from pano_batch.sphere.geometry import solid_angles
from timing import best_ms, use_one_core

CLASSICAL = """prior spectral_residual signature dog itti_koch gbvs bms itti_koch+viewports itti_koch+wide_cube
itti_koch+double_cube itti_koch+sphere dog+viewports itti_koch+none itti_koch+bands itti_koch+gaussian"""
METRICS = ("CC", "SIM", "KLD", "F-measure", "AUC-Judd", "AUC-Borji", "NSS")


def read_labelled(data):
    examples = read_examples(data / "gaze360", map_width_px=256)
    fixations = {
        path.stem: np.column_stack(read_fixations(path, Dwelling())) for path in data.glob("gaze360/head_tracks/*")
    }
    return examples, fixations, assign_folds([example.image_path.stem for example in examples])


def table_row(name, scores, *more):
    return " | ".join(["", name, *(f"{scores[metric]:.3f}" for metric in METRICS), *more, ""]).strip()


def time_gpu(pictures):
    for name in SHIPPED:
        gpu, cpu = (load_model(choose_model(name), device=device) for device in ("cuda", "cpu"))
        batch_ms, maps = best_ms(gpu.predict, (pictures * BATCH_FRAMES)[:BATCH_FRAMES], repeats=5)
        least = min(
            correlation(one, other, solid_angles(128, 256))
            for one, other in zip(cpu.predict(pictures), maps, strict=False)
        )
        print(f"{name} on the GPU: {1000 * BATCH_FRAMES / batch_ms:.0f} frames/s; least CC with the CPU {least:.4f}")


def main(data, work):
    examples, fixations, folds = read_labelled(data)
    pictures = [example.picture for example in examples]
    print("Model", *METRICS, "ms", sep=" | ")
    for name in [*SHIPPED, *CLASSICAL.split()]:
        files = [work / f"{name}-fold{fold}.safetensors" if name in SHIPPED else name for fold in folds]
        models = {file: load_model(choose_model(file), device="cpu") for file in set(files)}
        results = [
            best_ms(models[file].predict, [picture], repeats=1) for file, picture in zip(files, pictures, strict=True)
        ]
        scores = score_maps([maps[0] for _, maps in results], examples, fixations)
        print(table_row(f"`{name}`", scores, f"{np.median([time_ms for time_ms, _ in results]):.0f}"), flush=True)
    if torch.cuda.is_available():
        time_gpu(pictures)
    else:
        print("No GPU here, so its speed is unmeasured.")


if __name__ == "__main__":
    use_one_core()
    main(Path(sys.argv[1]), Path(sys.argv[2]))
