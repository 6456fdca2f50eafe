"""Which of a video's formats to download."""

from collections.abc import Sequence
from typing import Any

from pano_batch.media.detection import LayoutError
from pano_batch.media.tags import note_tags
from pano_batch.sources.failures import UPGRADE, DownloadError

_WIDTH_SLACK = 1.1  # 4096 serves for 3840
_CODECS = ("avc", "h264", "vp0", "vp9", "av0")  # cheapest to decode first
_BROKEN = ("DAMAGED", "MISSING POT")
_AMBISONIC_CHANNELS = 4


def _note(offer: dict[str, Any]) -> str:
    return offer.get("format_note") or ""


def without_fallbacks(offers: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """For YouTube, which still gives its 360p format with sound when it withholds all the others.

    That one says nothing of the video's size or layout.
    """

    def is_fallback(offer: dict[str, Any]) -> bool:
        is_muxed = "none" not in (offer.get("vcodec"), offer.get("acodec"))
        return is_muxed and "m3u8" not in offer.get("protocol", "")

    kept = [offer for offer in offers if not is_fallback(offer)]
    if len(kept) < len(offers) and all(offer.get("vcodec") == "none" for offer in kept):
        raise DownloadError(f"YouTube offers only its 360p fallback: {UPGRADE}, or give --cookies", "environment")
    return kept


def choose_format(offers: Sequence[dict[str, Any]], *, max_width_px: int, must_be_spherical: bool) -> dict[str, Any]:
    """One video-only, SDR, spherical format that is just large enough, as far as there is one."""
    videos = [offer for offer in offers if offer.get("vcodec") != "none" and not offer.get("has_drm")]
    if not videos and any(offer.get("has_drm") for offer in offers):
        raise DownloadError("it is DRM protected", "permanent")
    if not videos:
        raise DownloadError(f"no video formats found: {UPGRADE}", "environment")
    spherical = [offer for offer in videos if note_tags(_note(offer))]
    # HLS formats are never marked, so they alone prove nothing.
    if must_be_spherical and not spherical and any("m3u8" not in offer.get("protocol", "") for offer in videos):
        raise LayoutError("flat", "mono", "YouTube lists it as a flat video; if that is wrong, give --projection")

    def cost(offer: dict[str, Any]) -> tuple[Any, ...]:
        width = offer.get("width") or 2 * (offer.get("height") or 0)
        codec = offer.get("vcodec") or ""
        return (
            any(word in _note(offer) for word in _BROKEN),
            "-sr" in offer.get("format_id", "") or "AI-upscaled" in _note(offer),
            (offer.get("dynamic_range") or "SDR") != "SDR",
            width > max_width_px * _WIDTH_SLACK,
            width < max_width_px,
            abs(width - max_width_px),
            offer.get("acodec") != "none",
            (offer.get("fps") or 0) > 31,
            "mesh" in _note(offer),
            next((place for place, name in enumerate(_CODECS) if codec.startswith(name)), len(_CODECS)),
        )

    return min((spherical or videos)[::-1], key=cost)  # yt-dlp lists its own favourite last


def offers_sound(offers: Sequence[dict[str, Any]]) -> bool:
    """A format that is known to have no picture is sound, even if its codec isn't named."""
    return any(one.get("acodec") != "none" and (one.get("acodec") or one.get("vcodec") == "none") for one in offers)


def choose_sound(offers: Sequence[dict[str, Any]], video: dict[str, Any]) -> dict[str, Any] | None:
    """The format to take the sound from, unless the video's own has any. Ambisonics are best: they can be turned."""
    if video.get("acodec") != "none":
        return None
    sounds = [one for one in offers if one.get("acodec") != "none" and not one.get("has_drm")]

    def cost(offer: dict[str, Any]) -> tuple[Any, ...]:
        return (
            any(word in _note(offer) for word in _BROKEN),
            offer.get("vcodec") != "none" and 1 + (offer.get("width") or 0),  # failing all else, a small video's
            -(offer.get("language_preference") or 0),  # the original, and no dubbing
            "ambisonics_5_1" in _note(offer),  # in channels that are meant for loudspeakers
            offer.get("audio_channels") != _AMBISONIC_CHANNELS,
        )

    return min(sounds[::-1], key=cost, default=None)
