"""The one grower: search a level, accept splits, move down, until no node is open."""

import math
from collections.abc import Callable

import numpy as np

from rulegen.errors import RulegenError
from rulegen.learn.draws import Draws
from rulegen.learn.faces import Growing, Ranked
from rulegen.learn.frontier import Frontier
from rulegen.learn.grown import Grown, spread
from rulegen.learn.kernels.candidates import Search
from rulegen.learn.kernels.criteria import SLACK
from rulegen.learn.kernels.drawing import HIGH, LOW
from rulegen.learn.kernels.layout import (
    COUNT,
    GAIN,
    MERIT,
    MULTIWAY,
    N_CATEGORIES,
    N_FIELDS,
    NO_ROW,
    SCORE,
    SPLIT_COLUMN,
    STRIP,
    WEIGHT,
    Level,
)
from rulegen.learn.presort import Presorted
from rulegen.learn.recipe import Recipe
from rulegen.learn.records import Record, assemble, best_first, group_sizes
from rulegen.routes import Array
from rulegen.tree.limits import MAX_DEPTH

# C4.5 lets a gain fall this many bits short of the average.
AVERAGE_SLACK = 1e-3
# C4.5 needs a gain ratio above zero, and like J48 counts less than this as zero.
NO_MERIT = 1e-6
# Trees that grow side by side each have a copy of the entries: this many in all.
MAX_CELLS_SIDE_BY_SIDE = 4_000_000


def side_by_side(root: Presorted, threads: int) -> int:
    """How many trees to grow at once. Those of a larger table share the threads."""
    return min(threads, MAX_CELLS_SIDE_BY_SIDE // max(1, len(root.entries)) + 1)


def grow(
    recipe: Recipe,
    root: Presorted,
    used: Array | None,
    threads: int,
    *,
    least_cost: float = 0.0,
    random: np.random.Generator | None = None,
    on_level: Callable[[int], None] = lambda depth: None,
) -> Grown:
    """Grow on the `used` rows, or on all of them and then overwrite `root`.

    `used` is a mask, or for several trees a matrix of how often each counts each row.
    """
    frontier = Frontier(recipe, root, used, threads)
    return grow_from(recipe, root, frontier, least_cost, random, on_level)


def grow_from(
    recipe: Recipe,
    root: Ranked,
    frontier: Growing,
    least_cost: float,
    random: np.random.Generator | None,
    on_level: Callable[[int], None],
) -> Grown:
    """Grow from the frontier's nodes.

    A node stays a leaf if its impurity times its share of weight is `least_cost` or
    less, since pruning at that cost per leaf would make it one.
    """
    settings, policy = recipe.settings, recipe.policy
    total_weight = frontier.level.totals[:, WEIGHT].sum() / len(frontier.level.costs)
    least_gain = settings.min_impurity_decrease / recipe.unit * total_weight
    least_merit = settings.min_gain / (1.0 if policy.by_ratio else recipe.unit)
    least_merit = max(least_merit, NO_MERIT * policy.release_8)
    draws = Draws(recipe, random)
    records: list[Record] = []
    while True:
        level, depth = frontier.level, len(records)
        is_open = _can_split(recipe, level) & (level.costs > least_cost * total_weight)
        if depth == settings.max_depth or not len(root.columns) or not is_open.any():
            break
        on_level(depth + 1)
        splits, groups = _best_splits(recipe, root, frontier, is_open, draws)
        accepted = splits[:, SCORE] >= 0
        if least_gain or least_merit:
            accepted &= splits[:, GAIN] >= least_gain * (1 - 1e-12)
            accepted &= splits[:, MERIT] >= least_merit * (1 - 1e-12)
        n_children = 2 * accepted
        if policy.category_split == MULTIWAY:
            n_values = root.columns[splits[:, SPLIT_COLUMN].astype(int), N_CATEGORIES]
            n_children = np.maximum(n_values, 2) * accepted
        record = Record(level.totals, level.centres, splits, n_children, splits, groups)
        if settings.max_leaf_nodes:
            taken = best_first([*records, record], settings.max_leaf_nodes)
            n_children *= taken[-len(n_children) :]
        if not n_children.any():
            break
        if depth == MAX_DEPTH:
            raise RulegenError(
                f"The tree grows past {MAX_DEPTH:,} levels. Set max_depth to that or less."
            )
        records.append(record._replace(neighbours=frontier.divide(splits, n_children)))
    n = len(level.costs)
    leaves = (np.full((n, N_FIELDS), -1.0), np.zeros(n, int), np.full((n, 2), NO_ROW))
    records.append(Record(level.totals, level.centres, *leaves, np.empty(0, np.int32)))
    return assemble(recipe, root, records)


def _can_split(recipe: Recipe, level: Level) -> Array:
    policy, weights = recipe.policy, level.totals[:, WEIGHT]
    sizes = weights + SLACK if policy.shares_missing else level.totals[:, COUNT]
    least_impurity = recipe.settings.min_impurity / recipe.unit
    can: Array = (sizes >= recipe.min_split) & (level.costs >= least_impurity * weights)
    return can


def _best_splits(
    recipe: Recipe, root: Ranked, frontier: Growing, is_open: Array, draws: Draws
) -> tuple[Array, Array]:
    """Each node's best candidate, and the value lists of those that are subsets."""
    n_columns, level = len(root.columns), frontier.level
    nodes = is_open.nonzero()[0]
    windows = draws.for_nodes(len(nodes))

    def search(
        at: Array | slice, least_gains: Array | None = None
    ) -> tuple[Array, Array]:
        zeros = np.zeros((2, len(chosen := nodes[at])))
        least_gains = zeros[0] if least_gains is None else least_gains
        shared = (root.columns, root.rank_bits, draws.shuffled)
        task = Search(*shared, chosen, windows[at], least_gains, zeros[1])
        return frontier.search(is_open, task)

    found, sums = search(slice(None))
    # As in scikit-learn, a node that drew only useless columns draws more.
    n_drawn = recipe.n_drawn
    while n_drawn < n_columns and len(at := (found[:, SCORE] < 0).nonzero()[0]):
        windows[at, LOW], windows[at, HIGH] = n_drawn, 2 * n_drawn
        found[at], sums[at] = search(at)
        n_drawn *= 2
    if recipe.policy.release_8:
        average = np.where(sums[:, 1], sums[:, 0] / np.maximum(sums[:, 1], 1), np.inf)
        least = average - AVERAGE_SLACK * math.log(2) * level.totals[nodes, WEIGHT]
        at = ((found[:, SCORE] >= 0) & (found[:, GAIN] < least)).nonzero()[0]
        if len(at):
            windows[:, LOW] = 0
            found[at] = search(at, least[at])[0]
    splits = np.full((len(is_open), N_FIELDS), -1.0)
    splits[nodes] = found
    if not frontier.groups.size:
        return splits, np.empty(0, np.int32)
    counts = group_sizes(root, splits)
    strips = root.columns[splits[:, SPLIT_COLUMN].astype(int), STRIP]
    return (
        splits,
        frontier.groups[strips.repeat(counts), spread(level.starts[:-1], counts)],
    )
