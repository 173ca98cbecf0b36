"""A tree between growing and freezing: arrays by node, breadth first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulegen.learn.kernels.layout import SUMS, WEIGHT
from rulegen.routes import (
    COLUMN,
    FIRST,
    LEAF,
    MISSING,
    N_CHILDREN,
    UNSEEN,
    Array,
    Routes,
)


@dataclass(frozen=True)
class Grown:
    routes: Routes
    totals: Array  # (n, tally width)
    # (n, n_classes or 1): probabilities, or the scaled mean. An empty node has its
    # parent's.
    values: Array
    gains: Array
    merits: Array
    neighbours: Array  # (n, 2): the training values on either side of a threshold
    learnt_side: Array  # bool: training rows chose the branch of missing values

    @property
    def is_split(self) -> Array:
        return np.greater_equal(self.routes.links[:, COLUMN], 0)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(~self.is_split))

    @cached_property
    def parents(self) -> Array:
        """The root is its own parent."""
        n_children = self.routes.links[:, N_CHILDREN]
        return np.append(0, np.repeat(np.arange(len(n_children)), n_children))

    def levels(self) -> Iterator[slice]:
        """The nodes of each depth, from the root."""
        ends = np.cumsum(self.routes.links[:, N_CHILDREN]) + 1
        start, stop = 0, 1
        while start < stop:
            yield slice(start, stop)
            start, stop = stop, int(ends[stop - 1])

    def summed_up(self, amounts: Array) -> Array:
        """For each node, the sum of `amounts` over its subtree."""
        sums = amounts.copy()
        for level in list(self.levels())[:0:-1]:
            np.add.at(sums, self.parents[level], sums[level])
        return sums

    def of_children(self, amounts: Array) -> Array:
        """For each node, the sum of `amounts` over its children."""
        return np.bincount(self.parents[1:], amounts[1:], len(amounts))

    def heaviest_branches(self) -> Array:
        """For each split; the first of equals."""
        order = np.lexsort((-self.totals[1:, WEIGHT], self.parents[1:])) + 1
        firsts = self.routes.links[self.is_split, FIRST]
        branches: Array = order[firsts - 1] - firsts
        return branches

    def pruned(self, keeps_split: Array) -> "Grown":
        """Every other node becomes a leaf, and nodes that the root cannot reach go."""
        links = np.where(
            keeps_split[:, None], self.routes.links, np.array(LEAF, np.int32)
        )
        levels = [np.zeros(1, np.int64)]
        while len(level := levels[-1]):
            levels.append(spread(links[level, FIRST], links[level, N_CHILDREN]))
        kept = np.concatenate(levels)
        links = links[kept]
        links[:, FIRST] = np.cumsum(links[:, N_CHILDREN]) - links[:, N_CHILDREN] + 1
        routes = Routes(links, self.routes.thresholds[kept], self.routes.table)
        by_node = ("totals", "values", "gains", "merits", "neighbours", "learnt_side")
        return replace(
            self, routes=routes, **{n: getattr(self, n)[kept] for n in by_node}
        )


def with_answers(grown: Grown, n_classes: int) -> Grown:
    """Work out from the tallies each node's value and its default branches.

    For regression, `values` comes in as the centres.
    """
    totals = grown.totals
    is_empty = totals[:, WEIGHT] <= 0
    sources = np.arange(len(totals))
    while is_empty[sources].any():
        sources = np.where(is_empty[sources], grown.parents[sources], sources)
    values = (
        totals[sources, SUMS : SUMS + (n_classes or 1)] / totals[sources, WEIGHT, None]
    )
    if not n_classes:
        values += grown.values
    links = grown.routes.links.copy()
    links[grown.is_split, UNSEEN] = grown.heaviest_branches()
    links[:, MISSING] = np.where(grown.learnt_side, links[:, MISSING], links[:, UNSEEN])
    return replace(grown, routes=grown.routes._replace(links=links), values=values)


def spread(starts: Array, counts: Array) -> Array:
    """The ranges [start, start + count), end to end."""
    ends = counts.cumsum()
    offsets: Array = (starts - ends + counts).repeat(counts)
    return offsets + np.arange(len(offsets))
