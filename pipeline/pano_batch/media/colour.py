"""From a decoded frame to RGB as a player would show it, or to the planes of an ordinary video."""

import struct
from functools import cache

import av
import cv2
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from pano_batch.arrays import Array, Picture

# Code points of ITU-T H.273.
BT709 = 1  # as primaries, transfer and matrix
_UNSPECIFIED_MATRIX, _BT2020_PRIMARIES, _PQ, _HLG = 2, 9, 16, 18
PLAIN_FORMAT = "yuv420p"
PLAIN_BLACK = (16, 128, 128)
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_WHITE_NITS = 203  # where HDR puts diffuse white (ITU-R BT.2408)
_GAMMA = 2.4
_KNEE = 0.6  # light above this share of white is rolled off, so that highlights keep some detail
_BRIGHTEST = 4.0  # times white
_MIDDLE_GREY = 0.18
_BRIGHTEST_IF_CONVERTED = (0.9, 1.01)  # real light has no such ceiling
_METERED_PIXELS = 256  # along each side


def _rolled_off(light: Array) -> Array:
    return np.asarray(np.minimum(light, _KNEE) + (1 - _KNEE) * np.tanh(np.maximum(light - _KNEE, 0) / (1 - _KNEE)))


@cache
def _curves(transfer: int) -> tuple[Array, Array]:
    """Tables from 16-bit signal to light, and from 16-bit light to an 8-bit picture."""
    signal = np.arange(65536) / 65535
    if transfer == _PQ:
        root = signal ** (1 / 78.84375)
        light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610) * 1e4 / _WHITE_NITS
    elif transfer == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light = scene**1.2 * 1000 / _WHITE_NITS
    else:
        light = signal**_GAMMA
    shown = signal * _BRIGHTEST
    if transfer in (_PQ, _HLG):
        shown = _rolled_off(shown)
    to_light = np.rint(np.minimum(light / _BRIGHTEST, 1) * 65535).astype(np.uint16)
    return to_light, np.rint(np.minimum(shown, 1) ** (1 / _GAMMA) * 255).astype(np.uint8)


def _is_untagged_hd(frame: av.VideoFrame) -> bool:
    """It is then BT.709, as players assume; FFmpeg alone would take BT.601."""
    return frame.colorspace == _UNSPECIFIED_MATRIX and (frame.width >= 1280 or frame.height > 576)


def _is_deep(frame: av.VideoFrame) -> bool:
    return frame.color_primaries == _BT2020_PRIMARIES or frame.color_trc in (_PQ, _HLG)


def to_picture(frame: av.VideoFrame, reformatter: VideoReformatter) -> Picture:
    matrix = Colorspace.ITU709 if _is_untagged_hd(frame) else None
    is_wide, is_deep = frame.color_primaries == _BT2020_PRIMARIES, _is_deep(frame)
    rgb = reformatter.reformat(frame, format="rgb48le" if is_deep else "rgb24", src_colorspace=matrix, threads=1)
    picture: Picture = rgb.to_ndarray()
    if is_deep:
        to_light, to_signal = _curves(frame.color_trc)
        light = cv2.LUT(picture, to_light)
        picture = cv2.LUT(cv2.transform(light, _BT2020_TO_BT709) if is_wide else light, to_signal)
    return _as_displayed(picture, frame)


def planes_of(frame: av.VideoFrame) -> list[Array]:
    """Those of a planar frame, as rows of bytes, not copied."""
    sample_bytes = -(-frame.format.components[0].bits // 8)
    return [
        np.asarray(one).reshape(-1, one.line_size)[: one.height, : one.width * sample_bytes] for one in frame.planes
    ]


class Plainer:
    """Gives a frame as most video already is: upright 8-bit 4:2:0, in BT.709 and limited range."""

    def __init__(self) -> None:
        self._to_rgb, self._to_plain = VideoReformatter(), VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        is_hd = frame.colorspace == BT709 or _is_untagged_hd(frame)
        if _is_deep(frame) or not is_hd or frame.side_data.get(Type.DISPLAYMATRIX):
            frame = av.VideoFrame.from_ndarray(to_picture(frame, self._to_rgb), format="rgb24")
        elif frame.format.name == PLAIN_FORMAT and frame.color_range != ColorRange.JPEG:
            return frame
        matrices = {"src_colorspace": Colorspace.ITU709, "dst_colorspace": Colorspace.ITU709}
        return self._to_plain.reformat(
            frame, format=PLAIN_FORMAT, dst_color_range=ColorRange.MPEG, threads=1, **matrices
        )


def _as_displayed(picture: Picture, frame: av.VideoFrame) -> Picture:
    """Turned and mirrored by the display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
    if not (matrix := frame.side_data.get(Type.DISPLAYMATRIX)):
        return picture
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    if a * d == b * c:  # such as all zeros, which players ignore
        return picture
    if abs(b) > abs(a):
        picture, a, d = picture.swapaxes(0, 1), c, b
    return np.ascontiguousarray(picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])


def tone_map(light: Array) -> Picture:
    """Takes linear RGB in any unit, and exposes it as a camera would: its mean, in stops, becomes middle grey."""
    sample = light[:: max(len(light) // _METERED_PIXELS, 1), :: max(light.shape[1] // _METERED_PIXELS, 1)].mean(axis=2)
    if _BRIGHTEST_IF_CONVERTED[0] < light.max() <= _BRIGHTEST_IF_CONVERTED[1]:
        # It was converted from an ordinary picture, and many tools don't make the values linear when they do that.
        middle = float(np.median(sample.clip(0)))
        power = min((1, 1 / _GAMMA), key=lambda power: abs(middle**power - _MIDDLE_GREY ** (1 / _GAMMA)))
        return np.asarray(np.rint(light.clip(0, 1) ** power * 255), np.uint8)
    lit = sample[np.isfinite(sample) & (sample > 0)]  # black margins say nothing of the exposure
    gain = _MIDDLE_GREY / np.exp(np.log(lit, dtype=float).mean()) if lit.size else 1
    steps = np.empty(light.shape, np.uint16)
    for row, line in zip(steps, light, strict=True):  # a row at a time, since these pictures are huge in float
        row[:] = np.nan_to_num(np.clip(line.astype(np.float32) * (gain / _BRIGHTEST), 0, 1)) * 65535
    return cv2.LUT(steps, _curves(_PQ)[1])
