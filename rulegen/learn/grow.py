"""The one grower: search a level, accept splits, move down, until no node is open."""

import math
from collections.abc import Callable

import numpy as np

from rulegen.errors import RulegenError
from rulegen.learn.draws import Draws
from rulegen.learn.frontier import Frontier
from rulegen.learn.grown import Grown, spread
from rulegen.learn.kernels.criteria import SLACK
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
from rulegen.learn.kernels.search import HIGH, LOW, Search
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

    A node stays a leaf if its impurity times its share of weight is `least_cost` or
    less, since pruning at that cost per leaf would make it one.
    """
    settings, policy = recipe.settings, recipe.policy
    frontier = Frontier(recipe, root, used, threads)
    n_trees = 1 if used is None or used.ndim == 1 else len(used)
    total_weight = frontier.level.totals[:n_trees, WEIGHT].sum() / n_trees
    least_gain = settings.min_impurity_decrease / recipe.unit * total_weight
    least_merit = settings.min_gain / (1.0 if policy.by_ratio else recipe.unit)
    least_merit = max(least_merit, NO_MERIT * policy.release_8)
    draws = Draws(recipe, random)
    records: list[Record] = []
    while True:
        level, depth = frontier.level, len(records)
        is_open = _can_split(recipe, level) & (level.costs > least_cost * total_weight)
        if depth == 0:
            is_open[n_trees:] = False
        if depth == settings.max_depth or not len(root.spans) or not is_open.any():
            break
        on_level(depth + 1)
        splits, groups = _best_splits(recipe, root, frontier, is_open, draws)
        accepted = is_open & (splits[:, SCORE] >= 0)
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
    records[0] = records[0].first(n_trees)
    return assemble(recipe, root, records)


def _can_split(recipe: Recipe, level: Level) -> Array:
    policy, weights = recipe.policy, level.totals[:, WEIGHT]
    sizes = weights + SLACK if policy.shares_missing else level.totals[:, COUNT]
    least_impurity = recipe.settings.min_impurity / recipe.unit
    can: Array = (sizes >= recipe.min_split) & (level.costs >= least_impurity * weights)
    return can


def _best_splits(
    recipe: Recipe, root: Presorted, frontier: Frontier, is_open: Array, draws: Draws
) -> tuple[Array, Array]:
    """Each node's best candidate, and the value lists of those that are subsets."""
    n_columns, level = len(root.columns), frontier.level
    windows = draws.for_nodes(len(is_open))
    least_gains, reached = np.zeros((2, len(is_open)))
    search = Search(
        root.columns, root.rank_bits, draws.shuffled, windows, least_gains, reached
    )
    splits, sums = frontier.search(is_open, search)
    # As in scikit-learn, a node that drew only useless columns draws more.
    while recipe.n_drawn < n_columns:
        retry = is_open & (splits[:, SCORE] < 0) & (windows[:, HIGH] < n_columns)
        if not retry.any():
            break
        windows[:, LOW] = np.where(retry, windows[:, HIGH], n_columns)
        windows[retry, HIGH] *= 2
        more = frontier.search(is_open, search)
        for known, new in zip((splits, sums), more, strict=True):
            known[retry] = new[retry]
    if recipe.policy.release_8:
        average = np.where(sums[:, 1], sums[:, 0] / np.maximum(sums[:, 1], 1), np.inf)
        least_gains[:] = average - AVERAGE_SLACK * math.log(2) * level.totals[:, WEIGHT]
        windows[:, LOW] = 0
        splits, _ = frontier.search(is_open, search)
    if not frontier.groups.size:
        return splits, np.empty(0, np.int32)
    counts = group_sizes(root, splits)
    strips = root.columns[splits[:, SPLIT_COLUMN].astype(int), STRIP]
    return (
        splits,
        frontier.groups[strips.repeat(counts), spread(level.starts[:-1], counts)],
    )
