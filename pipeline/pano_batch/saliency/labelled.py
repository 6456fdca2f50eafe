"""A folder of panoramas with human attention: `images/NAME.jpg` and `maps/NAME.png`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pano_batch.arrays import Array, Map, Picture
from pano_batch.errors import UsageError
from pano_batch.pictures import PHOTO_SUFFIXES, PREVIEW_WIDTH_PX, decode_map, decode_picture, resize

_SMALLEST_MAP_WIDTH_PX = 32
_SHAPE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Example:
    image_path: Path
    picture: Picture  # at the preview's size, which no model exceeds
    density: Map  # peak at 1


def pictures_by_name(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in PHOTO_SUFFIXES and found.setdefault(path.stem, path) != path:
            raise UsageError(f"{found[path.stem]} and {path} have the same name: keep one")
    return found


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


def _read_example(image_path: Path, map_path: Path, map_width_px: int) -> Example:
    picture, density = _decoded(image_path, decode_picture), _decoded(map_path, decode_map)
    (height, width), (image_height, image_width) = density.shape, picture.shape[:2]
    fits = any(abs(width / height / shape - 1) < _SHAPE_TOLERANCE for shape in (2, image_width / image_height))
    if not fits or width < _SMALLEST_MAP_WIDTH_PX:
        raise UsageError(
            f"{map_path} is {width}×{height}, the wrong size for its {image_width}×{image_height} image: a map is "
            f"2:1 or has its image's shape, and is at least {_SMALLEST_MAP_WIDTH_PX} pixels wide"
        )
    if density.max() == density.min():
        raise UsageError(f"{map_path} is blank")
    density = resize(density, width=map_width_px)
    return Example(image_path, resize(picture, width=PREVIEW_WIDTH_PX), density / density.max())
