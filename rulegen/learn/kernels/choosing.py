"""Which nodes of a level are searched, and which of their best splits are made."""

from typing import NamedTuple

from rulegen.jit import kernel
from rulegen.learn.kernels.criteria import SLACK
from rulegen.learn.kernels.layout import (
    COUNT,
    CUT,
    GAIN,
    MERIT,
    MULTIWAY,
    N_CATEGORIES,
    SCORE,
    SPLIT_COLUMN,
    STRIP,
    WEIGHT,
    Policy,
)
from rulegen.routes import Array


class Stops(NamedTuple):
    """What a node needs in order to split, in the kernels' units."""

    min_split: float  # rows; weight where rows are shared
    impurity: float
    cost: float  # it must have more
    gain: float
    merit: float


@kernel
def open_nodes(
    totals: Array, costs: Array, stops: Stops, policy: Policy, is_open: Array
) -> None:
    for node in range(len(costs)):
        weight = totals[node, WEIGHT]
        size = weight + SLACK if policy.shares_missing else totals[node, COUNT]
        is_impure = costs[node] > stops.cost and costs[node] >= stops.impurity * weight
        is_open[node] = is_impure and size >= stops.min_split


@kernel
def accept_splits(
    nodes: Array,
    found: Array,
    columns: Array,
    starts: Array,
    groups: Array,
    stops: Stops,
    policy: Policy,
    splits: Array,
    n_children: Array,
    listed: Array,
) -> int:
    """Spread what was `found` for some `nodes` over `splits` and `n_children`, by node.

    The value lists of subset splits go from `groups` to `listed`, end to end. Returns
    their length. The three come in as -1, 0 and anything.
    """
    end = 0
    for at in range(len(nodes)):
        node, best = nodes[at], found[at]
        if best[SCORE] < 0 or best[GAIN] < stops.gain or best[MERIT] < stops.merit:
            continue
        for field in range(len(best)):
            splits[node, field] = best[field]
        column = columns[int(best[SPLIT_COLUMN])]
        n_children[node] = 2
        if policy.category_split == MULTIWAY:
            n_children[node] = max(2, column[N_CATEGORIES])
        elif column[N_CATEGORIES]:
            for i in range(int(best[CUT])):
                listed[end] = groups[column[STRIP], starts[node] + i]
                end += 1
    return end
