"""Which of a video's frames may give highlights, and the scenes that they fall into."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pano_batch.arrays import Array
from pano_batch.summary.looks import FrameLook

_FADED = 0.7  # of the contrast that the same picture has nearby
_FADE_FRAMES = 6  # how far it looks for that picture, back and ahead
_SAME_PICTURE = 0.8  # correlation of sketches
_TITLE_SHARE = 0.002  # of the sphere, under lettering
_WATERMARK_PERCENTILE = 15  # lettering that nearly every frame has is a watermark
_SAME_SCENE = 0.985  # likeness of palettes
_SAME_SHOT = 0.9  # likewise, from one frame to the next
_SHAKE_FRAMES = 2  # how far it looks for a sharper frame, back and ahead
_MOST_SCENES = 2000


def _is_faded(looks: Sequence[FrameLook], index: int) -> bool:
    """A dim copy of a frame nearby. A scene that is simply dark has no brighter twin."""
    look = looks[index]
    for other in looks[max(index - _FADE_FRAMES, 0) : index + _FADE_FRAMES + 1]:
        if look.contrast < _FADED * other.contrast:
            ours, theirs = look.sketch.astype(float), other.sketch.astype(float)
            if ours @ theirs > _SAME_PICTURE * np.linalg.norm(ours) * np.linalg.norm(theirs):
                return True
    return False


def usable_looks(looks: Sequence[FrameLook]) -> list[FrameLook]:
    """Leaves out blank frames, fades and titles."""
    kept = [
        look for index, look in enumerate(looks) if look.regions and not look.is_blank and not _is_faded(looks, index)
    ]
    watermark = np.percentile([look.lettering for look in kept] or [0], _WATERMARK_PERCENTILE, method="lower")
    return [look for look in kept if look.lettering < _TITLE_SHARE + 2 * watermark]


def number_shots(looks: Sequence[FrameLook]) -> Array:
    """A shot ends at a cut."""
    cuts = (one.palette.astype(np.float32) @ other.palette < _SAME_SHOT for one, other in pairwise(looks))
    return np.cumsum([0, *cuts])


def steadiness(looks: Sequence[FrameLook]) -> Array:
    """Up to 1: how sharp each frame is, against its neighbours in its shot. A shaken camera blurs it all."""
    shots, sharpness = number_shots(looks), np.array([look.sharpness for look in looks]) + 1e-9
    nearby = (np.arange(len(looks))[:, None] + np.arange(-_SHAKE_FRAMES, _SHAKE_FRAMES + 1)).clip(0, len(looks) - 1)
    return np.asarray((sharpness / (sharpness[nearby] * (shots[nearby] == shots[:, None])).max(axis=1)) ** 2)


def number_scenes(looks: Sequence[FrameLook]) -> Array:
    """A frame belongs to the scene whose first frame it is most like, so a scene may be left and come back."""
    firsts, count, scenes = np.zeros((min(len(looks), _MOST_SCENES), len(looks[0].palette)), np.float32), 0, []
    for look in looks:
        likeness = firsts[:count] @ look.palette.astype(np.float32)
        if count == 0 or (likeness.max() < _SAME_SCENE and count < len(firsts)):
            firsts[count], count = look.palette, count + 1
            scenes.append(count - 1)
        else:
            scenes.append(int(likeness.argmax()))
    return np.array(scenes)
