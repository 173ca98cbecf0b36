"""The best threshold of an ordered column in one node.

The search is exact without weighing every cut. It first tries the cuts between blocks
of about sqrt(n) entries, then opens only the blocks that could hold a better one.
"""

import math

import numpy as np

from rulegen.jit import inlined, routine
from rulegen.learn.kernels.buckets import (
    KEY,
    START,
    STOP,
    Targets,
    add,
    consider,
    copy,
    fill_buckets,
)
from rulegen.learn.kernels.criteria import SLACK, gain_ceiling
from rulegen.learn.kernels.layout import (
    COUNT,
    GAIN,
    N_TRIED,
    NO_SIDE,
    SCORE,
    SIDE,
    WEIGHT,
    Policy,
    key_of,
)
from rulegen.routes import Array


@routine
def block_size(n_entries: int) -> int:
    return int(math.sqrt(n_entries) / 1.4) if n_entries >= 36 else 1


@routine
def best_threshold(
    entries: Array,
    targets: Targets,
    buckets: Array,
    extents: Array,
    n: int,
    total: Array,
    gaps: Array,
    left: Array,
    to_beat: float,
    tolerance: float,
    policy: Policy,
    best: Array,
) -> None:
    """Search `n` buckets of known values. `gaps` tallies the missing values.

    A cut that gains less than `to_beat` may be overlooked.
    """
    least = policy.min_leaf
    if policy.release_8:
        least = max(least, min(25.0, 0.1 * total[WEIGHT] / policy.n_classes))
    learns_side = gaps[COUNT] > 0 and not policy.shares_missing
    # Missing values go right, then left. On the right, the cut after the last bucket
    # parts them from all the others.
    for side in range(1, -1 if learns_side else 0, -1):
        for opening in range(2):
            copy(left, gaps, 1.0 - side)
            for i in range(n):
                first, last = i, i + 1
                if opening:
                    bar = max(to_beat, best[GAIN]) - 2 * tolerance
                    start, stop = extents[i, START], extents[i, STOP]
                    if start == stop or (
                        gain_ceiling(left, buckets[i], total, policy) < bar
                        and _pass_over(
                            entries[start:stop],
                            left,
                            buckets[i],
                            total,
                            least,
                            policy,
                            best,
                        )
                    ):
                        add(left, buckets[i], 1.0)
                        continue
                    first = n
                    last = fill_buckets(
                        entries,
                        start,
                        stop,
                        block_size(0),
                        targets,
                        buckets,
                        extents,
                        n,
                    )
                for j in range(first, last):
                    add(left, buckets[j], 1.0)
                    is_new = not opening or j < last - 1
                    cut = extents[j, KEY]
                    if is_new and consider(
                        left, total, cut, least, tolerance, policy, best
                    ):
                        best[SIDE] = side if learns_side else NO_SIDE
    if policy.release_8 and best[SCORE] >= 0:
        # Quinlan 1996: naming one of N thresholds costs log N.
        best[GAIN] -= math.log(best[N_TRIED])
        if best[GAIN] <= tolerance:
            best[SCORE] = -1.0


@inlined
def _pass_over(
    run: Array,
    left: Array,
    block: Array,
    total: Array,
    least: float,
    policy: Policy,
    best: Array,
) -> bool:
    """Whether a block with no winning cut can stay shut.

    C4.5's penalty counts every cut that is allowed, so all of the block's must be.
    """
    if not policy.release_8:
        return True
    lightest = min(left[WEIGHT], total[WEIGHT] - left[WEIGHT] - block[WEIGHT])
    if lightest < max(least, policy.min_weight) + SLACK:
        return False
    n_cuts = 0
    for i in range(len(run) - 1):
        n_cuts += key_of(run[i]) != key_of(run[np.uint64(i + 1)])
    best[N_TRIED] += n_cuts
    return True
