"""The method of Sawabe, Ikehata and Aizawa to the letter: the reference that the default is measured against."""

import cv2
import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.pictures import resize
from pano_batch.regions.selection import select_greedily
from pano_batch.settings import Selection
from pano_batch.sphere.geometry import pixel_masses, wrap_deg

WIDTH, HEIGHT = 1024, 512
_DEG_A_PIXEL = 360 / WIDTH


def opencv_boxes(picture: Picture, *, max_fov_deg: float) -> Array:
    """OpenCV's fast mode: (count, 4) left, top, width, height. They are sorted here, since its own order is random."""
    search = cv2.ximgproc.segmentation.createSelectiveSearchSegmentation()
    bgr = cv2.cvtColor(resize(picture, width=WIDTH), cv2.COLOR_RGB2BGR)
    search.setBaseImage(bgr)
    search.switchToSelectiveSearchFast()
    boxes = np.unique(np.asarray(search.process(), np.int32).reshape(-1, 4), axis=0)
    return np.asarray(boxes[boxes[:, 2:].max(axis=1) * _DEG_A_PIXEL <= max_fov_deg])


def box_sums(values: Array, boxes: Array) -> Array:
    """The sum of a (height, width) array in each box, which may run past the seam."""
    table = cv2.integral(np.hstack([values, values]).astype(np.float64))
    left, top = boxes[:, 0], boxes[:, 1]
    right, bottom = left + boxes[:, 2], top + boxes[:, 3]
    return np.asarray(table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left])


def box_overlaps(first: Array, second: Array) -> Array:
    """Intersection over union of each pair, (len(first), len(second)), for boxes less than half the way round."""
    left, top, width, height = first.T.astype(np.float32)[:, :, None]
    other_left, other_top, other_width, other_height = second.T.astype(np.float32)[:, None]
    apart = np.abs(left + width / 2 - other_left - other_width / 2)
    across = np.clip((width + other_width) / 2 - np.minimum(apart, WIDTH - apart), 0, np.minimum(width, other_width))
    down = np.maximum(np.minimum(top + height, other_top + other_height) - np.maximum(top, other_top), 0)
    return np.asarray(across * down / (width * height + other_width * other_height - across * down))


def rank_boxes(boxes: Array, density: Map) -> tuple[Array, Array]:
    """The boxes in falling order of the attention inside them, and that attention."""
    saliency = box_sums(pixel_masses(resize(density, width=WIDTH)), boxes)
    order = np.argsort(-saliency, kind="stable")
    return boxes[order], saliency[order]


def box_views(boxes: Array) -> Array:
    """(count, 4) yaw, pitch, hfov, vfov: each box's centre and angular size."""
    left, top, width, height = boxes.T * _DEG_A_PIXEL
    return np.stack([wrap_deg(left + width / 2 - 180), 90 - top - height / 2, width, height], axis=1)


def paper_views(picture: Picture, density: Map, covered: Array | None, settings: Selection) -> tuple[Array, Array]:
    """The chosen views and their saliency."""
    boxes = opencv_boxes(picture, max_fov_deg=settings.usual_fov_deg)
    if covered is not None:
        boxes = boxes[box_sums(resize((~covered).astype(np.float32), width=WIDTH), boxes) == 0]
    boxes, saliency = rank_boxes(boxes, density)
    chosen = select_greedily(saliency, box_overlaps(boxes, boxes), count=settings.rois, balance=settings.balance)
    return box_views(boxes[chosen]), saliency[chosen]
