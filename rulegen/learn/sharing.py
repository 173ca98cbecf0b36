"""C4.5's rule for a missing value: the row goes down every branch, in part."""

import numpy as np

from rulegen.errors import RulegenError
from rulegen.learn.grown import spread
from rulegen.learn.kernels.layout import SHARED, Level
from rulegen.routes import Array


def share_slots(
    level: Level, child_of: Array, first_child: Array, max_slots: int
) -> tuple[Level, Array, Array]:
    """Copy each SHARED slot to every child, in proportion to the known weight.

    Returns the level with the copies, their children, and each old slot's first copy.
    """
    n_slots, shared = len(child_of), np.flatnonzero(child_of == SHARED)
    if not len(shared):
        return level, child_of, np.arange(n_slots + 1)
    weights = level.weights[:n_slots] if len(level.weights) else np.ones(n_slots)
    known = np.bincount(child_of + 2, weights, first_child[-1] + 2)[2:]
    takers = np.flatnonzero(known)
    first_taker = takers.searchsorted(first_child)
    n_takers = np.diff(first_taker)
    parents = np.repeat(np.arange(len(n_takers)), n_takers)
    shares = known[takers] / np.bincount(parents, known[takers])[parents]

    nodes = level.starts.searchsorted(shared, "right") - 1
    n_copies = np.ones(n_slots, np.int64)
    n_copies[shared] = n_takers[nodes]
    first_copy = np.append(0, n_copies.cumsum())
    if first_copy[-1] > max_slots:
        raise RulegenError(
            "Too many values are missing to share their rows between branches. "
            "Set max_depth, leave out the emptiest columns, or use algorithm cart."
        )
    copies = spread(first_copy[shared], n_takers[nodes])
    copy_takers = spread(first_taker[nodes], n_takers[nodes])
    child_of, weights = child_of.repeat(n_copies), weights.repeat(n_copies)
    child_of[copies] = takers[copy_takers]
    weights[copies] *= shares[copy_takers]
    level = level._replace(
        starts=first_copy[level.starts],
        rows=level.rows[:n_slots].repeat(n_copies),
        labels=level.labels[:n_slots].repeat(n_copies),
        weights=weights,
    )
    return level, child_of, first_copy
