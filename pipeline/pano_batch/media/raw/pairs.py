"""Recordings that come as two files, which are known by their names."""

import re

_INSTA360 = re.compile(r"(?i)(.*VID_\d{8}_\d{6}_)(00|10)(_[^/]*\.(?:insv|mp4))")  # one for each lens
_GOPRO_FRAMES = re.compile(r"(?i)(.*track)(0|5)((?:[^\d/][^/]*)?\.(?:jpe?g|png))")  # as they are taken from a `.360`


def is_surely_half(name: str) -> bool:
    """Whether the name alone says so. An MP4 may be an export that kept the name, so only its shape can tell."""
    return name.lower().endswith(".insv") and pair_of(name) is not None


def pair_of(name: str) -> tuple[str, str] | None:
    """The names of the first and the second file, if this may be either."""
    for pattern, marks in ((_INSTA360, ("00", "10")), (_GOPRO_FRAMES, ("0", "5"))):
        if found := pattern.fullmatch(name):
            return f"{found[1]}{marks[0]}{found[3]}", f"{found[1]}{marks[1]}{found[3]}"
    return None
