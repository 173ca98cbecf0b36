"""Two or three columns that tell the target only together, as in XOR.

No greedy step sees them, so they are looked for directly: with each column cut at its
median and coded as +1 or -1, their product follows the target.
"""

import math

import numpy as np

from rulegen.learn.compact.sample import Sample
from rulegen.learn.compact.sketch import Cut
from rulegen.routes import Array

# Rows and columns are cut down to these.
MAX_ROWS, MAX_COLUMNS_FOR_THREE = 2_000, 40
# The least share of the target's variance that the product must explain.
MIN_SHARE = 0.03


def hidden_cuts(sample: Sample) -> list[Cut]:
    """The columns' median cuts, or none if no product stands out from chance."""
    rows = sample.rows[:: len(sample.rows) // MAX_ROWS + 1]
    cuts = [_median_cut(sample, column, rows) for column in range(len(sample.edges))]
    signs = np.array(
        [2.0 * cut.goes_right(sample.values[rows, cut.column]) - 1 for cut in cuts]
    )
    goals = sample.goals[rows] - sample.goals[rows].mean(0)
    goal = goals[:, (goals**2).sum(0).argmax()]
    variance, n = goal @ goal, len(rows)
    # What single columns explain does not count.
    alone = np.vstack((np.ones(n), signs))
    goal = (
        goal
        - np.linalg.solve(alone @ alone.T + np.eye(len(alone)), alone @ goal) @ alone
    )
    thirds = alone[: 1 + len(cuts) * (len(cuts) <= MAX_COLUMNS_FOR_THREE)]
    products = ((thirds * goal)[:, None] * signs @ signs.T) ** 2 / n
    third, first, second = np.unravel_index(products.round(6).argmax(), products.shape)
    chance = (2 * math.log(products.size) + 6) * (goal @ goal) / n
    if products[third, first, second] <= max(chance, MIN_SHARE * variance):
        return []
    return [cuts[c] for c in dict.fromkeys((first, second, third - 1)) if c >= 0]


def _median_cut(sample: Sample, column: int, rows: Array) -> Cut:
    edges, start = sample.edges[column], sample.binned.offsets[column]
    below = np.bincount(
        sample.binned.bins[rows, column] - start, None, len(edges) + 2
    ).cumsum()
    if not len(edges):
        return Cut(
            column,
            np.inf,
            True,
            np.zeros(1, bool) if sample.binned.is_category[column] else None,
        )
    place = int(np.abs(below[:-2] - below[-2] / 2).argmin())
    if sample.binned.is_category[column]:
        return Cut(column, np.nan, True, np.arange(len(edges) + 1) > place)
    return Cut(column, edges[place], True, None)
