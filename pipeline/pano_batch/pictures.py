"""Encoding, decoding and resizing of RGB pictures and saliency maps."""

import cv2
import numpy as np

from pano_batch.arrays import Array, Map, Picture

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff"})
JPEG_QUALITY = 90
MAP_WIDTH_PX = 256
PREVIEW_WIDTH_PX = 960  # what saliency and the search start from: a quarter of the default frame


def encode_jpeg(picture: Picture, *, quality: int = JPEG_QUALITY, restart_blocks: int = 0) -> bytes:
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_RST_INTERVAL, restart_blocks]
    return cv2.imencode(".jpg", bgr, options)[1].tobytes()


def _decode(data: bytes, flags: int) -> Array:
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    if decoded is None:
        raise ValueError("not a picture that can be decoded")
    return decoded


def decode_picture(data: bytes) -> Picture:
    return _decode(data, cv2.IMREAD_COLOR_RGB)


def decode_quarter(jpeg: bytes) -> Picture:
    """At a quarter of its width and height, which is several times as fast as the whole."""
    return cv2.cvtColor(_decode(jpeg, cv2.IMREAD_REDUCED_COLOR_4), cv2.COLOR_BGR2RGB)


def encode_map(density: Map) -> bytes:
    """A grey PNG with the peak at full scale."""
    grey = np.rint(density * (255 / max(float(density.max()), 1e-30))).astype(np.uint8)
    return cv2.imencode(".png", grey)[1].tobytes()


def decode_map(data: bytes) -> Map:
    """An 8- or 16-bit grey picture, with full scale at 1."""
    grey = _decode(data, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH)
    return grey.astype(np.float32) / (np.iinfo(grey.dtype).max if grey.dtype.kind == "u" else 1)


def resize(picture: Array, *, width: int, height: int | None = None) -> Array:
    """A filtered resize; without a height, to a 2:1 panorama."""
    height = height or width // 2
    # Halving has a vectorised path that is several times as fast as the general area filter.
    while picture.shape[1] >= 2 * width and picture.shape[0] >= 2 * height:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2), interpolation=cv2.INTER_AREA)
    if picture.shape[:2] == (height, width):
        return picture
    shrinks = picture.shape[1] > width or picture.shape[0] > height
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def shrunk(picture: Picture, longer_side_px: int) -> Picture:
    """In its own shape, and never larger than it was."""
    scale = min(longer_side_px / max(picture.shape[:2]), 1)
    height, width = (max(round(side * scale), 1) for side in picture.shape[:2])
    return resize(picture, width=width, height=height)


def preview_of(frame: Picture) -> Picture:
    return resize(frame, width=min(PREVIEW_WIDTH_PX, frame.shape[1]))


def decode_coverage(data: bytes | None) -> Array | None:
    """A bool map of where a partial panorama has a picture; None for a whole one."""
    return None if data is None else decode_map(data) > 0.5
