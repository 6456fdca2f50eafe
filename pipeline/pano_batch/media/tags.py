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
_OTHER_PROJECTIONS = {4: "rectilinear", 5: "fisheye", 6: "parametric"}
_HALF_EQUIRECTANGULAR = 3
_WHOLE = 0.995  # a crop that leaves this share of each side is none

# Matroska's elements on the way to a track's projection: Segment, Tracks, TrackEntry, Video and Projection.
_ELEMENTS_ON_THE_WAY = (0x18538067, 0x1654AE6B, 0xAE, 0xE0, 0x7670)
_PROJECTION_TYPE, _PROJECTION_PRIVATE, _POSE, _CLUSTER = 0x7671, 0x7672, (0x7673, 0x7674, 0x7675), 0x1F43B675
_MATROSKA_MARK, _MESH_TYPE = bytes.fromhex("1a45dfa3"), 3


def _numbers(xml: bytes) -> dict[str, float]:
    """Properties are attributes or elements, and may be padded with spaces."""
    found = re.findall(rb"""(?:GPano|GSpherical):(\w+)\s*(?:=\s*["']|>)\s*([-+]?\d+(?:\.\d*)?)""", xml)
    return {name.decode(): float(value) for name, value in found}


def _window(numbers: dict[str, float]) -> Window | None:
    """Only ratios are used, since the sizes go stale when a picture is resized."""
    full_width, full_height = (numbers.get(f"FullPano{side}Pixels", 0) for side in ("Width", "Height"))
    full_width, full_height = full_width or 2 * full_height, full_height or full_width / 2
    width, height = (numbers.get(f"CroppedAreaImage{side}Pixels", 0) for side in ("Width", "Height"))
    if (
        min(full_width, width, height) <= 0
        or full_height <= 0
        or min(width / full_width, height / full_height) > _WHOLE
    ):
        return None
    left, top = (numbers.get(f"CroppedArea{side}Pixels", 0) for side in ("Left", "Top"))
    return Window(left / full_width, top / full_height, min(width / full_width, 1), min(height / full_height, 1))


def photo_tags(xmp: bytes) -> Tags:
    numbers = _numbers(xmp)
    kind = re.search(rb"""GPano:ProjectionType\s*(?:=\s*["']|>)\s*(\w{1,40})""", xmp)
    if kind and kind[1].lower() != b"equirectangular":
        return Tags(other_projection=kind[1].decode().lower())
    if not numbers and not kind:
        return Tags()
    window = _window(numbers)
    width, height = (numbers.get(f"CroppedAreaImage{side}Pixels", 0) for side in ("Width", "Height"))
    return Tags(
        projection="partial" if window else "equirectangular",
        window=window,
        # The heading is a compass bearing. Yaw stays measured from the picture's centre.
        pose_deg=(0, numbers.get("PosePitchDegrees", 0), numbers.get("PoseRollDegrees", 0)),
        stated_aspect=width / height if min(width, height) > 0 else 2,
    )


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


def _variable_number(file: BinaryIO) -> tuple[int, int]:
    """One of Matroska's, with the bit that marks its length; and that bit."""
    first = file.read(1) or b"\xff"
    length = 9 - first[0].bit_length()
    return int.from_bytes(first + file.read(length - 1)), 1 << 7 * length


def _elements(file: BinaryIO, start: int, end: int, depth: int = 0) -> Iterator[tuple[int, bytes]]:
    """Those within a Matroska file's Projection."""
    while start < end:
        file.seek(start)
        (kind, _), (size, mark) = _variable_number(file), _variable_number(file)
        body = file.tell()
        start = min(body + max(size - mark, 0), end)
        if kind == _CLUSTER:  # the tracks come before the frames
            return
        if depth == len(_ELEMENTS_ON_THE_WAY):
            yield kind, file.read(min(max(start - body, 0), _LARGEST_BOX_BYTES))
        elif kind == _ELEMENTS_ON_THE_WAY[depth]:
            yield from _elements(file, body, start, depth + 1)


def _with_matroska_mesh(tags: Tags, elements: dict[int, bytes]) -> Tags:
    if int.from_bytes(elements.get(_PROJECTION_TYPE, b"")) != _MESH_TYPE:
        return tags
    forms, angles = {4: ">f", 8: ">d"}, (elements.get(kind, b"") for kind in _POSE)
    yaw, pitch, roll = (struct.unpack(forms[len(angle)], angle)[0] if len(angle) in forms else 0 for angle in angles)
    return replace(tags, mesh=elements.get(_PROJECTION_PRIVATE), pose_deg=(yaw, pitch, roll))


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
        tags = replace(tags, other_projection=_OTHER_PROJECTIONS.get(kind))
    with path.open("rb") as file:
        if file.read(4) == _MATROSKA_MARK:
            return _with_matroska_mesh(tags, dict(_elements(file, 0, path.stat().st_size)))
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
