"""Deciding a source's layout. The user outranks the pixels, and clear pixels outrank the tags."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pano_batch.arrays import Array
from pano_batch.errors import UnusableError
from pano_batch.media import evidence
from pano_batch.media.evidence import Join
from pano_batch.media.layout import VR180, Layout, Tags, left_eye
from pano_batch.settings import GivenProjection, Projection, Stereo

_SPHERES: tuple[Projection, ...] = ("equirectangular", "eac", "cubemap")
# Likeness of halves. Mono pictures reach 0.5 by chance, and real pairs of eyes have 0.7 or more.
_UNLIKE, _ALIKE, _TWINS = 0.33, 0.55, 0.68
_POLES_MEET, _POLES_APART = 0.5, 0.7

_OR_SAY = "if that is wrong, give --projection"
_REASONS: dict[Projection | None, str] = {
    "flat": f"a flat picture, not a 360° one; {_OR_SAY}",
    "partial": "a partial or cylindrical panorama with no tags that place it: export it as equirectangular with its "
    f"360° tags, or give --projection vr180 for half a sphere; {_OR_SAY}",
    "dual_fisheye": f"raw dual fisheye: stitch it in the camera's own app and export it as equirectangular; {_OR_SAY}",
    None: "too little detail to tell its layout: give --projection and --stereo",
}


class LayoutError(UnusableError):
    """A skip that naming the layout can overrule."""

    def __init__(self, projection: Projection | None, stereo: Stereo | None = None, reason: str | None = None):
        super().__init__(reason or _REASONS[projection])
        self.projection, self.stereo = projection, stereo


def _verdict(join: Join) -> bool | None:
    """Whether the borders belong together; None if they are too plain to say."""
    if join.detail > 8 and ((join.gap < 2.3 and join.match > 0.5) or (join.match > 0.8 and join.detail > 40)):
        return True
    return False if join.gap > 2.3 and join.match < 0.45 else None


@dataclass(frozen=True)
class _Pixels:
    frames: Array

    def eyes(self, projection: Projection, stereo: Stereo) -> Array:
        return np.stack([left_eye(frame, projection, stereo) for frame in self.frames])

    @cached_property
    def pairing(self) -> tuple[float, Stereo]:
        """The likelier way for the frames to be two eyes, and how alike those are."""
        options: list[tuple[float, Stereo]] = [
            (evidence.likeness(*np.split(self.frames, 2, axis=1)), "top_bottom"),
            (evidence.likeness(*np.split(self.frames, 2, axis=2)), "side_by_side"),
        ]
        return max(options)

    def closes(self, projection: Projection, stereo: Stereo) -> bool | None:
        """Whether the borders meet as this layout would have them."""
        eyes = self.eyes(projection, stereo)
        return _verdict(
            evidence.seam(eyes) if projection == "equirectangular" else evidence.cube_edges(eyes, projection)
        )

    def pole_spread(self, stereo: Stereo) -> float:
        return evidence.pole_spread(self.eyes("equirectangular", stereo))

    def spheres(self, projections: tuple[Projection, ...], stereo: Stereo) -> list[Projection]:
        closed = [projection for projection in projections if self.closes(projection, stereo)]
        return [one for one in closed if one != "equirectangular" or self.pole_spread(stereo) < _POLES_MEET]

    def shows_lenses(self) -> bool:
        """Black corners pass for poles and a seam, but not for a cube's edges: those outrank the look of discs."""
        if not evidence.has_two_discs(self.frames):
            return False
        return not any(self.spheres(("eac", "cubemap"), stereo) for stereo in ("mono", self.pairing[1]))

    def stereo(self, projections: tuple[Projection, ...]) -> Stereo | None:
        """None if in doubt. Middling likeness counts only if each half is a whole sphere."""
        likeness, pair = self.pairing
        if likeness > _TWINS:
            return pair
        if likeness > _UNLIKE and self.spheres(projections, pair):
            return pair if likeness > _ALIKE or pair == "side_by_side" else None
        return "mono" if likeness < _ALIKE or self.spheres(projections, "mono") else None


def _unusable(pixels: _Pixels, stereo: Stereo) -> Projection | None:
    """What frames that are no whole sphere show instead, if that is clear."""
    closes, spread = pixels.closes("equirectangular", stereo), pixels.pole_spread(stereo)
    if closes:
        return "partial" if spread > _POLES_APART else None
    if closes is False:
        return "partial" if stereo != "mono" or spread < 0.25 else "flat"
    return "flat" if spread > _POLES_APART else None


def decide_layout(frames: Array, tags: Tags, *, projection: GivenProjection | None, stereo: Stereo | None) -> Layout:
    """Takes `evidence.to_grey` of a few frames, and what the user gave."""
    if projection == "vr180":
        projection, tags = "partial", replace(tags, window=VR180, mesh=None)
    pixels, placed = _Pixels(frames), bool(tags.window or tags.mesh)
    if projection in ("flat", "dual_fisheye") or (projection == "partial" and not placed):
        raise LayoutError(projection, stereo)
    if projection is None and not placed and pixels.shows_lenses():
        raise LayoutError("dual_fisheye", "mono")
    candidates = _SPHERES if projection is None else (projection,) if projection in _SPHERES else ()

    # Halves that aren't alike refute a stereo tag only if there is a picture to compare.
    seen_stereo = pixels.stereo(candidates) if stereo is None else stereo
    if stereo is None and tags.stereo and seen_stereo == "mono" and not pixels.spheres(_SPHERES, "mono"):
        seen_stereo = None
    stereo = seen_stereo or tags.stereo
    if stereo is None:
        raise LayoutError(projection, reason="can't tell whether its halves are two eyes: give --stereo")
    if projection:
        return Layout(projection=projection, stereo=stereo, tags=tags, decided_by="option")

    if tags.cylindrical:
        raise LayoutError("partial", stereo)
    spheres = pixels.spheres(_SPHERES, stereo)
    # A band with plain sky and ground passes for a sphere, so pixels overrule only a window with two sides.
    if tags.window and (tags.window.width > 0.99 or not spheres):
        return Layout(projection="partial", stereo=stereo, tags=tags, decided_by=tags.origin)
    if len(spheres) == 1:
        agreed = tags.projection in (None, spheres[0]) and tags.stereo in (None, stereo)
        decided_by = (
            f"pixels, against the {tags.origin}"
            if not agreed
            else f"pixels and {tags.origin}"
            if tags.projection
            else "pixels"
        )
        return Layout(projection=spheres[0], stereo=stereo, tags=tags, decided_by=decided_by)
    if tags.projection in _SPHERES and pixels.closes(tags.projection, stereo) is not False:
        return Layout(projection=tags.projection, stereo=stereo, tags=tags, decided_by=tags.origin)
    if tags.mesh and stereo != "mono" and pixels.closes("eac", stereo) is False:
        return Layout(projection="partial", stereo=stereo, tags=tags, decided_by=tags.origin)
    raise LayoutError(None if spheres else _unusable(pixels, stereo), stereo)
