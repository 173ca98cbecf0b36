"""Choosing, in the gap between two training values, the threshold that people read."""

import sys

import numpy as np

from rulegen.routes import Array
from rulegen.tree.columns import Kind

# The round amounts of time, coarsest first. In microseconds: a day, an hour, a minute,
# a second and a millisecond.
TIME_STEPS = {"date": (1.0,), "timestamp": (86_400e6, 3_600e6, 60e6, 1e6, 1e3, 1.0)}
# The powers of ten that a float64 holds exactly.
POWERS = np.array([float(10**n) for n in range(23)])


@np.errstate(all="ignore")
def readable_thresholds(low: Array, high: Array, kind: Kind, is_whole: Array) -> Array:
    """Finite t with low <= t < high, as round as the middle half of each gap allows."""
    middle, reach = low / 2 + high / 2, high / 4 - low / 4
    thresholds = low.copy()
    is_open = np.isfinite(middle)

    def offer(candidates: Array, at: Array) -> None:
        fits = (low[at] <= candidates) & (candidates < high[at])
        fits &= np.abs(candidates - middle[at]) <= reach[at]
        thresholds[at[fits]], is_open[at[fits]] = candidates[fits] + 0.0, False

    if kind != "number":
        for step in TIME_STEPS[kind]:
            at = is_open.nonzero()[0]
            offer(np.rint(middle[at] / step) * step, at)
    else:
        at = (is_open & (np.abs(middle) <= reach)).nonzero()[0]
        offer(np.zeros(len(at)), at)
        # At most one multiple of the first power of ten fits, and any rounder number
        # that fits is that one.
        places = -np.floor(np.log10(reach)) - 2
        is_open &= reach > 0
        most_places = np.where(is_whole, 0, np.inf)
        for _ in range(4):
            at = (is_open & (places > -308) & (places <= most_places)).nonzero()[0]
            if len(at):
                offer(_rounded(middle[at], places[at].astype(int)), at)
            places += 1
    at = (low == -np.inf).nonzero()[0]
    below = np.minimum(2 * high[at], high[at] - 1).clip(-sys.float_info.max)
    thresholds[at] = np.where(high[at] > 0, 0.0, below)
    return thresholds


def _rounded(numbers: Array, places: Array) -> Array:
    """The float64 nearest to each decimal. One operation on exact operands gives it."""
    up, down = POWERS.take(places, mode="clip"), POWERS.take(-places, mode="clip")
    digits = np.rint(numbers * up / down)
    rounded: Array = digits * down / up
    is_inexact = (np.abs(places) >= len(POWERS)) | (np.abs(digits) >= 1e15)
    for i in is_inexact.nonzero()[0]:
        rounded[i] = round(float(numbers[i]), int(places[i]))
    return rounded
