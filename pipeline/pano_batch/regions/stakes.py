"""What a view gains and pays for each cell of the sphere that it shows."""

from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.pictures import resize
from pano_batch.regions.footprints import COLUMNS, ROWS
from pano_batch.regions.observation import Observation
from pano_batch.sphere.geometry import pixel_masses, row_pitches_deg, solid_angles

FORBIDDEN = 1e3

_SHARPENING = 1.3  # a power: a model's maps are flatter than the attention that they predict
_ODDITY_SHARE = 0.17  # of the gains. Attention keeps to the horizon, and would leave a tower's top out
_ODDITY_FADE_DEG = (35, 60)
_USUAL_SHARE = 0.8  # of the attention that is usual at a latitude
_EVEN_SHARE = 0.1  # of attention spread evenly, so that bare ground and sky never pay
_CLUTTER_COST = 4  # of the rig and of lettering, as a multiple of even attention
_CUT_COST = 1.5  # of a peak on a view's edge, against its gain inside
_SURROUND_CELLS = 6  # a peak is what stands out from this far round it
_MOTION_BOOST = 3  # what moves gets this many times its attention again
_NADIR_FADE_DEG = (-62, -50)
_NADIR_DEG = -68  # below it lie the tripod and the hand
_SURE_PATCH, _PATCH_EDGE = 200, 70  # of 255
_SURE_LETTERING = 128
_HORIZON_DEG = 20
_PITCHES_DEG = row_pitches_deg(ROWS)[:, None]


@dataclass(frozen=True)
class Stakes:
    """Each is (ROWS, COLUMNS)."""

    gains: Array  # shares of attention
    costs: Array
    draws: Array  # the density of attention, where 1 is its mean near the horizon
    peaks: Array  # of attention, which a view shouldn't cut
    blocked: Array  # bool: what a view may not show
    clutter: Array  # from 0 to 1: the rig and lettering, which it had better not


def blur_round(values: Array, across_cells: float, up_cells: float) -> Array:
    margin = min(round(4 * across_cells), values.shape[1])
    wrapped = cv2.copyMakeBorder(values, 0, 0, margin, margin, cv2.BORDER_WRAP)
    return cv2.GaussianBlur(wrapped, (0, 0), across_cells, sigmaY=up_cells)[:, margin:-margin]


def _grown(mask: Array) -> Array:
    return cv2.dilate(np.tile(mask.astype(np.uint8), 3), np.ones((3, 3)))[:, COLUMNS:-COLUMNS] > 0


def _patched(patches: Array) -> Array:
    """A patch is sure somewhere, and reaches a pole. So it also hides whatever lies between it and that pole."""
    likelihood = resize(np.tile(patches, 3), width=3 * COLUMNS, height=ROWS)
    labels = cv2.connectedComponents((likelihood > _PATCH_EDGE).astype(np.uint8))[1]
    polar = np.abs(_PITCHES_DEG[:, 0]) > -_NADIR_DEG
    patched = np.isin(labels[:, COLUMNS:-COLUMNS], labels[polar][likelihood[polar] > _SURE_PATCH])
    upper, lower = patched[: ROWS // 2], patched[ROWS // 2 :]
    return np.vstack([np.logical_or.accumulate(upper[::-1])[::-1], np.logical_or.accumulate(lower)])


def find_stakes(frame: Observation) -> Stakes:
    """A view pays nearly the attention that is usual at that latitude.

    So it earns nothing for merely lying on the horizon, and grows only while there is something to take in.
    """
    hidden = _patched(frame.contents.patches)
    if frame.covered is not None:
        hidden |= resize((~frame.covered).astype(np.float32), width=COLUMNS) > 0
    blocked = _grown(hidden) | (_PITCHES_DEG < _NADIR_DEG)
    lettering = _grown(resize(frame.contents.lettering, width=COLUMNS) > _SURE_LETTERING)
    clutter = np.maximum(frame.motion.fixed, lettering)

    boost = 1 + _MOTION_BOOST * blur_round(frame.motion.moving, 1, 1)
    density = resize(frame.density, width=COLUMNS) ** _SHARPENING * boost
    fade = np.interp(np.abs(_PITCHES_DEG), _ODDITY_FADE_DEG, (1, 0))
    oddity = resize(np.square(frame.oddities).sum(axis=2), width=COLUMNS) * fade
    attention, oddity = (pixel_masses(one * (1 - clutter) * ~blocked) for one in (density, oddity))
    mass = (attention + _ODDITY_SHARE * (oddity - attention)) * np.interp(_PITCHES_DEG, _NADIR_FADE_DEG, (0, 1))
    usual = mass.sum(axis=1, keepdims=True) / np.maximum((~blocked).sum(axis=1, keepdims=True), 1)
    even = solid_angles(ROWS, COLUMNS) / max(solid_angles(ROWS, COLUMNS)[~blocked].sum(), 1e-9)
    costs = np.where(blocked, FORBIDDEN, _USUAL_SHARE * usual + (_EVEN_SHARE + _CLUTTER_COST * clutter) * even)
    peaks = _CUT_COST * np.maximum(mass - blur_round(mass, _SURROUND_CELLS, _SURROUND_CELLS / 3), 0)
    horizon = (np.abs(_PITCHES_DEG) < _HORIZON_DEG) & ~blocked
    draws = mass / even * even[horizon].sum() / max(mass[horizon].sum(), 1e-12)
    return Stakes(
        gains=mass.astype(np.float32),
        costs=costs.astype(np.float32),
        draws=draws,
        peaks=peaks.astype(np.float32),
        blocked=blocked,
        clutter=clutter,
    )
