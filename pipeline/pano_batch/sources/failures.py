"""What a download error means. yt-dlp's errors are free text, and only what is known to be permanent is `failed`."""

import re
from collections.abc import Iterable
from typing import Literal

from pano_batch.errors import SourceError

Trouble = Literal["throttled", "blocked", "passing", "environment", "later", "unknown", "access", "permanent"]

UPGRADE = "upgrade yt-dlp[default,deno]"
_THROTTLED = "the site is throttling us; run again later"
_BLOCKED = "the site has blocked this address; give --cookies or --proxy, or wait a day"
_RETRY = "run again to retry"
_LOG_IN = "give --cookies with access"

# In this order, because YouTube's message for throttling begins with "Video unavailable".
_MEANINGS: list[tuple[Trouble, str, str]] = [
    ("throttled", r"try again later|rate.limited|HTTP Error 429|content isn.t available\W*$", _THROTTLED),
    ("blocked", r"not a bot|captcha|IP is likely being blocked|unusual traffic|anti-bot", _BLOCKED),
    ("environment", r"CERTIFICATE_VERIFY_FAILED", "this machine doesn't trust the site's certificate"),
    ("environment", r"cookies? database|load cookies|keyring|unsupported browser", "give --cookies FILE instead"),
    (
        "passing",
        r"HTTP Error (403|408|5\d\d)|timed? ?out|file is empty|did not get any data|connection|incomplete ?read"
        r"|more expected|bytes, expected|content too short|name resolution|service not known|unreachable|ProxyError"
        r"|\bEOF|TransportError|needs to be reloaded|not available on this app",
        _RETRY,
    ),
    ("environment", r"JavaScript runtime|no (video )?formats|format is not available|player response", UPGRADE),
    ("later", r"\blive (event|stream)|is live|upcoming|premiere", "run again when it has ended"),
    ("later", r"processing this video|being processed", "run again later"),
    ("access", r"country|geo.?restrict|your location|HTTP Error 451", "give --proxy in a country that may see it"),
    (
        "permanent",
        r"private video|video is private|removed|terminated|deleted|\bDRM\b|copyright|no longer available"
        r"|does not exist|Unsupported URL|Incomplete YouTube ID",
        "",
    ),
    ("access", r"your age|age.restricted|inappropriate|members|premium|requires payment|purchase", _LOG_IN),
]
# From another site these are about the one video. YouTube says them of every video to an address that it distrusts.
_ELSEWHERE: list[tuple[Trouble, str, str]] = [
    ("permanent", r"HTTP Error (404|410)", ""),
    ("access", r"sign in|log ?in|HTTP Error 401", _LOG_IN),
]
_GONE = re.compile(
    r"(?i)(this )?video (is )?(unavailable|not available)(\W+this video is (unavailable|not available))?\W*"
)
_ADVICE = re.compile(r" \(caused by |; please report this| Use --cookies| See +https| Use --list-formats")


class DownloadError(SourceError):
    def __init__(self, message: str, trouble: Trouble):
        super().__init__(message)
        self.trouble = trouble
        self.status = "failed" if trouble in ("access", "permanent") else "pending"


def refusal_in(warnings: Iterable[str]) -> DownloadError | None:
    """Inside YouTube's extractor a refusal is only a warning, and the error that follows names no cause."""
    codes = set(re.findall(r"HTTP Error (429|403)", " ".join(warnings)))
    if "429" in codes:
        return DownloadError(f"HTTP Error 429: {_THROTTLED}", "throttled")
    return DownloadError(f"HTTP Error 403: {_BLOCKED}", "blocked") if codes else None


def classify(message: str, *, on_youtube: bool = False, warnings: Iterable[str] = ()) -> DownloadError:
    """Takes a message that is already redacted, and the warnings that came before it."""
    message = re.sub(r"^(ERROR: *)*(\[[\w:]+\] *([^\s:]+: )?|[\w-]{11}: )?", "", " ".join(message.split()))
    shown = _ADVICE.split(message)[0].rstrip(". ")[:300]
    words = re.sub(
        r"\S+://\S+", "", re.split(r" Use --cookies|; please report this", message)[0]
    )  # a URL's own mean nothing
    for trouble, pattern, remedy in _MEANINGS + ([] if on_youtube else _ELSEWHERE):
        if re.search(pattern, words, re.IGNORECASE):
            error = DownloadError(f"{shown}: {remedy}" if remedy else shown, trouble)
            return (trouble == "environment" and refusal_in(warnings)) or error
    if refusal := refusal_in(warnings):
        return refusal
    if _GONE.fullmatch(shown):
        return DownloadError(shown, "permanent")
    if "please report this" in message:
        return DownloadError(f"{shown}: {UPGRADE}", "environment")
    return DownloadError(f"{shown}: {_RETRY}", "unknown")
