"""Deciding a source's layout. The user outranks the pixels, and clear pixels outrank the tags.

A *reading* is the frames less one set of bars that they may have. For each in turn, the eyes are counted and then the
projection is judged; the first reading that holds wins. Borders *close* if they continue each other, and that is None
where they are too plain to say. Tags are *stale* if they were written for another picture than this.
"""

from collections.abc import Sequence
from dataclasses import replace

from pano_batch.arrays import Array
from pano_batch.errors import UnusableError
from pano_batch.media.bars import possible_bars
from pano_batch.media.cubes import YOUTUBES
from pano_batch.media.evidence import has_two_discs
from pano_batch.media.layout import VR180, Bars, Layout, Tags
from pano_batch.media.pixels import CubeFit, Eye, Pixels, is_near
from pano_batch.settings import GivenProjection, Hints, Projection, Stereo

# These are log-odds, as the networks give them.
_TRUST_IN_TAGS = 3  # that say that a cube is plain
_CLEAR_ODDS = 3  # for or against a sphere, before a reason says so
# Nearly every cube in YouTube's order is EAC, so a plain one needs more evidence. Between these two, the user is asked.
_PLAIN_CUBE_ODDS, _EAC_ODDS = -2, 0

_SHORTEST_SIDE_PX = 4  # for two eyes to have a pixel in each row of faces
_STALE_ASPECT = 0.03  # the share by which a picture's shape may differ from what its tags state
# The shapes that a frame is made in. Blank lines are bars only if one of these is left: else they are black poles.
_MONO_ASPECTS, _STEREO_ASPECTS, _CUBE_ASPECTS = (2,), (1, 2, 4), (3 / 2, 6, 1 / 6)

_OR_SAY = "if that is wrong, give --projection"
_EXPORT = "export it as equirectangular with its 360° tags"
_FLAT = f"a flat picture, not a 360° one; {_OR_SAY}"
_OPEN = f"its left and right edges don't meet, so it is a flat picture or a partial panorama; {_OR_SAY}"
_BAND = f"a partial panorama: it goes all round, but not from pole to pole, and no tags place it: {_EXPORT}; {_OR_SAY}"
_PART = f"a partial panorama, and no tags place it: {_EXPORT}, or give --projection vr180 for half a sphere; {_OR_SAY}"
_LENSES = "two fisheye lenses, which are not stitched"
_UNCLEAR = "the picture doesn't show whether it is a whole sphere, and no tags that fit it say: give --projection"
_USUAL_REASONS: dict[Projection | None, str] = {"flat": _FLAT, "partial": _PART, "dual_fisheye": _LENSES}


class LayoutError(UnusableError):
    """A skip that naming the layout can overrule. Without a projection, it is not clear what the frames show."""

    def __init__(self, projection: Projection | None, stereo: Stereo | None = None, reason: str | None = None):
        super().__init__(reason or _USUAL_REASONS.get(projection, _UNCLEAR))
        self.projection, self.stereo = projection, stereo


def _refusal(eye: Eye, stereo: Stereo) -> LayoutError:
    """For frames that are no whole sphere."""
    if eye.closes:
        return LayoutError("partial", stereo, _BAND)
    if eye.closes is False and (stereo != "mono" or eye.sphere_odds > _CLEAR_ODDS):
        return LayoutError("partial", stereo)
    if eye.sphere_odds < -_CLEAR_ODDS and eye.shape != "wide":
        return LayoutError("flat", stereo)
    return LayoutError("flat", stereo, _OPEN) if eye.closes is False else LayoutError(None, stereo)


def _are_stale(tags: Tags, pixels: Pixels, stereo: Stereo) -> bool:
    """Whether they were written for another picture."""
    if tags.stereo not in (None, "mono") and stereo == "mono":
        return True
    aspects = (pixels.eye(one).aspect for one in (stereo, "mono"))
    return all(tags.stated_aspect and abs(aspect / tags.stated_aspect - 1) > _STALE_ASPECT for aspect in aspects)


def _stereo(pixels: Pixels, tags: Tags, hints: Hints) -> Stereo:
    if stereo := hints.stereo or (tags.stereo if tags.stereo and not pixels.refutes(tags.stereo) else pixels.stereo):
        return stereo
    raise LayoutError(None, reason="can't tell whether its halves are two eyes: give --stereo")


def _cube_projection(fit: CubeFit, layout: Layout) -> Projection:
    """A plain cube's edges meet just as EAC's do. Only YouTube gives a cube a mesh, or lays eyes on their sides."""
    tags = layout.tags
    if fit.cube != YOUTUBES:
        return "cubemap"
    if tags.mesh or tags.origin == "format note" or layout.stereo == "side_by_side":
        return "eac"
    odds = fit.equi_angular_odds()
    if odds - _TRUST_IN_TAGS * (tags.projection == "cubemap") < _PLAIN_CUBE_ODDS:
        return "cubemap"
    if odds < _EAC_ODDS:
        raise LayoutError(
            None, layout.stereo, "a cube, but of which kind is not clear: give --projection eac or cubemap"
        )
    return "eac"


def _seen(layout: Layout) -> Layout:
    """A layout that the pixels have decided."""
    tags = layout.tags
    agree = tags.projection in (None, layout.projection) and tags.stereo in (None, layout.stereo)
    if not agree:
        return replace(layout, decided_by=f"pixels, against the {tags.origin}")
    return replace(layout, decided_by=f"pixels and {tags.origin}" if tags.projection else "pixels")


def _as_given(pixels: Pixels, layout: Layout, given: GivenProjection) -> Layout:
    projection = "partial" if given == "vr180" else given
    cube = YOUTUBES if projection == "eac" else pixels.best_fit(layout.stereo).cube if projection == "cubemap" else None
    return replace(layout, projection=projection, cube=cube, decided_by="option")


def _by_borders(pixels: Pixels, layout: Layout, *, are_stale: bool) -> Layout | None:
    """Borders that continue each other prove a sphere or a cube, whatever the tags say."""
    eye = pixels.eye(layout.stereo)
    is_band = are_stale and eye.shape == "wide"  # it was cut from the sphere that the tags describe
    if eye.closes and eye.is_sphere() and not is_band:
        return _seen(layout)
    if (fit := pixels.best_fit(layout.stereo)).closes:
        return _seen(replace(layout, projection=_cube_projection(fit, layout), cube=fit.cube))
    return None


def _as_placed(layout: Layout) -> Layout:
    """The tags say where on the sphere the picture lies."""
    return replace(layout, projection="partial", decided_by=layout.tags.origin)


def _by_tags(pixels: Pixels, layout: Layout, *, are_stale: bool) -> Layout | None:
    """Where the borders prove nothing, tags count unless the pixels are against them."""
    tags, eye = layout.tags, pixels.eye(layout.stereo)
    if (tags.window or tags.mesh) and not are_stale:
        return _as_placed(layout)
    if tags.projection == "cubemap" and (fit := pixels.best_fit(layout.stereo)).closes is None:
        return replace(layout, projection="cubemap", cube=fit.cube, decided_by=tags.origin)
    if tags.projection == "equirectangular" and not are_stale and eye.is_sphere(is_tagged=True):
        return _seen(layout) if eye.is_sphere() and pixels.is_textured else replace(layout, decided_by=tags.origin)
    return None


def _as_shown(pixels: Pixels, layout: Layout) -> Layout:
    """Takes an equirectangular layout with all else filled in. The strongest evidence is asked first."""
    window, eye = layout.tags.window, pixels.eye(layout.stereo)
    are_stale = _are_stale(layout.tags, pixels, layout.stereo)
    # A band with a plain sky and ground can pass for a sphere, so pixels overrule only a window with two sides.
    if window and window.goes_round and not are_stale:
        return _as_placed(layout)
    for evidence in (_by_borders, _by_tags):
        if found := evidence(pixels, layout, are_stale=are_stale):
            return found
    if not eye.closes and eye.is_sphere():  # its seam is dark or badly stitched, but it is stretched as a sphere is
        return _seen(layout)
    raise _refusal(eye, layout.stereo)


def _are_bars(layout: Layout, inner: Pixels, outer: Pixels) -> bool:
    """Whether what this layout cuts away is outside the sphere, and not its black poles."""
    bars, is_given = layout.bars, layout.decided_by == "option"
    is_proved = layout.cube or not (bars.top or bars.bottom)  # by edges that meet; and no pole lies at a side
    if not any(bars) or (is_proved and not is_given):
        return True
    aspect, outer_aspect = inner.eye("mono").aspect, outer.eye("mono").aspect
    usual = (_MONO_ASPECTS if layout.stereo == "mono" else _STEREO_ASPECTS) + (_CUBE_ASPECTS if layout.cube else ())
    # A plain pole's last few lines look like a thin bar.
    is_no_gain = not (bars.left or bars.right) and is_near(aspect, outer_aspect) and is_near(outer_aspect, *usual)
    if is_no_gain or not is_near(aspect, *usual):
        return False
    # Bars that show no edge are a guess at a 2:1 picture, which must then look whole.
    return inner.ends_at_edges or (layout.stereo == "mono" and inner.eye("mono").sphere_odds > -_CLEAR_ODDS)


def _first_that_fits(readings: Sequence[Pixels], tags: Tags, hints: Hints) -> tuple[Layout, Pixels]:
    """Takes the frames without each set of bars that they may have; the last has none."""
    refusals = []
    for pixels in readings:
        try:
            stereo = _stereo(pixels, tags, hints)
            layout = Layout(projection="equirectangular", stereo=stereo, bars=pixels.bars, tags=tags)
            layout = _as_given(pixels, layout, hints.projection) if hints.projection else _as_shown(pixels, layout)
        except LayoutError as refusal:
            refusals.append(refusal)
            continue
        if _are_bars(layout, pixels, readings[-1]):
            return layout, pixels
    definite = [refusal for refusal in refusals if refusal.projection]
    raise (definite or refusals)[-1]  # that of the reading which cuts least away


def _refuse_lenses(readings: Sequence[Pixels]) -> None:
    if any(has_two_discs(pixels.frames) for pixels in readings):
        raise LayoutError("dual_fisheye", "mono")


def decide_layout(greys: Sequence[Array], tags: Tags, hints: Hints) -> Layout:
    """Takes a few whole frames in grey, and what the user gave."""
    if min(greys[0].shape) < _SHORTEST_SIDE_PX:
        raise UnusableError(f"it is too small to be a panorama: under {_SHORTEST_SIDE_PX} pixels a side")
    if hints.projection == "vr180":
        tags = replace(tags, window=VR180, mesh=None)
    given, is_placed = hints.projection, bool(tags.window or tags.mesh)
    if given in ("flat", "dual_fisheye") or (given == "partial" and not is_placed):
        raise LayoutError(given, hints.stereo)
    readings = [Pixels(greys, bars) for bars in ([Bars()] if is_placed else possible_bars(greys))]
    if tags.other_projection and not given:
        reason = f"its tags say that it is {tags.other_projection}: export it as equirectangular; {_OR_SAY}"
        raise LayoutError("partial", hints.stereo or readings[-1].stereo, reason)
    if given or is_placed:
        return _first_that_fits(readings, tags, hints)[0]
    # Lenses pass for a seam where they touch the frame. But night scenes and bars have black corners too.
    try:
        layout, pixels = _first_that_fits(readings, tags, hints)
    except LayoutError:
        _refuse_lenses(readings)
        raise
    is_proved = layout.cube or (pixels.are_twins and pixels.eye(layout.stereo).closes)
    if not is_proved and pixels.eye("mono").sphere_odds < 0:
        _refuse_lenses(readings)
    return layout


def _still_holds(pixels: Pixels, layout: Layout) -> bool:
    """A frame gets the benefit of any doubt, since the video's layout was judged from several."""
    if pixels.refutes(layout.stereo):
        return False
    if layout.cube:
        return pixels.fit(layout.stereo, layout.cube).closes is not False
    eye = pixels.eye(layout.stereo)
    if layout.projection == "partial" or eye.closes or (eye.closes is None and not pixels.is_textured):
        return True
    return eye.sphere_odds > (0 if eye.closes is False else -_CLEAR_ODDS)


def _has_other_bars(grey: Array, usual: Bars) -> bool:
    """Black poles have edges too, but leave no frame of a usual shape."""
    if any(usual):
        return usual not in possible_bars([grey])
    if is_near(grey.shape[1] / len(grey), 2):
        return False
    sizes = (bars.inner_size(grey.shape[::-1]) for bars in possible_bars([grey]) if any(bars))
    return any(is_near(width / height, 2) for width, height in sizes)


def layout_of_frame(grey: Array, usual: Layout, hints: Hints) -> Layout:
    """An edited video may change part-way. Raises `LayoutError` if this frame is clearly no panorama."""
    if hints.projection:
        return usual
    has_own_bars = usual.projection != "partial" and _has_other_bars(grey, usual.bars)
    holds = _still_holds(Pixels([grey], usual.bars), usual)
    if holds and not has_own_bars:
        return usual
    try:
        own = decide_layout([grey], Tags(pose_deg=usual.tags.pose_deg), hints)
    except LayoutError as refusal:
        if holds or (refusal.projection is None and not usual.cube):
            return usual
        raise
    return usual if (own.cube, own.stereo, own.bars) == (usual.cube, usual.stereo, usual.bars) else own
