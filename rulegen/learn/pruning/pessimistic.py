"""C4.5's pruning by an upper confidence bound on each leaf's errors (Quinlan 1993)."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from rulegen.learn.grown import Grown, with_answers
from rulegen.learn.kernels.layout import SUMS, WEIGHT
from rulegen.learn.kernels.raising import Pruning, Stack, Table, prune_and_raise
from rulegen.learn.pruning.validation import prune_bottom_up
from rulegen.learn.recipe import Recipe
from rulegen.routes import COLUMN, Array, Routes, flat_view


def collapse(grown: Grown) -> Grown:
    """C4.5 undoes each subtree that corrects no training error, even when not pruning."""
    errors = grown.totals[:, WEIGHT] - grown.totals[:, SUMS:].max(1)
    below = grown.summed_up(errors * ~grown.is_split)
    return grown.pruned(below < errors - 1e-3)


def prune_pessimistic(grown: Grown, recipe: Recipe, rows: Array) -> Grown:
    z = -NormalDist().inv_cdf(recipe.settings.prune_confidence)
    if not recipe.policy.n_classes:
        return prune_bottom_up(grown, _squared_error_bounds(grown, z))
    return _prune_classes(grown, recipe, rows, z) if grown.n_leaves > 1 else grown


def _prune_classes(grown: Grown, recipe: Recipe, rows: Array, z: float) -> Grown:
    # C4.5 sends a value in the middle of a gap left, however that middle rounds.
    low, high = grown.neighbours.T
    with np.errstate(invalid="ignore"):
        nudged = grown.routes.thresholds + (high / 2 - low / 2) * 1e-9
    thresholds = np.where(nudged < high, nudged, grown.routes.thresholds)
    data, n_nodes, n_rows = _table(recipe), len(thresholds), len(rows)
    room, is_pruned = n_rows, False
    while not is_pruned:  # how much room the rows on the stack need is not known
        room *= 32 if room == n_rows else 4
        tree = Pruning(
            grown.routes.links.copy(),
            thresholds.copy(),
            grown.routes.table,
            np.arange(n_nodes),
            grown.totals.copy(),
            grown.neighbours.copy(),
            np.empty(n_nodes),
            np.empty_like(grown.totals),
        )
        frames = np.empty((n_nodes + 2, 5), np.int64)
        frames[0] = 0, 0, n_rows, n_rows, 0
        stack = Stack(
            frames, np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32)
        )
        stack.rows[:n_rows], stack.weights[:n_rows] = rows, recipe.weights_of(rows)
        is_pruned = prune_and_raise(
            data, tree, stack, recipe.settings.prune_confidence, z
        )
    grown = replace(
        grown,
        routes=Routes(tree.links, tree.thresholds, tree.table),
        totals=tree.totals,
        gains=grown.gains[tree.sources],
        neighbours=tree.neighbours[tree.sources],
        learnt_side=grown.learnt_side[tree.sources],
    )
    return with_answers(
        grown.pruned(tree.links[:, COLUMN] >= 0), recipe.policy.n_classes
    )


def _table(recipe: Recipe) -> Table:
    values, rest = recipe.data.values, (recipe.labels, recipe.policy.shares_missing)
    if isinstance(values, np.ndarray):
        return Table(
            *flat_view(values), np.empty(0, np.int64), np.empty(0, np.int32), *rest
        )
    values = values.copy()
    values.sum_duplicates()
    offsets, columns = values.indptr.astype(np.int64), values.indices.astype(np.int32)
    return Table(*flat_view(values.data[:, None]), offsets, columns, *rest)


def _squared_error_bounds(grown: Grown, z: float) -> Array:
    """The same idea for a number: an upper bound on each node's squared error.

    A leaf of n rows errs by variance * (1 + 1/n) on a new row. The variance is bounded
    by chi-squared (Wilson and Hilferty's form), with one row's worth of its parent's
    pooled in, so that a leaf of one row is not free.
    """
    weight, linear, square = grown.totals.T[[WEIGHT, SUMS, SUMS + 1]]
    n = np.maximum(weight, 1)
    variance = np.maximum(0, square / weight - (linear / weight) ** 2)
    pooled = variance + variance[grown.parents] / n
    quantile = np.maximum(1 - 2 / (9 * n) - z * np.sqrt(2 / (9 * n)), 0.01) ** 3
    bounds: Array = weight * (1 + 1 / n) * pooled / quantile
    return bounds
