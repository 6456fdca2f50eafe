"""What every projection can tell: where in a frame a direction lies."""

from typing import NamedTuple, Protocol

from pano_batch.arrays import Array

OUTSIDE = -100.0  # as a coordinate: the frame doesn't show that direction


class Spots(NamedTuple):
    """Array coordinates in an eye."""

    x: Array
    y: Array


class Blend(NamedTuple):
    """Along a seam, each direction is shown twice."""

    spots: Spots
    others: Spots
    share: Array  # of the others, up to a half; 0 away from the seam


class Projector(Protocol):
    """Each is a frozen dataclass, since layouts are compared and remembered."""

    @property
    def laps(self) -> tuple[float, float]:
        """How many of an eye's widths, and of its heights, would go round the sphere."""

    def locate(self, directions: Array, size: tuple[int, int]) -> Spots | Blend:
        """In an eye of that width and height."""

    def even_out(self, eye: Array, black: int) -> Array:
        """As if all of it had one exposure."""
        return eye
