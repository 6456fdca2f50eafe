"""Made-up examples for finding the way up: panoramas that are upright, and others on their sides."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from pano_batch.arrays import Picture
from pano_batch.pictures import resize
from pano_batch.saliency.upright import WIDTH_PX
from pano_batch.sphere.geometry import rotation
from pano_batch.sphere.sampling import rotate

SCENE_WIDTH = 3 * WIDTH_PX // 2
_ROW_SHARE, _SIDEWAYS_SHARE, _COVERED_SHARE, _GREY_SHARE = 0.3, 0.35, 0.3, 0.1
_BLACK_POLES_SHARE = 0.08
_TILTS_DEG = (3, 10, 20)


def _row_of_photos(photos: Sequence[Picture], random: Generator) -> Picture:
    """Real panoramas are too few to teach how people and things stand. Its poles are blurs of the photos' edges."""
    count, pole_px = int(random.integers(3, 6)), int(random.integers(SCENE_WIDTH // 16, SCENE_WIDTH // 7))
    size = {"width": SCENE_WIDTH // count, "height": SCENE_WIDTH // 2 - 2 * pole_px}
    row = np.hstack([resize(photos[at], **size) for at in random.integers(len(photos), size=count)])
    scene = cv2.blur(cv2.copyMakeBorder(row, pole_px, pole_px, 0, 0, cv2.BORDER_REFLECT), (SCENE_WIDTH // 8, 3))
    scene[pole_px:-pole_px] = row
    return resize(scene, width=SCENE_WIDTH)


def _with_mount(scene: Picture, photo: Picture, random: Generator) -> Picture:
    """A hand, a helmet or a car hides a part of what is below."""
    height, width = scene.shape[:2]
    mask = np.zeros((height, width), np.uint8)
    centre = (int(random.integers(width)), height)
    axes = (int(random.uniform(0.05, 0.6) * width), int(random.uniform(0.1, 0.45) * height))
    cv2.ellipse(mask, centre, axes, 0, 0, 360, 1, cv2.FILLED)
    mount = resize(resize(photo, width=int(random.choice([4, 16, 64]))), width=width)
    return np.where(mask[..., None], mount, scene)


def _with_black_poles(scene: Picture, random: Generator) -> Picture:
    top, bottom = random.integers(len(scene) // 5, size=2)
    rows = np.arange(len(scene))[:, None, None]
    return np.asarray(scene * ((rows >= top) & (rows < len(scene) - bottom)))


def _in_another_light(picture: Picture, random: Generator) -> Picture:
    colours = picture.astype(np.float32) / 255
    grey = colours.mean(axis=2, keepdims=True)
    saturation = 0 if random.random() < _GREY_SHARE else random.uniform(0.6, 1.4)
    colours = (grey + saturation * (colours - grey)).clip(0, 1) ** float(np.exp(random.uniform(-0.5, 0.5)))
    gains = random.uniform(0.85, 1.15, 3) * random.uniform(0.5, 1.2)
    return np.asarray((colours * (255 * gains).astype(np.float32)).clip(0, 255), np.uint8)


def turned_example(panoramas: Sequence[Picture], photos: Sequence[Picture], random: Generator) -> tuple[Picture, bool]:
    """It is upright, or on its side."""
    is_row = random.random() < _ROW_SHARE
    scene = _row_of_photos(photos, random) if is_row else panoramas[int(random.integers(len(panoramas)))]
    if random.random() < _COVERED_SHARE:
        scene = _with_mount(scene, photos[int(random.integers(len(photos)))], random)
    if random.random() < _BLACK_POLES_SHARE:
        scene = _with_black_poles(scene, random)
    is_upright = random.random() > _SIDEWAYS_SHARE
    pitch_deg, roll_deg = (random.uniform(-1, 1, 2) * random.choice(_TILTS_DEG)).tolist()
    camera = rotation(yaw_deg=random.uniform(0, 360), pitch_deg=pitch_deg, roll_deg=roll_deg + 90 * (not is_upright))
    picture = resize(rotate(scene, camera @ rotation(yaw_deg=random.uniform(0, 360))), width=WIDTH_PX)
    return _in_another_light(picture, random), is_upright
