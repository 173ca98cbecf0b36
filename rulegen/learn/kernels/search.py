"""The best split of each node among the columns of some strips."""

import math
from typing import NamedTuple

import numpy as np

from rulegen.jit import inlined, kernel, routine
from rulegen.learn.kernels.buckets import (
    KEY,
    START,
    STOP,
    Targets,
    add,
    consider,
    copy,
    fill_buckets,
)
from rulegen.learn.kernels.categories import best_subset, weigh_multiway
from rulegen.learn.kernels.criteria import entropy_term
from rulegen.learn.kernels.layout import (
    COUNT,
    CUT,
    GAIN,
    IMPLICIT,
    IN_AVERAGE,
    LEFT_WEIGHT,
    MERIT,
    MULTIWAY,
    N_CATEGORIES,
    N_TRIED,
    NO_SIDE,
    SCORE,
    SIDE,
    SPLIT_COLUMN,
    WEIGHT,
    Level,
    Policy,
    first_above,
    key_of,
)
from rulegen.learn.kernels.screening import MAX_SCREENED, NO_KEY, could_gain
from rulegen.learn.kernels.thresholds import best_threshold, block_size
from rulegen.routes import Array

# Gains closer than this share of the node's own impurity are a tie.
TOLERANCE = 1e-11

# The fields of a row of `Search.draws`. A node looks at column c if
# (STEP * shuffled[c] + OFFSET) % n_columns is in [LOW, HIGH).
STEP, OFFSET, LOW, HIGH, SEED = range(5)
# Looking further ahead for a drawn column would be wasted on a sparse table.
MAX_JUMP = 12


class Search(NamedTuple):
    """What the strips of one level share."""

    columns: Array  # as `Presorted.columns`
    rank_bits: int
    shuffled: Array  # (n_columns,) int64
    nodes: Array  # (n,) int64: those to search. The other arrays follow their order.
    draws: Array  # (n, 5) int64
    least_gains: Array  # (n,): a column must gain this much
    # (n,): a gain that some column has reached. Threads race on it harmlessly,
    # as it only lets them skip cuts that would lose.
    reached: Array


class Workspace(NamedTuple):
    """One thread's scratch memory."""

    buckets: Array  # (capacity, tally width)
    extents: Array  # (capacity, 3) int64
    tallies: Array  # (4, tally width)
    order: Array  # (capacity,) uint64
    sides: Array  # (capacity,) int64
    best: Array  # (N_FIELDS,)


@kernel
def search_strips(
    entries: Array,
    spans: Array,
    first_columns: Array,
    level: Level,
    search: Search,
    policy: Policy,
    work: Workspace,
    found: Array,
    groups: Array,
    averages: Array,
) -> None:
    """Put each node's best candidate in its row of `found`. The first column wins ties.

    A subset split lists its values in `groups`, from the node's first slot, each as
    2 * code + branch. `averages` sums each node's gains and counts them.
    """
    buckets, extents, tallies, order, sides, best = work
    total, gaps, left, direction = tallies[0], tallies[1], tallies[2], tallies[3]
    missing_rank = (1 << search.rank_bits) - 1
    # Where only the greatest gain matters, a column that cannot have it is passed over.
    by_gain = not (policy.by_ratio or policy.release_8)
    screens = by_gain and policy.squared and policy.n_classes <= 2
    for task in range(len(spans) * len(search.nodes)):
        strip, at = divmod(np.uint64(task), np.uint64(len(search.nodes)))
        node = np.uint32(search.nodes[at])
        targets = Targets(level.labels, level.y, level.weights, level.centres[node])
        tolerance = max(level.costs[node] * TOLERANCE, 1e-300)
        draw, stop = search.draws[at], spans[strip, node]
        while stop < spans[strip, node + 1]:
            if by_gain and found[at, SCORE] * TOLERANCE > 1 - TOLERANCE / 2:
                break  # the branches are pure
            start = stop
            base = key_of(entries[start]) & ~missing_rank
            column = first_columns[strip] + (base >> search.rank_bits)
            n_passed = _columns_not_drawn(draw, search.shuffled, column)
            last_key = base + (max(1, n_passed) << search.rank_bits) - 1
            stop = first_above(entries, start, spans[strip, node + 1], last_key)
            if n_passed:
                continue

            is_ordered = search.columns[column, N_CATEGORIES] == 0
            implicit = base + search.columns[column, IMPLICIT]
            has_implicit = stop - start < level.totals[node, COUNT]
            last_key, known_stop = key_of(entries[stop - 1]), stop
            if not has_implicit and key_of(entries[start]) == last_key:
                continue
            if last_key == base + missing_rank:
                known_stop = first_above(entries, start, stop, base + missing_rank - 1)
            elif screens and stop - start <= MAX_SCREENED:
                bar = search.reached[at] - 2 * tolerance
                run, rest = entries[start:stop], implicit if has_implicit else NO_KEY
                if bar > 0 and not could_gain(
                    run, rest, is_ordered, targets, level.totals[node], bar
                ):
                    continue
            size = block_size(known_stop - start) if is_ordered else 1
            cut = -1
            if policy.random_cuts and is_ordered and start < known_stop:
                low, high = key_of(entries[start]), key_of(entries[known_stop - 1])
                if has_implicit:
                    low, high = min(low, implicit), max(high, implicit)
                cut = low + int(_uniform(draw[SEED] + column) * (high - low))
                size = stop - start

            # A bucket never spans the implicit value, a drawn cut or the missing ones.
            # A literal 0 would compile each routine that takes `n` twice.
            n: int = np.int64(0)  # type: ignore[assignment]
            position, hole = start, -1
            while position < stop or (has_implicit and hole < 0):
                key = key_of(entries[position]) if position < stop else implicit + 1
                if has_implicit and hole < 0 and key > implicit:
                    hole, n = n, n + 1
                    continue
                end = known_stop if position < known_stop else stop
                if has_implicit and key < implicit:
                    end = first_above(entries, position, end, implicit)
                if key <= cut:
                    end = first_above(entries, position, end, cut)
                n = fill_buckets(
                    entries, position, end, size, targets, buckets, extents, n
                )
                position = end
            copy(total, level.totals[node], 1.0)
            if has_implicit:
                copy(buckets[hole], total, 1.0)
                for i in range(n):
                    if i != hole:
                        add(buckets[hole], buckets[i], -1.0)
                extents[hole, KEY] = implicit
                extents[hole, START] = extents[hole, STOP] = 0
            if n < 2:
                continue
            has_gaps = known_stop < stop
            copy(gaps, buckets[n - 1], 1.0 * has_gaps)
            n_known = n - has_gaps
            if policy.shares_missing:
                add(total, gaps, -1.0)
                n, has_gaps = n_known, False

            best[SCORE], best[GAIN], best[N_TRIED], best[SIDE] = -1, 0, 0, NO_SIDE
            is_multiway = not is_ordered and policy.category_split == MULTIWAY
            if cut >= 0:
                side = int(_uniform(draw[SEED] - column) < 0.5 or n_known == 1)
                copy(left, gaps, 1.0 * (has_gaps and side == 0))
                for i in range(n_known):
                    add(left, buckets[i], 1.0 * (extents[i, KEY] <= cut))
                consider(left, total, cut, policy.min_leaf, tolerance, policy, best)
                best[SIDE] = side if has_gaps else NO_SIDE
            elif is_ordered:
                to_beat = 0.0 if policy.by_ratio else search.reached[at]
                best_threshold(
                    entries,
                    targets,
                    buckets,
                    extents,
                    n_known,
                    total,
                    gaps,
                    left,
                    to_beat,
                    tolerance,
                    policy,
                    best,
                )
            elif is_multiway:
                weigh_multiway(buckets, n, total, policy, best)
            elif n > 1:
                best_subset(
                    buckets,
                    n,
                    has_gaps,
                    total,
                    left,
                    direction,
                    order,
                    sides,
                    tolerance,
                    policy,
                    best,
                )
            if best[SCORE] < 0:
                continue

            gain, weight = max(0.0, best[GAIN]), level.totals[node, WEIGHT]
            if search.columns[column, IN_AVERAGE]:
                averages[at, 0] += gain
                averages[at, 1] += 1
            if gain > search.reached[at]:
                search.reached[at] = gain
            best[GAIN], best[MERIT] = gain, gain / weight
            best[SCORE] = np.rint(gain / tolerance)
            if policy.by_ratio:
                # Shared rows are one more branch of the split information.
                split_info = entropy_term(weight - total[WEIGHT], weight)
                if is_multiway:
                    for i in range(n):
                        split_info += entropy_term(buckets[i, WEIGHT], weight)
                else:
                    split_info += entropy_term(best[LEFT_WEIGHT], weight)
                    split_info += entropy_term(
                        total[WEIGHT] - best[LEFT_WEIGHT], weight
                    )
                best[MERIT] = gain / split_info if split_info > 0 else 0.0
                best[SCORE] = np.rint(best[MERIT] / TOLERANCE)
            if best[SCORE] <= found[at, SCORE] or gain < search.least_gains[at]:
                continue
            best[SPLIT_COLUMN] = column
            if is_ordered:
                best[CUT] -= base
            elif not is_multiway:
                # The branch with the first value is branch 0.
                best[CUT] = n_known
                best[SIDE] = sides[n - 1] ^ sides[0] if has_gaps else NO_SIDE
                for i in range(n_known):
                    code, branch = extents[i, KEY] - base, sides[i] ^ sides[0]
                    groups[strip, level.starts[node] + i] = 2 * code + branch
            copy(found[at], best, 1.0)


@inlined
def _columns_not_drawn(draw: Array, shuffled: Array, column: int) -> int:
    """How many columns in a row, from this one, a node can pass over in one jump."""
    if draw[LOW] == 0 and draw[HIGH] >= len(shuffled):
        return 0
    ahead = shuffled[column : column + MAX_JUMP]
    for i in range(len(ahead)):
        place = np.uint64(draw[STEP] * ahead[i] + draw[OFFSET]) % np.uint64(
            len(shuffled)
        )
        if np.uint64(np.int64(place) - draw[LOW]) < np.uint64(draw[HIGH] - draw[LOW]):
            return i
    return len(ahead)


@routine
def _uniform(seed: int) -> float:
    """A number in [0, 1) that looks random, by multiplying and folding the bits."""
    bits = np.uint64(seed)
    for _ in range(3):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return math.ldexp(float(bits >> np.uint64(11)), -53)
