"""Random choices at each node, for max_features and random thresholds."""

import numpy as np

from rulegen.learn.kernels.drawing import HIGH, OFFSET, SEED, STEP
from rulegen.learn.recipe import Recipe
from rulegen.routes import Array


class Draws:
    """Which columns each node looks at, and its seed for random thresholds."""

    def __init__(self, recipe: Recipe, random: np.random.Generator | None) -> None:
        n_columns = recipe.data.values.shape[1]
        self.shuffled = np.arange(n_columns)
        self._n_drawn = recipe.n_drawn
        self._random = None
        if recipe.n_drawn < n_columns or recipe.policy.random_cuts:
            self._random = random or recipe.seeded(1)
            self._steps = np.flatnonzero(np.gcd(self.shuffled, n_columns) == 1)
            self._random.shuffle(self.shuffled)

    def for_nodes(self, n_nodes: int) -> Array:
        draws = np.zeros((n_nodes, 5), np.int64)
        draws[:, HIGH] = self._n_drawn
        if self._random is not None:
            seeds = self._random.integers(2**62, size=n_nodes)
            rest, draws[:, OFFSET] = np.divmod(seeds, len(self.shuffled))
            draws[:, STEP], draws[:, SEED] = self._steps[rest % len(self._steps)], seeds
        return draws
