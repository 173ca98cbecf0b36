"""Choosing, in the gap between two training values, the threshold that people read."""

import math
import sys

from rulegen.tree.columns import Kind

# In microseconds: a day, an hour, a minute, a second and a millisecond.
CLOCK_STEPS = (86_400e6, 3_600e6, 60e6, 1e6, 1e3)


def readable_threshold(low: float, high: float, kind: Kind, is_whole: bool) -> float:
    """A finite t with low <= t < high, as round as the middle half of the gap allows."""
    if math.isinf(low) or math.isinf(high):
        return _beside_infinity(low, high)
    middle, reach = low / 2 + high / 2, high / 4 - low / 4

    def fits(candidate: float) -> bool:
        return low <= candidate < high and abs(candidate - middle) <= reach

    if kind != "number":
        for step in (*CLOCK_STEPS, 1.0) if kind == "timestamp" else (1.0,):
            if fits(candidate := round(middle / step) * step):
                return candidate
        return low
    if fits(0.0):
        return 0.0
    if reach > 0 and middle:
        # At most one multiple of the first power of ten fits, and any rounder number
        # that fits is that one.
        coarsest = -math.floor(math.log10(reach)) - 2
        for places in range(
            coarsest, min(coarsest + 4, 1) if is_whole else coarsest + 4
        ):
            if places > -308 and fits(candidate := round(middle, places)):
                return candidate
    return low


def _beside_infinity(low: float, high: float) -> float:
    if math.isfinite(low):
        return low
    if high > 0:
        return 0.0
    return max(min(2 * high, high - 1), -sys.float_info.max)
