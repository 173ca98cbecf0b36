"""Slots go from their nodes to the children, which are then tallied."""

import numpy as np

from rulegen.jit import inlined, kernel, routine
from rulegen.learn.kernels.criteria import class_cost, gain_term
from rulegen.learn.kernels.layout import (
    COUNT,
    CUT,
    DROPPED,
    IMPLICIT,
    IMPLICIT_ROW,
    N_CATEGORIES,
    NO_ROW,
    SHARED,
    SIDE,
    SLOT_MASK,
    SPLIT_COLUMN,
    STRIP,
    SUMS,
    WEIGHT,
    Level,
    Policy,
    first_above,
    key_of,
)
from rulegen.routes import Array


@kernel
def assign_children(
    entries: Array,
    spans: Array,
    first_columns: Array,
    columns: Array,
    rank_bits: int,
    level: Level,
    splits: Array,
    first_child: Array,
    groups: Array,
    is_multiway: bool,
    branches: Array,
    nodes: tuple[int, int],
    child_of: Array,
    neighbours: Array,
) -> None:
    """Put in `child_of` the child of each slot, for the splits in a range of `nodes`.

    `neighbours` gets, for a threshold, the rows of the values just below and above it.
    `branches` is scratch, one for each category.
    """
    missing_rank = (1 << rank_bits) - 1
    for node in range(*nodes):
        first = first_child[node]
        slots = child_of[level.starts[node] : level.starts[node + 1]]
        neighbours[node, 0] = neighbours[node, 1] = NO_ROW
        if first == first_child[node + 1]:
            for i in range(len(slots)):
                slots[i] = DROPPED
            continue
        column, cut = int(splits[node, SPLIT_COLUMN]), int(splits[node, CUT])
        strip, implicit = columns[column, STRIP], columns[column, IMPLICIT]
        is_ordered = columns[column, N_CATEGORIES] == 0
        base = (column - first_columns[strip]) << rank_bits
        stop = spans[strip, node + 1]
        start = first_above(entries, spans[strip, node], stop, base - 1)
        known_stop = first_above(entries, start, stop, base + missing_rank - 1)
        stop = first_above(entries, known_stop, stop, base + missing_rank)
        has_implicit = stop - start < len(slots)
        if is_ordered:
            above = first_above(entries, start, known_stop, base + cut)
            low_rank, high_rank = -1, missing_rank
            if above > start:
                low_rank = key_of(entries[above - 1]) - base
                neighbours[node, 0] = level.rows[entries[above - 1] & SLOT_MASK]
            if above < known_stop:
                high_rank = key_of(entries[above]) - base
                neighbours[node, 1] = level.rows[entries[above] & SLOT_MASK]
            if has_implicit and low_rank < implicit < high_rank:
                neighbours[node, int(implicit > cut)] = IMPLICIT_ROW
        elif not is_multiway:
            for i in range(level.starts[node], level.starts[node] + cut):
                branches[groups[strip, i] >> 1] = groups[strip, i] & 1
        if has_implicit:
            branch = int(implicit > cut) if is_ordered else branches[implicit]
            for i in range(len(slots)):
                slots[i] = first + branch
        run = entries[start:known_stop]
        for i in range(len(run)):
            rank = key_of(run[i]) - base
            branch = int(rank > cut) if is_ordered else branches[rank]
            child_of[run[i] & SLOT_MASK] = first + branch
        side = int(splits[node, SIDE])
        for i in range(known_stop, stop):
            child_of[entries[i] & SLOT_MASK] = first + side if side >= 0 else SHARED


@kernel
def descend(
    level: Level,
    first_child: Array,
    child_of: Array,
    nodes: tuple[int, int],
    policy: Policy,
    moved: Array,
    below: Level,
) -> None:
    """Fill `below` with the children of a range of `nodes`, their slots in stable order.

    `moved` gets the new place of each slot. `below.starts` comes in as zeros.
    """
    end = 0
    for node in range(nodes[1]):
        first, last = first_child[node], first_child[node + 1]
        start, stop = level.starts[node], level.starts[node + 1]
        if first == last:
            continue
        if node >= nodes[0]:
            ends = below.starts[first + 1 : last + 1]
            _place(child_of[start:stop], first, end, ends, moved[start:stop])
            _move(level, start, moved[start:stop], below)
            for i in range(len(ends)):
                _tally(below, first + i, ends[i - 1] if i else end, ends[i], policy)
        end += stop - start


@inlined
def _place(children: Array, first: int, start: int, ends: Array, places: Array) -> None:
    """Give one node's slots their `places`, from `start`, and its children their `ends`."""
    if len(ends) == 2:  # the cursors fit in registers
        n_right = 0
        for i in range(len(children)):
            n_right += children[i] - first
        left, right = start, start + len(children) - n_right
        for i in range(len(children)):
            branch = children[i] - first
            places[i] = right if branch else left
            left, right = left + 1 - branch, right + branch
        ends[0], ends[1] = left, right
        return
    for i in range(len(children)):
        ends[np.uint64(children[i] - first)] += 1
    for branch in range(len(ends)):
        ends[branch], start = start, start + ends[branch]
    for i in range(len(children)):
        branch = np.uint64(children[i] - first)
        places[i] = ends[branch]
        ends[branch] += 1


@inlined
def _move(level: Level, start: int, places: Array, below: Level) -> None:
    for i in range(len(places)):
        old, new = np.uint64(start + i), places[i]
        below.rows[new] = level.rows[old]
        if len(level.y):
            below.y[new] = level.y[old]
        else:
            below.labels[new] = level.labels[old]
        if len(level.weights):
            below.weights[new] = level.weights[old]


@kernel
def tally_roots(level: Level, policy: Policy) -> None:
    for node in range(len(level.costs)):
        _tally(level, node, level.starts[node], level.starts[node + 1], policy)


@routine
def _tally(level: Level, node: int, start: int, stop: int, policy: Policy) -> None:
    """Fill the node's total, centre and cost, which come in as zeros, from its slots."""
    labels, y = level.labels[start:stop], level.y[start:stop]
    weights, total = level.weights[start:stop], level.totals[node]
    is_weighted = len(weights) > 0
    weight = cost = 0.0
    if policy.n_classes == 2 and not is_weighted:
        ones = 0
        for i in range(len(labels)):
            ones += labels[i]
        total[SUMS], total[SUMS + 1] = len(labels) - ones, ones
    elif policy.n_classes == 2:
        first = second = 0.0
        for i in range(len(labels)):
            part = weights[i] * labels[i]
            first, second = first + (weights[i] - part), second + part
        total[SUMS], total[SUMS + 1] = first, second
    else:
        for i in range(len(labels)):
            total[SUMS + labels[i]] += weights[i] if is_weighted else 1.0
    if policy.n_classes:
        for k in range(SUMS, len(total)):
            weight += total[k]
        cost = class_cost(total, weight, policy)
    elif len(y):
        amount, varies = 0.0, False
        for i in range(len(y)):
            w = weights[i] if is_weighted else 1.0
            weight += w
            amount += w * y[i]
            varies |= y[i] != y[0]
        mean = amount / weight if varies else y[0]
        centre = mean if policy.squared else 0.0
        linear = square = 0.0
        for i in range(len(y)):
            w, r = weights[i] if is_weighted else 1.0, y[i] - centre
            linear += w * r
            square += w * r * r
            if not policy.squared:
                cost += gain_term(w * r, w, mean, policy.squared)
        total[SUMS], total[SUMS + 1], level.centres[node] = linear, square, centre
        cost = (square if policy.squared else cost) * varies
    total[COUNT], total[WEIGHT], level.costs[node] = stop - start, weight, cost
