"""Flat views of a video's frames, in any layout. Only the part of a frame that a view shows is touched."""

import av

from pano_batch.arrays import Array
from pano_batch.media.colour import PLAIN_BLACK, PLAIN_FORMAT, Plainer, planes_of
from pano_batch.media.layout import Bars, Layout, left_eye
from pano_batch.media.unwrap import look_up, plan_unwrapping
from pano_batch.pictures import resize
from pano_batch.sphere.views import Aim, View, aim

_GRID_PX = 8  # even, so that the grid can be centred on any even size
_SHRINKS = (1, 2, 2)  # of the planes: colour has half the width and height


class Lens:
    """For frames of one layout and size. It works on their planes, since turning 4K to RGB costs more than a view."""

    def __init__(self, layout: Layout, *, frame_size: tuple[int, int], max_width_px: int, size_px: tuple[int, int]):
        self._layout, self._frame_size, self._size_px = layout, frame_size, size_px
        lightness = plan_unwrapping(layout, frame_size=frame_size, max_width_px=max_width_px)
        colour = plan_unwrapping(layout, frame_size=frame_size, max_width_px=lightness.width // 2)
        self._plans = {1: lightness, 2: colour}
        self._plain = Plainer()
        self._view: View | None = None
        self._aims: dict[int, Aim] = {}  # for that view, by shrink

    def _eye(self, plane: Array, shrink: int) -> Array:
        width, height = (-(-side // shrink) for side in self._frame_size)
        inside = Bars(*(-(-bar // shrink) for bar in self._layout.bars)).inside(
            resize(plane, width=width, height=height)
        )
        return left_eye(inside, self._layout.stereo, self._layout.cube)

    def _shoot(self, plane: Array, view: View, shrink: int, black: int) -> Array:
        plan, eye = self._plans[shrink], self._eye(plane, shrink)
        if shrink not in self._aims:
            height, width = eye.shape if plan.pixels is None else plan.pixels[1].shape
            size_px = (self._size_px[0] // shrink, self._size_px[1] // shrink)
            self._aims[shrink] = aim(view, size_px, height=height, width=width, grid_px=_GRID_PX)
        aimed = self._aims[shrink]
        if plan.pixels is None:
            return aimed.shoot(aimed.patch(eye))
        return aimed.shoot(
            look_up(eye, plan, [aimed.patch(part) for part in plan.pixels], black=black, is_light=shrink == 1)
        )

    def shoot(self, frame: av.VideoFrame, view: View) -> av.VideoFrame:
        """The view must hold no pole."""
        if view != self._view:
            self._view, self._aims = view, {}
        taken = av.VideoFrame(*self._size_px, PLAIN_FORMAT)
        planes = zip(planes_of(taken), planes_of(self._plain(frame)), _SHRINKS, PLAIN_BLACK, strict=True)
        for ours, theirs, shrink, black in planes:
            ours[:] = self._shoot(theirs, view, shrink, black)
        return taken
