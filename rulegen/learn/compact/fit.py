"""What the search is given of a table."""

import numpy as np

from rulegen.learn.compact.kernels import Loss
from rulegen.learn.compact.sample import Sample, make_sample
from rulegen.learn.compact.search import search
from rulegen.learn.compact.sketch import Sketch, n_leaves
from rulegen.learn.compact.transfer import RealRows
from rulegen.learn.grow import grow
from rulegen.learn.grown import Grown
from rulegen.learn.presort import Presorted
from rulegen.learn.recipe import Recipe
from rulegen.routes import COLUMN, Array
from rulegen.tree.columns import Target

# The search sees this many columns at most: those that gain most in a CART tree of
# SCREENING_LEAVES. It sees this many cells of them, but never fewer rows than MIN_ROWS.
MAX_COLUMNS, SCREENING_LEAVES = 150, 400
MAX_CELLS, MIN_ROWS = 2_000_000, 20_000
MAX_DEPTH = 100
ERROR_PRICE = 0.7


class Compact:
    """One search, on the `used` rows."""

    def __init__(
        self,
        recipe: Recipe,
        root: Presorted,
        target: Target,
        used: Array | None,
        threads: int,
    ) -> None:
        data, settings = recipe.data, recipe.settings
        used = np.ones(len(data.target), bool) if used is None else used
        self._recipe, self._rows = recipe, np.flatnonzero(used)
        self._columns = _screened(recipe, root, used, threads)
        values = data.values
        if len(self._columns) < len(data.columns):
            values = values[:, self._columns]
        self._values = values if isinstance(values, np.ndarray) else values.tocsc()
        self._chosen: Sketch = None
        self._path: list[Sketch] = [None]
        smoothed = None
        self._centre, self._scale = 0.0, 1.0
        if len(self._columns):
            random = recipe.seeded(4)
            depth = min(
                MAX_DEPTH,
                MAX_DEPTH if settings.max_depth is None else settings.max_depth,
            )
            smoothed, self._chosen, self._path = search(
                self._sample(target, random),
                depth,
                settings.max_leaf_nodes,
                random,
                threads,
            )
        self._real = RealRows(
            recipe,
            self._rows,
            self._columns,
            self._values,
            smoothed,
            self._centre,
            self._scale,
        )

    @property
    def largest(self) -> int:
        return n_leaves(self._path[0])

    def tree(self, max_leaves: int | None) -> tuple[Grown, int]:
        """The chosen tree, or the largest on the search's path of at most this size.

        Also its size before the limits on rows took splits from it.
        """
        sketch = self._chosen
        if max_leaves is not None:
            sketch = next(tree for tree in self._path if n_leaves(tree) <= max_leaves)
        return self._real.grown(sketch), n_leaves(sketch)

    def _sample(self, target: Target, random: np.random.Generator) -> Sample:
        recipe, rows = self._recipe, self._rows
        most = max(MIN_ROWS, MAX_CELLS // len(self._columns))
        if len(rows) > most:
            rows = np.sort(random.choice(rows, most, replace=False))
        values = self._values[rows]
        values = values if isinstance(values, np.ndarray) else values.toarray()
        # Noise is priced by the row, so weights must add up to the effective rows.
        weights = recipe.weights_of(rows)
        unit = float((weights * weights).sum() / weights.sum())
        weights = weights / unit
        if target.classes:
            goals = np.eye(len(target.classes))[recipe.labels[rows]]
            stakes = np.ones(1 + len(target.classes))
            if target.positive is not None:
                # The two errors then cost the same at the cutoff.
                stakes[1:] = 2 * target.cutoff
                stakes[1 + target.positive] = 2 * (1 - target.cutoff)
        else:
            y, stakes = recipe.y[rows], np.zeros(2)
            self._centre = float(np.average(y, weights=weights))
            self._scale = (
                float(np.average((y - self._centre) ** 2, weights=weights)) ** 0.5
                or 1.0
            )
            goals = (y - self._centre)[:, None] / self._scale
        # The search counts no rows, only the weight that enough of them must have.
        policy = recipe.policy
        least = max((policy.min_leaf - 0.5) * weights.min(), policy.min_weight / unit)
        loss = Loss(
            1.0,
            stakes,
            float(least * len(rows) / len(self._rows)),
            ERROR_PRICE * bool(target.classes),
        )
        n_categories = [len(recipe.data.columns[c].categories) for c in self._columns]
        return make_sample(
            np.asfortranarray(values, float), n_categories, goals, weights, loss
        )


def _screened(recipe: Recipe, root: Presorted, used: Array, threads: int) -> Array:
    n_columns = len(recipe.data.columns)
    if n_columns <= MAX_COLUMNS:
        return np.arange(n_columns)
    grown = grow(recipe.with_max_leaves(SCREENING_LEAVES), root, used, threads)
    tested = grown.routes.links[grown.is_split, COLUMN]
    gains = np.bincount(tested, grown.gains[grown.is_split], n_columns)
    best = np.argsort(-gains, kind="stable")[:MAX_COLUMNS]
    return np.sort(best[np.isin(best, tested)])
