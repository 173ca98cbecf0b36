"""Random choices at each node, for max_features and random thresholds."""

import numpy as np

from rulegen.learn.kernels.search import HIGH, OFFSET, SEED, STEP
from rulegen.learn.recipe import Recipe
from rulegen.routes import (
    Array,
)


class Draws:
    """Which columns each node looks at, and its seed for random thresholds."""

    def __init__(self, recipe: Recipe) -> None:
        n_columns = recipe.data.values.shape[1]
        self.shuffled = np.arange(n_columns)
        self._n_drawn = recipe.n_drawn
        self._random = None
        if recipe.n_drawn < n_columns or recipe.policy.random_cuts:
            self._random = recipe.seeded(1)
            self._steps = np.flatnonzero(np.gcd(self.shuffled, n_columns) == 1)
            self._random.shuffle(self.shuffled)

    def for_nodes(self, is_open: Array) -> Array:
        draws = np.zeros((len(is_open), 5), np.int64)
        draws[:, HIGH] = self._n_drawn
        if self._random is not None:
            n = int(is_open.sum())
            draws[is_open, STEP] = self._random.choice(self._steps, n)
            draws[is_open, OFFSET] = self._random.integers(len(self.shuffled), size=n)
            draws[is_open, SEED] = self._random.integers(2**62, size=n)
        return draws
