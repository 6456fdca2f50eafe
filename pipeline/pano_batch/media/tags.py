"""Reading layout tags: Spherical Video V1 and V2, Matroska's projection, GPano XMP and yt-dlp's format note."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import av
from av.sidedata.sidedata import Type

from pano_batch.media.layout import Tags, Window
from pano_batch.settings import Projection, Stereo

_V1_UUID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_LARGEST_BOX_BYTES = 16 << 20
# The boxes on the way to the tags, each with the bytes that precede its children.
_CONTAINERS = dict.fromkeys((b"moov", b"trak", b"mdia", b"minf", b"stbl", b"sv3d", b"proj"), 0) | {b"stsd": 8}
_CONTAINERS |= dict.fromkeys((b"avc1", b"avc3", b"hvc1", b"hev1", b"vp09", b"av01"), 78)

# FFmpeg's AVStereo3DType and AVSphericalProjection.
_STEREO_TYPES: dict[int, Stereo] = {0: "mono", 1: "side_by_side", 2: "top_bottom"}
_PROJECTIONS: dict[int, Projection] = {0: "equirectangular", 1: "cubemap", 2: "partial", 3: "partial"}
_HALF_EQUIRECTANGULAR = 3


def _numbers(xml: bytes) -> dict[str, float]:
    """Properties are attributes or elements, and may be padded with spaces."""
    found = re.findall(rb"""(?:GPano|GSpherical):(\w+)\s*(?:=\s*["']|>)\s*([-+]?\d+(?:\.\d*)?)""", xml)
    return {name.decode(): float(value) for name, value in found}


def _window(numbers: dict[str, float]) -> Window | None:
    """Only ratios are used, since the sizes go stale when a picture is resized."""
    full_width, full_height = (numbers.get(f"FullPano{side}Pixels", 0) for side in ("Width", "Height"))
    width, height = (numbers.get(f"CroppedAreaImage{side}Pixels", 0) for side in ("Width", "Height"))
    if min(full_width, full_height, width, height) <= 0 or min(width / full_width, height / full_height) > 0.995:
        return None
    left, top = (numbers.get(f"CroppedArea{side}Pixels", 0) for side in ("Left", "Top"))
    return Window(left / full_width, top / full_height, min(width / full_width, 1), min(height / full_height, 1))


def photo_tags(xmp: bytes, *, aspect: float) -> Tags:
    numbers = _numbers(xmp)
    kind = re.search(rb"""GPano:ProjectionType\s*(?:=\s*["']|>)\s*(\w+)""", xmp)
    if kind and kind[1].lower() == b"cylindrical":
        return Tags(projection="partial", cylindrical=True)
    if not numbers and not kind:
        return Tags()
    window = _window(numbers)
    if window:
        stated_aspect = numbers["CroppedAreaImageWidthPixels"] / numbers["CroppedAreaImageHeightPixels"]
        if abs(aspect / stated_aspect - 1) > 0.03:  # cropped again since, so its place is unknown
            return Tags(projection="partial")
    # The heading is a compass bearing. Yaw stays measured from the picture's centre.
    pose_deg = (0, numbers.get("PosePitchDegrees", 0), numbers.get("PoseRollDegrees", 0))
    return Tags(projection="partial" if window else "equirectangular", window=window, pose_deg=pose_deg)


def _boxes(file: BinaryIO, start: int, end: int, depth: int = 0) -> Iterator[tuple[bytes, bytes]]:
    while start + 16 <= end and depth < 10:
        file.seek(start)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16))
        size, body = (long_size, start + 16) if size == 1 else (size, start + 8)
        if size < 8 or start + size > end or kind == b"moof":
            return
        if kind in _CONTAINERS:
            yield from _boxes(file, body + _CONTAINERS[kind], start + size, depth + 1)
        elif kind in (b"uuid", b"prhd", b"mshp", b"ytmp") and size <= _LARGEST_BOX_BYTES:
            file.seek(body)
            yield kind, file.read(max(start + size - body, 0))
        start += size


def video_tags(path: Path, frame: av.VideoFrame) -> Tags:
    """FFmpeg reads most tags and attaches them to the frames, but not V1's crop, nor anything beside a mesh."""
    tags = Tags()
    if stereo := frame.side_data.get(Type.STEREO3D):
        tags = replace(tags, stereo=_STEREO_TYPES.get(struct.unpack_from("i", bytes(stereo))[0]))
    if spherical := frame.side_data.get(Type.SPHERICAL):
        kind, yaw, pitch, roll, *bounds, padding = struct.unpack_from("4i5I", bytes(spherical))
        left, top, right, bottom = (0.25, 0, 0.25, 0) if kind == _HALF_EQUIRECTANGULAR else (b / 2**32 for b in bounds)
        projection = _PROJECTIONS.get(kind)
        window = Window(left, top, 1 - left - right, 1 - top - bottom) if projection == "partial" else None
        pose_deg = (yaw / 65536, pitch / 65536, roll / 65536)
        tags = replace(tags, projection=projection, window=window, pose_deg=pose_deg, cube_padding_px=padding)
    with path.open("rb") as file:
        for name, body in _boxes(file, 0, path.stat().st_size):
            if name in (b"mshp", b"ytmp"):
                tags = replace(tags, mesh=body)
            elif name == b"prhd" and len(body) >= 16:
                yaw, pitch, roll = struct.unpack_from(">3i", body, 4)
                tags = replace(tags, pose_deg=(yaw / 65536, pitch / 65536, roll / 65536))
            elif body.startswith(_V1_UUID) and (window := _window(_numbers(body))):
                tags = replace(tags, projection="partial", window=window)
    return tags


def note_tags(format_note: str) -> Tags | None:
    """None for a format that isn't marked spherical. `mesh` covers mono EAC, stereo EAC and VR180."""
    token = re.search(r"\b(mesh|equi\w*)\b", format_note)
    if not token:
        return None
    if token[1] == "mesh":
        return Tags(origin="format note")
    stereo: Stereo = "top_bottom" if token[1].endswith("top_bottom") else "mono"
    return Tags(origin="format note", projection="equirectangular", stereo=stereo)
