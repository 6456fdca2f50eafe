"""Pictures with boxes round their subjects, and the ever new panoramas that training makes of them."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from pano_batch.arrays import Array, Picture
from pano_batch.pictures import decode_picture, encode_jpeg, resize
from pano_batch.saliency.contents import KINDS
from pano_batch.saliency.labelled import pictures_by_name
from pano_batch.saliency.training.batches import random_rotation
from pano_batch.sphere.geometry import rotation, to_angles_deg, to_directions, wrap_deg
from pano_batch.sphere.sampling import rotate

WIDTH_PX, CELL_PX = 512, 8
ROWS, COLUMNS = WIDTH_PX // CELL_PX // 2, WIDTH_PX // CELL_PX
_SURE_SCORE = 0.85
_LEAST_SHOWN = 0.3  # of a box that a tile's edge cuts
_SMEARED_PITCH_DEG = 58
_ROWS_OF_TILES = (1, 2, 2, 2, 3, 3, 4)
_PANORAMA_TILE_SHARE = 0.15
_PANORAMA_SHARE = 0.33
# Round a box with its corners cut off, which are mostly background; from -1 to 1 each way.
_OUTLINE = np.array([(-1, -0.5), (-1, 0.5), (1, -0.5), (1, 0.5), (-0.5, -1), (0.5, -1), (-0.5, 1), (0.5, 1)])

# Its edges are shares of the picture, from the top left, and may pass the seam. Where a box isn't sure, there may
# or may not be subjects of its kind.
BOX = np.dtype([("edges", np.float32, 4), ("kind", np.int64), ("is_sure", np.bool_)])
_Boxes = dict[str, list[tuple[Sequence[float], int, bool]]]  # by picture


@dataclass(frozen=True)
class Lesson:
    picture: Picture
    boxes: Array  # of BOX
    taught: Array  # (h, w, channels), model-labelled: the teacher's log-density, then its features


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def _with_pictures(folder: Path, boxes: _Boxes) -> list[tuple[Picture, Array]]:
    paths = pictures_by_name(folder)
    return [(decode_picture(path.read_bytes()), np.array(boxes[name], BOX)) for name, path in paths.items()]


def read_boxed_flats(folder: Path) -> list[tuple[Picture, Array]]:
    boxes: _Boxes = defaultdict(list)
    for row in _rows(folder / "boxes.csv"):
        edges = [float(row[edge]) for edge in ("left", "top", "right", "bottom")]
        boxes[row["image"]].append((edges, KINDS.index(row["kind"]), row["crowd"] == "0"))
    for row in _rows(folder / "images.csv"):
        unlabelled = [number for number, kind in enumerate(KINDS) if row["labelled_kinds"] not in ("all", kind)]
        boxes[row["image"]] += [((0, 0, 1, 1), number, False) for number in unlabelled]
    return _with_pictures(folder / "images", boxes)


def read_boxed_panoramas(folder: Path) -> list[tuple[Picture, Array]]:
    boxes: _Boxes = defaultdict(list)
    for row in _rows(folder / "subjects.csv"):
        x, y = 0.5 + float(row["yaw_deg"]) / 360, 0.5 - float(row["pitch_deg"]) / 180
        across, down = float(row["width_deg"]) / 720, float(row["height_deg"]) / 360
        edges = (x - across, y - down, x + across, y + down)
        boxes[Path(row["file"]).stem].append((edges, KINDS.index(row["kind"]), float(row["score"]) >= _SURE_SCORE))
    return _with_pictures(folder, boxes)


def _recoloured(picture: Picture, random: np.random.Generator) -> Picture:
    saturation = random.uniform(0.4, 1.4)
    mix = (np.eye(3) * saturation + (1 - saturation) / 3) * random.uniform(0.85, 1.15, (3, 1))
    haze = random.uniform(0, 50) * (random.random() < 0.2)
    curve = haze + (np.arange(256) / 255) ** np.exp(random.uniform(-0.4, 0.6)) * random.uniform(140, 290)
    return cv2.LUT(cv2.transform(picture, mix), curve.clip(0, 255).astype(np.uint8))


def worn(picture: Picture, random: np.random.Generator) -> Picture:
    """Now and then blurred or compressed, as video is."""
    if random.random() < 0.2:
        picture = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.4, 0.9))
    if random.random() < 0.3:
        picture = decode_picture(encode_jpeg(picture, quality=int(random.integers(35, 85))))
    return picture


def _turned(lesson: Lesson, camera: Array) -> Lesson:
    edges, boxes = lesson.boxes["edges"][:, None], lesson.boxes.copy()
    points = (edges[..., :2] + edges[..., 2:] + _OUTLINE * (edges[..., 2:] - edges[..., :2])) / 2
    yaws_deg, pitches_deg = to_angles_deg(to_directions(points[..., 0] * 360 - 180, 90 - points[..., 1] * 180) @ camera)
    middles_deg = np.degrees(np.angle(np.exp(1j * np.radians(yaws_deg)).mean(axis=1, keepdims=True)))
    x, y = 0.5 + (middles_deg + wrap_deg(yaws_deg - middles_deg)) / 360, 0.5 - pitches_deg / 180
    boxes["edges"] = np.stack([x.min(axis=1), y.min(axis=1), x.max(axis=1), y.max(axis=1)], axis=1)
    boxes["is_sure"] &= np.abs(pitches_deg.mean(axis=1)) < _SMEARED_PITCH_DEG
    return Lesson(
        rotate(resize(lesson.picture, width=WIDTH_PX), camera), boxes, rotate(lesson.taught, camera, width=COLUMNS)
    )


def _rolled(lesson: Lesson, columns: int) -> Lesson:
    boxes = lesson.boxes.copy()
    boxes["edges"][:, ::2] += columns / COLUMNS
    picture, taught = resize(lesson.picture, width=WIDTH_PX), cv2.resize(lesson.taught, (COLUMNS, ROWS))
    return Lesson(np.roll(picture, columns * CELL_PX, axis=1), boxes, np.roll(taught, columns, axis=1))


def _varied(lesson: Lesson, random: np.random.Generator) -> Lesson:
    """In other colours, and perhaps mirrored."""
    picture, boxes = _recoloured(lesson.picture, random), lesson.boxes.copy()
    if random.random() < 0.5:
        return Lesson(picture, boxes, lesson.taught)
    boxes["edges"][:, ::2] = 1 - lesson.boxes["edges"][:, 2::-2]
    return Lesson(cv2.flip(picture, 1), boxes, cv2.flip(lesson.taught, 1))


def _tile(lesson: Lesson, random: np.random.Generator, *, columns: int, rows: int) -> Lesson:
    """A part of the picture, a little stretched."""
    size = np.array(lesson.picture.shape[1::-1])
    shape = np.array([columns / random.uniform(0.8, 1.35), rows])
    part = np.maximum((shape * (size / shape).min() * random.uniform(0.6, 1.25)).astype(int).clip(max=size), 1)
    corner = random.integers(size - part + 1)
    picture = lesson.picture[corner[1] : corner[1] + part[1], corner[0] : corner[0] + part[0]]
    whole = (lesson.boxes["edges"] * np.tile(size, 2) - np.tile(corner, 2)) / np.tile(part, 2)
    boxes = lesson.boxes.copy()
    boxes["edges"] = edges = whole.clip(0, 1)
    areas, whole_areas = ((one[:, 2:] - one[:, :2]).prod(axis=1) for one in (edges, whole))
    boxes["is_sure"] &= areas > _LEAST_SHOWN * whole_areas
    middles = np.stack(np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows), axis=-1)
    x, y = np.moveaxis((corner + middles * part) / size * lesson.taught.shape[1::-1] - 0.5, -1, 0).astype(np.float32)
    taught = cv2.remap(lesson.taught, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    picture = resize(picture, width=columns * CELL_PX, height=rows * CELL_PX)
    return _varied(Lesson(picture, boxes[areas > 0], taught), random)


def _cuts(length: int, count: int, random: np.random.Generator) -> list[int]:
    shares = np.cumsum([0, *random.uniform(0.7, 1.3, count)])
    return [round(length * share) for share in shares / shares[-1]]


def _mosaic(panoramas: Sequence[Lesson], flats: Sequence[Lesson], random: np.random.Generator) -> Lesson:
    """Pictures side by side, so that their subjects have the sizes that they have in panoramas."""
    strips, boxes = [], []
    for top, bottom in pairwise(_cuts(ROWS, int(random.choice(_ROWS_OF_TILES)), random)):
        tiles = []
        for left, right in pairwise(_cuts(COLUMNS, max(round(COLUMNS / (bottom - top) / 1.2), 2), random)):
            lessons = panoramas if random.random() < _PANORAMA_TILE_SHARE else flats
            tile = _tile(lessons[int(random.integers(len(lessons)))], random, columns=right - left, rows=bottom - top)
            edges_cells = tile.boxes["edges"] * ((right - left, bottom - top) * 2) + (left, top) * 2
            tile.boxes["edges"] = edges_cells / ((COLUMNS, ROWS) * 2)
            tiles.append(tile)
        strips.append((np.hstack([tile.picture for tile in tiles]), np.hstack([tile.taught for tile in tiles])))
        boxes += [tile.boxes for tile in tiles]
    picture, taught = map(np.vstack, zip(*strips, strict=True))
    return Lesson(picture, np.concatenate(boxes), taught)


def make_lesson(panoramas: Sequence[Lesson], flats: Sequence[Lesson], random: np.random.Generator) -> Lesson:
    """A panorama or a mosaic. Tilting either on the sphere bends its subjects, as nearness does."""
    if random.random() < _PANORAMA_SHARE:
        lesson = _varied(panoramas[int(random.integers(len(panoramas)))], random)
        tilt_deg = int(random.choice([4, 8, 20]))
    else:
        lesson, tilt_deg = _mosaic(panoramas, flats, random), 8
    if random.random() < 0.6:
        return _rolled(lesson, int(random.integers(COLUMNS)))
    tilt = rotation(pitch_deg=random.normal(0, tilt_deg), roll_deg=random.normal(0, tilt_deg))
    return _turned(lesson, tilt @ random_rotation(random, "yaw"))
