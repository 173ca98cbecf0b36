"""The one grower: search a level, accept splits, move down, until no node is open."""

import math
from collections.abc import Callable

import numpy as np

from rulegen.errors import RulegenError
from rulegen.learn.draws import Draws
from rulegen.learn.faces import Growing, Ranked
from rulegen.learn.frontier import Frontier
from rulegen.learn.grown import Grown
from rulegen.learn.kernels.candidates import Search
from rulegen.learn.kernels.choosing import Stops, accept_splits, open_nodes
from rulegen.learn.kernels.drawing import HIGH, LOW
from rulegen.learn.kernels.layout import GAIN, SCORE, WEIGHT, Level, no_splits
from rulegen.learn.presort import Presorted
from rulegen.learn.recipe import Recipe
from rulegen.learn.records import Record, assemble, best_first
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
    stops, draws = _stops(recipe, frontier.level, least_cost), Draws(recipe, random)
    records: list[Record] = []
    while True:
        level, depth = frontier.level, len(records)
        is_open, splits = np.empty(len(level.costs), bool), no_splits(len(level.costs))
        n_children = np.zeros(len(is_open), np.int64)
        open_nodes(level.totals, level.costs, stops, policy, is_open)
        nodes = is_open.nonzero()[0]
        if depth == settings.max_depth or not len(root.columns) or not len(nodes):
            break
        on_level(depth + 1)
        found = _best_splits(recipe, root, frontier, is_open, nodes, draws)
        listed = np.empty(frontier.groups.size and level.starts[-1], np.int32)
        searched = (nodes, found, root.columns, level.starts, frontier.groups)
        n_listed = accept_splits(*searched, stops, policy, splits, n_children, listed)
        record = Record(level.totals, level.centres, splits, n_children)
        if settings.max_leaf_nodes:
            taken = best_first([*records, record], settings.max_leaf_nodes)
            n_children *= taken[-len(n_children) :]
        if not np.count_nonzero(n_children):
            break
        if depth == MAX_DEPTH:
            raise RulegenError(
                f"The tree grows past {MAX_DEPTH:,} levels. Set max_depth to that or less."
            )
        neighbours = frontier.divide(splits, n_children)
        records.append(Record(*record[:4], neighbours, listed[:n_listed].copy()))
    records.append(Record(level.totals, level.centres, splits, n_children))
    return assemble(recipe, root, records)


def _stops(recipe: Recipe, roots: Level, least_cost: float) -> Stops:
    settings, policy, unit = recipe.settings, recipe.policy, recipe.unit
    weight = float(roots.totals[:, WEIGHT].sum()) / len(roots.costs)
    merit = settings.min_gain / (1.0 if policy.by_ratio else unit)
    return Stops(
        min_split=float(recipe.min_split),
        impurity=settings.min_impurity / unit,
        cost=least_cost * weight,
        gain=settings.min_impurity_decrease / unit * weight * (1 - 1e-12),
        merit=max(merit, NO_MERIT * policy.release_8) * (1 - 1e-12),
    )


def _best_splits(
    recipe: Recipe,
    root: Ranked,
    frontier: Growing,
    is_open: Array,
    nodes: Array,
    draws: Draws,
) -> Array:
    """The best candidate of each of the open `nodes`."""
    n_columns, windows = len(root.columns), draws.for_nodes(len(nodes))

    def search(nodes: Array, windows: Array, least_gains: Array) -> tuple[Array, Array]:
        shared = (root.columns, root.rank_bits, draws.shuffled)
        task = Search(*shared, nodes, windows, least_gains, np.zeros(len(nodes)))
        return frontier.search(is_open, task)

    found, sums = search(nodes, windows, np.zeros(len(nodes)))
    # As in scikit-learn, a node that drew only useless columns draws more.
    n_drawn = recipe.n_drawn
    while n_drawn < n_columns and len(at := (found[:, SCORE] < 0).nonzero()[0]):
        windows[at, LOW], windows[at, HIGH] = n_drawn, 2 * n_drawn
        found[at], sums[at] = search(nodes[at], windows[at], np.zeros(len(at)))
        n_drawn *= 2
    if recipe.policy.release_8:
        average = np.where(sums[:, 1], sums[:, 0] / np.maximum(sums[:, 1], 1), np.inf)
        weights = frontier.level.totals[nodes, WEIGHT]
        least = average - AVERAGE_SLACK * math.log(2) * weights
        at = ((found[:, SCORE] >= 0) & (found[:, GAIN] < least)).nonzero()[0]
        if len(at):
            windows[:, LOW] = 0
            found[at] = search(nodes[at], windows[at], least[at])[0]
    return found
