"""Every saliency model's quality and time: python benchmarks/models.py DATA WORK [MODEL...]

No network has seen the attention on a panorama that scores it: the shipped ones are calibrated again without each
fold, and the others are trained without it. WORK keeps those, so that a second run only scores them.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

from pano_batch.comparison import compare
from pano_batch.outputs.comparison import figures_of
from pano_batch.saliency.classical.model import METHODS
from pano_batch.saliency.folds import assign_folds, fold_files
from pano_batch.saliency.gaze import find_fixations, fixations_csv
from pano_batch.saliency.labelled import read_examples, with_tracks
from pano_batch.saliency.models import SHIPPED, choose_model, load_model
from pano_batch.saliency.networks.files import load_network, save_network
from pano_batch.saliency.settings import Dwelling, Training
from pano_batch.saliency.tracks import read_trials
from pano_batch.saliency.training.fit import train_folds, untrained
from pano_batch.saliency.training.recipe import FOLDS, SAME_PLACE, calibrate
from timing import best_ms, use_one_core

LEARNT = {"salnet360": 30, "saltinet": 30, "crown_unet": 60, "dhp": 30}  # epochs; one from scratch needs more
VARIANTS = """default+viewports itti_koch+viewports itti_koch+wide_cube itti_koch+double_cube itti_koch+sphere
dog+viewports itti_koch+none itti_koch+bands itti_koch+narrow_bands itti_koch+gaussian"""
MODELS = [*SHIPPED, "prior", *(name for name in METHODS if name != "uniform"), *LEARNT, *VARIANTS.split()]
METRICS = ("CC", "SIM", "KLD", "F-measure", "AUC-Judd", "AUC-Borji", "NSS")


def make_study(data, work):
    """The published maps, and the fixations that `gaze-map` finds by default."""
    if not (study := work / "study").exists():
        shutil.copytree(data / "gaze360", study, copy_function=shutil.copyfile)
        (study / "fixations").mkdir()
        for track in study.glob("head_tracks/*.csv"):
            fixations = find_fixations(read_trials(track), Dwelling(), place=track)
            (study / "fixations" / track.name).write_bytes(fixations_csv(*fixations))
    return study


def trained_folds(study, folder, settings):
    examples = read_examples(study, map_width_px=256)
    folds = assign_folds([one.name for one in examples], SAME_PLACE, count=FOLDS)
    train_folds(with_tracks(examples, study) if settings.needs_tracks else examples, folds, folder, settings)
    return folder


def scored(study, model, **options):
    """Its means, the interval of its CC, and its equator bias."""
    name = str(model)
    figures = figures_of(compare(study, [name], selections={}, **options))
    return figures["maps"][name], figures["intervals"]["maps"][name]["CC"], figures["equator_bias"][name]


def table_row(name, scores, interval, *more):
    cc, *others = (f"{scores[metric]:.3f}" for metric in METRICS)
    return " | ".join(["", name, cc, "{:.2f}–{:.2f}".format(*interval), *others, *more, ""]).strip()


def main(data, work, names):
    study = make_study(data, work)
    pictures = [example.picture for example in read_examples(study, map_width_px=256)]
    print("Model", "CC", "95%", *METRICS[1:], "Equator bias", "ms", sep=" | ")
    for name in names:
        model = name
        if name in SHIPPED and not (model := work / name).exists():
            calibrate(load_network(SHIPPED[name]), data, work / f"{name}.safetensors")
        if name in LEARNT:
            model = trained_folds(study, work / name, settings := Training(architecture=name, epochs=LEARNT[name]))
            save_network(untrained(settings), raw := work / f"{name}-untrained.safetensors")
            print(f"({name} untrained: CC {scored(study, raw)[0]['CC']:.3f})")
        timed = load_model(choose_model(fold_files(model)[0] if name in LEARNT else name), device="cpu")
        time_ms = np.median([best_ms(timed.predict, [picture], repeats=1)[0] for picture in pictures[:5]])
        print(table_row(f"`{name}`", *scored(study, model), f"{time_ms:.0f}"), flush=True)


if __name__ == "__main__":
    use_one_core()
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or MODELS)
