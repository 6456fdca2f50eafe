"""Views drawn on a panorama, in SVG whose units are degrees from the panorama's top left corner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pano_batch.arrays import Array
from pano_batch.sphere.views import View, outline_deg

_EDGES_DEG = np.arange(0, 360, 5)  # where a drawing may start
_HIGHLIGHT_WEIGHT = 100  # so that any number of other views is split before a highlight
_MIDDLE_OF_TOP = 8  # it comes an eighth of the way round; a tag at a corner could be its neighbour's
_TAG_MARGIN_DEG = 8  # keeps a tag inside the drawing


@dataclass(frozen=True)
class Piece:
    """A view's outline, or its part on one side of the drawing's edge."""

    path: str
    tag_x: float
    tag_y: float


def outline_of(view: View) -> Array:
    """(points, 2). It starts at the top left corner, and x may run past either end of the panorama."""
    yaws_deg, pitches_deg = outline_deg(view)
    return np.stack([yaws_deg + 180, 90 - pitches_deg], axis=1)


def left_edge_deg(outlines: Sequence[Array], are_highlights: Sequence[bool], *, earlier_deg: int) -> int:
    """Where to cut the panorama open so as to split no view. It stays where it was for as long as it can."""
    splits = np.zeros(len(_EDGES_DEG))
    for outline, is_highlight in zip(outlines, are_highlights, strict=True):
        is_split = (_EDGES_DEG - outline[:, 0].min()) % 360 < np.ptp(outline[:, 0])
        splits += is_split * (_HIGHLIGHT_WEIGHT if is_highlight else 1)
    turns_deg = np.abs((_EDGES_DEG - earlier_deg + 180) % 360 - 180)
    return int(_EDGES_DEG[np.lexsort((turns_deg, splits))[0]])


def pieces_of(outline: Array, left_deg: int) -> list[Piece]:
    """In a drawing whose x runs from `left_deg` for a whole turn."""
    form, pieces = "M" + " ".join(["%.1f,%.1f"] * len(outline)), []
    for turn_deg in (-360, 0, 360, 720):
        moved = outline + np.array([turn_deg, 0])
        if len(seen := moved[(moved[:, 0] > left_deg) & (moved[:, 0] < left_deg + 360)]):
            x, y = seen[np.abs(seen - moved[len(moved) // _MIDDLE_OF_TOP]).sum(axis=1).argmin()].tolist()
            tag_x = min(max(x, left_deg + _TAG_MARGIN_DEG), left_deg + 360 - _TAG_MARGIN_DEG)
            tag_y = min(max(y, _TAG_MARGIN_DEG), 180 - _TAG_MARGIN_DEG)
            pieces.append(Piece(form % tuple(moved.ravel().tolist()), round(tag_x, 1), round(tag_y, 1)))
    return pieces
