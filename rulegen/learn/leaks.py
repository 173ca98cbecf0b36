"""Columns that predict the target too well to be trusted."""

import math
from collections.abc import Iterator

import numpy as np

from rulegen.routes import Array
from rulegen.scores import binary_scale
from rulegen.table.encoded import Dataset
from rulegen.tree.model import TreeModel

# A perfect fit is suspicious from this many rows in all, and this many for each group
# of values.
MIN_ROWS, MIN_GROUP = 20, 5
# A numeric target counts as predicted if this share of its variance is left, with an
# ordered column cut into N_GROUPS.
RESIDUE, N_GROUPS = 0.005, 200
# Only the most important columns of a tree can be such a column.
MIN_IMPORTANCE = 0.2
# A few rows clear most columns of a long table: this many times the root of its length.
GLANCE = 10


def leaking_columns(model: TreeModel, data: Dataset) -> Iterator[str]:
    n_rows = len(data.target)
    if model.training is None or n_rows < MIN_ROWS:
        return
    predicts = _tells_classes if data.classes else _tells_numbers
    steps = sorted({1, max(1, math.isqrt(n_rows) // GLANCE)}, reverse=True)
    places, shares = data.places_of(model.columns), model.training.importances
    for column, place, share in zip(model.columns, places, shares, strict=True):
        if share >= MIN_IMPORTANCE and not column.sparse:
            x, y = data.values[:, place], data.target
            if all(predicts(x[::n], y[::n], column.is_ordered, n_rows) for n in steps):
                yield column.name


def _in_order(x: Array, y: Array) -> tuple[Array, Array]:
    """`y` in the order of `x`, and whether each but the first has a new value of `x`."""
    order = x.argsort()
    x = x[order]
    return y[order], (x[1:] != x[:-1]) & (x[:-1] == x[:-1])


def _tells_classes(x: Array, y: Array, is_ordered: bool, n_rows: int) -> bool:
    y, is_new = _in_order(x, y)
    changes = y[1:] != y[:-1]
    if np.count_nonzero(changes > is_new):
        return False
    # Any column of distinct values parts a rare class from the rest in a few cuts for
    # each of its rows, so the runs must also be few.
    n_groups = 1 + np.count_nonzero(changes if is_ordered else is_new)
    if not is_ordered or n_groups * MIN_GROUP > n_rows:
        return bool(n_groups * MIN_GROUP <= n_rows)
    sizes = np.bincount(y)
    n_unusual = (len(y) - sizes.max()) * n_rows / len(y)
    return bool(n_groups <= max(len(sizes), math.sqrt(n_unusual)))


def _tells_numbers(x: Array, y: Array, is_ordered: bool, n_rows: int) -> bool:
    y, is_new = _in_order(x, y / binary_scale(y))
    ranks, most = np.append(0, is_new.cumsum()), n_rows // MIN_GROUP
    if is_ordered:
        ranks = ranks * min(N_GROUPS, most) // (ranks[-1] + 1)
    means = np.bincount(ranks, y) / np.maximum(np.bincount(ranks), 1)
    return bool(len(means) <= most and np.var(y - means[ranks]) <= RESIDUE * np.var(y))
