"""Selective Search (Uijlings et al. 2013) on a panorama: wrapped at the seam, and deterministic."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.regions.descriptors import COLOUR_SIZE, extents, histograms, pixel_codes
from pano_batch.regions.grouping import MOST_SEGMENTS, group
from pano_batch.regions.segmentation import segment


def selective_search(
    picture: Picture,
    *,
    max_fov_deg: float,
    colour_spaces: Sequence[int] = (cv2.COLOR_RGB2HSV, cv2.COLOR_RGB2Lab),
    scales: Sequence[float] = (150, 300, 450),
    min_size_px: int = 100,
) -> Array:
    """Sorted, distinct (count, 4) boxes: left, top, width, height. A box that crosses the seam runs past the width.

    The defaults are those of OpenCV's fast mode: two colour spaces, three scales and two strategies.
    """
    height, width = picture.shape[:2]
    if height * width // min_size_px >= MOST_SEGMENTS:
        raise ValueError(f"{width}×{height} could hold too many segments of {min_size_px} pixels")
    largest = (int(width * max_fov_deg / 360), int(height * max_fov_deg / 180))
    grouped, boxes = partial(group, picture_size=(width, height), largest=largest), []
    for space in colour_spaces:
        planes = np.stack(cv2.split(cv2.cvtColor(picture, space)))
        codes = pixel_codes(planes)
        for segments in segment(planes, scales=scales, min_size_px=min_size_px):
            sizes, bounds = extents(segments.labels, segments.count)
            shares = histograms(segments.labels, segments.count, codes)
            for first_bin in (0, COLOUR_SIZE):  # by colour, texture, size and fill; then without colour
                own = shares if first_bin else shares.copy()  # grouping spoils them
                boxes.append(grouped(sizes, bounds, own, segments.neighbours, first_bin=first_bin))
    packed = np.unique(np.concatenate(boxes).view(np.uint64))  # a box's four uint16 are one number
    return packed.view(np.uint16).reshape(-1, 4).astype(np.int32)
