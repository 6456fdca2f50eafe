"""The mesh of Spherical Video V2, by which VR180 cameras say where each part of the frame lies."""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np

from pano_batch.arrays import Array
from pano_batch.errors import UnusableError
from pano_batch.settings import Stereo
from pano_batch.sphere.geometry import to_angles_deg
from pano_batch.sphere.sampling import sample, to_pixels

_LARGEST_BYTES = 16 << 20
_INDEX_WIDTH = 2048
_HALF = 0.501  # of a texture, with room for rounding
_STRIP, _FAN = 1, 2


@dataclass(frozen=True)
class Mesh:
    owners: Array  # a panorama of triangle numbers, from 1; 0 where there is none
    to_texture: Array  # (triangles + 1, 3, 3): a direction to homogeneous u and v


def _running_sums(data: bytes, start: int, *, rows: int, columns: int, limit: int) -> tuple[Array, int]:
    """Bit-packed, zigzag-coded differences; and where they end."""
    bits = (2 * limit - 1).bit_length()
    end = start + (rows * columns * bits + 7) // 8
    digits = np.unpackbits(np.frombuffer(data[start:end], np.uint8))[: rows * columns * bits]
    codes = digits.reshape(rows, columns, bits) @ (1 << np.arange(bits)[::-1])
    return np.cumsum((codes >> 1) ^ -(codes & 1), axis=0), end


def _triangles(box: bytes) -> Array:
    """The left eye's, (count, 3 corners, 5): x, y, z, u, v."""
    data = zlib.decompressobj(-15).decompress(box[12:], _LARGEST_BYTES) if box[8:12] == b"dfl8" else box[12:]

    def count_at(position: int) -> int:
        return int.from_bytes(data[position : position + 4])

    position = data.index(b"mesh") + 4
    values = np.frombuffer(data, ">f4", count_at(position), position + 4)
    position += 4 + values.nbytes
    indices, position = _running_sums(data, position + 4, rows=count_at(position), columns=5, limit=len(values))
    vertices, lists, position, corners = values[indices].astype(float), count_at(position), position + 4, []
    for _ in range(lists):
        kind = data[position + 1]
        indices, position = _running_sums(
            data, position + 6, rows=count_at(position + 2), columns=1, limit=len(vertices)
        )
        run = indices[:, 0]
        if kind in (_STRIP, _FAN):
            run = np.stack([run[:-2] if kind == _STRIP else np.full(len(run) - 2, run[0]), run[1:-1], run[2:]], axis=1)
        corners.append(run.reshape(-1, 3))
    return np.asarray(vertices[np.concatenate(corners)])


def _within_eye(texture: Array, stereo: Stereo) -> Array:
    """A mesh's u and v are usually those of one eye's picture, but with "custom" stereo they are the whole frame's."""
    if stereo == "side_by_side" and texture[..., 0].max() <= _HALF:
        return texture * (2, 1)
    if stereo == "top_bottom" and texture[..., 1].min() >= 1 - _HALF:
        return texture * (1, 2) - (0, 1)
    return texture


def read_mesh(box: bytes, stereo: Stereo) -> Mesh:
    try:
        triangles = _triangles(box)
    except ValueError, IndexError, zlib.error:
        raise UnusableError("its projection mesh is damaged: export it as equirectangular") from None
    points = triangles[..., :3] * (1, 1, -1)  # OpenGL looks down -z
    x, y = to_pixels(*to_angles_deg(points), height=_INDEX_WIDTH // 2, width=_INDEX_WIDTH)
    # A triangle across the seam is drawn past the right edge, and brought round afterwards.
    x += _INDEX_WIDTH * (x < x.max(axis=1, keepdims=True) - _INDEX_WIDTH / 2)
    usable = np.abs(np.linalg.det(points)) > 1e-12
    owners = np.zeros((_INDEX_WIDTH // 2, 2 * _INDEX_WIDTH), np.float32)
    for number, corners in enumerate(np.stack([x, y], axis=2)[usable].round().astype(np.int32), start=1):
        cv2.fillConvexPoly(owners, corners, (number,))
    texture = np.dstack([_within_eye(triangles[usable][..., 3:], stereo), np.ones((usable.sum(), 3))])
    to_texture = np.concatenate([np.zeros((1, 3, 3)), texture.mT @ np.linalg.inv(points[usable].mT)])
    return Mesh(np.maximum(*np.hsplit(owners, 2)), to_texture.astype(np.float32))


def mesh_shares(mesh: Mesh, directions: Array) -> tuple[Array, Array]:
    """How far across and down an eye's picture each direction lies; NaN outside the mesh."""
    owners = sample(mesh.owners, directions, interpolation=cv2.INTER_NEAREST).astype(np.intp)
    u, v, scale = np.einsum("...ij,...j->i...", mesh.to_texture[owners], directions)
    scale[owners == 0] = np.nan
    return u / scale, 1 - v / scale
