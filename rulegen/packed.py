"""A trained tree that stays as arrays until its nodes are asked for.

A forest has millions of nodes. Making each a Python object takes longer than growing
it, and predicting needs none of them.
"""

import gc
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulegen.jit import kernel
from rulegen.routes import COLUMN, FIRST, N_CHILDREN, Array, Routes
from rulegen.tree.columns import Category, Column
from rulegen.tree.nodes import (
    CategorySplit,
    Counts,
    MissingSplit,
    Node,
    Split,
    ThresholdSplit,
    Tree,
)


class Census(NamedTuple):
    """`Counts` by node."""

    class_rows: Array  # (n_nodes, n_classes or 1)
    weights: Array
    spreads: Array | None  # None for classes
    means: Array | None  # NaN where the node predicts its mean; None if all do

    def counts(self) -> list[Counts]:
        rows, weights = self.class_rows.sum(1).tolist(), self.weights.tolist()
        if self.spreads is None:
            by_class = map(tuple, self.class_rows.tolist())
            return list(map(Counts, rows, by_class, weights))
        # Rounded, so that the order in which rows were summed does not show.
        spreads = (
            spread and float(f"{spread:.9g}") for spread in self.spreads.tolist()
        )
        means: list[float | None] = [None] * len(rows)
        if self.means is not None:
            means = [None if math.isnan(mean) else mean for mean in self.means.tolist()]
        return list(map(Counts, rows, [()] * len(rows), weights, spreads, means))


@dataclass(frozen=True)
class Packing:
    """A tree's arrays, by node and breadth first. The routes index `columns`."""

    routes: Routes
    values: Array
    census: Census
    columns: tuple[Column, ...]

    @cached_property
    def positions(self) -> Array:
        """The index of each node in preorder."""
        positions = np.zeros(len(self.values), np.int64)
        _number_in_preorder(self.routes.links, positions)
        return positions

    def in_preorder(self, by_node: Array) -> Array:
        ordered = np.empty_like(by_node)
        ordered[self.positions] = by_node
        return ordered

    def nodes(self) -> tuple[Node, ...]:
        links, positions = self.routes.links, self.positions.tolist()
        splits: list[Split | None] = [None] * len(positions)
        children: list[tuple[int, ...]] = [()] * len(positions)
        inner = np.flatnonzero(links[:, COLUMN] >= 0)
        tests = (inner, self.routes.thresholds[inner], *links[inner].T)
        for node, threshold, column, first, n, missing, unseen, start, stop in zip(
            *(field.tolist() for field in tests), strict=True
        ):
            children[node] = tuple(positions[first : first + n])
            if math.isfinite(threshold):
                splits[node] = ThresholdSplit(column, threshold, missing)
            elif math.isinf(threshold):
                splits[node] = MissingSplit(column)
            else:
                groups: list[list[Category]] = [[] for _ in range(n)]
                for code, branch in self.routes.table[start:stop].tolist():
                    groups[branch].append(self.columns[column].categories[code])
                sets = tuple(map(tuple, groups))
                splits[node] = CategorySplit(column, sets, missing, unseen)
        values = zip(*self.values.T.tolist(), strict=True)
        nodes = list(map(Node, values, self.census.counts(), splits, children))
        return tuple(map(nodes.__getitem__, self.positions.argsort().tolist()))


class PackedTree(Tree):
    """Equal to the plain `Tree` of the same nodes."""

    packing: Packing

    def __init__(self, packing: Packing) -> None:
        object.__setattr__(self, "packing", packing)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        # Nodes hold no cycles, and looking for some would triple the time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return self.packing.nodes()
        finally:
            if was_collecting:
                gc.enable()

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.packing.routes.links[:, COLUMN] < 0))

    def __eq__(self, other: object) -> bool:
        return Tree(self.nodes) == other

    __hash__ = Tree.__hash__


@kernel
def _number_in_preorder(links: Array, positions: Array) -> None:
    """`positions` comes in as zeros, and first holds each node's descendants."""
    for node in range(len(links) - 1, -1, -1):
        first = links[node, FIRST]
        for child in range(first, first + links[node, N_CHILDREN]):
            positions[node] += positions[child] + 1
    positions[0] = 0
    for node in range(len(links)):
        first, position = links[node, FIRST], positions[node] + 1
        for child in range(first, first + links[node, N_CHILDREN]):
            positions[child], position = position, position + positions[child] + 1
