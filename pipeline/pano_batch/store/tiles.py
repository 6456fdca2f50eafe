"""Frames as JPEGs of which a part can be decoded alone. A frame's crops show about a quarter of it.

They are ordinary JPEGs with restart markers. The data between two markers is a *tile*, one block of 16 pixels high,
and depends on no other. So the header and any rectangle of tiles make a JPEG too.
"""

import math
import struct
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import decode_picture, encode_jpeg

_BLOCK_PX = 16
_LEAST_TILE_BLOCKS = 8  # narrower tiles would make the file over 1% larger
_FRAME_HEADER, _RESTART_INTERVAL, _SCAN, _FIRST_RESTART, _END = 0xC0, 0xDD, 0xDA, 0xD0, 0xD9
_SEGMENT, _SIZE = struct.Struct(">xBH"), struct.Struct(">HH")  # a kind and a length; a height and a width
_RESTARTS = [bytes([0xFF, _FIRST_RESTART + number]) for number in range(8)]  # they are used in turn


def encode_tiled(picture: Picture) -> bytes:
    blocks = math.ceil(picture.shape[1] / _BLOCK_PX)
    whole = (count for count in range(_LEAST_TILE_BLOCKS, blocks) if blocks % count == 0)
    return encode_jpeg(picture, restart_blocks=next(whole, blocks))


@dataclass(frozen=True)
class TiledFrame:
    """Slicing it gives just what slicing the decoded picture would."""

    data: bytes
    shape: tuple[int, int]
    tile_width_px: int
    size_at: int  # where the header says the height and the width
    starts: Array  # of each tile's data, as (rows, columns)
    ends: Array

    def __getitem__(self, slices: tuple[slice, slice]) -> Picture:
        (top, bottom, _), (left, right, _) = (one.indices(side) for one, side in zip(slices, self.shape, strict=True))
        rows, height, above = _covering(top, bottom, _BLOCK_PX, self.shape[0])
        columns, width, beside = _covering(left, right, self.tile_width_px, self.shape[1])
        header = bytearray(self.data[: self.starts[0, 0]])
        _SIZE.pack_into(header, self.size_at, height, width)
        pieces = [bytes(header)]
        spans = zip(*(ends[rows, columns].ravel().tolist() for ends in (self.starts, self.ends)), strict=True)
        for number, (start, end) in enumerate(spans):
            pieces += self.data[start:end], _RESTARTS[number % len(_RESTARTS)]
        pieces[-1] = bytes([0xFF, _END])
        return decode_picture(b"".join(pieces))[top - above : bottom - above, left - beside : right - beside]


def _covering(start_px: int, stop_px: int, tile_px: int, side_px: int) -> tuple[slice, int, int]:
    """The tiles that a span needs, their size, and where they begin. A pixel's colour depends on its neighbours'."""
    first, last = max(start_px - 1, 0) // tile_px, math.ceil(min(stop_px + 1, side_px) / tile_px)
    return slice(first, last), min(last * tile_px, side_px) - first * tile_px, first * tile_px


def open_frame(data: bytes) -> TiledFrame | Picture:
    """One without tiles, as in a dataset of format 1, is decoded whole."""
    bodies, at = {}, 2
    while _SCAN not in bodies and at + _SEGMENT.size < len(data):
        kind, length = _SEGMENT.unpack_from(data, at)
        bodies[kind], at = at + _SEGMENT.size, at + 2 + length
    if not {_FRAME_HEADER, _RESTART_INTERVAL, _SCAN} <= bodies.keys():
        return decode_picture(data)
    size_at = bodies[_FRAME_HEADER] + 1
    height, width = _SIZE.unpack_from(data, size_at)
    tile_width_px = _BLOCK_PX * struct.unpack_from(">H", data, bodies[_RESTART_INTERVAL])[0]
    scan = np.frombuffer(data, np.uint8)
    flags = at + np.flatnonzero(scan[at:-1] == 0xFF)
    ends = flags[scan[flags + 1] != 0]  # a 0xFF of the data itself is followed by 0
    grid = math.ceil(height / _BLOCK_PX), math.ceil(width / max(tile_width_px, 1))
    if len(ends) != math.prod(grid):
        return decode_picture(data)
    starts = np.append(at, ends[:-1] + 2)
    return TiledFrame(data, (height, width), tile_width_px, size_at, starts.reshape(grid), ends.reshape(grid))
