"""Loops over the rows of a finished tree: their leaves, sums and preferences."""

import numpy as np

from rulegen.jit import kernel
from rulegen.learn.compact.kernels import Targets
from rulegen.routes import Array

# The fields of a row of a sketch's `nodes`, which are its splits in preorder. A category
# split has N_CODES flags in `codes_right`, and those of its left subtree follow them.
COLUMN, THRESHOLD, MISSING_RIGHT, N_CODES, LEFT_CODES, LEFT_LEAVES, RIGHT_LEAVES = (
    range(7)
)


@kernel
def find_leaves(
    nodes: Array, codes_right: Array, by_column: Array, rows: Array, leaves: Array
) -> None:
    """Number each row's leaf from the left. `by_column` is columns by rows."""
    for i in range(len(rows)):
        node = codes = leaf = 0
        size = len(nodes) + 1
        while size > 1:
            split = nodes[node]
            x = by_column[np.uint64(split[COLUMN]), rows[i]]
            if x != x:
                is_right = split[MISSING_RIGHT] > 0
            elif split[N_CODES]:
                is_right = codes_right[codes + int(x)]
            else:
                is_right = x > split[THRESHOLD]
            n_left = int(split[LEFT_LEAVES])
            codes += int(split[N_CODES]) + int(split[LEFT_CODES]) * is_right
            node += n_left if is_right else 1
            leaf += n_left * is_right
            size = int(split[RIGHT_LEAVES]) if is_right else n_left
        leaves[i] = leaf


@kernel
def sum_leaves(summands: Array, rows: Array, leaves: Array, sums: Array) -> None:
    for i in range(len(rows)):
        for k in range(sums.shape[1]):
            sums[np.uint64(leaves[i]), k] += summands[rows[i], k]


@kernel
def weigh_preferences(
    targets: Targets,
    rows: Array,
    on_left: Array,
    on_right: Array,
    pulls: Array,
    leaning: Array,
    preferences: Targets,
) -> None:
    """How much each row's loss is less in its leaf `on_right` than in that `on_left`.

    In a leaf, a row saves `pulls[leaf] . (1, its target)`. `leaning` gets the weighted
    difference by position; `preferences` gets its size and side by row.
    """
    for i in range(len(rows)):
        row, left, right = rows[i], np.uint64(on_left[i]), np.uint64(on_right[i])
        difference = pulls[right, 0] - pulls[left, 0]
        for t in range(targets.slots.shape[1]):
            slot = targets.slots[row, t]
            difference += targets.amounts[row, t] * (
                pulls[right, slot] - pulls[left, slot]
            )
        leaning[i] = difference * targets.weights[row]
        preferences.slots[row, 0] = 1 + (difference > 0)
        preferences.amounts[row, 0] = abs(difference)
        # A row that does not care need not be counted.
        preferences.weights[row] = targets.weights[row] * (difference != 0)
