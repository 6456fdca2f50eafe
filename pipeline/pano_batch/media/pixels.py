"""What a few frames show: one eye or two, a whole sphere, a cube. The measures are in `evidence` and `network`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pano_batch.arrays import Array
from pano_batch.media import evidence, network
from pano_batch.media.bars import are_edges
from pano_batch.media.cubes import CUBES, Cube
from pano_batch.media.evidence import Join
from pano_batch.media.layout import Bars, eye_size, left_eye
from pano_batch.settings import Stereo

Shape = Literal["exact", "usual", "narrow", "wide"]

# Borders that belong together differ no more than lines a few apart do (a gap of 1), and share their detail. Chance
# gives a match of up to about 0.4. With ample detail, one measure may be weak if the other is strong: exposure may
# differ across a seam, and compression may have lost what is fine.
_SOME_DETAIL_PX, _AMPLE_DETAIL_PX = 8, 40
_CLOSED = (  # if it is within any of these
    Join(match=0.5, detail=_SOME_DETAIL_PX, gap=2.3),
    Join(match=0.25, detail=_AMPLE_DETAIL_PX, gap=1.45),
    Join(match=0.62, detail=_AMPLE_DETAIL_PX, gap=3),
    Join(match=0.8, detail=_AMPLE_DETAIL_PX, gap=math.inf),
)
_OPEN_MATCH, _OPEN_GAP = 0.45, 2.3
_BROKEN_GAP = 4  # of one edge of a cube, which has few pixels to judge by
_MOST_BROKEN_EDGES = 1  # for a logo; faces in an order that we don't know break more

# Likeness of halves. Mono pictures reach 0.5 by chance, and real pairs of eyes have 0.7 or more.
_UNLIKE, _ALIKE, _TWINS = 0.33, 0.55, 0.68
_STRANGERS = -0.5  # not even their tones agree, which no parallax or darkness does to two eyes
_TEXTURED_SHARE, _BLANK_SHARE = 0.25, 0.02  # of a frame: a title or a fade has less than the first

_SHAPE_TOLERANCE = 0.02  # sizes are rounded to a codec's blocks
_USUAL_ASPECTS = (1.72, 2.1)  # 16:9 and 17:9, to which spheres are often squeezed
_STRIP_ASPECT = 3  # a row or a column of faces is at least this long

# The network's log-odds that a sphere needs, by the eye's shape and whether its seam closes (None: too plain to say).
# Few pictures but spheres are 2:1 and close; some spheres are stitched badly; and a wide picture that closes is most
# often a band. An eye of an unusual shape that doesn't close may be VR180, whose poles are a sphere's.
_NEEDED_ODDS: dict[Shape, dict[bool | None, float]] = {
    "exact": {True: -4, None: -1, False: 3},
    "usual": {True: -3, None: 3, False: 5},
    "narrow": {True: -3},
    "wide": {True: 6},
}
# Tags count for about 3. They settle a seam that is too dark to judge, but on a wide picture they are mostly stale.
_NEEDED_WITH_TAGS: dict[Shape, dict[bool | None, float]] = {
    "exact": {True: -7, None: -4, False: 0},
    "usual": {True: -6, None: -2, False: 2},
    "narrow": {True: -6, None: -2},
    "wide": _NEEDED_ODDS["wide"],
}
# A logo or retouching can hide how a pole is stretched. If the top and bottom rows are each one tone, that counts;
# but not in a wide picture, whose sky may be plain though it is cut.
_ODDS_OF_PLAIN_POLES, _PLAIN_POLE_SPREAD = 4, 0.5
# Kinks measure 0.7 for EAC and -1.1 for a plain cube, give or take 0.6. Their weight is half of what that implies.
_ODDS_OF_KINKS, _NEUTRAL_KINKS = 3, -0.2


def _closes(join: Join) -> bool | None:
    """Whether the borders belong together; None if they are too plain to say."""
    if any(join.match > least.match and join.detail > least.detail and join.gap < least.gap for least in _CLOSED):
        return True
    return False if join.gap > _OPEN_GAP and join.match < _OPEN_MATCH else None


def is_near(aspect: float, *others: float) -> bool:
    return any(abs(aspect / other - 1) <= _SHAPE_TOLERANCE for other in others)


class Eye:
    """The left eye of some frames, or all of mono ones, taken as equirectangular."""

    def __init__(self, pixels: Pixels, stereo: Stereo):
        self._frames, self._stereo = pixels.eyes(stereo), stereo
        width, height = eye_size(pixels.size, stereo)
        self.aspect = width / max(height, 1)

    @cached_property
    def closes(self) -> bool | None:
        return _closes(evidence.seam(self._frames))

    @cached_property
    def sphere_odds(self) -> float:
        return network.whole_sphere_odds(self._frames)

    @property
    def shape(self) -> Shape:
        if is_near(self.aspect, 2):
            return "exact"
        narrowest, widest = _USUAL_ASPECTS
        widest *= 2 if self._stereo == "top_bottom" else 1  # two eyes are squeezed into such a frame too
        return "narrow" if self.aspect < narrowest else "wide" if self.aspect > widest else "usual"

    def is_sphere(self, *, is_tagged: bool = False) -> bool:
        """`is_tagged` is for tags that fit the picture and say that it is one."""
        needed = (_NEEDED_WITH_TAGS if is_tagged else _NEEDED_ODDS)[self.shape].get(self.closes)
        if needed is None:
            return False
        if self.closes and self.shape != "wide" and evidence.pole_spread(self._frames) < _PLAIN_POLE_SPREAD:
            needed -= _ODDS_OF_PLAIN_POLES
        if not (is_tagged or self.closes) and evidence.textured_share(self._frames) < _BLANK_SHARE:
            return False
        return self.sphere_odds >= needed


@dataclass(frozen=True)
class CubeFit:
    cube: Cube
    faces: Array
    gap: float
    closes: bool | None

    def equi_angular_odds(self) -> float:
        """The network sees how lines curve within faces, and the kinks how they cross edges. They err independently."""
        within = network.equi_angular_odds(np.concatenate(self.faces))
        return within + _ODDS_OF_KINKS * (evidence.kinks(self.faces, self.cube) - _NEUTRAL_KINKS)


class Pixels:
    def __init__(self, greys: Sequence[Array], bars: Bars):
        """Takes whole frames in grey."""
        self._greys, self.bars, self.size = greys, bars, bars.inner_size(greys[0].shape[::-1])
        self._eyes: dict[Stereo, Eye] = {}
        self._fits: dict[Stereo, CubeFit] = {}

    @cached_property
    def frames(self) -> Array:
        return evidence.reduced(map(self.bars.inside, self._greys))

    @property
    def ends_at_edges(self) -> bool:
        return are_edges(self._greys, self.bars)

    def eyes(self, stereo: Stereo, cube: Cube | None = None) -> Array:
        return self.frames if stereo == "mono" else np.stack([left_eye(frame, stereo, cube) for frame in self.frames])

    def eye(self, stereo: Stereo) -> Eye:
        if stereo not in self._eyes:
            self._eyes[stereo] = Eye(self, stereo)
        return self._eyes[stereo]

    def fit(self, stereo: Stereo, cube: Cube) -> CubeFit:
        faces = evidence.cube_faces(self.eyes(stereo, cube), cube)
        whole, edges = evidence.cube_edges(faces, cube)
        closes = _closes(whole)
        if closes and sum(edge.gap > _BROKEN_GAP and _closes(edge) is False for edge in edges) > _MOST_BROKEN_EDGES:
            closes = False
        return CubeFit(cube, faces, whole.gap, closes)

    def best_fit(self, stereo: Stereo) -> CubeFit:
        """Of all the ways to lay out a cube in an eye of this shape."""
        if stereo not in self._fits:
            aspect = self.eye(stereo).aspect
            grids = {3: True, 6: aspect > _STRIP_ASPECT, 1: aspect < 1 / _STRIP_ASPECT}
            fits = [self.fit(stereo, cube) for cube in CUBES if grids[cube.columns]]
            self._fits[stereo] = min(fits, key=lambda fit: (not fit.closes, fit.gap))
        return self._fits[stereo]

    def closes_round(self, stereo: Stereo) -> bool:
        """Whether its borders prove a whole sphere, in any projection."""
        eye = self.eye(stereo)
        return bool((eye.closes and eye.is_sphere()) or self.best_fit(stereo).closes)

    @cached_property
    def is_textured(self) -> bool:
        return evidence.textured_share(self.frames) > _TEXTURED_SHARE

    @cached_property
    def _likenesses(self) -> dict[Stereo, float]:
        return {
            "top_bottom": evidence.likeness(*np.split(self.frames, 2, axis=1)),
            "side_by_side": evidence.likeness(*np.split(self.frames, 2, axis=2)),
        }

    @property
    def likelier_pair(self) -> Stereo:
        return max(self._likenesses, key=self._likenesses.__getitem__)

    @property
    def are_twins(self) -> bool:
        return self._likenesses[self.likelier_pair] > _TWINS

    @cached_property
    def stereo(self) -> Stereo | None:
        """None if in doubt. Middling likeness counts only if each half is a whole sphere."""
        pair = self.likelier_pair
        likeness = self._likenesses[pair]
        if self.are_twins:
            return pair
        if likeness > _UNLIKE and self.closes_round(pair):
            # The halves of a symmetric room may close too, but they look less like spheres than the whole does.
            least_odds = self.eye("mono").sphere_odds if pair == "top_bottom" else 0
            is_one_sphere = self.eye(pair).sphere_odds < least_odds and not self.best_fit(pair).closes
            return "mono" if is_one_sphere and self.closes_round("mono") else pair
        return "mono" if likeness < _ALIKE or self.closes_round("mono") else None

    def refutes(self, stereo: Stereo) -> bool:
        """Whether it is clear that the frames are not so. Halves that aren't alike may only be dark, or plain."""
        if self.stereo in (None, stereo):
            return False
        if self.stereo != "mono":
            return True
        return (self.is_textured and self._likenesses[stereo] < _STRANGERS) or self.closes_round("mono")
