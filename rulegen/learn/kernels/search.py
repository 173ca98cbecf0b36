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
from rulegen.learn.kernels.screening import MAX_SCREENED, NO_KEY, could_gain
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
    # Where only the greatest gain matters, a column that cannot have it is passed over.
    by_gain = not (policy.by_ratio or policy.release_8)
    screens = by_gain and policy.squared and policy.n_classes <= 2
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

            is_ordered = search.columns[column, N_CATEGORIES] == 0
            implicit = base + search.columns[column, IMPLICIT]
            last_key, known_stop = key_of(entries[stop - 1]), stop
            if stop - start == total[COUNT]:
                implicit = NO_KEY
                if key_of(entries[start]) == last_key:
                    continue
            if last_key == base + missing_rank:
                known_stop = first_above(entries, start, stop, last_key - 1)
            elif screens and stop - start <= MAX_SCREENED:
                bar = search.reached[at] - 2 * tolerance_of(level, node)
                if bar > 0 and not could_gain(
                    entries[start:stop], implicit, is_ordered, targets, total, bar
                ):
                    continue
            size, cut = block_size(known_stop - start) if is_ordered else 1, NO_CUT
            if policy.random_cuts and is_ordered and start < known_stop:
                low, high = key_of(entries[start]), key_of(entries[known_stop - 1])
                if implicit != NO_KEY:
                    low, high = min(low, implicit), max(high, implicit)
                cut = low + int(uniform(draw[SEED] + column) * (high - low))
                size = stop - start
            extent = (start, known_stop, stop)
            n = _fill_column(entries, extent, implicit, cut, size, targets, total, work)
            if n > 1:
                offer_column(
                    entries,
                    targets,
                    Bucketed(at, column, base, n, known_stop < stop, cut),
                    level,
                    search,
                    policy,
                    work,
                    found,
                    groups[strip],
                    averages,
                )


@inlined
def _fill_column(
    entries: Array,
    extent: tuple[int, int, int],
    implicit: int,
    cut: int,
    size: int,
    targets: Targets,
    total: Array,
    work: Workspace,
) -> int:
    """Fill buckets of `size` entries and return their number.

    None spans the `implicit` value, a drawn `cut` or the start of the missing values.
    """
    (position, known_stop, stop), buckets, extents = extent, work.buckets, work.extents
    # A literal 0 would compile each routine that takes `n` twice.
    n: int = np.int64(0)  # type: ignore[assignment]
    has_implicit, hole = implicit != NO_KEY, -1
    while position < stop or (has_implicit and hole < 0):
        key = key_of(entries[position]) if position < stop else NO_KEY
        if hole < 0 and key > implicit:
            hole, n = n, n + 1
            continue
        end = known_stop if position < known_stop else stop
        if has_implicit and key < implicit:
            end = first_above(entries, position, end, implicit)
        if key <= cut:
            end = first_above(entries, position, end, cut)
        n = fill_buckets(entries, position, end, size, targets, buckets, extents, n)
        position = end
    if has_implicit:
        copy(buckets[hole], total, 1.0)
        for i in range(n):
            if i != hole:
                add(buckets[hole], buckets[i], -1.0)
        extents[hole, KEY] = implicit
        extents[hole, START] = extents[hole, STOP] = 0
    return n
