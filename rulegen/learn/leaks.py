"""Columns that predict the target too well to be trusted."""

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


def leaking_columns(model: TreeModel, data: Dataset) -> Iterator[str]:
    if (
        model.training is None
        or len(data.target) < MIN_ROWS
        or not _fits_closely(model)
    ):
        return
    places, shares = data.places_of(model.columns), model.training.importances
    for column, place, share in zip(model.columns, places, shares, strict=True):
        if share >= MIN_IMPORTANCE and not column.sparse:
            _, ranks = np.unique(data.values[:, place], return_inverse=True)
            predicts = _tells_classes if data.classes else _tells_numbers
            if predicts(ranks, column.is_ordered, data):
                yield column.name


def _fits_closely(model: TreeModel) -> bool:
    """Any tree that tests such a column does. This spares the others a sort."""
    nodes = model.tree.nodes
    root = nodes[0].counts
    leaves = [counts for i in model.tree.rule_numbers if (counts := nodes[i].counts)]
    if root and root.spread:
        left = sum(c.weight * ((c.spread or 0) / root.spread) ** 2 for c in leaves)
        return left <= 0.1 * root.weight
    right = sum(max(counts.class_rows, default=0) for counts in leaves)
    return root is not None and right >= 0.98 * root.rows


def _tells_classes(ranks: Array, is_ordered: bool, data: Dataset) -> bool:
    class_of = np.empty(ranks.max() + 1, data.target.dtype)
    class_of[ranks] = data.target
    n_groups = 1 + np.count_nonzero(np.diff(class_of)) if is_ordered else len(class_of)
    is_exact = (class_of[ranks] == data.target).all()
    return bool(is_exact and n_groups * MIN_GROUP <= len(ranks))


def _tells_numbers(ranks: Array, is_ordered: bool, data: Dataset) -> bool:
    most = len(ranks) // MIN_GROUP
    if is_ordered:
        ranks = ranks * min(N_GROUPS, most) // (ranks.max() + 1)
    y = data.target / binary_scale(data.target)
    means = np.bincount(ranks, y) / np.maximum(np.bincount(ranks), 1)
    return bool(len(means) <= most and np.var(y - means[ranks]) <= RESIDUE * np.var(y))
