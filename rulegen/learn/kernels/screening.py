"""A quick bound that spares most columns of a small node their search.

For variance, or Gini with two classes, a set of slots of weight w whose targets sum to d
about the node's mean explains d^2 / w. One pass over the entries, with no tallies and
no regard for the limits on a split, shows whether any split could gain enough.
"""

import numpy as np

from rulegen.jit import inlined
from rulegen.learn.kernels.buckets import Targets
from rulegen.learn.kernels.layout import SLOT_MASK, SUMS, WEIGHT, key_of, label_of
from rulegen.routes import Array

# With more entries than this, searching by blocks is as quick as the bound.
MAX_SCREENED = 1_000
NO_KEY = 2**32


@inlined
def _weight_and_residual(
    entry: np.uint64, targets: Targets, mean: float
) -> tuple[float, float]:
    slot = entry & SLOT_MASK
    w = targets.weights[slot] if len(targets.weights) else 1.0
    y = targets.y[slot] - targets.centre if len(targets.y) else label_of(entry)
    return w, w * (y - mean)


@inlined
def could_gain(
    run: Array,
    implicit: int,
    is_ordered: bool,
    targets: Targets,
    total: Array,
    gain: float,
) -> bool:
    """False only if no split of the `run`, which has no missing values, gains this much.

    `implicit` is the key of the node's other slots; with none it is NO_KEY.
    """
    whole, is_gini = total[WEIGHT], len(targets.y) == 0
    mean = total[SUMS + is_gini] / whole
    bar = gain * (1 - 1e-6) / (1 + is_gini)
    weight = amount = 0.0
    if not is_ordered:  # no subset gains more than a branch for each value
        explained = rest = 0.0
        for i in range(len(run)):
            w, r = _weight_and_residual(run[i], targets, mean)
            weight, amount = weight + w, amount + r
            if i + 1 == len(run) or key_of(run[np.uint64(i + 1)]) != key_of(run[i]):
                explained += amount * amount / weight
                whole, rest, weight, amount = whole - weight, rest + amount, 0.0, 0.0
        if implicit < NO_KEY:
            explained += rest * rest / whole if whole > 1e-6 * total[WEIGHT] else bar
        return explained >= bar
    # Cuts below the implicit value are reached from the left, the others from the right.
    bar /= whole
    for from_right in range(2):
        weight = amount = 0.0
        for step in range(len(run)):
            i = len(run) - 1 - step if from_right else step
            key = key_of(run[np.uint64(i)])
            if (key > implicit) != from_right:
                break
            w, r = _weight_and_residual(run[np.uint64(i)], targets, mean)
            weight, amount = weight + w, amount + r
            if amount * amount >= bar * weight * (whole * (1 - 1e-12) - weight):
                if step + 1 == len(run):
                    return implicit < NO_KEY
                if key != key_of(run[np.uint64(i + 1 - 2 * from_right)]):
                    return True
    return False
