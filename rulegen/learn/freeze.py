"""From a grown tree to the frozen model."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from rulegen.learn.grown import Grown
from rulegen.learn.kernels.layout import COUNT, SUMS, WEIGHT
from rulegen.learn.presort import Presorted
from rulegen.learn.recipe import Recipe
from rulegen.learn.thresholds import readable_threshold
from rulegen.routes import COLUMN, MISSING, Array, Routes, reach_leaves
from rulegen.tree.columns import Column, Target
from rulegen.tree.model import SizeScore, Training, TreeModel
from rulegen.tree.nodes import (
    CategorySplit,
    Counts,
    MissingSplit,
    Node,
    Split,
    ThresholdSplit,
    Tree,
)


def settle(grown: Grown, recipe: Recipe, root: Presorted) -> Grown:
    """Give each split its final threshold and its final branch for missing values."""
    data = recipe.data

    @cache
    def holds_whole_numbers(column: int) -> bool:
        values = data.values[:, column]
        values = values if isinstance(values, np.ndarray) else values.data
        return not (values > np.floor(values)).any()

    links, thresholds = grown.routes.links.copy(), grown.routes.thresholds.copy()
    for node in np.flatnonzero(grown.is_split).tolist():
        column, _, _, _, unseen, start, stop = links[node].tolist()
        low, high = grown.neighbours[node].tolist()
        typical = root.typical_values[column]
        if not math.isnan(high):
            is_whole = low.is_integer() and high.is_integer()
            is_whole = is_whole and holds_whole_numbers(column)
            kind = data.columns[column].kind
            thresholds[node] = readable_threshold(low, high, kind, is_whole)
        if math.isnan(typical):
            continue
        if math.isnan(thresholds[node]):
            branches = dict(grown.routes.table[start:stop].tolist())
            links[node, MISSING] = branches.get(typical, unseen)
        else:
            links[node, MISSING] = typical > thresholds[node]
    return replace(grown, routes=Routes(links, thresholds, grown.routes.table))


def freeze(
    grown: Grown,
    recipe: Recipe,
    root: Presorted,
    target: Target,
    trained_on: Array | None,
    curve: tuple[SizeScore, ...],
) -> TreeModel:
    """The model of a settled tree, with counts of the rows it was `trained_on`."""
    links, data = grown.routes.links.tolist(), recipe.data
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        waiting += reversed(range(links[node][1], links[node][1] + links[node][2]))
    position = np.argsort(order).tolist()

    split_columns = grown.routes.links[grown.is_split, COLUMN]
    used = sorted(set(split_columns.tolist()))
    place = {column: i for i, column in enumerate(used)}
    columns = tuple(_with_fill(data.columns[c], root.typical_values[c]) for c in used)
    is_shared = recipe.policy.shares_missing and any(c.fill is None for c in columns)
    weighted = bool(len(recipe.weights)) or is_shared

    counts = _counts(grown, recipe, trained_on, weighted)
    values = (grown.values * recipe.y_scale).tolist()
    thresholds = grown.routes.thresholds.tolist()
    nodes = []
    for node in order:
        column, first, n_children, missing, unseen, start, stop = links[node]
        split: Split | None = None
        if column >= 0 and math.isnan(thresholds[node]):
            groups: list[list[str | int]] = [[] for _ in range(n_children)]
            for code, branch in grown.routes.table[start:stop].tolist():
                groups[branch].append(data.columns[column].categories[code])
            split = CategorySplit(
                place[column], tuple(map(tuple, groups)), missing, unseen
            )
        elif column >= 0 and math.isinf(thresholds[node]):
            split = MissingSplit(place[column])
        elif column >= 0:
            split = ThresholdSplit(place[column], thresholds[node], missing)
        children = tuple(position[first : first + n_children])
        nodes.append(Node(tuple(values[node]), counts[node], split, children))

    gains = np.bincount(split_columns, grown.gains[grown.is_split])[used]
    # Rounded, so that the order in which rows were summed does not show.
    importances = tuple((gains / (gains.sum() or 1)).round(9).tolist())
    training = Training(
        recipe.settings.algorithm, recipe.criterion, recipe.prune, importances, curve
    )
    trees = (Tree(tuple(nodes)),)
    return TreeModel(target, columns, data.n_inputs, trees, weighted, training)


def _with_fill(column: Column, typical: float) -> Column:
    if not math.isfinite(typical):
        return column
    fill = float(typical) if column.is_ordered else column.categories[int(typical)]
    return replace(column, fill=fill)


def _counts(
    grown: Grown, recipe: Recipe, trained_on: Array | None, weighted: bool
) -> list[Counts]:
    totals, n_classes = grown.totals, recipe.policy.n_classes
    by_class = totals[:, SUMS:] if n_classes else totals[:, COUNT, None]
    if weighted:
        rows = slice(None) if trained_on is None else trained_on
        leaves = reach_leaves(grown.routes, recipe.data.values)[rows]
        cells = leaves.astype(np.int64) * by_class.shape[1]
        cells += recipe.labels[rows] if n_classes else 0
        by_class = np.bincount(cells, minlength=by_class.size).reshape(by_class.shape)
        by_class = grown.summed_up(by_class)
    class_rows = by_class.astype(np.int64).tolist()
    weights = (totals[:, WEIGHT] * recipe.weight_scale).tolist()
    if n_classes:
        return [
            Counts(sum(rows), tuple(rows), weight)
            for rows, weight in zip(class_rows, weights, strict=True)
        ]
    means, squares = (totals[:, SUMS + k] / totals[:, WEIGHT] for k in (0, 1))
    spreads = (np.sqrt(np.maximum(0, squares - means**2)) * recipe.y_scale).tolist()
    return [
        Counts(rows, (), weight, float(f"{spread:.9g}"))
        for (rows,), weight, spread in zip(class_rows, weights, spreads, strict=True)
    ]
