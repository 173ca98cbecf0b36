"""Sorted entries to buckets: tallies of neighbouring values, between which to cut."""

from typing import NamedTuple

import numpy as np

from rulegen.jit import inlined, routine
from rulegen.learn.kernels.criteria import is_allowed, two_way_gain
from rulegen.learn.kernels.layout import (
    COUNT,
    CUT,
    GAIN,
    LEFT_WEIGHT,
    N_TRIED,
    SCORE,
    SLOT_MASK,
    SUMS,
    WEIGHT,
    Policy,
    first_above,
    key_of,
    label_of,
)
from rulegen.routes import Array

# The fields of a row of `extents`: a bucket's highest key, and its span of entries.
# The span is empty if the bucket holds one value.
KEY, START, STOP = range(3)


class Targets(NamedTuple):
    """What the slots of one node hold, as in `Level`."""

    labels: Array
    y: Array
    weights: Array
    centre: float


@routine
def fill_buckets(
    entries: Array,
    start: int,
    stop: int,
    size: int,
    targets: Targets,
    buckets: Array,
    extents: Array,
    n: int,
) -> int:
    """Add buckets from row `n`, each of `size` entries and all that tie with the last.

    Returns the new number of buckets.
    """
    labels, y, weights, centre = targets
    width, is_weighted = buckets.shape[1], len(weights) > 0
    while start < stop:
        end = min(start + size, stop)
        key = key_of(entries[end - 1])
        if end < stop and key_of(entries[np.uint64(end)]) == key:
            end = first_above(entries, end + 1, stop, key)
        run = entries[start:end]
        weight = 0.0
        if len(y):
            linear = square = 0.0
            for i in range(len(run)):
                slot = run[i] & SLOT_MASK
                w, r = weights[slot] if is_weighted else 1.0, y[slot] - centre
                weight += w
                linear += w * r
                square += w * r * r
            buckets[n, SUMS], buckets[n, SUMS + 1] = linear, square
        elif width == SUMS + 2 and not is_weighted:
            ones = 0
            for i in range(len(run)):
                ones += label_of(run[i])
            weight = float(len(run))
            buckets[n, SUMS], buckets[n, SUMS + 1] = weight - ones, ones
        elif width == SUMS + 2:
            first = second = 0.0
            for i in range(len(run)):
                slot = run[i] & SLOT_MASK
                w = weights[slot] * label_of(run[i])
                first, second = first + (weights[slot] - w), second + w
            weight = first + second
            buckets[n, SUMS], buckets[n, SUMS + 1] = first, second
        else:
            for k in range(SUMS, width):
                buckets[n, k] = 0.0
            for i in range(len(run)):
                slot = run[i] & SLOT_MASK
                w = weights[slot] if is_weighted else 1.0
                weight += w
                buckets[n, SUMS + labels[slot]] += w
        buckets[n, COUNT], buckets[n, WEIGHT] = len(run), weight
        extents[n, KEY], extents[n, START] = key, start
        extents[n, STOP] = start if key_of(run[0]) == key else end
        start = end
        n += 1
    return n


@inlined
def add(tally: Array, other: Array, sign: float) -> None:
    for k in range(len(tally)):
        tally[k] += sign * other[k]


@inlined
def copy(tally: Array, other: Array, factor: float) -> None:
    for k in range(len(tally)):
        tally[k] = factor * other[k]


@inlined
def consider(
    left: Array,
    total: Array,
    cut: int,
    least: float,
    tolerance: float,
    policy: Policy,
    best: Array,
) -> bool:
    """Put this two-way split in `best` if it wins. A tie goes to the lower `cut`."""
    if not is_allowed(left, total, least, policy):
        return False
    best[N_TRIED] += 1
    gain = two_way_gain(left, total, policy)
    score = np.rint(max(0.0, gain) / tolerance)
    if score < best[SCORE] or (score == best[SCORE] and cut >= best[CUT]):
        return False
    best[SCORE], best[GAIN], best[CUT] = score, gain, cut
    best[LEFT_WEIGHT] = left[WEIGHT]
    return True
