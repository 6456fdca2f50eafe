"""From any supported layout to an upright mono equirectangular picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.media.cubes import Cube, face_axes
from pano_batch.media.layout import VR180, Layout, Window, eye_size, left_eye
from pano_batch.media.mesh import mesh_shares, read_mesh
from pano_batch.pictures import MAP_WIDTH_PX, resize
from pano_batch.sphere.geometry import column_yaws_deg, rotation, row_pitches_deg, to_angles_deg, to_directions

_EAC_PADDING_PX = 2
_BAND_ROWS = 16  # few enough that the arithmetic on them stays in the processor's cache
_WHOLE = Window(0, 0, 1, 1)
_OUTSIDE = -100.0
_MOST_SHRINK = 1.5  # that bilinear sampling takes without moiré


@dataclass(frozen=True)
class Unwrapping:
    """Made once for a source, and used for each of its frames."""

    layout: Layout
    frame_size: tuple[int, int]
    width: int
    eye_size: tuple[int, int]  # the width and height that an eye is reduced to first
    pixels: tuple[Array, Array] | None  # where each output pixel lies in it, in fixed point; None if a resize will do
    covered: Array | None  # a small bool map of where there is a picture; None if everywhere


def unwrap(frame: Picture, plan: Unwrapping) -> Picture:
    eye = left_eye(plan.layout.bars.inside(frame), plan.layout.stereo, plan.layout.cube)
    return resize(eye, width=plan.width) if plan.pixels is None else look_up(eye, plan, plan.pixels)


def look_up(eye: Array, plan: Unwrapping, pixels: Sequence[Array], *, black: int = 0) -> Array:
    """The part of the panorama that `pixels`, which are all or a part of the plan's, stand for."""
    eye = resize(eye, width=plan.eye_size[0], height=plan.eye_size[1])
    border = cv2.BORDER_WRAP if plan.covered is None else cv2.BORDER_CONSTANT
    return cv2.remap(eye, pixels[0], pixels[1], cv2.INTER_LINEAR, borderMode=border, borderValue=(black,) * 3)


def _cube_pixels(
    directions: Array, cube: Cube, layout: Layout, coded_size: tuple[int, int], size: tuple[int, int]
) -> tuple[Array, Array]:
    (width, height), faces, is_eac = size, face_axes(cube), layout.projection == "eac"
    face = (directions @ faces[:, 0].T).argmax(axis=-1)
    ahead, right, up = np.einsum("...ij,...j->i...", faces[face], directions)
    across, down = (np.arctan(part / ahead) * (4 / np.pi) if is_eac else part / ahead for part in (right, -up))
    # EAC pads the frame's sides and each row; a cubemap pads each face.
    padding_px = _EAC_PADDING_PX if is_eac else layout.tags.cube_padding_px
    pad_x, pad_y = padding_px * width / coded_size[0], padding_px * height / coded_size[1]
    row, column = (part.astype(np.float32) for part in np.divmod(face, cube.columns))
    half_x, half_y = width / cube.columns / 2, height / cube.rows / 2
    if is_eac:
        x = np.clip(width / 2 + (column - 1 + across / 2) * ((width - 2 * pad_x) / 3), 0.5, width - 0.5)
    else:
        x = (2 * column + 1) * half_x + np.clip(across * (half_x - pad_x), 0.5 - half_x, half_x - 0.5)
    y = (2 * row + 1) * half_y + np.clip(down * (half_y - pad_y), 0.5 - half_y, half_y - 0.5)
    return x - 0.5, y - 0.5


def _window_shares(directions: Array, window: Window) -> tuple[Array, Array]:
    yaw_deg, pitch_deg = to_angles_deg(directions)
    across = yaw_deg / 360 + (0.5 - window.left)
    return (across - np.floor(across)) / window.width, (0.5 - window.top - pitch_deg / 180) / window.height


@lru_cache(maxsize=3)
def plan_unwrapping(layout: Layout, *, frame_size: tuple[int, int], max_width_px: int) -> Unwrapping:
    tags, cube, is_partial = layout.tags, layout.cube, layout.projection == "partial"
    eye_width, eye_height = eye_size(layout.bars.inner_size(frame_size), layout.stereo, cube)
    mesh = (
        read_mesh(tags.mesh, layout.stereo) if is_partial and tags.mesh else None
    )  # more exact than a window beside it
    window = (tags.window or VR180) if is_partial else _WHOLE
    # How many of the eye's widths and heights would go round the sphere.
    laps = (4 / cube.columns, 4 / cube.rows) if cube else (1 / window.width, 2 / window.height)
    natural_width = max(eye_width * laps[0], eye_height * laps[1])
    width = max(int(min(natural_width, max_width_px)) // 4 * 4, 4)
    if layout.projection == "equirectangular" and not any(tags.pose_deg):
        return Unwrapping(layout, frame_size, width, (width, width // 2), None, None)

    size = (eye_width, eye_height)
    if natural_width > _MOST_SHRINK * width:
        size = (min(eye_width, round(width / laps[0])), min(eye_height, round(width / laps[1])))
    camera = rotation(yaw_deg=tags.pose_deg[0], pitch_deg=tags.pose_deg[1], roll_deg=tags.pose_deg[2])
    yaws_deg, pitches_deg = column_yaws_deg(width).astype(np.float32), row_pitches_deg(width // 2).astype(np.float32)
    xs, ys = np.empty((2, width // 2, width), np.float32)
    for top in range(0, width // 2, _BAND_ROWS):
        band = slice(top, top + _BAND_ROWS)
        directions = to_directions(yaws_deg, pitches_deg[band, None]) @ camera
        if cube:
            xs[band], ys[band] = _cube_pixels(directions, cube, layout, (eye_width, eye_height), size)
            continue
        across, down = mesh_shares(mesh, directions) if mesh else _window_shares(directions, window)
        xs[band], ys[band] = across * size[0] - 0.5, np.clip(down * size[1] - 0.5, 0, size[1] - 1)
        if is_partial:
            inside = (np.abs(across - 0.5) <= 0.5) & (np.abs(down - 0.5) <= 0.5)
            xs[band] = np.where(inside, np.clip(xs[band], 0, size[0] - 1), _OUTSIDE)
            ys[band] = np.where(inside, ys[band], _OUTSIDE)
    covered = resize((xs == _OUTSIDE).astype(np.float32), width=MAP_WIDTH_PX) == 0 if is_partial else None
    return Unwrapping(layout, frame_size, width, size, cv2.convertMaps(xs, ys, cv2.CV_16SC2), covered)
