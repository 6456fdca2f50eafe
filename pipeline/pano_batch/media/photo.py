"""Reading a photo as a viewer would show it."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from pano_batch.arrays import Picture
from pano_batch.errors import SourceError, first_line
from pano_batch.limits import Limits
from pano_batch.media.layout import Tags
from pano_batch.media.tags import photo_tags

Image.MAX_IMAGE_PIXELS = None  # Pillow's own guard refuses 16K panoramas; `Limits` takes its place


def _to_srgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("RGB", "RGBA", "CMYK") and (embedded := image.info.get("icc_profile")):
        try:
            profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
            if "sRGB" not in ImageCms.getProfileDescription(profile):
                image = (
                    ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
                )
        except (OSError, ImageCms.PyCMSError):
            pass  # viewers ignore a broken profile too
    return image if image.mode == "RGB" else image.convert("RGB")


def read_photo(path: Path, limits: Limits) -> tuple[Picture, Tags] | None:
    """None if the file, whatever its name, is no photo."""
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP", "TIFF")) as image:
            limits.check_frame(*image.size)
            ImageOps.exif_transpose(image, in_place=True)
            xmp = image.info.get("xmp") or b""
            tags = photo_tags(xmp if isinstance(xmp, bytes) else str(xmp).encode(), aspect=image.width / image.height)
            return np.asarray(_to_srgb(image)), tags
    except UnidentifiedImageError:
        return None
    except (OSError, SyntaxError, ValueError) as error:
        raise SourceError(f"the file can't be read: {first_line(error)}") from None
