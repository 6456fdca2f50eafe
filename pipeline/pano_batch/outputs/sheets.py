"""Pictures side by side."""

from collections.abc import Sequence

import cv2
import numpy as np

from pano_batch.arrays import Picture
from pano_batch.pictures import resize

_BACKGROUND, _INK = 20, (225, 225, 225)
_GAP_PX, _CAPTION_PX = 4, 18


def clock(time_s: float) -> str:
    minutes, seconds = divmod(int(time_s), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}" if minutes >= 60 else f"{minutes}:{seconds:02d}"


def _fitted(picture: Picture, width: int, height: int) -> Picture:
    scale = min(width / picture.shape[1], height / picture.shape[0])
    return resize(
        picture, width=max(round(picture.shape[1] * scale), 1), height=max(round(picture.shape[0] * scale), 1)
    )


def strip(pictures: Sequence[Picture], *, height_px: int) -> Picture:
    gap = np.full((height_px, _GAP_PX, 3), _BACKGROUND, np.uint8)
    tiles = [
        resize(one, width=max(round(one.shape[1] * height_px / one.shape[0]), 1), height=height_px) for one in pictures
    ]
    return np.hstack([part for tile in tiles for part in (tile, gap)][:-1])


def contact_sheet(
    pictures: Sequence[Picture], captions: Sequence[str], *, columns: int = 4, cell_px: tuple[int, int] = (360, 360)
) -> Picture:
    columns = min(columns, len(pictures))
    width, height = cell_px[0] + _GAP_PX, cell_px[1] + _CAPTION_PX + _GAP_PX
    sheet = np.full(
        (-(-len(pictures) // columns) * height + _GAP_PX, columns * width + _GAP_PX, 3), _BACKGROUND, np.uint8
    )
    for number, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        tile = _fitted(picture, *cell_px)
        left = _GAP_PX + number % columns * width + (cell_px[0] - tile.shape[1]) // 2
        top = _GAP_PX + number // columns * height + (cell_px[1] - tile.shape[0]) // 2
        sheet[top : top + tile.shape[0], left : left + tile.shape[1]] = tile
        cv2.putText(
            sheet, caption, (left, top + tile.shape[0] + 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _INK, 1, cv2.LINE_AA
        )
    return sheet
