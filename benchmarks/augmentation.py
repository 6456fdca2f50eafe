"""The paper's comparison of rotation augmentations, with the small U-Net: python benchmarks/augmentation.py DATA WORK

Cross-validated in four folds. A tilted test panorama has its camera pitched and rolled by 30° to 60° each.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from models import METRICS, read_labelled, table_row
from pano_batch.saliency.evaluation import score_maps
from pano_batch.saliency.models import choose_model, load_model
from pano_batch.saliency.settings import Training
from pano_batch.saliency.training.fit import train
from pano_batch.sphere.geometry import rotation, to_angles_deg, to_directions
from pano_batch.sphere.sampling import rotate

EPOCHS = 60


def tilt(examples, fixations):
    random, tilted, points = np.random.default_rng(0), [], {}
    for example in examples:
        pitch_deg, roll_deg = random.uniform(30, 60, 2) * random.choice([-1, 1], 2)
        camera, name = rotation(pitch_deg=pitch_deg, roll_deg=roll_deg), example.image_path.stem
        tilted.append(
            replace(example, picture=rotate(example.picture, camera), density=rotate(example.density, camera))
        )
        if name in fixations:
            points[name] = np.column_stack(to_angles_deg(to_directions(*fixations[name].T) @ camera))
    return tilted, points


def main(data, work):
    examples, fixations, folds = read_labelled(data)
    tests = {"upright": (examples, fixations), "tilted": tilt(examples, fixations)}
    print("Training, test", *METRICS, sep=" | ")
    for augmentation in ("none", "yaw", "full"):
        models = {}
        for fold in set(folds):
            if not (path := work / f"{augmentation}-{fold}.safetensors").exists():
                others = [example for example, own in zip(examples, folds, strict=True) if own != fold]
                train(others, [], path, Training(architecture="small_unet", augmentation=augmentation, epochs=EPOCHS))
            models[fold] = load_model(choose_model(path))
        for name, (tested, points) in tests.items():
            maps = [models[fold].predict([example.picture])[0] for example, fold in zip(tested, folds, strict=True)]
            print(table_row(f"{augmentation}, {name}", score_maps(maps, tested, points)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
