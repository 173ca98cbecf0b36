"""C4.5's pruning by an upper confidence bound on each leaf's errors (Quinlan 1993)."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from statistics import NormalDist

import numpy as np

from rulegen.learn.grown import Grown, with_answers
from rulegen.learn.kernels.layout import COUNT, SUMS, WEIGHT
from rulegen.learn.pruning.validation import prune_bottom_up
from rulegen.learn.recipe import Recipe
from rulegen.routes import (
    COLUMN,
    FIRST,
    LEAF,
    N_CHILDREN,
    Array,
    Routes,
    reach_leaves,
)
from rulegen.table.encoded import Matrix

# C4.5 prefers the simpler tree unless the other saves this many estimated errors.
MARGIN = 0.1


def collapse(grown: Grown) -> Grown:
    """C4.5 undoes each subtree that corrects no training error, even when not pruning."""
    errors = grown.totals[:, WEIGHT] - grown.totals[:, SUMS:].max(1)
    below = grown.summed_up(errors * ~grown.is_split)
    return grown.pruned(below < errors - 1e-3)


def prune_pessimistic(grown: Grown, recipe: Recipe, rows: Array) -> Grown:
    confidence = recipe.settings.prune_confidence
    z = NormalDist().inv_cdf(1 - confidence)
    if not recipe.policy.n_classes:
        return prune_bottom_up(grown, _squared_error_bounds(grown, z))
    return _Pruner(grown, recipe, confidence, z).run(rows)


def estimated_errors(totals: Array, confidence: float, z: float) -> Array:
    """For each tally, its weight times the upper limit of its error rate."""
    is_empty = totals[:, WEIGHT] < 1e-6
    n = totals[:, WEIGHT] + is_empty
    errors = np.maximum(totals[:, WEIGHT] - totals[:, SUMS:].max(1), 0)
    # Wilson's limit with a continuity correction, from one error on.
    f = np.minimum((np.maximum(errors, 1) + 0.5) / n, 1)
    margin = z * np.sqrt(f * (1 - f) / n + z * z / (4 * n * n))
    limit = n * (f + z * z / (2 * n) + margin) / (1 + z * z / n)
    limit = np.maximum(limit, 1)
    # For no errors the binomial limit is exact. Up to one error, interpolate.
    flawless = n * (1 - confidence ** (1 / n))
    estimate = np.where(errors < 1, flawless + errors * (limit - flawless), limit)
    return np.where(is_empty, 0, estimate)


class _Pruner:
    """From the bottom, a subtree becomes a leaf, or its heaviest branch, or stays.

    A raised branch takes all of its parent's rows, and is then pruned again.
    """

    def __init__(
        self, grown: Grown, recipe: Recipe, confidence: float, z: float
    ) -> None:
        self.recipe = recipe
        self.estimate = partial(estimated_errors, confidence=confidence, z=z)
        self.column = _column_reader(recipe.data.values)
        self.links, self.totals = grown.routes.links.copy(), grown.totals.copy()
        # C4.5 sends a value in the middle of a gap left, however that middle rounds.
        low, high = grown.neighbours.T
        with np.errstate(invalid="ignore"):
            nudged = grown.routes.thresholds + (high / 2 - low / 2) * 1e-9
        self.thresholds = np.where(nudged < high, nudged, grown.routes.thresholds)
        self.grown = replace(
            grown,
            routes=Routes(self.links, self.thresholds, grown.routes.table),
            totals=self.totals,
            gains=grown.gains.copy(),
            neighbours=grown.neighbours.copy(),
            learnt_side=grown.learnt_side.copy(),
        )
        self.as_leaf = self.estimate(self.totals)
        self.as_pruned = self.as_leaf.copy()

    def run(self, rows: Array) -> Grown:
        waiting = [(0, rows, self.recipe.weights_of(rows), False)]
        while waiting and self.links[0, COLUMN] >= 0:
            node, rows, weights, children_done = waiting.pop()
            if not children_done:
                waiting.append((node, rows, weights, True))
                if (self.links[self.children(node), COLUMN] >= 0).any():
                    below = self.divide(node, rows, weights)[1]
                    waiting += [(*child, False) for child in below]
            elif self.decide(node, rows, weights):
                waiting.append((node, rows, weights, False))
        grown = self.grown.pruned(self.grown.is_split)
        return with_answers(grown, self.recipe.policy.n_classes)

    def children(self, node: int) -> slice:
        first = self.links[node, FIRST]
        return slice(first, first + self.links[node, N_CHILDREN])

    def decide(self, node: int, rows: Array, weights: Array) -> bool:
        """Prune one node whose children are done. Returns whether a branch was raised."""
        children = self.children(node)
        as_leaf, as_tree = self.as_leaf[node], self.as_pruned[children].sum()
        sizes = self.totals[children, WEIGHT]
        heaviest = children.start + np.flatnonzero(sizes > sizes.max() - 1e-6)[-1]
        as_branch = as_leaf
        if self.links[heaviest, COLUMN] >= 0:
            as_branch = self.pour(heaviest, rows, weights, keep=False)
        if as_leaf <= min(as_tree, as_branch) + MARGIN:
            self.links[node], self.as_pruned[node] = LEAF, as_leaf
        elif as_branch <= as_tree + MARGIN:
            grown = self.grown
            for field in (self.links, self.thresholds, grown.gains, grown.neighbours):
                field[node] = field[heaviest]
            grown.learnt_side[node] = grown.learnt_side[heaviest]
            self.pour(node, rows, weights, keep=True)
            return True
        else:
            self.as_pruned[node] = as_tree
        return False

    def pour(self, top: int, rows: Array, weights: Array, keep: bool) -> float:
        """The estimated errors of a subtree on these rows, which it may `keep` as its own."""
        at_leaves, waiting = [], [(top, rows, weights)]
        while waiting:
            node, rows, weights = waiting.pop()
            children = self.children(node)
            totals, below = self.divide(node, rows, weights)
            waiting += below
            at_leaves.append(totals[self.links[children, COLUMN] < 0])
            if keep:
                self.totals[children] = totals
                self.as_leaf[children] = self.as_pruned[children] = self.estimate(
                    totals
                )
                self.narrow_gap(node, rows)
        return float(self.estimate(np.concatenate(at_leaves)).sum())

    def narrow_gap(self, node: int, rows: Array) -> None:
        """New rows may lie between the values on either side of a threshold."""
        low, high = self.grown.neighbours[node]
        if low < high:
            x = self.column(self.links[node, COLUMN])[rows]
            low = x[x <= self.thresholds[node]].max(initial=low)
            high = x[x > self.thresholds[node]].min(initial=high)
            self.grown.neighbours[node] = low, high

    def divide(
        self, node: int, rows: Array, weights: Array
    ) -> tuple[Array, list[tuple[int, Array, Array]]]:
        """Each child's tally, and the rows and weights of each child that splits."""
        column, first, n = self.links[node, : N_CHILDREN + 1].tolist()
        x = self.column(column)[rows]
        stump = np.full((n + 1, len(LEAF)), LEAF, np.int32)
        stump[0] = self.links[node]
        stump[0, COLUMN], stump[0, FIRST] = 0, 1
        routes = Routes(stump, self.thresholds[node:], self.grown.routes.table)
        branches = reach_leaves(routes, x[:, None], 1).astype(np.int64) - 1
        is_gap = np.isnan(x) & self.recipe.policy.shares_missing
        if is_gap.any():
            known = np.bincount(branches[~is_gap], weights[~is_gap], n)
            takers = np.flatnonzero(known)
            shared = np.outer(known[takers] / known.sum(), weights[is_gap]).ravel()
            branches = np.append(branches[~is_gap], takers.repeat(is_gap.sum()))
            rows = np.append(rows[~is_gap], np.tile(rows[is_gap], len(takers)))
            weights = np.append(weights[~is_gap], shared)
        width = self.totals.shape[1]
        cells = branches * width + SUMS + self.recipe.labels[rows]
        totals = np.bincount(cells, weights, n * width).reshape(n, width)
        totals[:, WEIGHT], totals[:, COUNT] = totals.sum(1), np.bincount(
            branches, None, n
        )
        below = []
        for branch in np.flatnonzero(
            self.links[first : first + n, COLUMN] >= 0
        ).tolist():
            taken = np.flatnonzero(branches == branch)
            below.append((first + branch, rows[taken], weights[taken]))
        return totals, below


def _column_reader(values: Matrix) -> Callable[[int], Array]:
    if isinstance(values, np.ndarray):
        return lambda column: values[:, column]
    by_column = values.tocsc()
    return lru_cache(256)(lambda column: by_column[:, [column]].toarray().ravel())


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
