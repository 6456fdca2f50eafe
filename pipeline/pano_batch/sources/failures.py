"""What a download error means. yt-dlp's errors are free text."""

import re
from typing import Literal

from pano_batch.errors import SourceError

Trouble = Literal["throttled", "blocked", "passing", "environment", "later", "access", "permanent"]

# In this order, because YouTube's message for throttling begins with "Video unavailable".
_MEANINGS: list[tuple[Trouble, str, str]] = [
    ("throttled", r"try again later|rate.limited|HTTP Error 429", "the site is throttling us; run again later"),
    ("blocked", r"not a bot|captcha", "the site has blocked this address; give --cookies or --proxy, or wait a day"),
    (
        "passing",
        r"HTTP Error (403|408|5\d\d)|timed? ?out|file is empty|did not get any data|connection|incomplete ?read"
        r"|more expected|bytes, expected|content too short|name resolution|service not known|unreachable|ProxyError|EOF"
        r"|TransportError",
        "run again to retry",
    ),
    ("environment", r"JavaScript runtime|no (video )?formats|format is not available", "upgrade yt-dlp[default,deno]"),
    ("later", r"\blive (event|stream)|is live|upcoming|premiere", "run again when it has ended"),
    ("permanent", r"private video|removed|terminated|\bDRM\b", ""),
    (
        "access",
        r"your age|age.restricted|inappropriate|members|sign in|log ?in|HTTP Error 401",
        "give --cookies with access",
    ),
    ("access", r"country|geo.?restrict|your location", "give --proxy in a country that may see it"),
]


class DownloadError(SourceError):
    def __init__(self, message: str, trouble: Trouble = "permanent"):
        super().__init__(message)
        self.trouble = trouble
        self.status = "failed" if trouble in ("access", "permanent") else "pending"


def classify(message: str) -> DownloadError:
    """Takes a message that is already redacted."""
    message = re.sub(r"^(ERROR: *)*(\[[\w:]+\] *([^\s:]+: )?)?", "", " ".join(message.split()))
    words = re.sub(r"\S+://\S+", "", message)  # a URL's own words mean nothing
    shown = re.split(r" \(caused by |; please report this| Use --cookies| See +https", message)[0].rstrip(". ")[:300]
    for trouble, pattern, remedy in _MEANINGS:
        if re.search(pattern, words, re.IGNORECASE):
            return DownloadError(f"{shown}: {remedy}" if remedy else shown, trouble)
    return DownloadError(shown)
