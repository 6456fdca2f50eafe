"""Selective Search and the exact selection against OpenCV's, on one core: python benchmarks/search.py DATA [COUNT]"""

import sys
from pathlib import Path

import numpy as np

from pano_batch.pictures import decode_picture, resize
from pano_batch.regions.paper import WIDTH, box_overlaps, opencv_boxes, rank_boxes
from pano_batch.regions.search import selective_search
from pano_batch.regions.selection import salient_iou, select_exactly, select_greedily
from pano_batch.saliency.models import choose_model, load_model
from timing import best_ms, use_one_core

SETTINGS = {"count": 5, "balance": 0.03}


def select(boxes, density):
    """The exact score, the greedy one, and the time of the exact search."""
    boxes, saliency = rank_boxes(boxes, density)
    overlaps = box_overlaps(boxes, boxes)
    time_ms, exact = best_ms(select_exactly, saliency, overlaps, **SETTINGS)
    unbounded, greedy = (
        select_exactly(saliency, overlaps, budget=10**12, **SETTINGS),
        select_greedily(saliency, overlaps, **SETTINGS),
    )
    scores = [salient_iou(saliency, overlaps, chosen, balance=0.03) for chosen in (exact, greedy, unbounded)]
    return *scores, time_ms


def main(data, count=59):
    model, rows = load_model(choose_model("default")), []
    for path in sorted(data.glob("panoramas/*.jpg"))[:count]:
        picture = resize(decode_picture(path.read_bytes()), width=WIDTH)
        (density,) = model.predict([picture])
        their_ms, theirs = best_ms(opencv_boxes, picture, max_fov_deg=65, repeats=1)
        selective_search(picture[::8, ::8], max_fov_deg=65)  # compiled or loaded before the clock starts
        our_ms, ours = best_ms(selective_search, picture, max_fov_deg=65, repeats=1)
        overlap = box_overlaps(theirs, ours).max(axis=1).mean()
        rows.append(
            (their_ms, our_ms, overlap, len(theirs), len(ours), select(theirs, density)[0], *select(ours, density))
        )
    their_ms, our_ms, overlap, their_count, our_count, their_score, score, greedy, unbounded, select_ms = np.array(
        rows
    ).T
    print(f"{len(rows)} panoramas at {WIDTH}×{WIDTH // 2}")
    print(f"OpenCV {their_ms.mean():.0f} ms, ours {our_ms.mean():.1f} ms: {their_ms.sum() / our_ms.sum():.1f}×")
    print(f"boxes: theirs {their_count.mean():.0f}, ours {our_count.mean():.0f}; best overlap {overlap.mean():.3f}")
    print(f"Salient-IoU of the best set, ours over theirs: {np.mean(score / their_score):.3f}")
    print(f"exact selection: mean {select_ms.mean():.2f} ms, longest {select_ms.max():.2f} ms")
    print(f"the best set is found on {np.mean(score <= unbounded):.0%}; by greedy on {np.mean(greedy <= score):.0%}")


if __name__ == "__main__":
    use_one_core()
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
