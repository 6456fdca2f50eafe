"""The paper's comparison of rotation augmentations, with the small U-Net: python benchmarks/augmentation.py DATA WORK

It is `train --folds` for each, and then `evaluate` with and without `--tilted`.
"""

import sys
from pathlib import Path

from models import METRICS, make_study, scored, table_row, trained_folds
from pano_batch.saliency.settings import Training

EPOCHS = 60


def main(data, work):
    study = make_study(data, work)
    print("Training, test", "CC", "95%", *METRICS[1:], sep=" | ")
    for augmentation in ("none", "yaw", "full"):
        settings = Training(architecture="small_unet", augmentation=augmentation, epochs=EPOCHS)
        folds = trained_folds(study, work / augmentation, settings)
        for name in ("upright", "tilted"):
            scores, interval, _ = scored(study, folds, is_tilted=name == "tilted")
            print(table_row(f"{augmentation}, {name}", scores, interval), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
