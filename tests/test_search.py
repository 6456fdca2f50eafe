from itertools import combinations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pano_batch.pictures import decode_picture
from pano_batch.regions.paper import box_overlaps, box_sums, opencv_boxes
from pano_batch.regions.search import selective_search
from pano_batch.regions.segmentation import segment
from pano_batch.regions.selection import salient_iou, select_exactly, select_greedily

seeds = st.integers(0, 2**32)


def random_problem(seed, count):
    random = np.random.default_rng(seed)
    boxes = np.hstack(
        [random.integers((900, 200), (1100, 300), (count, 2)) % 1024, random.integers(10, 185, (count, 2))]
    )
    return np.sort(random.uniform(0.005, 0.2, count))[::-1], box_overlaps(boxes, boxes)


@given(seeds, st.integers(1, 11), st.integers(1, 5), st.sampled_from([0, 0.01, 0.03, 0.4, 1]))
def test_selection_equals_brute_force(seed, candidates, count, balance):
    saliency, overlaps = random_problem(seed, candidates)
    chosen = select_exactly(saliency, overlaps, count=count, balance=balance)
    sets = combinations(range(candidates), min(count, candidates))
    best = min(salient_iou(saliency, overlaps, np.array(one), balance=balance) for one in sets)
    assert len(set(chosen)) == min(count, candidates)
    assert salient_iou(saliency, overlaps, chosen, balance=balance) == pytest.approx(best, abs=1e-9)


@given(seeds, st.sampled_from([0, 1000, 100_000]))
def test_a_spent_budget_is_never_worse_than_greedy(seed, budget):
    problem, options = random_problem(seed, 200), {"count": 20, "balance": 0.03}
    exact, greedy = select_exactly(*problem, budget=budget, **options), select_greedily(*problem, **options)
    assert salient_iou(*problem, exact, balance=0.03) <= salient_iou(*problem, greedy, balance=0.03) + 1e-12


@given(seeds)
def test_the_greedy_search_is_the_published_one(seed):
    problem, chosen = random_problem(seed, 25), list(range(5))
    for candidate in range(5, 25):
        swaps = [[*chosen[:slot], candidate, *chosen[slot + 1 :]] for slot in range(5)]
        chosen = min([chosen, *swaps], key=lambda one: salient_iou(*problem, np.array(one), balance=0.03))
    assert list(select_greedily(*problem, count=5, balance=0.03)) == sorted(chosen)


def test_the_score_is_the_papers():
    overlaps = np.array([[1, 0.5, 0], [0.5, 1, 0.1], [0, 0.1, 1]])
    score = salient_iou(np.array([0.5, 0.25, 0.1]), overlaps, np.arange(3), balance=0.25)
    assert score == pytest.approx(0.25 * (2 + 4 + 10) / 3 + 0.75 * 0.6 / 3)


def test_boxes_may_cross_the_seam():
    crossing, after = np.array([[1004, 0, 40, 10]]), np.array([[0, 0, 20, 10]])
    assert box_overlaps(crossing, after)[0, 0] == pytest.approx(0.5)
    assert box_sums(np.ones((512, 1024)), crossing)[0] == 400


def test_an_object_on_the_seam_gets_one_box():
    picture = np.full((256, 512, 3), (40, 90, 200), np.uint8)
    picture[100:150, -20:] = picture[100:150, :30] = (230, 40, 30)
    assert np.abs(selective_search(picture, max_fov_deg=65) - (492, 100, 50, 50)).max(axis=1).min() <= 2


@given(seeds, st.integers(8, 40), st.integers(20, 120))
def test_boxes_are_repeatable_and_within_the_largest_view(seed, height, fov_deg):
    picture = (
        np.random.default_rng(seed)
        .integers(256, size=(height, 2 * height, 3), dtype=np.uint8)
        .repeat(3, 0)
        .repeat(3, 1)
    )
    boxes = selective_search(picture, max_fov_deg=fov_deg, min_size_px=9)
    assert np.array_equal(boxes, selective_search(picture.copy(), max_fov_deg=fov_deg, min_size_px=9))
    assert np.all(boxes[:, 2:] * 60 / height <= fov_deg)
    assert np.all(boxes[:, 1] + boxes[:, 3] <= 3 * height)


def test_segments_are_as_many_as_opencvs(bay):
    lab = cv2.cvtColor(bay, cv2.COLOR_RGB2Lab)
    (ours,) = segment(np.stack(cv2.split(lab)), scales=[150], min_size_px=100)
    theirs = cv2.ximgproc.segmentation.createGraphSegmentation(0.8, 150, 100).processImage(lab)
    assert np.bincount(ours.labels.ravel()).min() >= 100
    assert ours.count == pytest.approx(theirs.max() + 1, rel=0.15)


def test_boxes_cover_opencvs_on_real_panoramas(data):
    pictures = [decode_picture(path.read_bytes()) for path in sorted(data.glob("panoramas/*.jpg"))[5::20]]
    covered = [
        box_overlaps(opencv_boxes(one, max_fov_deg=65), selective_search(one, max_fov_deg=65)) for one in pictures
    ]
    assert np.mean([overlaps.max(axis=1).mean() for overlaps in covered]) >= 0.85
