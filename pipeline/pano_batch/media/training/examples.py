"""Made-up examples for the networks, in grey: spheres and what passes for them, and the faces of both kinds of cube."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from pano_batch.arrays import Array
from pano_batch.media.cubes import FFMPEGS, face_axes
from pano_batch.media.network import HEIGHT
from pano_batch.pictures import resize
from pano_batch.sphere.geometry import map_directions, rotation
from pano_batch.sphere.sampling import rotate, sample

_DRAWN = 3 * HEIGHT // 2  # examples are drawn this high, so that the network never sees their own pixels
_PANORAMA_WIDTH = 1024
_LETTERS = list(f"{string.ascii_letters} . ")


@dataclass(frozen=True)
class Material:
    panoramas: Sequence[Array]
    photos: Sequence[Array]
    collages: Sequence[Array]  # spheres papered with photos, since real panoramas are few


def _any(pictures: Sequence[Array], random: Generator) -> Array:
    return pictures[int(random.integers(len(pictures)))]


def _any_camera(random: Generator, *, tilt_deg: float, pitch_deg: float = 0) -> Array:
    pitch_deg, roll_deg = pitch_deg + random.uniform(-tilt_deg, tilt_deg), random.uniform(-tilt_deg, tilt_deg)
    return rotation(yaw_deg=random.uniform(-180, 180), pitch_deg=pitch_deg, roll_deg=roll_deg).astype(np.float32)


def collage(photos: Sequence[Array], random: Generator) -> Array:
    """A photo on each face of a cube, as an equirectangular picture."""
    side, axes = _PANORAMA_WIDTH // 4, face_axes(FFMPEGS)
    strip = np.hstack([resize(_any(photos, random), width=side, height=side) for _ in axes])
    directions = map_directions(_PANORAMA_WIDTH // 2, _PANORAMA_WIDTH)
    face = (directions @ axes[:, 0].T).argmax(axis=-1)
    ahead, right, up = np.einsum("...ij,...j->i...", axes[face], directions)
    x, y = (face + 0.5) * side + right / ahead * (side - 1) / 2, (1 - up / ahead) * (side - 1) / 2
    return cv2.remap(strip, x.astype(np.float32) - 0.5, y.astype(np.float32), cv2.INTER_LINEAR)


def _scene(material: Material, random: Generator) -> Array:
    return _any(material.panoramas if random.random() < 0.65 else material.collages, random)


def _sphere(material: Material, random: Generator) -> Array:
    scene = _scene(material, random)
    if random.random() < 0.55:
        return np.roll(scene, random.integers(scene.shape[1]), axis=1)
    return rotate(scene, _any_camera(random, tilt_deg=int(random.choice([10, 90]))), width=3 * _DRAWN)


def _plane(*, width: int, height: int) -> tuple[Array, Array]:
    """Rightward and upward, from -1 to 1."""
    right, up = (((np.arange(size) + 0.5) * 2 / size - 1).astype(np.float32) for size in (width, height))
    return np.broadcast_to(right, (height, width)), np.broadcast_to(-up[:, None], (height, width))


def _view(material: Material, random: Generator, *, is_planet: bool) -> Array:
    right, up = _plane(width=2 * _DRAWN, height=_DRAWN)
    reach = random.uniform(1.5, 6) if is_planet else random.uniform(0.6, 2)
    right, up = right * reach, up * (reach / random.uniform(1, 2.2))
    ahead = (1 - right**2 - up**2) / 2 if is_planet else np.ones_like(right)
    camera = _any_camera(random, tilt_deg=8, pitch_deg=-90 if is_planet else random.uniform(-15, 15))
    view = sample(_scene(material, random), np.dstack([right, up, ahead]).astype(np.float32) @ camera.T)
    if is_planet and random.random() < 0.5:  # under a clear sky
        view[np.hypot(right, up) > random.uniform(0.5, 1.1) * up.max()] = random.integers(256)
    return view


def _photo(material: Material, random: Generator) -> Array:
    photo = _any(material.photos, random)
    height = min(round(photo.shape[1] / random.uniform(1, 2.4)), len(photo))
    return photo[random.integers(len(photo) - height + 1) :][:height]


def _band(material: Material, random: Generator) -> Array:
    sphere = _sphere(material, random)
    height = round(random.uniform(0.2, 0.8) * len(sphere))
    top = np.clip(round(len(sphere) / 2 - random.uniform(0.3, 0.7) * height), 0, len(sphere) - height)
    return sphere[top : top + height]


def _other_layout(material: Material, random: Generator) -> Array:
    """A cube, two eyes one above the other, or two lenses."""
    scene, chance = _scene(material, random), random.random()
    right, up = _plane(width=HEIGHT, height=HEIGHT)
    if chance < 0.4:
        face = np.dstack([right, up, np.ones_like(up)])
        faces = [sample(scene, face @ _any_camera(random, tilt_deg=int(random.choice([0, 90]))).T) for _ in range(6)]
        return np.vstack([np.hstack(faces[:3]), np.hstack(faces[3:])])
    if chance < 0.7:
        return np.tile(_sphere(material, random), (2, 1))
    radius = np.hypot(right, up)
    lens = np.dstack([right, up, radius / np.tan(np.minimum(radius, 1) * np.float32(np.pi * 0.52))])
    camera = _any_camera(random, tilt_deg=10)
    return np.hstack([sample(scene, lens * (side, 1, side) @ camera.T) * (radius < 1) for side in (1, -1)])


def _with_plain_sky(picture: Array, random: Generator) -> Array:
    down = np.linspace(0, 1, len(picture), dtype=np.float32)[:, None]
    skyline = cv2.resize(random.uniform(0.2, 0.5, (1, 6)), (picture.shape[1], 1), interpolation=cv2.INTER_CUBIC)
    sky = random.uniform(20, 220) + random.uniform(-60, 60) * down
    return np.where(down < skyline, sky, picture).astype(np.float32)


def _with_ends_covered(picture: Array, material: Material, random: Generator, *, most_bar: float) -> Array:
    """Black poles or bars; or a banner, a logo or retouching at the bottom, which is not stretched as it should be."""
    chance = random.random()
    if chance < 0.12:
        top, bottom = (round(random.uniform(0, most_bar) * len(picture)) * (random.random() < 0.8) for _ in range(2))
        picture[:top] = picture[len(picture) - bottom :] = random.choice([0, random.uniform(0, 255)])
    elif chance < 0.19:
        rows, lettering = round(random.uniform(0.05, 0.28) * len(picture)), "".join(random.choice(_LETTERS, 40))
        banner = np.full((rows, picture.shape[1]), random.integers(256), np.uint8)
        cv2.putText(banner, lettering, (4, 2 * rows // 3), 0, random.uniform(0.3, 1.2), (int(random.integers(256)),))
        picture[-rows:] = banner
    elif chance < 0.33:
        rows = round(random.uniform(0.02, 0.14) * len(picture))
        own = picture[round(0.7 * len(picture)) :][:rows]
        picture[-rows:] = (
            own if random.random() < 0.6 else resize(_photo(material, random), width=own.shape[1], height=rows)
        )
    return picture


def _as_filmed(picture: Array, random: Generator, *, width: int) -> Array:
    """Soft, faint, dark or lit in one place; then grainy and compressed."""
    if random.random() < 0.35:  # each way by itself, as in a picture that was squeezed
        picture = cv2.GaussianBlur(picture, (0, 0), sigmaX=random.uniform(0.3, 1.3), sigmaY=random.uniform(0.3, 1.3))
    chance = random.random()
    if chance < 0.15:
        picture = picture * random.uniform(0.2, 0.6) + 80
    elif chance < 0.55:
        picture = 255 * random.uniform(0.15, 0.8) * (np.maximum(picture, 0) / 255) ** random.uniform(1, 2.2)
    if 0.3 < chance < 0.55:
        right, up = _plane(width=picture.shape[1], height=len(picture))
        picture = picture * np.cos(right * np.pi / 2) ** random.uniform(0.3, 2.5) * np.cos(up * random.uniform(0, 1.5))
    grainy = picture + random.standard_normal(picture.shape, np.float32) * max(random.uniform(-0.5, 1), 0)
    coded = cv2.imencode(
        ".jpg", np.clip(grainy, 0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(70, 101))]
    )
    return resize(np.asarray(cv2.imdecode(coded[1], cv2.IMREAD_GRAYSCALE)), width=width, height=HEIGHT)


def sphere_example(material: Material, random: Generator) -> tuple[Array, bool]:
    """A picture, and whether it is a whole sphere."""
    kinds = ["sphere", "photo", "view", "band", "planet", "other"]
    kind = str(random.choice(kinds, p=[0.45, 0.19, 0.14, 0.12, 0.06, 0.04]))
    if kind in ("view", "planet"):
        picture = _view(material, random, is_planet=kind == "planet")
    else:
        picture = {"sphere": _sphere, "photo": _photo, "band": _band, "other": _other_layout}[kind](material, random)
    picture = resize(picture, width=2 * _DRAWN).astype(np.float32)
    if random.random() < 0.01:  # a blank frame must give no answer
        return _as_filmed(
            picture * 0 + random.choice([0, random.uniform(0, 255)]), random, width=2 * HEIGHT
        ), random.random() < 0.5
    if random.random() < 0.2:
        picture = _with_plain_sky(picture, random)
    if kind in ("photo", "view") and random.random() < 0.08:
        side = round(random.uniform(0.03, 0.3) * picture.shape[1])
        picture[:, :side] = picture[:, -side:] = 0
    # A band between bars is a sphere with black poles.
    picture = _with_ends_covered(picture, material, random, most_bar={"sphere": 0.28, "band": 0}.get(kind, 0.15))
    return _as_filmed(picture, random, width=2 * HEIGHT), kind == "sphere"


def face_example(material: Material, random: Generator) -> tuple[Array, bool]:
    """A cube's face, and whether it is equi-angular."""
    right, up = _plane(width=_DRAWN, height=_DRAWN)
    if is_equi_angular := random.random() < 0.5:
        right, up = np.tan(right * (np.pi / 4)), np.tan(up * (np.pi / 4))
    tilt_deg, pitch_deg = int(random.choice([0, 90])), int(random.choice([0, 0, 0, 0, 90, -90]))
    camera = _any_camera(random, tilt_deg=tilt_deg, pitch_deg=pitch_deg)
    face = sample(_scene(material, random), np.dstack([right, up, np.ones_like(up)]) @ camera.T)
    return _as_filmed(
        np.rot90(face, int(random.integers(4))).astype(np.float32, order="C"), random, width=HEIGHT
    ), is_equi_angular
