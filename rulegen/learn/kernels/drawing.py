"""What a node's random draw means: which columns it looks at, and where it cuts."""

import math

import numpy as np

from rulegen.jit import inlined, routine
from rulegen.routes import Array

# The fields of a row of `Search.draws`. A node looks at column c if
# (STEP * shuffled[c] + OFFSET) % n_columns is in [LOW, HIGH).
STEP, OFFSET, LOW, HIGH, SEED = range(5)
# Looking further ahead for a drawn column would be wasted on a sparse table.
MAX_JUMP = 12


@inlined
def columns_not_drawn(draw: Array, shuffled: Array, column: int) -> int:
    """How many columns in a row, from this one, a node can pass over in one jump."""
    if draw[LOW] == 0 and draw[HIGH] >= len(shuffled):
        return 0
    ahead, n_columns = shuffled[column : column + MAX_JUMP], np.uint64(len(shuffled))
    for i in range(len(ahead)):
        place = np.uint64(draw[STEP] * ahead[i] + draw[OFFSET]) % n_columns
        if np.uint64(np.int64(place) - draw[LOW]) < np.uint64(draw[HIGH] - draw[LOW]):
            return i
    return len(ahead)


@routine
def uniform(seed: int) -> float:
    """A number in [0, 1) that looks random, by multiplying and folding the bits."""
    bits = np.uint64(seed)
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return math.ldexp(float(bits >> np.uint64(11)), -53)
