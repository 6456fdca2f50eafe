"""Names for the kinds of array that pass between stages."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's and NumPy's stubs lose the element type at most calls, so these names document it and don't enforce it.
type Array = NDArray[Any]
type Picture = NDArray[Any]  # (height, width, 3) uint8, RGB
type Map = NDArray[Any]  # (height, width) float32, equirectangular, density per solid angle
