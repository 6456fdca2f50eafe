"""A folder of panoramas with human attention: `images/NAME.jpg` and `maps/NAME.png`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from pano_batch.arrays import Array, Map, Picture
from pano_batch.delimited import Row, read_table
from pano_batch.errors import UsageError
from pano_batch.pictures import PHOTO_SUFFIXES, PREVIEW_WIDTH_PX, decode_map, decode_picture, resize
from pano_batch.saliency.tracks import SCANPATH_STEP_S, Stretch, read_trials
from pano_batch.sphere.views import View

_SMALLEST_MAP_WIDTH_PX = 32
_SHAPE_TOLERANCE = 0.02
_MOST_COLOUR = 0.02  # the mean difference between a grey map's channels, as a share of its peak
_ANGLES = ("yaw_deg", "pitch_deg", "hfov_deg", "vfov_deg")


@dataclass(frozen=True)
class Example:
    image_path: Path
    picture: Picture  # at the preview's size, which no model exceeds
    density: Map  # peak at 1
    stretches: Sequence[Stretch] = ()  # of all its viewers' head tracks

    @property
    def name(self) -> str:
        return self.image_path.stem


def pictures_by_name(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in PHOTO_SUFFIXES and found.setdefault(path.stem, path) != path:
            raise UsageError(f"{found[path.stem]} and {path} have the same name: keep one")
    return found


def csv_files_by_name(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("[!.]*.[cC][sS][vV]"))}


def read_examples(folder: Path, *, map_width_px: int) -> list[Example]:
    images, maps = pictures_by_name(folder / "images"), pictures_by_name(folder / "maps")
    if not images:
        raise UsageError(f"{folder / 'images'} holds no pictures: expected images/NAME.jpg and maps/NAME.png")
    if unlabelled := [path for name, path in images.items() if name not in maps]:
        raise UsageError(f"{unlabelled[0]} has no map: expected {folder / 'maps' / unlabelled[0].stem}.png")
    return [_read_example(path, maps[name], map_width_px) for name, path in images.items()]


def _decoded(path: Path, decode: Callable[[bytes], Array]) -> Array:
    try:
        return decode(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None


def read_preview(path: Path) -> Picture:
    return resize(_decoded(path, decode_picture), width=PREVIEW_WIDTH_PX)


def _decode_grey(data: bytes) -> Map:
    """The brightness of a heat map's colours is not its value, so it can't be taken for grey."""
    density = decode_map(data)
    channels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if channels is not None and np.ptp(np.atleast_3d(channels), axis=2).mean() > _MOST_COLOUR * abs(channels).max():
        raise ValueError("it is in colour; a map is grey")
    if not np.isfinite(density).all():
        raise ValueError("not all its values are numbers")
    return density


def read_map(path: Path, image_path: Path, *, width_px: int) -> Map:
    """With its peak at 1, unless it is black. One with negative values is raised to start at 0."""
    density = _decoded(path, _decode_grey)
    height, width = density.shape
    if abs(width / height / 2 - 1) > _SHAPE_TOLERANCE or width < _SMALLEST_MAP_WIDTH_PX:
        image_height, image_width = _decoded(image_path, decode_picture).shape[:2]
        if abs(width / height * image_height / image_width - 1) > _SHAPE_TOLERANCE or width < _SMALLEST_MAP_WIDTH_PX:
            raise UsageError(
                f"{path} is {width}×{height}, the wrong size for its {image_width}×{image_height} image: a map is "
                f"2:1 or has its image's shape, and is at least {_SMALLEST_MAP_WIDTH_PX} pixels wide"
            )
    density = resize(density - min(density.min(), 0), width=width_px)
    return np.asarray(density / max(density.max(), np.float32(1e-30)))


def _read_example(image_path: Path, map_path: Path, map_width_px: int) -> Example:
    density = read_map(map_path, image_path, width_px=map_width_px)
    if np.ptp(density) < 1e-6:
        raise UsageError(f"{map_path} is blank")
    return Example(image_path, read_preview(image_path), density)


def with_tracks(examples: Sequence[Example], folder: Path) -> list[Example]:
    """From `head_tracks/NAME.csv`, for those that have one."""
    paths = csv_files_by_name(folder / "head_tracks")

    def stretches(path: Path) -> list[Stretch]:
        found = [one for trial in read_trials(path) for one in trial if np.ptp(one.times_s) > SCANPATH_STEP_S]
        if not found:
            raise UsageError(f"{path}: no viewer is followed for over {SCANPATH_STEP_S:g} s; is time_s in seconds?")
        return found

    return [replace(one, stretches=stretches(paths[one.name])) if one.name in paths else one for one in examples]


def image_named(row: Row, names: Collection[str]) -> str:
    """A row may give its `image` with a folder and a suffix."""
    name = row.cells.get("image", "")
    if name not in names and (name := Path(name).stem) not in names:
        raise row.error(f"there is no image named {name!r}")
    return name


def read_views(path: Path, names: Collection[str]) -> dict[str, list[View]]:
    """By the name of their image."""
    views = defaultdict(list)
    for row in read_table(path, ("image", *_ANGLES)):
        name, angles = image_named(row, names), {angle: row.number(angle) for angle in _ANGLES}
        try:
            views[name].append(View(**angles))
        except ValueError as error:
            raise row.error(str(error)) from None
    if all(max(view.hfov_deg, view.vfov_deg) < np.pi for own in views.values() for view in own):
        raise UsageError(f"{path}: no view is wider than 3.14, so the angles seem to be radians; give degrees")
    return views
