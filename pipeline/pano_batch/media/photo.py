"""Reading a photo as a viewer would show it."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from pano_batch.arrays import Picture
from pano_batch.errors import SourceError, first_line
from pano_batch.limits import Limits
from pano_batch.media.colour import tone_map
from pano_batch.media.layout import Tags
from pano_batch.media.suffixes import refuse_unread
from pano_batch.media.tags import photo_tags

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "JPEG2000", "PPM", "QOI")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1", b"avif", b"avis")
_LINEAR_FORMATS = {b"v/1\x01": "exr_pipe", b"#?RA": "hdr_pipe", b"#?RG": "hdr_pipe"}  # FFmpeg's, by their first bytes
_GUARD_TURN = threading.Lock()  # else one thread might put back what another had lifted
_DNG_VERSION_TAG = 50706
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_UNDECODED_GREY = 128  # what libjpeg gives for blocks that the file lacks


@contextmanager
def open_image(file: Path | BinaryIO, formats: tuple[str, ...] | None = None) -> Iterator[Image.Image]:
    """Pillow's guard refuses 16K panoramas, so `Limits` takes its place. It is lifted only while ours is open."""
    with _GUARD_TURN:
        guard, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            with Image.open(file, formats=formats) as image:
                yield image
        finally:
            Image.MAX_IMAGE_PIXELS = guard


def _to_srgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("RGB", "RGBA", "CMYK") and (embedded := image.info.get("icc_profile")):
        try:
            profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
            if "sRGB" not in ImageCms.getProfileDescription(profile):
                image = (
                    ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
                )
        except OSError, ImageCms.PyCMSError:
            pass  # viewers ignore a broken profile too
    return image if image.mode == "RGB" else image.convert("RGB")


def _read_with_pillow(
    file: Path | BinaryIO, formats: tuple[str, ...], limits: Limits, *, may_lack_lines: bool = False
) -> tuple[Picture, Tags]:
    with open_image(file, formats) as image:
        limits.check_frame(*image.size)
        if image.format == "TIFF" and _DNG_VERSION_TAG in image.getexif():  # Pillow would give its thumbnail
            refuse_unread(".dng")
        if may_lack_lines and np.all(np.asarray(image)[-1, : image.width // 2] == _UNDECODED_GREY):
            raise SourceError("the file is truncated: the picture's last lines are missing")
        ImageOps.exif_transpose(image, in_place=True)
        xmp = image.info.get("xmp") or b""
        return np.asarray(_to_srgb(image)), photo_tags(xmp if isinstance(xmp, bytes) else str(xmp).encode())


def _read_jpeg(path: Path, limits: Limits) -> tuple[Picture, Tags]:
    try:
        return _read_with_pillow(path, ("JPEG",), limits)
    except OSError:  # it may lack only the marker at its end
        return _read_with_pillow(io.BytesIO(path.read_bytes() + _JPEG_END), ("JPEG",), limits, may_lack_lines=True)


def _read_linear(path: Path, form: str, limits: Limits) -> Picture:
    """FFmpeg decodes a picture to open it, so the limit on its size is given to FFmpeg."""
    options = {"max_pixels": str(min(int(limits.megapixels * 1e6), 2**31 - 1))}
    with av.open(str(path.absolute()), format=form, options=options) as container:
        track = container.streams.video[0]
        if not track.cctx.width:
            raise SourceError(
                f"it is damaged, or over the limit of {limits.megapixels:g} megapixels (--max-megapixels)"
            )
        frame = next(container.decode(track))
    kind = np.float16 if frame.format.components[0].bits == 16 else np.float32
    planes = [
        np.frombuffer(memoryview(plane), kind).reshape(frame.height, -1)[:, : frame.width] for plane in frame.planes
    ]
    green, blue, red = planes[:3] if len(planes) >= 3 else planes[:1] * 3
    return tone_map(np.dstack([red, green, blue]))


def read_photo(path: Path, limits: Limits) -> tuple[Picture, Tags] | None:
    """None if the file, whatever its name, is no photo."""
    try:
        with path.open("rb") as file:
            start = file.read(12)
        is_heif = start[4:8] == b"ftyp" and start[8:] in _HEIF_BRANDS
        if form := _LINEAR_FORMATS.get(start[:4]):
            return _read_linear(path, form, limits), Tags()
        if start.startswith(_JPEG_START):
            return _read_jpeg(path, limits)
        if is_heif:
            import pillow_heif

            pillow_heif.register_heif_opener()
        return _read_with_pillow(path, (*_FORMATS, "HEIF") if is_heif else _FORMATS, limits)
    except UnidentifiedImageError:
        if is_heif:  # FFmpeg would open it as a video, and give one tile for the whole
            raise SourceError("it is a HEIC or AVIF picture that can't be read") from None
        return None
    except (OSError, EOFError, RuntimeError, StopIteration, SyntaxError, ValueError, av.FFmpegError) as error:
        raise SourceError(f"the file can't be read: {first_line(error)}") from None
