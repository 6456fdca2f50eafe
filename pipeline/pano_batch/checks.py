"""Checks of an option's value, whose errors name the option."""

import math
from numbers import Integral, Real
from typing import get_args

from pano_batch.errors import UsageError


def check_range(option: str, value: float, low: float, high: float = math.inf) -> None:
    if not isinstance(value, Real):
        raise UsageError(f"{option} must be a number, not {value!r}")
    if not (low <= value <= high and math.isfinite(value)):
        wanted = f"at least {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise UsageError(f"{option} must be {wanted}, not {value:g}")


def check_count(option: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, Integral):
        raise UsageError(f"{option} must be a whole number, not {value!r}")
    check_range(option, value, low, high)


def check_choice(option: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise UsageError(f"{option} must be one of {', '.join(get_args(choices))}, not {value!r}")
