"""What a predictor is given: a panorama as (128, 256, channels) float32. The first three are its Lab, less the mean."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import MAP_WIDTH_PX, resize
from pano_batch.saliency.classical.domains import DOMAINS
from pano_batch.saliency.classical.predictors import orientations
from pano_batch.saliency.contents import Box, Subject
from pano_batch.sphere.geometry import column_yaws_deg, row_pitches_deg, solid_angles, wrap_deg

type FindSubjects = Callable[[Picture], Sequence[Subject]]
type Channels = Callable[[Picture, FindSubjects], Array]

_SIZE = (MAP_WIDTH_PX // 2, MAP_WIDTH_PX)
_SKIN_YCRCB = ((40, 133, 77), (255, 173, 127))  # Chai and Ngan 1999, less what is too dark to have a colour
_HEAD_SHARE = 0.25  # of a person's box, from its top


def lab(panorama: Picture, _: object = None) -> Array:
    colours = cv2.cvtColor(resize(panorama, width=MAP_WIDTH_PX).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    return np.asarray(colours - np.tensordot(solid_angles(*_SIZE), colours), np.float32)


def _painted(subjects: Sequence[Subject], *, top_share: float = 1) -> Array:
    """At each pixel, the sum of the scores of the boxes that hold it in that share of their height."""

    def inside(box: Box) -> Array:
        down = (box.pitch_deg - row_pitches_deg(_SIZE[0])) / box.height_deg + 0.5
        across_deg = wrap_deg(column_yaws_deg(_SIZE[1]) - box.yaw_deg)
        return np.outer((down >= 0) & (down <= top_share), np.abs(across_deg) <= box.width_deg / 2)

    return np.asarray(sum((one.score * inside(one.box) for one in subjects), np.zeros(_SIZE)), np.float32)


def with_skin_and_people(panorama: Picture, find_subjects: FindSubjects) -> Array:
    """Then the hue as a point on a circle (two channels), the saturation, skin, faces and people."""
    small = resize(panorama, width=MAP_WIDTH_PX)
    hue_deg, saturation, value = cv2.split(cv2.cvtColor(small.astype(np.float32) / 255, cv2.COLOR_RGB2HSV))
    chroma = saturation * value  # a dark pixel's hue and saturation are noise
    skin = cv2.inRange(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb), *map(np.array, _SKIN_YCRCB)) / np.float32(255)
    people = [one for one in find_subjects(panorama) if one.kind == "person"]
    hue = chroma * np.cos(np.radians(hue_deg)), chroma * np.sin(np.radians(hue_deg))
    return np.dstack([lab(small), *hue, chroma, skin, _painted(people, top_share=_HEAD_SHARE), _painted(people)])


def with_people_and_vehicles(panorama: Picture, find_subjects: FindSubjects) -> Array:
    found = [one for one in find_subjects(panorama) if one.kind in ("person", "vehicle")]
    return np.dstack([lab(panorama), _painted(found)])


def with_undistorted_orientations(panorama: Picture, _: object = None) -> Array:
    """Four, measured in viewports, where a straight line is straight."""
    colours = lab(panorama)
    return np.dstack([colours, DOMAINS["viewports"](lambda view, _: orientations(view[..., 0]), colours)])
