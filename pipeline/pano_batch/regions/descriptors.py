"""What Selective Search knows of a segment: its size, its bounds, and histograms of its colour and texture."""

import cv2
import numpy as np
from numpy import uint64

from pano_batch.arrays import Array
from pano_batch.regions.compiled import kernel

_CHANNELS, _DIRECTIONS = 3, 4
_COLOUR_BINS = 25
_SLOPE_BINS = 10  # for each sign
COLOUR_SIZE = 80  # three channels, padded to a length that vectorises
HISTOGRAM_SIZE = COLOUR_SIZE + _CHANNELS * _DIRECTIONS * 2 * _SLOPE_BINS
_CODES = _CHANNELS * (1 + _DIRECTIONS)
_ROW_STEP = 2  # histograms count every other pixel of every other row


def pixel_codes(planes: Array) -> Array:
    """The histogram bins that each counted pixel falls in, (15, rows, width) uint8. All scales share them."""
    counted = planes[:, ::_ROW_STEP]
    _, rows, width = counted.shape
    # A spare row keeps the planes from all falling in one set of the processor's cache.
    codes = np.empty((_CODES, rows | 1, width), np.uint8)
    colour_bins = (np.arange(256) * _COLOUR_BINS // 256).astype(np.uint8)
    for channel, plane in enumerate(planes):
        codes[channel, :rows] = cv2.LUT(counted[channel], colour_bins)
        wrapped = cv2.copyMakeBorder(plane, 0, 0, 1, 1, cv2.BORDER_WRAP)
        across, down = (cv2.Scharr(wrapped, cv2.CV_16S, *order)[::_ROW_STEP, 1:-1] for order in ((1, 0), (0, 1)))
        for direction, slopes in enumerate((across, down, across + down, across - down)):
            _bin_slopes(
                np.ascontiguousarray(slopes).ravel(), codes[_CHANNELS + channel * _DIRECTIONS + direction].ravel()
            )
    return codes


@kernel
def _bin_slopes(slopes: Array, bins: Array) -> None:
    """Falling slopes get bins 0 to 9 and rising ones 10 to 19, each sign scaled by its steepest."""
    lowest, highest = np.int16(-1), np.int16(1)
    for position in range(len(slopes)):
        lowest, highest = min(lowest, slopes[position]), max(highest, slopes[position])
    falling, rising = np.float32((_SLOPE_BINS - 0.01) / -lowest), np.float32((_SLOPE_BINS - 0.01) / highest)
    for position in range(len(slopes)):
        slope = np.float32(slopes[position])
        bins[position] = np.int32(slope * (rising if slope > 0 else falling)) + _SLOPE_BINS - (slope < 0)


@kernel
def histograms(labels: Array, count: int, codes: Array) -> Array:
    """(count, HISTOGRAM_SIZE) float32. The colour part sums to 1, and so does the texture part."""
    counts = np.zeros((count, HISTOGRAM_SIZE), np.uint32)
    for row in range((len(labels) + _ROW_STEP - 1) // _ROW_STEP):
        row_labels = labels[row * _ROW_STEP]
        for column in range(uint64(row & 1), uint64(codes.shape[2]), uint64(2)):
            label = uint64(row_labels[column])
            for channel in range(_CHANNELS):
                counts[label, uint64(channel * _COLOUR_BINS) + codes[channel, row, column]] += 1
            for slope in range(_CHANNELS * _DIRECTIONS):
                counts[
                    label, uint64(COLOUR_SIZE + slope * 2 * _SLOPE_BINS) + codes[_CHANNELS + slope, row, column]
                ] += 1

    shares = counts.view(np.float32)
    for region in range(count):
        pixels = 1e-9
        for position in range(_COLOUR_BINS):
            pixels += counts[region, position]
        # Rises and falls are separate histograms, and a pixel that rises counts as flat among the falls.
        for flat in range(COLOUR_SIZE + _SLOPE_BINS, HISTOGRAM_SIZE, 2 * _SLOPE_BINS):
            falls, rises = 0, 0
            for step in range(_SLOPE_BINS):
                falls, rises = falls + counts[region, flat - 1 - step], rises + counts[region, flat + step]
            counts[region, flat] += falls
            counts[region, flat - 1] += rises
        colour, texture = np.float32(1 / (_CHANNELS * pixels)), np.float32(1 / (2 * _CHANNELS * _DIRECTIONS * pixels))
        for position in range(HISTOGRAM_SIZE):
            shares[region, position] = np.float32(counts[region, position]) * (
                colour if position < COLOUR_SIZE else texture
            )
    return shares


@kernel
def extents(labels: Array, count: int) -> tuple[Array, Array]:
    """Sizes, and (count, 6) bounds that join by their minimum.

    The bounds are left and −right; the same in a picture turned by 180°, where a segment on the seam is in one
    piece; then top and −bottom. Right and bottom are exclusive.
    """
    height, width = labels.shape
    half = width // 2
    sizes, bounds = np.zeros(count, np.int32), np.full((count, 6), width + height, np.int32)
    for row in range(height):
        for side in range(2):
            start, stop, turn = (half, width, -half) if side else (0, half, width - half)
            while start < stop:
                label, end = uint64(labels[row, start]), start + 1
                while end < stop and labels[row, uint64(end)] == label:
                    end += 1
                sizes[label] += end - start
                for position, value in enumerate((start, -end, start + turn, -end - turn, row, -row - 1)):
                    bounds[label, position] = min(bounds[label, position], value)
                start = end
    return sizes, bounds
