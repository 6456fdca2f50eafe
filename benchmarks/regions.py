"""The default regions against the published method's: python benchmarks/regions.py DATA WORK

Scores both on the labelled panoramas, turns the unlabelled ones by 180°, and writes contact sheets to WORK: a row
for each panorama, with the default on the left.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from pano_batch import Selection, analyze
from pano_batch.outputs.sheets import contact_sheet
from pano_batch.pictures import decode_picture, encode_jpeg
from pano_batch.regions.evaluation import score_views
from pano_batch.saliency.labelled import read_examples
from pano_batch.sphere.geometry import solid_angles
from pano_batch.sphere.views import footprint

METHODS = ("default", "paper")


def turned_agreement(picture):
    """The IoU of what the regions cover, with the panorama as it is and turned by 180°."""
    plain, turned = (
        np.any([footprint(one, height=128, width=256) for one in analyze(np.roll(picture, turn, 1)).regions], axis=0)
        for turn in (0, picture.shape[1] // 2)
    )
    areas, turned = solid_angles(128, 256), np.roll(turned, 128, axis=1)
    return areas[plain & turned].sum() / areas[plain | turned].sum()


def main(data, work):
    work.mkdir(parents=True, exist_ok=True)
    examples = read_examples(data / "gaze360", map_width_px=256)
    for method in METHODS:
        selection = Selection(method=method, max_fov_deg=65)
        scores = [score_views(analyze(one.image_path, selection).regions, one.density, []) for one in examples]
        print(method, {name: round(float(np.mean([one[name] for one in scores])), 3) for name in scores[0]}, flush=True)
    pictures = [decode_picture(path.read_bytes()) for path in sorted(data.glob("panoramas/*.jpg"))]
    print(f"turned by 180°: mean IoU {np.mean([turned_agreement(picture) for picture in pictures]):.3f}")
    for number in range(2):
        crops, captions = [], []
        for one, method in product(pictures[3 * number + 1 :: 6], METHODS):
            found = analyze(one, Selection(method=method)).crops
            crops += found + [np.zeros((1, 1, 3), np.uint8)] * (5 - len(found))
            captions += [method] * 5
        sheet = contact_sheet(crops, captions, columns=10, cell_px=(190, 190))
        (work / f"sheet-{number}.jpg").write_bytes(encode_jpeg(sheet))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
