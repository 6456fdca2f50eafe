"""Made-up overlays, from which the network learns to know real ones: logos, banners, filled poles and titles."""

import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import resize
from pano_batch.sphere.geometry import map_directions, rotation, row_pitches_deg

_LOGO_PX = 160
_LOGO_SHARE, _BAND_SHARE, _CARD_SHARE, _TITLE_SHARE = 0.14, 0.12, 0.03, 0.15  # of all pictures


def _colour(random: np.random.Generator, *, unlike: Array | None = None) -> Array:
    """Black, dark grey and white are the usual ones."""
    while True:
        choices = (0, random.integers(50), random.integers(225, 256), random.integers(256, size=3))
        colour = np.broadcast_to(choices[random.choice(4, p=(0.2, 0.15, 0.35, 0.3))], 3).astype(np.uint8)
        if unlike is None or np.abs(colour - unlike.astype(float)).mean() > 50:
            return colour


def _words(random: np.random.Generator, fonts: Sequence[Path], *, height_px: int) -> Array:
    """A line or a few, as a mask from 0 to 255."""
    letters = list(
        [string.ascii_uppercase, string.ascii_lowercase, string.ascii_letters + "0123456789."][random.integers(3)]
    )
    lines = [
        " ".join("".join(random.choice(letters, random.integers(2, 9))) for _ in range(random.integers(1, 4)))
        for _ in range(random.choice([1, 1, 1, 2, 2, 3, 5]))
    ]
    chosen = int(random.integers(len(fonts) + 1))
    font = ImageFont.truetype(fonts[chosen], height_px) if chosen < len(fonts) else ImageFont.load_default(height_px)
    page = Image.new("L", (height_px * (2 + max(map(len, lines))), 2 * height_px * (len(lines) + 1)))
    stroke_px = int(random.integers(height_px // 20 + 1))
    ImageDraw.Draw(page).text((height_px, 2), "\n".join(lines), 255, font, align="center", stroke_width=stroke_px)
    mask = np.asarray(page.crop(page.getbbox()))
    return cv2.resize(mask, (max(round(mask.shape[1] * random.uniform(0.7, 1.3)), 1), len(mask)))


def _stamp(picture: Array, mask: Array, colour: Array | int, *, left: int, top: int) -> None:
    """Paints through the mask, round the seam and no further than the poles."""
    top = max(top, 0)
    mask = mask[: len(picture) - top, : picture.shape[1], None] / np.float32(255)
    place = slice(top, top + len(mask)), (left + np.arange(mask.shape[1])) % picture.shape[1]
    picture[place] = picture[place] * (1 - mask) + mask * colour


def _add_logo(picture: Picture, patch: Array, random: np.random.Generator, fonts: Sequence[Path]) -> None:
    """A disc, a square or a badge that lies flat under the camera."""
    ground, middle = _colour(random), _LOGO_PX // 2
    logo, shape = np.tile(ground, (_LOGO_PX, _LOGO_PX, 1)), np.zeros((_LOGO_PX, _LOGO_PX), np.uint8)
    corners = int(random.choice([64, 64, 64, 4, 6, 12]))
    radii = (middle - 2) * (random.uniform(0.6, 1, corners) if corners == 12 else 1)
    rim = middle * (1 + 1j) + radii * np.exp(2j * np.pi * np.arange(corners) / corners)
    cv2.fillPoly(shape, [np.stack([rim.real, rim.imag], axis=1).astype(np.int32)], 255)
    for _ in range(random.integers(5)):
        centre = (middle, middle) if random.random() < 0.6 else random.integers(_LOGO_PX, size=2).tolist()
        thickness = int(random.choice([-1, 2, 4, 8]))
        cv2.circle(logo, centre, int(random.integers(8, middle)), _colour(random).tolist(), thickness, cv2.LINE_AA)
    for _ in range(random.integers(4)):
        words = _words(random, fonts, height_px=int(random.integers(12, 60)))
        left, top = random.integers(_LOGO_PX * 3 // 4, size=2).tolist()
        _stamp(logo, words, _colour(random, unlike=ground), left=left, top=top)
    camera = rotation(yaw_deg=random.uniform(0, 360), pitch_deg=float(random.choice([0, random.uniform(0, 10)])) - 90)
    lower = slice(len(picture) // 2, None)
    right, up, ahead = np.moveaxis(map_directions(*picture.shape[:2])[lower] @ camera, -1, 0)
    scale = middle / np.tan(np.radians(random.uniform(10, 58))) / np.maximum(ahead, 1e-3)
    x, y = ((middle + along * scale).astype(np.float32) for along in (right, up))
    inside = cv2.remap(shape, x, y, cv2.INTER_LINEAR) > 127
    picture[lower][inside], patch[lower][inside] = cv2.remap(logo, x, y, cv2.INTER_LINEAR)[inside], 255


def _add_band(picture: Picture, patch: Array, random: np.random.Generator, fonts: Sequence[Path]) -> None:
    """A banner below, or poles that are filled with black or with a smear. Their edges may be ragged."""
    height, width = picture.shape[:2]
    style = random.choice(["banner", "black", "smear"], p=(0.4, 0.45, 0.15))
    colour = _colour(random) if style == "banner" else np.full(3, random.choice([0, 0, 0, 8, 16]), np.uint8)
    for pole in (-1, 1)[: 1 + (random.random() < (0.15 if style == "banner" else 0.6))]:
        edge_deg = np.full(width, random.uniform(20, 80))
        if style == "black" and random.random() < 0.5:
            knots = np.sort(random.uniform(0, width, random.integers(4, 30)))
            edge_deg += np.interp(np.arange(width), knots, random.normal(0, 4, len(knots)), period=width)
        inside = pole * row_pitches_deg(height)[:, None] > edge_deg
        patch[inside] = 255
        if style == "smear":
            smear = resize(cv2.blur(resize(picture, width=16, height=8), (5, 3)), width=width)
            share = cv2.blur(inside.astype(np.float32), (1, int(random.integers(3, 24))))
            picture[:] = cv2.blendLinear(smear, picture, share, 1 - share)
        else:
            picture[inside] = colour
        if style == "banner" and pole < 0:
            words, copies = _words(random, fonts, height_px=int(random.integers(6, 26))), int(random.integers(5))
            ink, left = _colour(random, unlike=colour), int(random.integers(width))
            top = int(inside[:, 0].argmax() + random.integers(2, 16))
            for copy in range(copies):
                _stamp(picture, words, ink, left=left + copy * width // copies, top=min(top, height - 1))


def _card(picture: Picture, random: np.random.Generator) -> Picture:
    """One colour, a gradient, or the picture out of focus."""
    rows, columns = [(1, 1), (2, 1), (1, 2), (2, 3)][random.integers(4)]
    colours = np.array([[_colour(random) for _ in range(columns)] for _ in range(rows)])
    small = resize(picture, width=int(random.integers(12, 64))) if random.random() < 0.3 else colours
    return cv2.resize(small, picture.shape[1::-1])


def _add_title(picture: Picture, lettering: Array, random: np.random.Generator, fonts: Sequence[Path]) -> None:
    """Words near the horizon, often repeated round it."""
    height, width = picture.shape[:2]
    words = _words(random, fonts, height_px=int(np.exp(random.uniform(np.log(7), np.log(48)))))
    copies = min(int(random.choice([1, 1, 2, 3, 4])), max(width // words.shape[1], 1))
    left, top = int(random.integers(width)), int(random.normal(0.5, 0.12) * height - len(words) / 2)
    top, block = int(np.clip(top, 0, height - 8)), np.full_like(words, 255)
    if random.random() < 0.25:
        picture[:] = picture * random.uniform(0.3, 0.8)
    ink = _colour(random, unlike=picture[top : top + len(words)].mean(axis=(0, 1)))
    has_shadow = random.random() < 0.3
    for place in (left + copy * width // copies for copy in range(copies)):
        if has_shadow:
            _stamp(picture, words, 0, left=place + 1, top=top + 1)
        _stamp(picture, words, ink, left=place, top=top)
        _stamp(lettering[..., None], block, 255, left=place, top=top)


def with_overlays(picture: Picture, random: np.random.Generator, fonts: Sequence[Path]) -> tuple[Picture, Array, bool]:
    """The picture; (height, width, 2) masks of its patches and its lettering; and whether it has become a card."""
    patch, lettering = np.zeros((2, *picture.shape[:2]), np.uint8)
    is_card = random.random() < _CARD_SHARE
    picture = _card(picture, random) if is_card else picture.copy()
    if random.random() < (0.85 if is_card else _TITLE_SHARE):
        _add_title(picture, lettering, random, fonts)
    if not is_card and (draw := random.random()) < _LOGO_SHARE + _BAND_SHARE:
        (_add_logo if draw < _LOGO_SHARE else _add_band)(picture, patch, random, fonts)
    return picture, np.dstack([patch, np.where(patch, 0, lettering)]), is_card
