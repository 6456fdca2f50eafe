"""What a file says of itself, apart from its layout."""

import datetime
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image

from pano_batch.media.photo import open_image
from pano_batch.media.video import VideoFile


def taken_at(photo: Path) -> str | None:
    """In ISO 8601, with an offset if the camera gave one. A date that makes no sense, such as all zeros, is none."""
    with suppress(OSError, SyntaxError, ValueError), open_image(photo) as image:
        # Asked directly, a PNG would be decoded in search of tags at its end.
        tags = Image.Image.getexif(image).get_ifd(ExifTags.IFD.Exif)
        date, offset = (
            str(tags.get(tag, "")).strip("\0 ")
            for tag in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal)
        )
        return datetime.datetime.fromisoformat(date.replace(":", "-", 2) + offset.strip(": ")).isoformat()
    return None


def rate_and_sound(video: VideoFile) -> tuple[float | None, bool]:
    """Its frames a second, and whether it has a sound track."""
    with video.reader() as (container, track):
        rate = track.average_rate or track.guessed_rate
        return round(float(rate), 3) if rate else None, bool(container.streams.audio)
