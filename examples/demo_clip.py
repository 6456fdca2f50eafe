"""Renders the demo: a 360° clip of a bay by day, at sunset and by night. python examples/demo_clip.py bay.mp4"""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw

from pano_batch.sphere.geometry import pixel_directions, rotation, to_angles_deg, to_directions

SCENE_S, SAMPLE_RATE = 10, 48_000
WIND = 40  # times as fast as things drift
RED, WHITE, DARK, WOOD, GOLD = "#d8382f", "#fbf6ec", "#2b2f3a", "#6b4630", "#ffc93c"


@dataclass(frozen=True)
class Thing:
    yaw_deg: float
    pitch_deg: float
    size_deg: float
    drift_deg_s: float = 0


@dataclass(frozen=True)
class Light:
    zenith: tuple
    horizon: tuple
    tint: tuple
    sun: tuple  # yaw, pitch


THINGS = {
    "balloon": Thing(-35, 17, 30, drift_deg_s=0.2),
    "lighthouse": Thing(40, 9, 36),
    "sailboat": Thing(105, 0, 30, drift_deg_s=-0.15),
    "windmill": Thing(180, 8, 36),  # on the seam
    "cottage": Thing(-105, 1, 28),
}
LIGHTS = {
    "day": Light((38, 104, 204), (196, 226, 246), (1, 1, 1), (-70, 48)),
    "sunset": Light((62, 52, 128), (255, 164, 96), (1, 0.72, 0.58), (72, 11)),
    "night": Light((8, 12, 40), (44, 66, 116), (0.42, 0.52, 0.78), (140, 36)),
}


def draw_balloon(draw):
    draw.line([(39, 68), (45, 84), (55, 84), (61, 68)], WOOD)
    draw.polygon([(22, 48), (78, 48), (59, 71), (41, 71)], RED)
    for half, colour in zip((32, 25, 16, 6), (RED, GOLD, RED, WHITE), strict=True):
        draw.polygon(
            [(50 - half * 0.87, 49), (50 + half * 0.87, 49), (50 + half * 0.28, 71), (50 - half * 0.28, 71)], colour
        )
        draw.ellipse([(50 - half, 3), (50 + half, 65)], colour)
    draw.rectangle([(44, 82), (56, 92)], WOOD)


def draw_lighthouse(draw):
    draw.ellipse([(20, 82), (80, 99)], "#6f7480")
    for band in range(5):
        top, bottom = 26 + 12 * band, 38 + 12 * band
        draw.polygon(
            [(42 - band, top), (58 + band, top), (59 + band, bottom), (41 - band, bottom)], (RED, WHITE)[band % 2]
        )
    draw.rectangle([(44, 13), (56, 24)], GOLD)
    draw.rectangle([(38, 23), (62, 26)], DARK)
    draw.polygon([(41, 13), (59, 13), (50, 4)], RED)
    draw.rectangle([(47, 76), (53, 86)], DARK)


def draw_sailboat(draw):
    draw.polygon([(49, 10), (49, 72), (16, 72)], WHITE)
    draw.polygon([(53, 18), (53, 72), (84, 72)], "#ff8c2e")
    draw.rectangle([(50, 4), (52, 77)], WOOD)
    draw.polygon([(52, 4), (64, 7), (52, 11)], RED)
    draw.polygon([(10, 76), (92, 76), (78, 90), (22, 90)], RED)
    draw.polygon([(10, 76), (92, 76), (89, 79), (13, 79)], WHITE)


def draw_windmill(draw):
    draw.polygon([(42, 38), (58, 38), (65, 97), (35, 97)], WHITE)
    draw.polygon([(39, 40), (61, 40), (50, 25)], RED)
    draw.rectangle([(46, 83), (54, 97)], WOOD)
    for sail in np.exp(1j * (0.6 + np.pi / 2 * np.arange(4))):
        for corners, colour in (((8, 35, 35 + 9j, 8 + 7j), GOLD), ((-1j, 36 - 1j, 36 + 1j, 1j), WOOD)):
            draw.polygon([(50 + (corner * sail).real, 39 + (corner * sail).imag) for corner in corners], colour)


def draw_cottage(draw):
    draw.rectangle([(66, 18), (74, 40)], WOOD)
    draw.rectangle([(16, 50), (84, 88)], RED)
    draw.polygon([(8, 52), (92, 52), (74, 26), (26, 26)], DARK)
    draw.rectangle([(44, 62), (56, 88)], WHITE)
    for left in (23, 63):
        draw.rectangle([(left, 60), (left + 14, 75)], WHITE)
        draw.rectangle([(left + 2, 62), (left + 12, 73)], GOLD)


class Pen:
    """Draws in hundredths of a sprite."""

    def __init__(self, image):
        self.draw, self.scale = ImageDraw.Draw(image), image.width / 100

    def __getattr__(self, shape):
        options = {"width": round(self.scale)} if shape == "line" else {}
        return lambda points, colour: getattr(self.draw, shape)(
            [(x * self.scale, y * self.scale) for x, y in points], colour, **options
        )


@cache
def sprite(name, side_px):
    image = Image.new("RGBA", (1000, 1000))
    drawings = (draw_balloon, draw_lighthouse, draw_sailboat, draw_windmill, draw_cottage)
    dict(zip(THINGS, drawings, strict=True))[name](Pen(image))
    return cv2.resize(np.asarray(image, np.float32), (side_px, side_px), interpolation=cv2.INTER_AREA)


def noise(x, y, seed, roughness=1.6):
    """A tiling fractal texture of unit variance."""
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(256), np.fft.fftfreq(256))) + 0.01
    tile = np.fft.irfft2(np.fft.rfft2(np.random.default_rng(seed).normal(size=(256, 256))) / frequency**roughness)
    x, y = (np.asarray(part % 256, np.float32) for part in np.broadcast_arrays(x, y))
    return cv2.remap(
        ((tile - tile.mean()) / tile.std()).astype(np.float32), x, y, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
    )


def blend(under, over, share):
    return under + (np.asarray(over, np.float32) - under) * np.clip(share, 0, 1)[..., None]


@cache
def landscape(scene, width):
    light, directions = LIGHTS[scene], pixel_directions(width // 2, width)
    (yaw_deg, pitch_deg), tint = to_angles_deg(directions), np.float32(light.tint)
    x, _, z = np.moveaxis(directions / (np.abs(directions[..., 1:2]) + 0.08), -1, 0)  # on the ground, or on the clouds
    picture = blend(np.float32(light.zenith), light.horizon, np.exp(-np.abs(pitch_deg) / 22))
    from_sun_deg = np.degrees(np.arccos((directions @ to_directions(*light.sun)).clip(-1, 1)))
    picture = blend(picture, (255, 244, 214), np.maximum(0.6 * np.exp(-from_sun_deg / 9), (2.6 - from_sun_deg) * 3))
    picture = blend(
        picture, 250 * tint, (noise(x * 26, z * 26, 1, 1.9) - 0.5).clip(0, 1) * np.clip(pitch_deg / 25, 0, 0.7)
    )
    for ridge, (height_deg, colour) in enumerate([(7, (128, 150, 190)), (4, (88, 124, 146)), (1.5, (62, 112, 92))]):
        crest_deg = height_deg * (1 + 0.35 * noise(yaw_deg[:1] * 256 / 360, 0, 2 + ridge, 1.9))
        shade = 1 + 0.03 * noise(yaw_deg * 1024 / 360, pitch_deg * 4, 5 + ridge)[..., None]
        picture = blend(picture, colour * tint * shade, (crest_deg - pitch_deg) * width / 360)
    grass = (96, 150, 66) * tint * (1 + 0.09 * noise(x * 60, z * 60, 8, 1.1)[..., None])
    water = blend(np.float32((28, 104, 150)) * tint, light.horizon, np.exp(pitch_deg.clip(max=0) / 9) * 0.6)
    shore = x + 0.25 * z - 1.1 + 0.15 * noise(x * 8, z * 8, 9, 2.2)
    ground = blend(
        blend(grass, (226, 206, 156) * tint, (shore + 0.3) * 12),
        water + 6 * noise(x * 90, z * 25, 10, 1)[..., None],
        shore * 25,
    )
    return blend(picture, ground, -pitch_deg * width / 360).astype(np.float32)


@cache
def band(pitch_deg, size_deg, width):
    """The rows that a thing may lie in, and their directions."""
    top, bottom = (round((90 - pitch_deg + side * 0.75 * size_deg) * width / 360) for side in (-1, 1))
    return slice(top, bottom), pixel_directions(width // 2, width)[top:bottom].copy()


def paint(picture, name, scene, time_s):
    thing, width = THINGS[name], picture.shape[1]
    rows, directions = band(thing.pitch_deg, thing.size_deg, width)
    camera = rotation(yaw_deg=thing.yaw_deg + thing.drift_deg_s * time_s, pitch_deg=thing.pitch_deg)
    near = directions @ camera[:, 2] > np.cos(np.radians(0.75 * thing.size_deg))
    right, up, ahead = (directions[near] @ camera).T
    side_px = round(thing.size_deg * width / 360)
    x, y = ((part / ahead / np.tan(np.radians(thing.size_deg / 2)) + 1) * side_px / 2 for part in (right, -up))
    padded = np.pad(np.float32([x, y]), ((0, 0), (0, -len(x) % 1000))).reshape(2, -1, 1000)  # remap takes no long row
    colours = cv2.remap(sprite(name, side_px), *padded, cv2.INTER_LINEAR).reshape(-1, 4)[: len(x)]
    over = picture[rows][near] * (1 - colours[:, 3:] / 255) + colours[:, :3] * np.sqrt(LIGHTS[scene].tint)
    picture[rows][near] = over.clip(0, 255)


@cache
def backdrop(scene, width):
    picture = landscape(scene, width).copy()
    for name in (name for name, thing in THINGS.items() if not thing.drift_deg_s):
        paint(picture, name, scene, 0)
    return picture.clip(0, 255)


def render(scene="day", time_s=0, width=2048):
    """An equirectangular RGB frame."""
    picture = backdrop(scene, width).copy()
    for name in (name for name, thing in THINGS.items() if thing.drift_deg_s):
        paint(picture, name, scene, time_s)
    return picture.astype(np.uint8)


def ambisonic(samples, yaw_deg):
    """(4, samples): a sound from that yaw on the horizon, as AmbiX has it."""
    yaw = np.radians(yaw_deg)
    return np.outer([1, -np.sin(yaw), 0, np.cos(yaw)], samples).astype(np.float32)


def soundscape(seconds):
    """Surf from the water, and a bell at the lighthouse."""
    times_s = np.arange(seconds * SAMPLE_RATE) / SAMPLE_RATE
    hiss = np.convolve(np.random.default_rng(0).normal(size=len(times_s)), np.hanning(40) / 40, "same")
    surf = hiss * (0.2 + np.sin(np.pi * times_s / 4.5) ** 4)
    bell = np.exp(-1.5 * (times_s % 3)) * sum(np.sin(2 * np.pi * hertz * times_s) for hertz in (392, 784, 941)) / 20
    return ambisonic(surf, THINGS["sailboat"].yaw_deg) + ambisonic(bell, THINGS["lighthouse"].yaw_deg)


def write_clip(path, width=2048, fps=24, lively=True):
    """A `lively` one has sound, and a wind that moves the balloon and the boat."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, {"crf": "20", "preset": "veryfast", "g": str(fps)})
        stream.cctx.width, stream.cctx.height, stream.cctx.colorspace = width, width // 2, 1  # BT.709
        if lively:
            track = container.add_stream("aac", SAMPLE_RATE, layout="4.0")
            sound = av.AudioFrame.from_ndarray(soundscape(len(LIGHTS) * SCENE_S), format="fltp", layout="4.0")
            sound.sample_rate, sound.pts = SAMPLE_RATE, 0
            container.mux(track.encode(sound) + track.encode())
        for number in range(len(LIGHTS) * SCENE_S * fps):
            time_s = (number / fps % SCENE_S - SCENE_S / 2) * WIND if lively else number / fps
            frame = av.VideoFrame.from_ndarray(render(list(LIGHTS)[number // (SCENE_S * fps)], time_s, width), "rgb24")
            container.mux(
                stream.encode(frame.reformat(format="yuv420p", dst_colorspace="itu709", dst_color_range="MPEG"))
            )
        container.mux(stream.encode())


if __name__ == "__main__":
    write_clip(sys.argv[1])
