"""Sending rows down a small tree with NumPy alone.

Loading numba and a cached kernel takes about a second, in which this scores millions of
rows. It costs some microseconds for each node, so `Predictor` is better for a large tree
and for a process that scores again and again.
"""

import numpy as np
from numpy.typing import NDArray

from rulegen.table.encoded import Rows
from rulegen.tree.model import TreeModel
from rulegen.tree.nodes import CategorySplit, ThresholdSplit


def rule_numbers(model: TreeModel, rows: Rows) -> NDArray[np.int64]:
    """As `Predictor.rule`, for dense rows."""
    tree = model.tree
    codes = [{value: i for i, value in enumerate(c.categories)} for c in model.columns]
    rules = np.empty(len(rows.values), np.int64)
    waiting = [(0, np.arange(len(rules)))]
    while waiting:
        index, held = waiting.pop()
        node = tree.nodes[index]
        if (split := node.split) is None:
            rules[held] = tree.rule_numbers[index]
            continue
        values = rows.values[:, rows.places[split.column]][held].astype(np.float64)
        missing = np.isnan(values)
        branches = np.zeros(len(held), np.int32)
        if isinstance(split, ThresholdSplit):
            branches += values > split.threshold
        elif isinstance(split, CategorySplit):
            # One entry more, which the code of an unseen category, -1, picks.
            by_code = np.full(len(codes[split.column]) + 1, split.unseen, np.int32)
            for branch, group in enumerate(split.groups):
                by_code[[codes[split.column][value] for value in group]] = branch
            branches = by_code[np.where(missing, -1, values).astype(np.intp)]
        branches[missing] = split.missing
        for branch, child in enumerate(node.children):
            if len(taken := held[branches == branch]):
                waiting.append((child, taken))
    return rules
