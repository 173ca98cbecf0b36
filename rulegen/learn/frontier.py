"""The deepest level of a growing tree, and the work of moving down from it."""

from itertools import pairwise

import numpy as np

from rulegen.learn.kernels import slots
from rulegen.learn.kernels.candidates import Search
from rulegen.learn.kernels.layout import MULTIWAY, SHARED, SUMS, Level
from rulegen.learn.presort import Presorted
from rulegen.learn.recipe import Recipe
from rulegen.learn.sharing import share_slots
from rulegen.learn.strips import MIN_TASK, Move, Strips
from rulegen.routes import Array
from rulegen.threads import in_parallel

# Sharing rows between branches multiplies them. This many cells at one depth is 4 GB.
MAX_SHARED_CELLS = 250_000_000


class Frontier:
    def __init__(
        self, recipe: Recipe, root: Presorted, used: Array | None, threads: int
    ) -> None:
        """Start from the `used` rows, as in `grow`. With None it overwrites `root`."""
        self._policy, self._root, self._threads = recipe.policy, root, threads
        self.level, slot_of = self._roots(recipe, used)
        slots.tally_roots(self.level, self._policy)
        n_slots = len(self.level.rows)
        self._strips = Strips(root, slot_of, n_slots, self._policy, threads)
        self.groups = self._strips.groups

    def search(self, is_open: Array, search: Search) -> tuple[Array, Array]:
        """The best candidate of each of `search.nodes`, and the sum and number of gains."""
        return self._strips.search(self.level, is_open, search)

    def divide(self, splits: Array, n_children: Array) -> Array:
        """Move down. Returns the rows on either side of each threshold."""
        root, strips, level, policy = self._root, self._strips, self.level, self._policy
        first_child = np.zeros(len(n_children) + 1, np.int64)
        np.add.accumulate(n_children, out=first_child[1:])
        n_slots = level.starts.item(-1)
        child_of = np.empty(n_slots, np.int32)
        neighbours = np.empty((len(splits), 2), np.int64)
        tasks = [(0, len(splits))]
        if self._threads > 1 and n_slots > MIN_TASK:
            ends = np.linspace(0, n_slots, 2 * self._threads, endpoint=False)
            tasks = list(pairwise([*level.starts.searchsorted(ends), len(splits)]))

        def assign(nodes: tuple[int, int]) -> None:
            slots.assign_children(
                strips.entries,
                strips.spans,
                root.first_columns,
                root.columns,
                root.rank_bits,
                level,
                splits,
                first_child,
                strips.groups,
                policy.category_split == MULTIWAY,
                np.arange(root.most_categories),
                nodes,
                child_of,
                neighbours,
            )

        def descend(nodes: tuple[int, int]) -> None:
            slots.descend(level, first_child, child_of, nodes, policy, moved, below)

        in_parallel(assign, tasks, self._threads)
        first_copy = None
        if policy.shares_missing and (n_children.max() > 2 or SHARED in child_of):
            cells = max(MAX_SHARED_CELLS, 4 * len(root.entries))
            most = cells * n_slots // max(1, len(strips.entries))
            level, child_of, first_copy = share_slots(
                level, child_of, first_child, most
            )
        moved = np.empty(len(child_of), np.uint32)
        self.level = below = self._level(
            np.zeros(first_child.item(-1) + 1, np.int64),
            *[
                np.empty(len(moved), old.dtype) if len(old) else old
                for old in level[1:5]
            ],
        )
        in_parallel(descend, tasks, self._threads)
        strips.move = Move(first_child, first_copy, child_of, moved)
        return neighbours

    def _roots(self, recipe: Recipe, used: Array | None) -> tuple[Level, Array | None]:
        """A root for each row of `used`, and each root's slot for each row of the table."""
        n_rows, by_row = len(recipe.data.target), (
            recipe.labels,
            recipe.y,
            recipe.weights,
        )
        if used is None:
            every = np.arange(n_rows, dtype=np.uint32)
            return self._level(np.array([0, n_rows]), every, *by_row), None
        used = np.atleast_2d(used)
        cells = np.flatnonzero(used != 0)
        starts = cells.searchsorted(np.arange(len(used) + 1) * n_rows)
        rows = cells - np.repeat(np.arange(len(used)) * n_rows, np.diff(starts))
        labels, y, weights = (
            array.take(rows) if len(array) else array for array in by_row
        )
        if used.dtype != bool:
            weights = used.take(cells) * (weights if len(weights) else 1.0)
        slot_of = np.full(used.shape, -1, np.int32)
        slot_of.ravel()[cells] = np.arange(len(cells), dtype=np.int32)
        return self._level(starts, rows.astype(np.uint32), labels, y, weights), slot_of

    def _level(
        self, starts: Array, rows: Array, labels: Array, y: Array, weights: Array
    ) -> Level:
        n_nodes = len(starts) - 1
        totals = np.zeros((n_nodes, SUMS + (self._policy.n_classes or 2)))
        centres, costs = np.zeros(n_nodes), np.zeros(n_nodes)
        return Level(starts, rows, labels, y, weights, totals, centres, costs)
