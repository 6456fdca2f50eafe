"""The calibration that an Insta360 camera writes after a file's own end."""

import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from pano_batch.media.raw.fisheyes import Disc

_END = struct.Struct("<32xII32s")  # the trailer's size, its version, and a mark
_VERSION, _MARK = 3, b"8db42d694ccc418790edff439fe026bf"
_FOOTER = struct.Struct("<xBI")  # after each record: its id and its size
_ENTRY = struct.Struct("<BxII")  # of the directory: a record's id, size and place
_DIRECTORY, _METADATA = 0, 1
_MOST_RECORDS, _LARGEST_RECORD_BYTES = 64, 1 << 20
# Two lenses, each with a radius, a centre and three angles; then the sensors' width and height, and the lenses' type.
_CALIBRATION = re.compile(rb"2((?:_-?[\d.]+(?:e-?\d+)?){12})_(\d+)_(\d+)_\d+(?![\d._])")


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(min(size, _LARGEST_RECORD_BYTES))


def _metadata(file: BinaryIO, file_size: int) -> bytes:
    """Records are chained from the end, unless the last is a directory of them."""
    trailer_size, *kind = _END.unpack(_read(file, end := file_size - _END.size, _END.size))
    for _ in range(_MOST_RECORDS) if kind == [_VERSION, _MARK] else ():
        record, size = _FOOTER.unpack(_read(file, end - _FOOTER.size, _FOOTER.size))
        end -= _FOOTER.size + size
        if record == _METADATA:
            return _read(file, end, size)
        if record == _DIRECTORY:
            entries = [entry for entry in _ENTRY.iter_unpack(_read(file, end, size)) if entry[0] == _METADATA]
            return b"".join(_read(file, file_size - trailer_size + place, size) for _, size, place in entries[:1])
    return b""


def calibrated_discs(path: Path) -> tuple[Disc, Disc] | None:
    """None if it has no calibration that can be read."""
    with suppress(OSError, ValueError, ZeroDivisionError, struct.error), path.open("rb") as file:
        if found := _CALIBRATION.search(_metadata(file, path.stat().st_size)):
            numbers, shape = list(map(float, found[1].split(b"_")[1:])), (int(found[2]), int(found[3]))
            side = min(shape)  # of each lens's square; they lie side by side, or one above the other
            front, back = (
                Disc(x / side % 1, y / side % 1, radius / side, radius / side)
                for radius, x, y in (numbers[:3], numbers[6:9])
            )
            return (front, back) if front.radius_x > 0 and back.radius_x > 0 else None
    return None
