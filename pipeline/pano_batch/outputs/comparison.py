"""What people take away from `evaluate`: means with intervals, each picture's scores, sheets and scanpaths."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pano_batch.arrays import Map, Picture
from pano_batch.comparison import ByPicture, Case, Comparison
from pano_batch.outputs.names import safe_words
from pano_batch.outputs.owned import OwnedFolder
from pano_batch.outputs.report.outlines import outline_of
from pano_batch.outputs.sheets import contact_sheet
from pano_batch.outputs.tables import Table
from pano_batch.pictures import encode_jpeg, resize
from pano_batch.saliency.tracks import tracks_csv
from pano_batch.scores import Scores, intervals, means
from pano_batch.sphere.views import View

_TILE_PX, _PANORAMAS_A_SHEET, _MOST_COLUMNS = 480, 8, 7
_HEAT_OPACITY = 0.65  # at a map's peak
_OUTLINE = (255, 255, 255)


def _each(comparison: Comparison, digest: Callable[[ByPicture[Scores]], Any]) -> dict[str, Any]:
    results = comparison.results.items()
    return {
        "maps": {name: digest(result.map_scores) for name, result in results if result.map_scores},
        "regions": {
            name: {way: digest(scores) for way, scores in result.region_scores.items()}
            for name, result in results
            if result.region_scores
        },
    }


def figures_of(comparison: Comparison) -> dict[str, Any]:
    """`intervals` and `pictures` each repeat the shape of `maps` and `regions`."""
    return {
        "panoramas": len(comparison.cases),
        **_each(comparison, lambda scores: means(scores.values())),
        "equator_bias": {name: one.equator_bias for name, one in comparison.results.items() if one.equator_bias},
        "intervals": _each(comparison, lambda scores: intervals(scores.values())),
        "pictures": _each(comparison, dict),
    }


def _tile(picture: Picture, density: Map | None, views: Sequence[View]) -> Picture:
    tile = resize(picture, width=_TILE_PX).copy()
    if density is not None:
        tile[:] = tile.mean(axis=2, keepdims=True)  # else a red carpet would look like attention
        heat = resize(density / max(float(density.max()), 1e-30), width=_TILE_PX)
        colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
        tile = (tile + _HEAT_OPACITY * np.sqrt(heat)[..., None] * (colours.astype(float) - tile)).astype(np.uint8)
    for outline in map(outline_of, views):
        for turn_deg in (-360, 0, 360):  # an outline may run past either edge
            points = (outline + np.array([turn_deg, 0])) * (_TILE_PX / 360)
            cv2.polylines(tile, [points.round().astype(np.int32)], False, _OUTLINE, 1, cv2.LINE_AA)
    return tile


def _tiles(comparison: Comparison, name: str, case: Case) -> Iterator[tuple[Picture, str]]:
    """What people did, and then each model with each way of choosing its regions."""
    yield _tile(case.picture, case.attention, case.wanted), f"{name}: people"
    for model, result in comparison.results.items():
        scored = f", CC {result.map_scores[name]['CC']:.2f}" if result.map_scores else ""
        for way, views in (result.regions or {"": {}}).items():
            caption = f"{model[-30:]}{scored}  {way}"
            yield _tile(case.picture, result.predictions.maps.get(name), views.get(name, [])), caption


def _block(comparison: Comparison, name: str, case: Case) -> Picture:
    """One panorama's tiles, in as few rows as fit."""
    tiles, captions = zip(*_tiles(comparison, name, case), strict=True)
    columns = math.ceil(len(tiles) / math.ceil(len(tiles) / _MOST_COLUMNS))
    return contact_sheet(tiles, captions, columns=columns, cell_px=(_TILE_PX, _TILE_PX // 2))


def _write_scores(comparison: Comparison, output: OwnedFolder) -> None:
    table = Table(output, "scores.csv", ["model", "regions", "image", "metric", "value"])
    for model, result in comparison.results.items():
        for way, by_picture in {"": result.map_scores, **result.region_scores}.items():
            for name, scores in by_picture.items():
                for metric, value in scores.items():
                    table.add([model, way, name, metric, value])
    table.close()


def write_comparison(comparison: Comparison, output: OwnedFolder) -> None:
    _write_scores(comparison, output)
    for number, cases in enumerate(batched(comparison.cases.items(), _PANORAMAS_A_SHEET, strict=False), start=1):
        sheet = np.vstack([_block(comparison, name, case) for name, case in cases])
        output.write(f"sheet-{number:03d}.jpg", encode_jpeg(sheet))
    for number, (model, result) in enumerate(comparison.results.items(), start=1):
        for name, paths in result.predictions.scanpaths.items():
            output.write(f"scanpaths-{number}-{safe_words(Path(model).stem)}/{name}.csv", tracks_csv(paths))
    output.finish()
