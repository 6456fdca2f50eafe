"""A raw file's layout: how its lenses fit together, and which way is up. In doubt, there is none."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pano_batch.arrays import Picture
from pano_batch.media.detection import LayoutError
from pano_batch.media.layout import Layout, Tags
from pano_batch.media.raw.discs import INSCRIBED, find_discs
from pano_batch.media.raw.fisheyes import halves
from pano_batch.media.raw.gopro import fit_gopro
from pano_batch.media.raw.insta360 import calibrated_discs
from pano_batch.media.raw.overlap import SIDE_PX, fit_overlap
from pano_batch.media.unwrap import plan_unwrapping, unwrap
from pano_batch.pictures import resize
from pano_batch.sphere.geometry import rotation
from pano_batch.sphere.sampling import rotate

# The camera's yaw, pitch and roll: the quarter turns about the lenses' axis, and then with a lens looking up.
_POSES_DEG = [(0, 0, 0), (0, 0, 90), (0, 0, 180), (0, 0, -90), (0, 90, 0), (0, -90, 0)]
# These are log-odds.
_LEAST_UPRIGHT_ODDS, _LEAST_UPRIGHT_LEAD = -3, 3
_GOPRO_UPRIGHT_ODDS = 3  # its rows are laid out for a camera that is held upright, as most are
_EXPORT = "export it as equirectangular from the camera's own app"


def _set_upright(layout: Layout, frames: Sequence[Picture], *, head_start: float = 0) -> Layout:
    """The pose that it has gets that head start."""
    from pano_batch.saliency.upright import WIDTH_PX, upright_odds  # it brings torch, which only raw files need here

    plan = plan_unwrapping(layout, frame_size=frames[0].shape[1::-1], max_width_px=3 * WIDTH_PX // 2)
    panoramas, odds = [unwrap(frame, plan) for frame in frames], {}
    for pose in _POSES_DEG:
        camera = rotation(yaw_deg=pose[0], pitch_deg=pose[1], roll_deg=pose[2])
        odds[pose] = upright_odds([rotate(one, camera.T) for one in panoramas])
    scores = {pose: one + head_start * (not any(pose)) for pose, one in odds.items()}
    *_, second, best = sorted(scores, key=scores.__getitem__)
    # Beside a cliff or under a dome, two ways may both look upright.
    is_clear = scores[best] - scores[second] > _LEAST_UPRIGHT_LEAD and odds[second] < 0
    if not (is_clear and scores[best] > _LEAST_UPRIGHT_ODDS):
        reason = f"a camera's unstitched file, whose picture doesn't show which way is up: {_EXPORT}"
        raise LayoutError(layout.projection, "mono", reason)
    return replace(layout, tags=Tags(pose_deg=best))


def fisheye_layout(frames: Sequence[Picture], path: Path) -> Layout:
    """Takes a few frames of one size. Raises `LayoutError` if the fit or the way up is in doubt."""
    pairs = [halves(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)) for frame in frames]
    (height, width), is_tall = pairs[0][0].shape, len(frames[0]) > frames[0].shape[1]
    greys = np.array([[resize(half, width=SIDE_PX, height=SIDE_PX) for half in pair] for pair in pairs], np.float32)
    choices = {
        "calibration and pixels": calibrated_discs(path),
        "pixels": find_discs(list(greys.max(axis=0)), aspect=width / height) or (INSCRIBED, INSCRIBED),
    }
    # A calibration is the sensor's. A mode may crop that, or lay the lenses the other way round.
    fits = {name: fit_overlap(list(greys), discs) for name, discs in choices.items() if discs}
    decided_by = max(fits, key=lambda name: round(fits[name].agreement, 1) * fits[name].is_sound)
    if not fits[decided_by].is_sound:
        reason = f"a camera's unstitched file, with one lens, or two whose rims have too little in common: {_EXPORT}"
        raise LayoutError("dual_fisheye", "mono", reason)
    fisheyes = replace(fits[decided_by].fisheyes, is_tall=is_tall)
    return _set_upright(Layout(projection="dual_fisheye", stitch=fisheyes, decided_by=decided_by), frames)


def gopro_layout(frames: Sequence[Picture]) -> Layout:
    layout = Layout(projection="eac", stitch=fit_gopro(frames), decided_by="tracks")
    return _set_upright(layout, frames, head_start=_GOPRO_UPRIGHT_ODDS)
