"""From one level to the next: slots to their children, then entries after them."""

import numpy as np

from rulegen.jit import kernel
from rulegen.learn.kernels.criteria import class_cost, gain_term
from rulegen.learn.kernels.layout import (
    COUNT,
    CUT,
    DROPPED,
    IMPLICIT,
    IMPLICIT_ROW,
    N_CATEGORIES,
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

# Entries that stay in the nearest cache between two loops over them.
BLOCK = 1024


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
    child_of: Array,
    neighbours: Array,
) -> None:
    """Put each slot's child in `child_of`, for nodes whose children start at `first_child`.

    `neighbours` gets, for a threshold, the rows of the values just below and above it.
    `branches` is scratch, one for each category.
    """
    missing_rank = (1 << rank_bits) - 1
    for node in range(len(splits)):
        first = first_child[node]
        slots = child_of[level.starts[node] : level.starts[node + 1]]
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
def place_slots(child_of: Array, starts: Array, moved: Array) -> None:
    """Note in `moved` where each slot goes, in stable order, and the children's `starts`.

    `starts` comes in as zeros, with room for one more number.
    """
    for slot in range(len(child_of)):
        if child_of[slot] >= 0:
            starts[np.uint64(child_of[slot] + 2)] += 1
    for child in range(2, len(starts)):
        starts[child] += starts[child - 1]
    for slot in range(len(child_of)):
        if child_of[slot] >= 0:
            cursor = np.uint64(child_of[slot] + 1)
            moved[slot] = starts[cursor]
            starts[cursor] += 1


@kernel
def place_two_way(
    child_of: Array, old_starts: Array, first_child: Array, starts: Array, moved: Array
) -> None:
    """As `place_slots`, when a node's two cursors fit in registers."""
    for node in range(len(old_starts) - 1):
        child, slots = first_child[node], slice(old_starts[node], old_starts[node + 1])
        if child == first_child[node + 1]:
            continue
        children, places, n_right = child_of[slots], moved[slots], 0
        for i in range(len(children)):
            n_right += children[i] & 1
        left = starts[child]
        starts[child + 2] = left + len(children)
        starts[child + 1] = right = starts[child + 2] - n_right
        for i in range(len(children)):
            branch = children[i] & 1
            places[i] = left + (right - left) * branch
            left, right = left + 1 - branch, right + branch


@kernel
def move_slots(child_of: Array, moved: Array, level: Level, below: Level) -> None:
    for slot in range(len(child_of)):
        if child_of[slot] >= 0:
            new = moved[slot]
            below.rows[new] = level.rows[slot]
            if len(level.y):
                below.y[new] = level.y[slot]
            else:
                below.labels[new] = level.labels[slot]
            if len(level.weights):
                below.weights[new] = level.weights[slot]


@kernel
def tally_nodes(level: Level, policy: Policy) -> None:
    """Fill `totals`, `centres` and `costs`, which come in as zeros."""
    is_weighted = len(level.weights) > 0
    for node in range(len(level.costs)):
        start, stop = np.uint64(level.starts[node]), np.uint64(level.starts[node + 1])
        total = level.totals[node]
        weight = cost = 0.0
        if policy.n_classes == 2:
            first = second = 0.0
            for slot in range(start, stop):
                w = level.weights[slot] if is_weighted else 1.0
                part = w * level.labels[slot]
                first, second = first + (w - part), second + part
            total[SUMS], total[SUMS + 1] = first, second
        elif policy.n_classes:
            for slot in range(start, stop):
                w = level.weights[slot] if is_weighted else 1.0
                total[SUMS + level.labels[slot]] += w
        if policy.n_classes:
            for k in range(SUMS, len(total)):
                weight += total[k]
            cost = class_cost(total, weight, policy)
        elif start < stop:
            amount, varies = 0.0, False
            for slot in range(start, stop):
                w = level.weights[slot] if is_weighted else 1.0
                weight += w
                amount += w * level.y[slot]
                varies |= level.y[slot] != level.y[start]
            mean = amount / weight if varies else level.y[start]
            centre = mean if policy.squared else 0.0
            linear = square = 0.0
            for slot in range(start, stop):
                w = level.weights[slot] if is_weighted else 1.0
                r = level.y[slot] - centre
                linear += w * r
                square += w * r * r
                if not policy.squared:
                    cost += gain_term(w * r, w, mean, policy.squared)
            total[SUMS], total[SUMS + 1], level.centres[node] = linear, square, centre
            cost = (square if policy.squared else cost) * varies
        total[COUNT], total[WEIGHT], level.costs[node] = stop - start, weight, cost


@kernel
def select_entries(run: Array, slots: Array, out: Array, spans: Array) -> None:
    """Copy one strip's entries for each root, from `spans[0]` on, and note the ends.

    `slots` has each root's slot for each row, or -1 if it does not use the row.
    """
    end = np.uint64(spans[0])
    for root in range(len(slots)):
        for i in range(len(run)):
            slot = slots[root, run[i] & SLOT_MASK]
            out[end] = run[i] & ~SLOT_MASK | np.uint64(slot)
            end += np.uint64(slot >= 0)
        spans[root + 1] = end


@kernel
def partition_two_way(
    entries: Array,
    spans: Array,
    first_child: Array,
    starts: Array,
    is_open: Array,
    moved: Array,
    spare: Array,
    out_spans: Array,
) -> None:
    """Divide some strips' entries stably and in place, keeping those of open children.

    `starts` are the children's first slots.
    """
    for strip in range(len(spans)):
        end = np.uint64(spans[strip, 0])
        out_spans[strip, 0] = end
        for node in range(len(first_child) - 1):
            child = first_child[node]
            if child == first_child[node + 1]:
                continue
            begin, n_right = end, np.uint64(0)
            if is_open[child] or is_open[child + 1]:
                boundary = np.uint64(starts[child + 1])
                stop = spans[strip, node + 1]
                for start in range(spans[strip, node], stop, BLOCK):
                    run = entries[start : min(start + BLOCK, stop)]
                    # Alone in a loop, these loads overlap: no store's place waits on one.
                    for i in range(len(run)):
                        run[i] = run[i] & ~SLOT_MASK | moved[run[i] & SLOT_MASK]
                    # Each entry is written to both sides, as a branch would be mispredicted.
                    for i in range(len(run)):
                        entry = run[i]
                        entries[end] = spare[n_right] = entry
                        is_right = np.uint64(entry & SLOT_MASK >= boundary)
                        end, n_right = end + np.uint64(1) - is_right, n_right + is_right
            if not is_open[child]:
                end = begin
            out_spans[strip, child + 1] = end
            if is_open[child + 1]:
                for j in range(n_right):
                    entries[end + j] = spare[j]
                end += n_right
            out_spans[strip, child + 2] = end


@kernel
def scatter_entries(
    run: Array,
    first_copy: Array,
    child_of: Array,
    is_open: Array,
    moved: Array,
    cursors: Array,
    out: Array,
) -> None:
    """Send one strip's entries to any number of children, advancing their `cursors`.

    Slot s has copies [first_copy[s], first_copy[s + 1]). An empty `out` only counts.
    """
    for i in range(len(run)):
        slot = np.int64(run[i] & SLOT_MASK)
        for copy in range(first_copy[slot], first_copy[slot + 1]):
            child = child_of[copy]
            if child >= 0 and is_open[child]:
                if len(out):
                    out[cursors[child]] = run[i] & ~SLOT_MASK | np.uint64(moved[copy])
                cursors[child] += 1
