"""The ways in which a cube's six faces are laid out in a frame."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from pano_batch.arrays import Array


@dataclass(frozen=True)
class Cube:
    columns: int
    faces: str  # in reading order, by their initials: left, right, up, down, front, back
    turns: str = "000000"  # each face's quarter turns, anticlockwise

    @property
    def rows(self) -> int:
        return 6 // self.columns


YOUTUBES = Cube(3, "lfrdbu", "000131")
SPECIFIED = Cube(3, "rludfb", "002200")  # by Spherical Video V2
FFMPEGS = Cube(3, "rludfb")  # and OpenGL's
_STRIP_ORDERS = [("rludfb", "000000"), ("rludfb", "002200"), ("lfrbud", "000000"), ("frblud", "000000")]
CUBES = (FFMPEGS, SPECIFIED, YOUTUBES, *(Cube(columns, *order) for columns in (6, 1) for order in _STRIP_ORDERS))

_RIGHT, _UP, _AHEAD = np.eye(3, dtype=np.float32)
_UPRIGHT = {
    "l": (-_RIGHT, _AHEAD, _UP),
    "r": (_RIGHT, -_AHEAD, _UP),
    "u": (_UP, _RIGHT, -_AHEAD),
    "d": (-_UP, _RIGHT, _AHEAD),
    "f": (_AHEAD, _RIGHT, _UP),
    "b": (-_AHEAD, -_RIGHT, _UP),
}


@cache
def face_axes(cube: Cube) -> Array:
    """(6, 3, 3): for each face, the directions of its centre, its picture-right and its picture-up."""
    axes = []
    for face, turns in zip(cube.faces, cube.turns, strict=True):
        centre, right, up = _UPRIGHT[face]
        for _ in range(int(turns)):
            right, up = -up, right
        axes.append((centre, right, up))
    return np.array(axes)


def face_places(directions: Array, cube: Cube, *, is_equi_angular: bool) -> tuple[Array, Array, Array, Array]:
    """For each direction, its face's row and column; and how far across and down that face it lies, from -1 to 1."""
    faces = face_axes(cube)
    face = (directions @ faces[:, 0].T).argmax(axis=-1)
    ahead, right, up = np.einsum("...ij,...j->i...", faces[face], directions)
    across, down = (np.arctan(part / ahead) * (4 / np.pi) if is_equi_angular else part / ahead for part in (right, -up))
    row, column = (part.astype(np.float32) for part in np.divmod(face, cube.columns))
    return row, column, across, down
