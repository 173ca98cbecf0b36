"""The deepest level of a growing tree, and the work of moving down from it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rulegen.learn.kernels import division, slots
from rulegen.learn.kernels.candidates import Search, Workspace, make_workspace
from rulegen.learn.kernels.layout import (
    MULTIWAY,
    N_CATEGORIES,
    SCORE,
    SUMS,
    Level,
    no_splits,
)
from rulegen.learn.kernels.search import search_strips
from rulegen.learn.presort import Presorted
from rulegen.learn.recipe import Recipe
from rulegen.learn.sharing import share_slots
from rulegen.routes import Array
from rulegen.threads import in_parallel

# Sharing rows between branches multiplies them. This many cells at one depth is 4 GB.
MAX_SHARED_CELLS = 250_000_000
# Entries that are worth a second thread, and that fit in a core's cache.
MIN_TASK, MAX_TASK = 100_000, 200_000


class Move(NamedTuple):
    """How slots went from the last level to this one. Entries follow when searched."""

    first_child: Array  # (n_parents + 1,)
    first_copy: Array | None  # as in `scatter_entries`; None if every split is two-way
    child_of: Array
    moved: Array


class Frontier:
    def __init__(
        self, recipe: Recipe, root: Presorted, used: Array | None, threads: int
    ) -> None:
        """Start from the `used` rows, as in `grow`. With None it overwrites `root`."""
        self._policy, self._root, self._threads = recipe.policy, root, threads
        self._entries = root.entries
        self._spans = root.spans
        self._move: Move | None = None
        self._n_categories = int(root.columns[:, N_CATEGORIES].max(initial=0))
        n_rows = recipe.data.values.shape[0]
        by_row = (recipe.labels, recipe.y, recipe.weights)
        if used is None:
            rows = np.arange(n_rows, dtype=np.uint32)
            self.level = self._level(np.array([0, n_rows]), rows, *by_row)
        else:
            self.level = self._select(np.atleast_2d(used), by_row)
        slots.tally_roots(self.level, self._policy)
        self._measure()
        has_subsets = self._n_categories and recipe.policy.category_split != MULTIWAY
        n_listed = len(self.level.rows) if has_subsets else 0
        self.groups = np.empty((len(root.spans), n_listed), np.int32)

    def _select(self, used: Array, by_row: tuple[Array, ...]) -> Level:
        """A root for each row of `used`, with its own copy of the entries."""
        root, (n_roots, n_rows) = self._root, used.shape
        cells = np.flatnonzero(used != 0)
        starts = cells.searchsorted(np.arange(n_roots + 1) * n_rows)
        rows = cells % n_rows if n_roots > 1 else cells
        labels, y, weights = (array[rows] if len(array) else array for array in by_row)
        if used.dtype != bool:
            weights = used.take(cells) * (weights if len(weights) else 1.0)
        slot_of = np.full(used.shape, -1, np.int32)
        slot_of.ravel()[cells] = np.arange(len(cells), dtype=np.int32)
        sizes = (root.spans[:, 1] - root.spans[:, 0]) * n_roots
        self._entries = np.empty(sizes.sum(), np.uint64)
        self._spans = np.empty((len(sizes), n_roots + 1), np.int64)
        self._spans[:, 0] = sizes.cumsum() - sizes
        in_parallel(
            lambda strip: division.select_entries(
                root.entries[slice(*root.spans[strip])],
                slot_of,
                self._entries,
                self._spans[strip],
            ),
            range(len(sizes)),
            self._threads if len(self._entries) > MIN_TASK else 1,
        )
        return self._level(starts, rows.astype(np.uint32), labels, y, weights)

    def search(self, is_open: Array, search: Search) -> tuple[Array, Array]:
        """The best candidate of each of `search.nodes`, and the sum and number of gains."""
        n_strips, n_nodes = len(self._spans), len(search.nodes)
        move, spans, self._move = self._move, self._spans, None
        if move is not None:
            self._spans = np.empty((n_strips, len(is_open) + 1), np.int64)
            if move.first_copy is not None:
                self._scatter(move, move.first_copy, spans, is_open)
        # A task is one strip, divided and then searched while it is still in the cache,
        # or several if they are short.
        longest = self._longest * self.level.starts.item(-1) // self._n_slots + 1
        threads = 1 if longest * n_strips < MIN_TASK else self._threads
        # Logarithms make some columns far slower than others, so tasks are then smaller.
        most = MAX_TASK if self._policy.squared else MAX_TASK // 8
        size = min(most // longest + 1, -(-n_strips // threads))
        n_tasks = -(-n_strips // size)
        # Tasks that run in order can add to one result.
        n_results = n_tasks if threads > 1 else 1
        found, averages = no_splits(n_results, n_nodes), np.zeros(
            (n_results, n_nodes, 2)
        )

        def work(task: int) -> None:
            strips = slice(task * size, (task + 1) * size)
            workspace, spare = self._borrow()
            if move is not None and move.first_copy is None:
                division.partition_two_way(
                    self._entries,
                    spans[strips],
                    move.first_child,
                    self.level.starts,
                    is_open,
                    move.moved,
                    spare,
                    self._spans[strips],
                )
            search_strips(
                self._entries,
                self._spans[strips],
                self._root.first_columns[strips],
                self.level,
                search,
                self._policy,
                workspace,
                found[task % n_results],
                self.groups[strips],
                averages[task % n_results],
            )
            self._scratch.append((workspace, spare))

        in_parallel(work, range(n_tasks), threads)
        if n_results == 1:
            return found[0], averages[0]
        return found[found[:, :, SCORE].argmax(0), np.arange(n_nodes)], averages.sum(0)

    def divide(self, splits: Array, n_children: Array) -> Array:
        """Move down. Returns the rows on either side of each threshold."""
        root, level, policy = self._root, self.level, self._policy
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
                self._entries,
                self._spans,
                root.first_columns,
                root.columns,
                root.rank_bits,
                level,
                splits,
                first_child,
                self.groups,
                policy.category_split == MULTIWAY,
                np.arange(self._n_categories),
                nodes,
                child_of,
                neighbours,
            )

        in_parallel(assign, tasks, self._threads)
        first_copy = None
        if policy.shares_missing:
            cells = max(MAX_SHARED_CELLS, 4 * len(root.entries))
            most = cells * n_slots // max(1, len(self._entries))
            level, child_of, first_copy = share_slots(
                level, child_of, first_child, most
            )
        n_slots = len(child_of)
        moved = np.empty(n_slots, np.uint32)
        self.level = self._level(
            np.zeros(first_child.item(-1) + 1, np.int64),
            *[np.empty(len(old) and n_slots, old.dtype) for old in level[1:5]],
        )
        in_parallel(
            lambda nodes: slots.descend(
                level, first_child, child_of, nodes, policy, moved, self.level
            ),
            tasks,
            self._threads,
        )
        self._move = Move(first_child, first_copy, child_of, moved)
        return neighbours

    def _scatter(
        self, move: Move, first_copy: Array, spans: Array, is_open: Array
    ) -> None:
        """Count each child's entries, and then copy them into new memory."""
        source = self._entries
        cursors = np.zeros((len(spans), len(is_open)), np.int64)

        def scatter(out: Array) -> None:
            in_parallel(
                lambda strip: division.scatter_entries(
                    source[spans[strip, 0] : spans[strip, -1]],
                    first_copy,
                    move.child_of,
                    is_open,
                    move.moved,
                    cursors[strip],
                    out,
                ),
                range(len(spans)),
                self._threads,
            )

        scatter(source[:0])
        ends = cursors.cumsum().reshape(cursors.shape)
        cursors[:] = ends - cursors
        self._spans[:, :-1], self._spans[:, -1] = cursors, ends[:, -1]
        self._entries = np.empty(ends[-1, -1], np.uint64)
        scatter(self._entries)
        self._measure()

    def _level(
        self, starts: Array, rows: Array, labels: Array, y: Array, weights: Array
    ) -> Level:
        n_nodes = len(starts) - 1
        totals = np.zeros((n_nodes, SUMS + (self._policy.n_classes or 2)))
        centres, costs = np.zeros(n_nodes), np.zeros(n_nodes)
        return Level(starts, rows, labels, y, weights, totals, centres, costs)

    def _measure(self) -> None:
        """Note the longest strip. Until rows are shared, strips only grow shorter."""
        self._longest = max(
            (self._spans[:, -1] - self._spans[:, 0]).tolist(), default=0
        )
        self._n_slots = max(1, self.level.starts.item(-1))
        self._scratch: list[tuple[Workspace, Array]] = []

    def _borrow(self) -> tuple[Workspace, Array]:
        try:
            return self._scratch.pop()
        except IndexError:
            # Blocks and then the values in one block, or every category.
            capacity = max(self._n_categories, 5 * int(self._longest**0.5)) + 128
            workspace = make_workspace(capacity, self.level.totals.shape[1])
            return workspace, np.empty(self._longest + 1, np.uint64)
