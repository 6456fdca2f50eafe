"""A video's own cuts, fades and dissolves, from a thumbnail of every frame."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pano_batch.arrays import Array

THUMBNAIL_SIZE = (32, 16)
REACH_S = 4.5  # how far it looks back, and ahead

_NOISE_LEVELS = 3  # of 255: a pixel that changes less has not changed
_MOST_EXPOSURE_STEP = 1.3  # a factor: some cameras adjust in jerks
# At a cut, this share of the pixels changes, by so many levels in the mean, and so many times more than is usual.
_CUT_SHARE, _CUT_LEVELS, _CUT_FACTOR = 0.5, 5, 2.5
_USUAL_S, _USUAL_PERCENTILE = 0.25, 80  # high, since a video whose rate was raised repeats its frames
# A jump cut keeps its scenery. It is known by standing alone, with nothing like it for so long on either side.
_JUMP_LEVELS, _JUMP_FACTOR, _JUMP_S = 1.5, 5, 1.5
_FLASH_S, _FLASH_SHARE = 0.4, 0.35  # a flash leaves less than this share of its change behind, so soon after
_BLANK_LEVELS = 6  # from a thumbnail's darkest pixel to its lightest
_HALF_LENGTHS_S = (0.12, 0.25, 0.5, 1, 2)  # of the blends that are looked for
_BLEND_LEVELS = 12  # the least difference between a blend's two ends, as a root mean square
_MIDWAY, _UNDER_WAY = (0.3, 0.7), (0.04, 0.96)  # shares of that difference
# A blend goes straight from one picture to another, and motion doesn't. Each pair is how far the middle frame may be
# from that line, as a share of its length; and how alike the two ends may be.
_BLEND = (0.3, 0.55)
_CLIPPED_BLEND, _CLIPPED_HALF_S = (0.15, 0.93), 0.5  # one that the first or last frame is in the midst of


def _excess(one: Array, other: Array) -> Array:
    """By how many levels each pixel of two thumbnails differs, beyond noise and exposure."""
    ours, theirs = (part.mean(axis=(-3, -2, -1), keepdims=True) + 1 for part in (one, other))
    gain = np.clip(ours / theirs, 1 / _MOST_EXPOSURE_STEP, _MOST_EXPOSURE_STEP)
    levels = np.minimum(*(np.abs(one - other * factor).mean(axis=-1) for factor in (1, gain)))
    return np.asarray(np.maximum(levels - _NOISE_LEVELS, 0))


def _neighbours(values: Array, count: int, *, beyond: float) -> Array:
    """For each value, so many on either side."""
    windows = sliding_window_view(np.pad(values, count, constant_values=beyond), 2 * count + 1)
    return np.delete(windows, count, axis=1)


def _find_cuts(thumbnails: Array, rate: float) -> tuple[Array, Array]:
    """Whether each frame is the first after a cut; and after a jump cut."""
    excess = _excess(thumbnails, np.concatenate([thumbnails[:1], thumbnails[:-1]]))
    changes, shares = excess.mean(axis=(1, 2)), (excess > 0).mean(axis=(1, 2))
    nearby = _neighbours(changes, max(round(_USUAL_S * rate), 2), beyond=0)
    usual = np.percentile(nearby, _USUAL_PERCENTILE, axis=1, method="lower")
    most = _neighbours(changes, math.ceil(_JUMP_S * rate), beyond=np.inf).max(axis=1)
    return (
        (shares > _CUT_SHARE) & (changes > np.maximum(_CUT_FACTOR * usual, _CUT_LEVELS)),
        changes > np.maximum(_JUMP_FACTOR * most, _JUMP_LEVELS),
    )


def _paint_out_flashes(thumbnails: Array, rate: float) -> None:
    for start in np.flatnonzero(_find_cuts(thumbnails, rate)[0]):
        before = thumbnails[start - 1]
        changes = _excess(thumbnails[start : start + max(round(_FLASH_S * rate), 1) + 1], before).mean(axis=(1, 2))
        if length := int(np.argmax(changes < _FLASH_SHARE * changes[0])):
            thumbnails[start - 1 : start + length + 1] = np.linspace(before, thumbnails[start + length], length + 2)


def _dot(one: Array, other: Array) -> Array:
    return np.asarray(np.einsum("...ijk,...ijk->...", one, other))


def _likeness(one: Array, other: Array) -> Array:
    """1 for equal pictures, and 0 for unrelated ones or if one is blank. Sky above and ground below don't count."""
    one, other = (part - part.mean(axis=-2, keepdims=True) for part in (one, other))
    return np.asarray(2 * _dot(one, other) / (_dot(one, one) + _dot(other, other) + 1e-9))


def _mark_blends(thumbnails: Array, is_mixed: Array, *, half: int, may_be_clipped: bool) -> None:
    last = len(thumbnails) - 1
    starts, ends = (np.clip(np.arange(last + 1) + reach, 0, last) for reach in (-half, half))
    firsts = thumbnails[starts]
    whole, so_far = thumbnails[ends] - firsts, thumbnails - firsts
    length = _dot(whole, whole) + 1e-9
    shares = _dot(so_far, whole) / length
    astray = np.sqrt(np.maximum(_dot(so_far, so_far) / length - shares**2, 0))
    is_midway = (shares > _MIDWAY[0]) & (shares < _MIDWAY[1]) & (length > _BLEND_LEVELS**2 * thumbnails[0].size)
    # One that a shorter look has found would only be given more frames than it has.
    for middle in np.flatnonzero(is_midway & (astray < _BLEND[0]) & ~is_mixed):
        start, end = starts[middle], ends[middle]
        likeness = _likeness(thumbnails[start], thumbnails[end])
        is_clipped = may_be_clipped and (start == 0 or end == last)
        is_clipped = is_clipped and astray[middle] < _CLIPPED_BLEND[0] and likeness < _CLIPPED_BLEND[1]
        if is_clipped or likeness < _BLEND[1]:
            progress = _dot(thumbnails[start : end + 1] - firsts[middle], whole[middle]) / length[middle]
            under_way = start + np.flatnonzero((progress > _UNDER_WAY[0]) & (progress < _UNDER_WAY[1]))
            low, high = max(under_way[0] - 1, 0), under_way[-1] + 2
            is_mixed[0 if is_clipped and start == 0 else low : None if is_clipped and end == last else high] = True


def find_transitions(thumbnails: Array, *, rate: float) -> tuple[Array, Array]:
    """Takes (frames, 16, 32, 3) RGB. Says of each frame whether it is the first after a cut, and whether it is *mixed*:
    blank, or part of a fade or a dissolve."""
    thumbnails = thumbnails.astype(np.float32)
    _paint_out_flashes(thumbnails, rate)
    is_mixed = np.ptp(thumbnails, axis=(1, 2)).max(axis=1) < _BLANK_LEVELS
    for half in sorted({max(round(half_s * rate), 1) for half_s in _HALF_LENGTHS_S}):
        _mark_blends(thumbnails, is_mixed, half=half, may_be_clipped=half <= round(_CLIPPED_HALF_S * rate))
    return np.logical_or(*_find_cuts(thumbnails, rate)), is_mixed
