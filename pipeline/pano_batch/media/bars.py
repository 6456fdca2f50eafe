"""Finding the bars round a picture that was padded to another shape."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.media.layout import Bars

_SAMPLES_A_LINE = 256
_QUANTILE = 0.93  # of a line's pixels must be blank; the rest may be a logo on the bar
_BLANK = 1  # grey level from the bar's own: compression leaves no more
_RINGING_LINES = 4  # by which a bar that shows no edge may outreach its blank lines
_EDGE_LINES = 20  # past the last blank line: compression may stain a whole block of the bar
_STEEPNESS = 0.5  # the share of that rise that an edge makes within two lines; a scene that fades to black is gentler
_FAINTEST_EDGE = 4  # grey levels; compression makes smaller steps of a dark sky
_THINNEST_SHARE = 0.004  # of the frame; less than this is a stitcher's dark line
_SQUEEZED_ASPECT, _ROUNDING = 16 / 9, 0.005  # 854×480 is 16:9 too
_SMALLEST_PX = 32  # what is left of a picture with less is a speck on a blank frame
_MISPLACED_SHARE = 0.02  # of the frame, by which a thin black pole may move a bar's edge


@dataclass(frozen=True)
class _Margin:
    blank_px: int  # this many lines are of one tone
    bar_px: int  # about the same if they end in a straight edge, and else 0

    def has_room(self, px: int) -> bool:
        return px <= min(self.blank_px + _RINGING_LINES, 2 * self.blank_px)


def _levels(frames: Sequence[Array], tone: int, quantile: float) -> Array:
    """How far each line is from a tone, in the frame where it is farthest."""
    rank = int(quantile * frames[0].shape[1])
    levels = [np.sort(np.abs(lines.astype(np.int16) - tone))[:, rank] for lines in frames]
    return np.asarray(np.max(levels, axis=0))


def _margin(frames: Sequence[Array]) -> _Margin:
    """Takes each frame's (lines from the border inward, samples)."""
    tone = int(np.median(frames[0][0]))
    if _levels([lines[:1] for lines in frames], tone, _QUANTILE)[0] > _BLANK:
        return _Margin(0, 0)
    blank_px = int(np.argmax(np.append(_levels(frames, tone, _QUANTILE), np.inf) > _BLANK))
    # An edge is straight, so most of a line changes at once.
    window = _levels([lines[blank_px - 1 : blank_px + _EDGE_LINES] for lines in frames], tone, 0.5)
    rises = window[2:] - window[:-2]
    if rises.max(initial=0) < max(_STEEPNESS * window.max(), _FAINTEST_EDGE):
        return _Margin(blank_px, 0)
    bar_px = blank_px - 1 + int(np.argmax(window >= window[rises.argmax() + 2] / 2))
    return _Margin(bar_px, bar_px) if bar_px > 2 * _THINNEST_SHARE * len(frames[0]) else _Margin(blank_px, 0)


def _margins(greys: Sequence[Array]) -> tuple[_Margin, _Margin]:
    """At the top and the bottom."""
    half, step = len(greys[0]) // 2, max(greys[0].shape[1] // _SAMPLES_A_LINE, 1)
    sampled = [grey[:, ::step] for grey in greys]
    return _margin([lines[:half] for lines in sampled]), _margin([lines[::-1][:half] for lines in sampled])


def _trims(first: _Margin, last: _Margin, surplus_px: int) -> list[tuple[int, int]]:
    """What might be cut from both ends, the likeliest first. The surplus is what keeps the frame from being 2:1."""
    # Beside a black sky a bar shows no edge. It is then as thick as the opposite one, or as the shape needs.
    guesses = [(px, px) for px in (first.bar_px, last.bar_px)] + [(0, last.bar_px)]
    if surplus_px > 0:
        guesses.append(_split(first, last, surplus_px))
    blank = [(one, other) for one, other in guesses if first.has_room(one) and last.has_room(other)]
    return [*dict.fromkeys(trim for trim in [(first.bar_px, last.bar_px), *blank] if any(trim)), (0, 0)]


def _split(first: _Margin, last: _Margin, surplus_px: int) -> tuple[int, int]:
    """Pictures are padded at both ends or at the last. Black poles are mostly alike, so what is left should be."""
    splits = [(surplus_px // 2, surplus_px - surplus_px // 2), (0, surplus_px)]
    possible = [(one, other) for one, other in splits if first.has_room(one) and last.has_room(other)] or splits
    return min(possible, key=lambda split: abs(first.blank_px - split[0] - (last.blank_px - split[1])))


def are_edges(greys: Sequence[Array], bars: Bars) -> bool:
    """Whether the picture shows an edge where its top and bottom bars end."""
    return tuple(margin.bar_px for margin in _margins(greys)) == (bars.top, bars.bottom)


def possible_bars(greys: Sequence[Array]) -> list[Bars]:
    """Each way to read the blank margins that all these frames have: first those that leave just 2:1, last none."""
    height, width = greys[0].shape
    if min(height, width) < _SMALLEST_PX:
        return [Bars()]
    sides, ends = _margins([grey.T for grey in greys]), _margins(greys)
    if min(margin.blank_px for margin in ends) >= height // 2:  # all blank
        return [Bars()]
    options = []
    for left, right in _trims(*sides, width - 2 * height):
        inner_width = width - left - right
        # Video is squeezed to 16:9 more often than it is padded to it, so there a bar must show where it ends.
        spare_rows = height - inner_width // 2
        cuts = zip(ends, _split(*ends, spare_rows), strict=True)
        is_shown = any(
            px and margin.bar_px and abs(px - margin.bar_px) < _MISPLACED_SHARE * height for margin, px in cuts
        )
        is_shown = is_shown or (not ends[0].blank_px and abs(spare_rows - ends[1].blank_px) < _MISPLACED_SHARE * height)
        is_squeezed = abs(inner_width / height - _SQUEEZED_ASPECT) < _ROUNDING and not is_shown
        options += [Bars(left, top, right, bottom) for top, bottom in _trims(*ends, 0 if is_squeezed else spare_rows)]
    sizes = {bars: bars.inner_size((width, height)) for bars in options}
    usable = [bars for bars in options if min(sizes[bars]) >= _SMALLEST_PX]
    return sorted(usable, key=lambda bars: not (any(bars) and abs(sizes[bars][0] - 2 * sizes[bars][1]) <= 1))
