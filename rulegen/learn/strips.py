"""The sorted entries of a growing tree: how they follow its slots, and their search."""

from typing import NamedTuple

import numpy as np

from rulegen.learn.kernels import division
from rulegen.learn.kernels.candidates import Search, Workspace, make_workspace
from rulegen.learn.kernels.layout import (
    MULTIWAY,
    SCORE,
    SPLIT_COLUMN,
    Level,
    Policy,
    no_splits,
)
from rulegen.learn.kernels.search import search_strips
from rulegen.learn.presort import Presorted
from rulegen.routes import Array
from rulegen.threads import in_parallel

# Entries or slots that are worth a second thread.
MIN_TASK = 100_000


class Move(NamedTuple):
    """How slots went from the last level to this one."""

    first_child: Array  # (n_parents + 1,)
    first_copy: Array | None  # as in `scatter_entries`; None if every split is two-way
    child_of: Array
    moved: Array


class Strips:
    def __init__(
        self,
        root: Presorted,
        slot_of: Array | None,
        n_slots: int,
        policy: Policy,
        threads: int,
    ) -> None:
        """`slot_of` is as in `select_entries`. With None, `root` is overwritten."""
        self._root, self._policy, self._threads = root, policy, threads
        self.entries, self.spans = root.entries, root.spans
        if slot_of is not None:
            self._select(slot_of)
        self._measure(n_slots)
        has_subsets = root.most_categories and policy.category_split != MULTIWAY
        self.groups = np.empty(
            (len(root.spans), n_slots if has_subsets else 0), np.int32
        )
        # The entries follow it when they are next searched, and are then in the cache.
        self.move: Move | None = None

    def search(
        self, level: Level, is_open: Array, search: Search
    ) -> tuple[Array, Array]:
        """The best candidate of each of `search.nodes`, and the sum and number of gains."""
        move, above, self.move = self.move, self.spans, None
        n_slots, n_nodes = level.starts.item(-1), len(search.nodes)
        if move is not None:
            self.spans = np.empty((len(above), len(is_open) + 1), np.int64)
            if move.first_copy is not None:
                self._scatter(move, move.first_copy, above, is_open)
                self._measure(n_slots)
                move = None
        tasks, threads = iter([slice(None)]), 1
        if n_slots * self._entries_per_slot >= MIN_TASK:
            tasks = iter([slice(strip, strip + 1) for strip in range(len(above))])
            threads = min(self._threads, len(above))

        def work(thread: int) -> tuple[Array, Array]:
            found, averages = no_splits(n_nodes), np.zeros((n_nodes, 2))
            workspace, spare = self._scratch_of(thread, level)
            for strips in tasks:
                spans = self.spans[strips]
                if move is not None:
                    division.partition_two_way(
                        self.entries,
                        above[strips],
                        move.first_child,
                        level.starts,
                        is_open,
                        move.moved,
                        spare,
                        spans,
                    )
                search_strips(
                    self.entries,
                    spans,
                    self._root.first_columns[strips],
                    level,
                    search,
                    self._policy,
                    workspace,
                    found,
                    self.groups[strips],
                    averages,
                )
            return found, averages

        (found, averages), *others = in_parallel(work, range(threads), threads)
        for other, more in others:
            lead = other[:, SCORE] - found[:, SCORE]
            is_earlier = other[:, SPLIT_COLUMN] < found[:, SPLIT_COLUMN]
            np.copyto(found, other, where=(lead + is_earlier / 2 > 0)[:, None])
            averages += more
        return found, averages

    def _select(self, slot_of: Array) -> None:
        """Give each root its own copy of the entries."""
        root, n_roots = self._root, len(slot_of)
        sizes = (root.spans[:, 1] - root.spans[:, 0]) * n_roots
        self.entries = np.empty(sizes.sum(), np.uint64)
        self.spans = np.empty((len(sizes), n_roots + 1), np.int64)
        self.spans[:, 0] = sizes.cumsum() - sizes

        def select(strip: int) -> None:
            run = root.entries[slice(*root.spans[strip])]
            division.select_entries(run, slot_of, self.entries, self.spans[strip])

        threads = self._threads if len(self.entries) > MIN_TASK else 1
        in_parallel(select, range(len(sizes)), threads)

    def _scatter(
        self, move: Move, first_copy: Array, above: Array, is_open: Array
    ) -> None:
        """Count each child's entries, and then copy them into new memory."""
        source = self.entries
        cursors = np.zeros((len(above), len(is_open)), np.int64)

        def scatter(strip: int) -> None:
            division.scatter_entries(
                source[above[strip, 0] : above[strip, -1]],
                first_copy,
                move.child_of,
                is_open,
                move.moved,
                cursors[strip],
                self.entries,
            )

        threads = self._threads if len(source) > MIN_TASK else 1
        self.entries = source[:0]
        in_parallel(scatter, range(len(above)), threads)
        ends = cursors.cumsum().reshape(cursors.shape)
        cursors[:] = ends - cursors
        self.spans[:, :-1], self.spans[:, -1] = cursors, ends[:, -1]
        self.entries = np.empty(ends[-1, -1], np.uint64)
        in_parallel(scatter, range(len(above)), threads)

    def _measure(self, n_slots: int) -> None:
        """Strips only grow shorter, until they are scattered."""
        lengths = (self.spans[:, -1] - self.spans[:, 0]).tolist()
        self._longest = max(lengths, default=0)
        self._entries_per_slot = sum(lengths) / max(1, n_slots)
        self._scratch: dict[int, tuple[Workspace, Array]] = {}

    def _scratch_of(self, thread: int, level: Level) -> tuple[Workspace, Array]:
        if thread not in self._scratch:
            # Blocks and then the values in one block, or every category.
            capacity = (
                max(self._root.most_categories, 5 * int(self._longest**0.5)) + 128
            )
            workspace = make_workspace(capacity, level.totals.shape[1])
            self._scratch[thread] = workspace, np.empty(self._longest + 1, np.uint64)
        return self._scratch[thread]
