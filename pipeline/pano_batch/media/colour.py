"""From a decoded video frame to RGB as a player would show it."""

from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from pano_batch.arrays import Array, Picture

# Code points of ITU-T H.273.
_UNSPECIFIED_MATRIX, _BT2020_PRIMARIES, _PQ, _HLG = 2, 9, 16, 18
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_WHITE_NITS = 203  # where HDR puts diffuse white (ITU-R BT.2408)
_GAMMA = 2.4
_KNEE = 0.6  # light above this share of white is rolled off, so that highlights keep some detail
_BRIGHTEST = 4.0  # times white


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
        shown = np.minimum(shown, _KNEE) + (1 - _KNEE) * np.tanh(np.maximum(shown - _KNEE, 0) / (1 - _KNEE))
    to_light = np.rint(np.minimum(light / _BRIGHTEST, 1) * 65535).astype(np.uint16)
    return to_light, np.rint(np.minimum(shown, 1) ** (1 / _GAMMA) * 255).astype(np.uint8)


def to_picture(frame: av.VideoFrame, reformatter: VideoReformatter) -> Picture:
    # Untagged video is BT.709 if it is HD, as players assume; FFmpeg alone would take BT.601.
    untagged_hd = frame.colorspace == _UNSPECIFIED_MATRIX and (frame.width >= 1280 or frame.height > 576)
    matrix = Colorspace.ITU709 if untagged_hd else None
    is_wide = frame.color_primaries == _BT2020_PRIMARIES
    is_deep = is_wide or frame.color_trc in (_PQ, _HLG)
    rgb = reformatter.reformat(frame, format="rgb48le" if is_deep else "rgb24", src_colorspace=matrix, threads=1)
    picture: Picture = rgb.to_ndarray()
    if is_deep:
        to_light, to_signal = _curves(frame.color_trc)
        light = cv2.LUT(picture, to_light)
        picture = cv2.LUT(cv2.transform(light, _BT2020_TO_BT709) if is_wide else light, to_signal)
    quarter_turns = round(frame.rotation / 90) % 4
    return np.ascontiguousarray(np.rot90(picture, quarter_turns)) if quarter_turns else picture
