"""The best split of a category column in one node, from a bucket for each value."""

import numpy as np

from rulegen.jit import routine
from rulegen.learn.kernels.buckets import add, consider, copy
from rulegen.learn.kernels.criteria import gain_term, is_large_enough, n_sums
from rulegen.learn.kernels.layout import (
    COUNT,
    GAIN,
    SCORE,
    SINGLE,
    SUMS,
    WEIGHT,
    Policy,
    sort_words,
    sortable_bits,
)
from rulegen.routes import Array

# With this many values or fewer, every subset is tried where ordering is not exact.
MAX_EXHAUSTIVE = 10
# With more values and more than two classes: orderings by one class each, then by the
# difference between the two branches of the best split so far.
N_STARTS, N_REFINEMENTS = 4, 4


@routine
def weigh_multiway(
    buckets: Array, n: int, total: Array, policy: Policy, best: Array
) -> None:
    """One branch for each value. As in C4.5, two branches must meet the limits."""
    gain, n_large = 0.0, 0
    for i in range(n):
        weight = buckets[i, WEIGHT]
        n_large += is_large_enough(buckets[i, COUNT], weight, policy.min_leaf, policy)
        for k in range(SUMS, SUMS + n_sums(policy)):
            mean = total[k] / total[WEIGHT]
            gain += gain_term(buckets[i, k], weight, mean, policy.squared)
    if n_large >= 2:
        best[SCORE], best[GAIN] = 0.0, gain


@routine
def best_subset(
    buckets: Array,
    n: int,
    has_gaps: bool,
    total: Array,
    left: Array,
    direction: Array,
    order: Array,
    sides: Array,
    tolerance: float,
    policy: Policy,
    best: Array,
) -> None:
    """Put the branch of each bucket in `sides`. With gaps, they are the last bucket."""
    least, tried = (
        policy.min_leaf,
        n,
    )  # a rising `tried` lets the earlier split win ties
    if policy.category_split == SINGLE:
        winner = -1
        for choice in range(2 * n if has_gaps else n):
            copy(left, buckets[choice % n], 1.0)
            add(left, buckets[n - 1], 1.0 * (n <= choice < 2 * n - 1))
            if consider(left, total, choice, least, tolerance, policy, best):
                winner = choice
        for i in range(n):
            sides[i] = i != winner % n and not (i == n - 1 and winner >= n)
        return
    is_limited = least > 1 or policy.min_weight > 0
    if 2 < n <= MAX_EXHAUSTIVE and (policy.n_classes > 2 or is_limited):
        # In Gray code order, each subset differs from the last by one value.
        copy(left, total, 0.0)
        subset = winner = 0
        for step in range(1, 1 << (n - 1)):
            i = 0
            while not step >> i & 1:
                i += 1
            subset ^= 1 << i
            add(left, buckets[i], 1.0 if subset >> i & 1 else -1.0)
            if consider(left, total, step, least, tolerance, policy, best):
                winner = subset
        for i in range(n):
            sides[i] = not winner >> i & 1
        return
    # For two classes or a number, the best subset is a cut in the order of the values'
    # means (Breiman et al. 1984). For more, order by a projection and refine it.
    n_starts = min(N_STARTS, policy.n_classes) if policy.n_classes > 2 else 1
    mask = np.uint64(1)
    while mask < n:
        mask = mask << np.uint64(1) | np.uint64(1)
    for attempt in range(n_starts + N_REFINEMENTS if n_starts > 1 else 1):
        if attempt < n_starts:
            _toward_class(total, attempt, policy, direction)
        else:
            _between_branches(buckets, n, total, sides, left, direction)
        for i in range(n):
            along = 0.0
            for k in range(SUMS, SUMS + n_sums(policy)):
                along += direction[k] * buckets[i, k]
            bits = sortable_bits(along / buckets[i, WEIGHT])
            order[i] = bits & ~mask | np.uint64(i)
        sort_words(order[:n])
        copy(left, total, 0.0)
        winner = -1
        for i in range(n - 1):
            add(left, buckets[order[i] & mask], 1.0)
            tried += 1
            if consider(left, total, tried, least, tolerance, policy, best):
                winner = i
        if winner >= 0:
            for i in range(n):
                sides[order[i] & mask] = i > winner
        elif attempt >= n_starts - 1 and (attempt >= n_starts or best[SCORE] < 0):
            return


@routine
def _toward_class(total: Array, place: int, policy: Policy, direction: Array) -> None:
    """Point at the class that has `place` heavier classes before it."""
    copy(direction, total, 0.0)
    heaviest = SUMS
    for _ in range(place + 1):
        weight = -np.inf
        for k in range(SUMS, SUMS + n_sums(policy)):
            if direction[k] == 0 and total[k] > weight:
                heaviest, weight = k, total[k]
        direction[heaviest] = 1.0  # marks it as taken
    copy(direction, total, 0.0)
    direction[heaviest] = 1.0


@routine
def _between_branches(
    buckets: Array, n: int, total: Array, sides: Array, right: Array, direction: Array
) -> None:
    copy(right, total, 0.0)
    for i in range(n):
        add(right, buckets[i], float(sides[i]))
    copy(direction, right, 1 / right[WEIGHT])
    add(direction, total, -1 / total[WEIGHT])
