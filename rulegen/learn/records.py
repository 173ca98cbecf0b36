"""What growing keeps of each level, and the tree that those records make."""

import heapq
from typing import NamedTuple

import numpy as np

from rulegen.jit import kernel
from rulegen.learn.faces import Ranked
from rulegen.learn.grown import Grown, with_answers
from rulegen.learn.kernels.layout import (
    CUT,
    GAIN,
    MERIT,
    MULTIWAY,
    N_CATEGORIES,
    NO_ROW,
    SIDE,
    SPLIT_COLUMN,
)
from rulegen.learn.presort import values_at
from rulegen.learn.recipe import Recipe
from rulegen.routes import (
    COLUMN,
    FIRST,
    MISSING,
    N_CHILDREN,
    TABLE_END,
    TABLE_START,
    Array,
    Routes,
)


class Record(NamedTuple):
    """What is kept of each level."""

    totals: Array
    centres: Array
    splits: Array
    n_children: Array
    # The rows on either side of each threshold, and the values of the subset splits.
    neighbours: Array = np.empty((0, 2), np.int64)
    listed: Array = np.empty(0, np.int32)


def best_first(records: list[Record], max_leaves: int) -> Array:
    """Which splits a tree of `max_leaves` has, if the greatest gain always goes next.

    Deeper splits can only push these out, so one not taken now is not worth growing.
    """
    n_children = np.concatenate([record.n_children for record in records])
    gains = np.concatenate([record.splits[:, GAIN] for record in records]).tolist()
    ends = (n_children.cumsum() + len(records[0].n_children)).tolist()
    taken = np.zeros(len(gains), bool)
    for root in range(len(records[0].n_children)):
        room, waiting = max_leaves - 1, [(0.0, root)]
        while waiting and room:
            node = heapq.heappop(waiting)[1]
            count = int(n_children[node])
            if 0 < count <= room + 1:
                taken[node], room = True, room - count + 1
                for child in range(ends[node] - count, min(ends[node], len(gains))):
                    heapq.heappush(waiting, (-gains[child], child))
    return taken


def assemble(recipe: Recipe, root: Ranked, records: list[Record]) -> Grown:
    """The last record is a level of leaves."""
    totals, centres, splits, n_children, rows, listed = map(
        np.concatenate, zip(*records, strict=True)
    )
    n_nodes, n_roots = len(totals), len(records[0].totals)
    is_multiway = recipe.policy.category_split == MULTIWAY
    links = np.zeros((n_nodes, 7), np.int32)
    _link(splits, n_children, root.columns, n_roots, is_multiway, links)
    if is_multiway:
        table = np.arange(n_children.max(), dtype=np.int32).repeat(2).reshape(-1, 2)
    else:
        table = np.empty((len(listed), 2), np.int32)
        table[:, 0], table[:, 1] = listed >> 1, listed & 1

    cuts = (rows[:, 0] != NO_ROW).nonzero()[0]
    tested = links[cuts, COLUMN, None]
    gaps = values_at(
        recipe.data.values, rows[cuts], tested, root.implicit_values[tested]
    )
    neighbours, thresholds = np.full((n_nodes, 2), np.nan), np.full(n_nodes, np.nan)
    _halve(cuts, gaps, neighbours, thresholds)
    grown = Grown(
        Routes(links, thresholds, table),
        totals,
        centres[:, None],
        splits[:, GAIN],
        splits[:, MERIT],
        neighbours,
        splits[:, SIDE] >= 0,
        n_roots,
    )
    if recipe.settings.max_leaf_nodes:
        grown = grown.pruned(best_first(records, recipe.settings.max_leaf_nodes))
    return with_answers(grown, recipe.policy.n_classes)


@kernel
def _link(
    splits: Array,
    n_children: Array,
    columns: Array,
    n_roots: int,
    is_multiway: bool,
    links: Array,
) -> None:
    """A split that `best_first` left out has no children, but its values are listed."""
    first, end = n_roots, 0
    for node in range(len(links)):
        link, column = links[node], int(splits[node, SPLIT_COLUMN])
        link[COLUMN] = column if n_children[node] else -1
        link[FIRST], link[N_CHILDREN] = first, n_children[node]
        link[MISSING], link[TABLE_START] = splits[node, SIDE], end
        first += n_children[node]
        if not is_multiway and column >= 0 and columns[column, N_CATEGORIES]:
            end += int(splits[node, CUT])
        link[TABLE_END] = n_children[node] if is_multiway else end


@kernel
def _halve(nodes: Array, gaps: Array, neighbours: Array, thresholds: Array) -> None:
    """Cut each gap in the middle. With nothing above it, the test is for missing values."""
    for i in range(len(nodes)):
        low, high = gaps[i, 0], gaps[i, 1]
        middle = low / 2 + high / 2
        neighbours[nodes[i], 0], neighbours[nodes[i], 1] = low, high
        cut = middle if middle < high else low
        thresholds[nodes[i]] = cut if high == high else np.inf
