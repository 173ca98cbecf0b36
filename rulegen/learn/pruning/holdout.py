"""Rows kept back from growing, and each node's loss on them."""

from typing import NamedTuple

import numpy as np

from rulegen.learn.grown import Grown
from rulegen.learn.recipe import Recipe
from rulegen.routes import Array, reach_leaves
from rulegen.table.encoded import Matrix


class Holdout(NamedTuple):
    values: Matrix
    target: Array  # class indices, where -1 is no known class; or the scaled number
    weights: Array


def hold_out(recipe: Recipe, rows: Array) -> Holdout:
    target = recipe.data.target if recipe.policy.n_classes else recipe.y
    return Holdout(recipe.data.values[rows], target[rows], recipe.weights_of(rows))


def stratified_order(target: Array, random: np.random.Generator) -> Array:
    """Rows by target, and at random among equals: every k-th is a stratified sample."""
    shuffled = random.permutation(len(target))
    if target.dtype.kind == "i":
        target = target.astype(np.int16)  # classes, which NumPy then sorts by radix
    return shuffled[np.argsort(target[shuffled], kind="stable")]


def class_weights(grown: Grown, holdout: Holdout) -> Array:
    """(n_nodes, n_classes + 1): the weight through each node, unknown classes last."""
    n_nodes, width = len(grown.values), grown.values.shape[1] + 1
    leaves = reach_leaves(grown.routes, holdout.values).astype(np.int64)
    cells = leaves * width + holdout.target % width
    by_leaf = np.bincount(cells, holdout.weights, n_nodes * width)
    return grown.summed_up(by_leaf.reshape(n_nodes, width))


def squared_losses(grown: Grown, holdout: Holdout, n_classes: int) -> Array:
    """Each node's summed Brier score or squared error, were it a leaf."""
    values = grown.values
    if n_classes:
        through = class_weights(grown, holdout)
        # |p - onehot|^2 = |p|^2 - 2 p_true + 1, halved to be the usual two-class score.
        hits = (through[:, :-1] * values).sum(1)
        losses: Array = through.sum(1) * ((values**2).sum(1) + 1) / 2 - hits
        return losses
    # Residuals are summed about each node's own mean, to keep their precision.
    leaves, means = reach_leaves(grown.routes, holdout.values), values[:, 0]
    residuals = holdout.target - means[leaves]
    weight, linear, square = (
        np.bincount(leaves, holdout.weights * residuals**power, len(means))
        for power in range(3)
    )
    shifts = means - means[grown.parents]
    for level in list(grown.levels())[:0:-1]:
        parents, shift = grown.parents[level], shifts[level]
        moved = weight[level] * shift
        np.add.at(square, parents, square[level] + shift * (2 * linear[level] + moved))
        np.add.at(linear, parents, linear[level] + moved)
        np.add.at(weight, parents, weight[level])
    return square
