"""Made-up raw files: what a camera with two lenses would have recorded of a panorama."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from pano_batch.pictures import resize


@dataclass(frozen=True)
class Rig:
    fov_deg: float = 195
    radius: float = 0.48  # this and the shifts are shares of a lens's square
    shifts: tuple = ((0, 0), (0, 0))
    quarter_turns: tuple = (0, 0)
    misalignment_deg: tuple = (0, 0, 0)  # of the second lens
    gains: tuple = (1, 1)
    has_black_corners: bool = True


def any_rig(random):
    axis = random.normal(size=3)
    return Rig(
        fov_deg=random.uniform(190, 205),
        radius=random.uniform(0.46, 0.5),
        shifts=random.uniform(-0.015, 0.015, (2, 2)),
        quarter_turns=random.integers(4, size=2),
        misalignment_deg=axis / np.linalg.norm(axis) * random.uniform(0, 2),
        gains=np.exp(np.array([1, -1]) * random.uniform(-0.06, 0.06)),
    )


def _looked_up(panorama, directions):
    (x, y, z), (height, width) = np.moveaxis(directions, -1, 0), panorama.shape[:2]
    across = (np.arctan2(x, z) / (2 * np.pi) + 0.5) * width - 0.5
    down = ((0.5 - np.arctan2(y, np.hypot(x, z)) / np.pi) * height - 0.5).clip(0, height - 1)
    return cv2.remap(panorama, *np.float32([across, down]), cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)


def lenses(panorama, rig, side=640):
    """Two square pictures."""
    pictures = []
    for lens, (shift, turns, gain) in enumerate(zip(rig.shifts, rig.quarter_turns, rig.gains, strict=True)):
        down, right = ((np.mgrid[:side, :side] + 0.5) / side - 0.5 - np.reshape(shift, (2, 1, 1))) / rig.radius
        out, around = np.hypot(right, down), np.arctan2(-down, right)
        off_axis = out * np.radians(rig.fov_deg / 2)
        rays = np.dstack([np.sin(off_axis) * np.cos(around), np.sin(off_axis) * np.sin(around), np.cos(off_axis)])
        pose = Rotation.from_rotvec(lens * np.radians(rig.misalignment_deg)) * Rotation.from_euler("y", lens * np.pi)
        lit = gain * ((1 - out) * rig.radius * side + 0.5).clip(not rig.has_black_corners, 1)
        picture = (_looked_up(panorama, rays @ pose.as_matrix().T) * lit[..., None]).clip(0, 255).astype(np.uint8)
        pictures.append(np.ascontiguousarray(np.rot90(picture, turns)))
    return pictures


def gopro_tracks(panorama, *, width, height, overlap_px):
    """Two pictures: left, front and right; and down, back and up, on their sides."""
    outer = (width - height) // 2
    half = np.arange(outer // 2) + 0.5
    halves = np.r_[half, half + outer // 2 - overlap_px] / (outer - overlap_px)
    middle = (np.arange(height) + 0.5) / height
    x, y, z = np.eye(3)
    rows = [[(-x, z, y), (z, x, y), (x, -z, y)], [(-y, -z, x), (-z, y, x), (y, z, x)]]  # ahead, right and up

    def face(ahead, right, up, shares):
        across, down = (np.tan((2 * one - 1) * np.pi / 4) for one in (shares[None, :, None], middle[:, None, None]))
        return _looked_up(panorama, ahead + across * right - down * up)

    return [
        np.hstack([face(*axes, shares) for axes, shares in zip(row, (halves, middle, halves), strict=True)])
        for row in rows
    ]


def agreement_db(picture, panorama):
    """The PSNR at 180×90, at the best heading."""
    ours, theirs = resize(picture, width=720), resize(panorama, width=180).astype(float)
    errors = (np.mean((resize(np.roll(ours, turn, axis=1), width=180) - theirs) ** 2) for turn in range(720))
    return float(10 * np.log10(255**2 / max(min(errors), 1e-9)))
