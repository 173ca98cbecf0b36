"""Top-down growth that judges a split by the greedy tree that would follow it."""

from collections.abc import Sequence

import numpy as np

from rulegen.learn.compact.sample import Sample
from rulegen.learn.compact.sketch import Cut, Fork, Sketch, found_cut
from rulegen.routes import Array
from rulegen.threads import in_parallel

N_CANDIDATES = 6
# A greedy trial stops after this many splits in a row that do not pay for themselves.
PATIENCE = 2
# Once trials have been given this many cells, growth goes on greedily.
TRIAL_CELLS = 150e6
# A node of this many cells is worth a second thread.
MIN_TASK = 4_000


class Lookahead:
    def __init__(self, sample: Sample, alpha: float, threads: int) -> None:
        self._sample, self._alpha = sample, alpha
        # Each has scratch memory of its own.
        self._idle = [sample.twin() for _ in range(min(threads, 2 * N_CANDIDATES))]
        self._cells_left = TRIAL_CELLS

    def grow(
        self, rows: Array, depth: int, forced: Sequence[Cut] = ()
    ) -> tuple[Sketch, float]:
        """A tree at most `depth` deep and its cost. Its first levels are `forced`."""
        sample, alpha = self._sample, self._alpha
        sums = sample.summands.take(rows, 0).sum(0)
        as_leaf = float(sample.leaf_losses(sums)) + alpha
        if depth == 0 or as_leaf <= 2 * alpha:
            return None, as_leaf
        cut = forced[0] if forced else self._best_cut(rows, sums, depth, as_leaf)
        if cut is None:
            return None, as_leaf
        (left, left_cost), (right, right_cost) = (
            self.grow(part, depth - 1, forced[1:])
            for part in cut.divide(sample.values, rows)
        )
        cost = left_cost + right_cost + cut.price
        return (Fork(cut, left, right), cost) if cost < as_leaf else (None, as_leaf)

    def _best_cut(
        self, rows: Array, sums: Array, depth: int, as_leaf: float
    ) -> Cut | None:
        sample = self._sample
        scratch = sample.find_splits(rows, sums)
        ranked = np.argsort(-scratch.gains.round(9), kind="stable")[
            :N_CANDIDATES
        ].tolist()
        cuts = [
            found_cut(sample, scratch, c) for c in ranked if scratch.gains[c] > -np.inf
        ]
        if self._cells_left <= 0:
            return cuts[0] if cuts and scratch.gains[ranked[0]] > self._alpha else None
        cells = len(rows) * len(sample.edges)
        self._cells_left -= cells * len(cuts)

        def trial(part: Array) -> float:
            twin = self._idle.pop()
            cost = twin.greedy(part, self._alpha, depth - 1, PATIENCE)[0]
            self._idle.append(twin)
            return cost

        parts = [part for cut in cuts for part in cut.divide(sample.values, rows)]
        costs = in_parallel(trial, parts, len(self._idle) if cells > MIN_TASK else 1)
        best, least = None, as_leaf
        for cut, left, right in zip(cuts, costs[::2], costs[1::2], strict=True):
            if cut.price + left + right < least - 1e-9:
                best, least = cut, cut.price + left + right
        return best
