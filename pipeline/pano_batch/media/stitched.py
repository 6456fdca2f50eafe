"""The projections of footage that was stitched before it came to us."""

from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.cubes import Cube, face_places
from pano_batch.media.layout import VR180, Layout, Window
from pano_batch.media.mesh import Mesh, mesh_shares, read_mesh
from pano_batch.media.projection import OUTSIDE, Projector, Spots
from pano_batch.sphere.geometry import to_angles_deg

_EAC_PADDING_PX = 2
_WHOLE = Window(0, 0, 1, 1)


def _window_shares(directions: Array, window: Window) -> tuple[Array, Array]:
    yaw_deg, pitch_deg = to_angles_deg(directions)
    across = yaw_deg / 360 + (0.5 - window.left)
    return (across - np.floor(across)) / window.width, (0.5 - window.top - pitch_deg / 180) / window.height


@dataclass(frozen=True)
class Equirectangular(Projector):
    @property
    def laps(self) -> tuple[float, float]:
        return 1, 2

    def locate(self, directions: Array, size: tuple[int, int]) -> Spots:
        across, down = _window_shares(directions, _WHOLE)
        return Spots(across * size[0] - 0.5, np.clip(down * size[1] - 0.5, 0, size[1] - 1))


@dataclass(frozen=True)
class Partial(Projector):
    window: Window
    mesh: Mesh | None  # more exact than a window beside it

    @property
    def laps(self) -> tuple[float, float]:
        return 1 / self.window.width, 2 / self.window.height

    def locate(self, directions: Array, size: tuple[int, int]) -> Spots:
        shares = mesh_shares(self.mesh, directions) if self.mesh else _window_shares(directions, self.window)
        inside = (np.abs(shares[0] - 0.5) <= 0.5) & (np.abs(shares[1] - 0.5) <= 0.5)
        x, y = (np.clip(share * side - 0.5, 0, side - 1) for share, side in zip(shares, size, strict=True))
        return Spots(np.where(inside, x, OUTSIDE), np.where(inside, y, OUTSIDE))


@dataclass(frozen=True)
class Cubic(Projector):
    cube: Cube
    is_equi_angular: bool
    padding: tuple[float, float]  # in shares of the eye. EAC pads its sides and each row; a plain cube pads each face

    @property
    def laps(self) -> tuple[float, float]:
        return 4 / self.cube.columns, 4 / self.cube.rows

    def locate(self, directions: Array, size: tuple[int, int]) -> Spots:
        (width, height), cube = size, self.cube
        row, column, across, down = face_places(directions, cube, is_equi_angular=self.is_equi_angular)
        pad_x, pad_y = self.padding[0] * width, self.padding[1] * height
        half_x, half_y = width / cube.columns / 2, height / cube.rows / 2
        if self.is_equi_angular:
            x = np.clip(width / 2 + (column - 1 + across / 2) * ((width - 2 * pad_x) / 3), 0.5, width - 0.5)
        else:
            x = (2 * column + 1) * half_x + np.clip(across * (half_x - pad_x), 0.5 - half_x, half_x - 0.5)
        y = (2 * row + 1) * half_y + np.clip(down * (half_y - pad_y), 0.5 - half_y, half_y - 0.5)
        return Spots(x - 0.5, y - 0.5)


def projector_of(layout: Layout, eye_size: tuple[int, int]) -> Projector:
    tags, is_eac = layout.tags, layout.projection == "eac"
    if layout.stitch:
        return layout.stitch
    if layout.cube:
        padding_px = _EAC_PADDING_PX if is_eac else tags.cube_padding_px
        return Cubic(layout.cube, is_eac, (padding_px / eye_size[0], padding_px / eye_size[1]))
    if layout.projection == "partial":
        return Partial(tags.window or VR180, read_mesh(tags.mesh, layout.stereo) if tags.mesh else None)
    return Equirectangular()
