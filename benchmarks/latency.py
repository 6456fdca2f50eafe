"""How long a user waits for small things: python benchmarks/latency.py DATA WORK"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np

from pano_batch import Selection, analyze
from pano_batch.media.unwrap import plan_unwrapping
from timing import best_ms, timed


def analyze_afresh(*arguments):
    plan_unwrapping.cache_clear()
    return analyze(*arguments)


def main(data, work):
    print(f"--help: {np.median([timed('--help').seconds for _ in range(9)]):.2f} s")
    shutil.rmtree(work, ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = str(work / "kernels")
    for name in ("first after installing", "later"):
        print(f"run, one 4K photo, {name}: {timed('run', data / 'media/lake.jpg', '-d', work / name).seconds:.1f} s")
    busy = analyze(data / "media/lake.jpg").panorama
    for name, arguments in {
        "4096×2048 JPEG": [data / "media/lake.jpg"],
        "6656×3328 JPEG": [data / "media/crossing.jpg"],
        "5376×2688 JPEG, tilted": [data / "media/park.jpg"],
        "3840×2160 EAC PNG": [data / "media/beach.png"],
        "4K array": [busy],
        "4K array, blank": [busy * 0],
        "4K array, 20 regions": [busy, Selection(rois=20)],
    }.items():
        print(f"analyze, {name}: {best_ms(analyze_afresh, *arguments)[0] / 1000:.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
