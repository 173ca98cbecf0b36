"""The best split of each node among the sorted columns of some strips."""

import numpy as np

from rulegen.jit import inlined, kernel
from rulegen.learn.kernels.buckets import (
    KEY,
    START,
    STOP,
    Targets,
    add,
    copy,
    fill_buckets,
)
from rulegen.learn.kernels.candidates import (
    NO_CUT,
    TOLERANCE,
    Bucketed,
    Search,
    Workspace,
    offer_column,
    tolerance_of,
)
from rulegen.learn.kernels.drawing import SEED, columns_not_drawn, uniform
from rulegen.learn.kernels.layout import (
    COUNT,
    IMPLICIT,
    N_CATEGORIES,
    SCORE,
    Level,
    Policy,
    first_above,
    key_of,
)
from rulegen.learn.kernels.screening import NO_KEY, Run, contenders
from rulegen.learn.kernels.thresholds import block_size
from rulegen.routes import Array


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
    """Offer each column to each node, in order, so that the first column wins ties.

    The results are as in `offer_column`, with a row of `groups` for each strip.
    """
    missing_rank = (1 << search.rank_bits) - 1
    by_gain, sums = not (policy.by_ratio or policy.release_8), work.tallies[3]
    for task in range(len(spans) * len(search.nodes)):
        strip, at = divmod(task, len(search.nodes))
        node = np.uint32(search.nodes[at])
        targets = Targets(level.labels, level.y, level.weights, level.centres[node])
        total, draw, stop = level.totals[node], search.draws[at], spans[strip, node]
        while stop < spans[strip, node + 1]:
            if by_gain and found[at, SCORE] * TOLERANCE > 1 - TOLERANCE / 2:
                break  # the branches are pure
            start = stop
            base = key_of(entries[start]) & ~missing_rank
            column = first_columns[strip] + (base >> search.rank_bits)
            n_passed = columns_not_drawn(draw, search.shuffled, column)
            last_key = base + (max(1, n_passed) << search.rank_bits) - 1
            stop = first_above(entries, start, spans[strip, node + 1], last_key)
            if n_passed:
                continue

            run, implicit = entries[start:stop], base + search.columns[column, IMPLICIT]
            last_key, n_known = key_of(entries[stop - 1]), stop - start
            if len(run) == total[COUNT]:
                implicit = NO_KEY
                if key_of(run[0]) == last_key:
                    continue
            if last_key == base + missing_rank:
                n_known = first_above(run, 0, len(run), last_key - 1)
            is_ordered = search.columns[column, N_CATEGORIES] == 0
            cells = Run(run, n_known, implicit, is_ordered)
            cut = NO_CUT
            if policy.random_cuts and is_ordered and n_known:
                cut = _random_cut(cells, draw[SEED] + column)
                window = (cut, cut)
            else:
                # It may tie with another thread's column, but must beat an earlier one.
                tolerance = tolerance_of(level, node)
                bar = (found[at, SCORE] + 0.5) * tolerance
                bar = max(bar, search.reached[at] - 2 * tolerance)
                window = contenders(cells, targets, total, bar, tolerance, policy, sums)
                if window[0] > window[1]:
                    continue
            n = _fill_column(cells, window, targets, total, work)
            offer_column(
                run,
                targets,
                Bucketed(at, column, base, n, n_known < len(run), cut),
                level,
                search,
                policy,
                work,
                found,
                groups[strip],
                averages,
            )


@inlined
def _random_cut(cells: Run, seed: int) -> int:
    run, n_known, implicit, _ = cells
    low, high = key_of(run[0]), key_of(run[n_known - 1])
    if implicit != NO_KEY:
        low, high = min(low, implicit), max(high, implicit)
    return low + int(uniform(seed) * (high - low))


@inlined
def _fill_column(
    cells: Run, window: tuple[int, int], targets: Targets, total: Array, work: Workspace
) -> int:
    """Fill buckets and return their number.

    None spans the `implicit` value or the start of the missing values. Cuts are wanted
    only after the keys in `window`, so the entries on either side of it are not opened.
    """
    (run, n_known, implicit, is_ordered), buckets, extents = cells, work[0], work[1]
    # A literal 0 would compile each routine that takes these twice.
    n: int = np.int64(0)  # type: ignore[assignment]
    position, has_implicit, hole = n, implicit != NO_KEY, -1
    while position < len(run) or (has_implicit and hole < 0):
        key = key_of(run[position]) if position < len(run) else NO_KEY
        if hole < 0 and key > implicit:
            hole, n = n, n + 1
            continue
        end = n_known if position < n_known else len(run)
        if has_implicit and key < implicit:
            end = first_above(run, position, end, implicit)
        if key <= window[1] < NO_KEY:
            end = first_above(run, position, end, window[int(key > window[0])])
        is_closed = not window[0] < key <= window[1]
        size = block_size(end - position) if is_ordered else 1
        size = end - position if is_closed else size
        n = fill_buckets(run, position, end, size, targets, buckets, extents, n)
        if is_closed:
            extents[n - 1, STOP] = extents[n - 1, START]
        position = end
    if has_implicit:
        copy(buckets[hole], total, 1.0)
        for i in range(n):
            if i != hole:
                add(buckets[hole], buckets[i], -1.0)
        extents[hole, KEY] = implicit
        extents[hole, START] = extents[hole, STOP] = 0
    return n
