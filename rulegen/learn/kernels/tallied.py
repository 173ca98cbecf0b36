"""The best split of each node, from tallies that were summed elsewhere."""

import numpy as np

from rulegen.jit import kernel
from rulegen.learn.kernels.buckets import KEY, START, STOP, Targets, copy
from rulegen.learn.kernels.candidates import (
    NO_CUT,
    Bucketed,
    Search,
    Workspace,
    make_workspace,
    offer_column,
)
from rulegen.learn.kernels.criteria import class_cost
from rulegen.learn.kernels.drawing import columns_not_drawn
from rulegen.learn.kernels.layout import WEIGHT, Level, Policy, no_splits
from rulegen.routes import Array


def search_tallies(
    starts: Array,
    ranks: Array,
    tallies: Array,
    level: Level,
    search: Search,
    policy: Policy,
    groups: Array,
) -> tuple[Array, Array]:
    """The best candidate of each of `search.nodes`, and the sum and number of gains.

    Column c of node n has the rows [starts[i], starts[i + 1]) of `ranks` and `tallies`,
    where i = n * n_columns + c. Its ranks rise, and each has some weight. Missing values
    have the highest rank that `search.rank_bits` can hold. `groups` is as in
    `offer_column`.
    """
    found = no_splits(len(search.nodes))
    averages = np.zeros((len(search.nodes), 2))
    work = make_workspace(int(np.diff(starts).max(initial=0)), tallies.shape[1])
    results = (found, groups, averages)
    _offer_all(starts, ranks, tallies, level, search, policy, work, *results)
    return found, averages


@kernel
def _offer_all(
    starts: Array,
    ranks: Array,
    tallies: Array,
    level: Level,
    search: Search,
    policy: Policy,
    work: Workspace,
    found: Array,
    groups: Array,
    averages: Array,
) -> None:
    n_columns, missing_rank = len(search.columns), (1 << search.rank_bits) - 1
    # Each bucket holds one rank, so none is opened for its entries.
    entries, targets = work.order, Targets(level.labels, level.y, level.weights, 0.0)
    for at in range(len(search.nodes)):
        for column in range(n_columns):
            cell = search.nodes[at] * n_columns + column
            start, n = starts[cell], starts[cell + 1] - starts[cell]
            if n < 2 or columns_not_drawn(search.draws[at], search.shuffled, column):
                continue
            for i in range(n):
                copy(work.buckets[i], tallies[start + i], 1.0)
                work.extents[i, KEY] = ranks[start + i]
                work.extents[i, START] = work.extents[i, STOP] = 0
            has_gaps = ranks[start + n - 1] == missing_rank
            offer_column(
                entries,
                targets,
                Bucketed(at, column, 0, n, has_gaps, NO_CUT),
                level,
                search,
                policy,
                work,
                found,
                groups,
                averages,
            )


@kernel
def class_costs(totals: Array, policy: Policy, costs: Array) -> None:
    """Fill `costs`, as in `Level`, from each node's tally of classes."""
    for node in range(len(totals)):
        costs[node] = class_cost(totals[node], totals[node, WEIGHT], policy)
