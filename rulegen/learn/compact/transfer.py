"""A tree of the search, moved onto the real rows of the table."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rulegen.learn.compact.sample import Sample
from rulegen.learn.compact.sketch import Fork, Sketch
from rulegen.learn.grown import Grown, with_answers
from rulegen.learn.kernels.layout import COUNT, WEIGHT
from rulegen.learn.recipe import Recipe
from rulegen.routes import LEAF, Array, Routes
from rulegen.table.encoded import Matrix


@dataclass(frozen=True)
class RealRows:
    recipe: Recipe
    rows: Array
    # The columns that the search saw, and their values in all rows: an array, or CSC.
    columns: Array
    values: Matrix
    smoothed: Sample | None
    # A smoothed number is in these units: target = centre + scale * goal.
    centre: float
    scale: float

    def grown(self, sketch: Sketch) -> Grown:
        """Counts, gains and gaps between values all come from the table itself."""
        smoothed = self.smoothed
        waiting = [(sketch, self.rows, smoothed.rows if smoothed else self.rows)]
        links, thresholds, neighbours, learnt, tallies, guesses = [], [], [], [], [], []
        table = np.empty((0, 2), np.int32)
        for node, rows, sampled in waiting:
            tallies.append(self._tally(rows))
            sums = (
                smoothed.summands.take(sampled, 0)[:, :2].sum(0) if smoothed else (0, 0)
            )
            guesses.append(
                self.centre + self.scale * sums[1] / sums[0] if sums[0] else np.nan
            )
            node, x, is_right = self._within_limits(node, rows)
            link, threshold, gap, is_known = LEAF, np.nan, (np.nan, np.nan), x == x
            if node and smoothed:
                cut, start = node.cut, len(table)
                left, right = x[is_known & ~is_right], x[is_known & is_right]
                children = [(node.left, rows[~is_right]), (node.right, rows[is_right])]
                parts, missing = cut.divide(smoothed.values, sampled), int(
                    cut.missing_right
                )
                below = [
                    (*child, part) for child, part in zip(children, parts, strict=True)
                ]
                if not len(
                    left
                ):  # only missing values go left: they belong on the right
                    left, right, missing, below = right, left, 1, below[::-1]
                if cut.codes_right is not None:
                    codes = np.unique(x[is_known])
                    pairs = np.column_stack((codes, np.isin(codes, right)))
                    table = np.concatenate((table, pairs.astype(np.int32)))
                elif len(right):
                    gap, threshold = (left.max(), right.min()), left.max()
                else:
                    gap, threshold = (left.max(), np.nan), np.inf
                column = self.columns[cut.column]
                link = (column, len(waiting), 2, missing, 0, start, len(table))
                waiting += below
            links.append(link)
            thresholds.append(threshold)
            neighbours.append(gap)
            learnt.append(not is_known.all())
        totals, centres, costs = (
            np.array(field) for field in zip(*tallies, strict=True)
        )
        routes = Routes(np.array(links, np.int32), np.array(thresholds, float), table)
        grown = Grown(
            routes,
            totals,
            centres[:, None],
            costs,
            costs,
            np.array(neighbours),
            np.array(learnt),
        )
        gains = np.maximum(0, costs - grown.of_children(costs)) * grown.is_split
        grown = replace(grown, gains=gains, merits=gains / totals[:, WEIGHT])
        grown = with_answers(grown, self.recipe.policy.n_classes)
        return (
            grown
            if self.recipe.data.classes
            else _shrunk(grown, costs, np.array(guesses), self.recipe.y_scale)
        )

    def _within_limits(
        self, node: Sketch, rows: Array
    ) -> tuple[Fork | None, Array, Array]:
        """The first split here whose branches are large enough, its values and sides."""
        recipe = self.recipe
        while node and len(rows) >= recipe.min_split:
            x = self.values[:, node.cut.column]
            x = (x if isinstance(x, np.ndarray) else x.toarray().ravel())[rows].astype(
                float
            )
            is_right = node.cut.goes_right(x)
            sizes = np.bincount(is_right, None, 2)
            weights = np.bincount(is_right, recipe.weights_of(rows), 2)
            if (
                sizes.min() >= recipe.policy.min_leaf
                and weights.min() >= recipe.policy.min_weight
            ):
                return node, x, is_right
            node = node.right if sizes.argmax() else node.left
        return None, np.empty(0), np.empty(0, bool)

    def _tally(self, rows: Array) -> tuple[Array, float, float]:
        """A node's tally, centre and weight times impurity."""
        recipe, weights = self.recipe, self.recipe.weights_of(rows)
        weight = weights.sum()
        if recipe.data.classes:
            sums = np.bincount(recipe.labels[rows], weights, recipe.policy.n_classes)
            return (
                np.append((len(rows), weight), sums),
                0.0,
                (sums * (1 - sums / weight)).sum(),
            )
        y = recipe.y[rows]
        centre = np.average(y, weights=weights) if np.ptp(y) else y[0]
        linear, square = ((weights * (y - centre) ** power).sum() for power in (1, 2))
        return np.array([len(rows), weight, linear, square]), centre, square


def _shrunk(grown: Grown, errors: Array, guesses: Array, scale: float) -> Grown:
    """Move each mean toward the smoothed targets' mean, as far as it is the less sure.

    A mean's variance is its standard error squared. The guesses' variance is what is
    left of their squared distance from the means, over all leaves. The result is cut to
    the second digit of its standard error, as further digits are only noise to read.
    """
    means, weights, is_leaf = (
        grown.values[:, 0],
        grown.totals[:, WEIGHT],
        ~grown.is_split,
    )
    distances = np.nan_to_num(guesses - means)
    within = errors[is_leaf].sum() / weights[0]
    unsure = (errors + within * (grown.totals[:, COUNT] == 1)) / weights / weights
    bias = max(
        0.0, np.average((distances**2 - unsure)[is_leaf], weights=weights[is_leaf])
    )
    shares = np.divide(
        unsure, unsure + bias, out=np.zeros(len(means)), where=unsure > 0
    )
    shares[0] = 0
    values = (means + shares * distances).tolist()
    for node in np.flatnonzero(unsure)[1:].tolist():
        places = 1 - math.floor(math.log10(unsure[node]) / 2 + math.log10(scale))
        values[node] = round(values[node] * scale, places) / scale
    return grown.with_values(np.array(values)[:, None])
