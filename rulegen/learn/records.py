"""What growing keeps of each level, and the tree that those records make."""

import heapq
from typing import NamedTuple

import numpy as np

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
    neighbours: Array
    groups: Array


def group_sizes(root: Ranked, splits: Array) -> Array:
    """How many values each subset split lists. A leaf's row is -1 throughout."""
    has_list = np.append(root.columns[:, N_CATEGORIES] > 0, False)
    sizes: Array = splits[:, CUT].astype(int)
    sizes *= has_list[splits[:, SPLIT_COLUMN].astype(int)]
    return sizes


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
    totals, centres, splits, n_children, rows, groups = map(
        np.concatenate, zip(*records, strict=True)
    )
    n_roots, is_split = len(records[0].totals), n_children > 0
    columns = splits[:, SPLIT_COLUMN].astype(int)
    links = np.zeros((len(totals), 7), np.int32)
    links[:, COLUMN] = np.where(is_split, columns, -1)
    links[:, FIRST] = n_children.cumsum() - n_children + n_roots
    links[:, N_CHILDREN], links[:, MISSING] = n_children, splits[:, SIDE]
    if recipe.policy.category_split == MULTIWAY:
        links[:, TABLE_END] = n_children
        table = np.arange(n_children.max()).repeat(2).reshape(-1, 2)
    else:
        table = np.column_stack((groups >> 1, groups & 1))
        if len(groups):
            sizes = group_sizes(root, splits)
            links[:, TABLE_END] = sizes.cumsum()
            links[:, TABLE_START] = links[:, TABLE_END] - sizes

    neighbours = np.full(rows.shape, np.nan)
    at = np.flatnonzero(rows[:, 0] != NO_ROW)
    pairs = columns[at].repeat(2)
    neighbours[at] = values_at(
        recipe.data.values, rows[at].ravel(), pairs, root.implicit_values[pairs]
    ).reshape(-1, 2)
    low, high = neighbours.T
    with np.errstate(invalid="ignore"):
        middle = low / 2 + high / 2
    thresholds = np.where(middle < high, middle, low)
    thresholds[at[np.isnan(high[at])]] = np.inf

    grown = Grown(
        Routes(links, thresholds, table.astype(np.int32)),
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
