"""The script that anyone would write from the paper and stock libraries: python benchmarks/obvious.py OUTPUT VIDEO...

PyAV, near-free saliency, OpenCV's Selective Search, the greedy search and py360convert, in a process a core. It
shares no code with pano-batch, and is spared Parquet, layout detection, highlights and a real saliency model.
"""

import os
import sys
from itertools import combinations
from multiprocessing import Pool
from pathlib import Path

import av
import cv2
import numpy as np
import py360convert

WIDTH, HEIGHT, COUNT, BALANCE = 1024, 512, 5, 0.03


def overlap(a, b):
    across = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    down = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    common = max(across, 0) * max(down, 0)
    return common / (a[2] * a[3] + b[2] * b[3] - common)


def score(boxes):
    overlaps = [overlap(a, b) for a, b in combinations(boxes, 2)]
    return BALANCE * sum(1 / box[4] for box in boxes) / len(boxes) + (1 - BALANCE) * sum(overlaps) / len(overlaps)


def choose(frame):
    small = cv2.resize(frame, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    saliency = cv2.saliency.StaticSaliencySpectralResidual_create().computeSaliency(small)[1]
    saliency *= np.cos(np.linspace(-np.pi / 2, np.pi / 2, HEIGHT))[:, None]
    sums = cv2.integral(saliency / saliency.sum(), sdepth=cv2.CV_64F)
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    search.setBaseImage(small)
    search.switchToSelectiveSearchFast()
    boxes = [
        (x, y, w, h, max(float(sums[y + h, x + w] - sums[y, x + w] - sums[y + h, x] + sums[y, x]), 1e-12))
        for x, y, w, h in search.process().tolist()
        if max(w, h) * 360 / WIDTH <= 65
    ]
    boxes.sort(key=lambda box: -box[4])
    chosen = boxes[:COUNT]
    for box in boxes[COUNT:]:
        chosen = min([chosen, *([*chosen[:slot], box, *chosen[slot + 1 :]] for slot in range(COUNT))], key=score)
    return chosen


def process(output, video):
    cv2.setNumThreads(1)
    with av.open(video) as container:
        container.streams.video[0].codec_context.skip_frame = "NONKEY"
        for index, decoded in enumerate(container.decode(video=0)):
            frame = decoded.to_ndarray(format="bgr24")
            cv2.imwrite(f"{output}/{Path(video).stem}-{index}.jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 90])
            for rank, box in enumerate(choose(frame)):
                x, y, w, h = (side * 360 / WIDTH for side in box[:4])
                size = (max(round(512 * h / max(w, h)), 2), max(round(512 * w / max(w, h)), 2))
                crop = py360convert.e2p(frame, (w, h), x + w / 2 - 180, 90 - y - h / 2, size)
                cv2.imwrite(f"{output}/{Path(video).stem}-{index}-{rank}.jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 90])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    with Pool(os.cpu_count()) as pool:
        pool.starmap(process, [(sys.argv[1], video) for video in sys.argv[2:]], chunksize=1)
