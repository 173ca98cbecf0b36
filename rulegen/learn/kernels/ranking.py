"""From a table's values to ranked entries. NumPy does the sorting in between."""

from typing import NamedTuple

import numpy as np

from rulegen.jit import kernel, routine
from rulegen.learn.kernels.layout import (
    IMPLICIT,
    N_CATEGORIES,
    NO_ROW,
    SIGN_BIT,
    SLOT_BITS,
    SLOT_MASK,
    key_of,
    sort_words,
    sortable_bits,
)
from rulegen.routes import Array

# Rows per pass over the columns, so that a row-major table is read from the cache.
BLOCK = 512
# A value that one row in this many holds, or more, becomes implicit.
IMPLICIT_SHARE = 8


class Cells(NamedTuple):
    """The i-th stored cell of column c is `flat[origins[c] + i * stride]`."""

    flat: Array
    origins: Array  # (n_columns,) int64
    stride: int
    offsets: Array  # (n_columns + 1,) int64: each column's first word
    rows: Array  # of each stored cell of a sparse matrix; else empty
    n_rows: int
    index_mask: np.uint64  # the low bits of a word, which hold i


@kernel
def make_words(
    cells: Cells, columns: Array, start: int, stop: int, words: Array, lossy: Array
) -> None:
    """Words that sort cells [start, stop) of each column by value, missing ones last.

    A float64 may lose low bits to the index; its column is then marked in `lossy`.
    """
    flat, origins, stride, offsets, _, _, mask = cells
    for block in range(start, stop, BLOCK):
        for column in range(len(origins)):
            offset, origin = offsets[column], origins[column]
            is_category = columns[column, N_CATEGORIES] > 0
            lost = np.uint64(0)
            for i in range(
                block, min(block + BLOCK, stop, offsets[column + 1] - offset)
            ):
                x = np.float64(flat[np.uint64(origin + i * stride)])
                if x != x:
                    bits = ~np.uint64(0)
                elif is_category:
                    bits = np.uint64(x) << SLOT_BITS
                else:
                    bits = sortable_bits(x)
                    lost |= np.float64(x).view(np.uint64)
                words[np.uint64(offset + i)] = bits & ~mask | np.uint64(i)
            if lost & mask:
                lossy[column] = True


@kernel
def rank_words(
    cells: Cells,
    columns: Array,
    first: int,
    last: int,
    rank_bits: int,
    lossy: Array,
    words: Array,
    special_rows: Array,
) -> int:
    """Turn the sorted words of one strip into entries, in place; return where they end.

    Sets each column's implicit rank and its two `special_rows`, which come in as
    IMPLICIT_ROW: one that holds its median or commonest value (NO_ROW if it has missing
    values) and one that holds its implicit value.
    """
    flat, origins, stride, offsets, rows, n_rows, mask = cells
    missing_rank = (1 << rank_bits) - 1
    end = offsets[first]
    for column in range(first, last):
        run = words[offsets[column] : offsets[column + 1]]
        base, n = (column - first) << rank_bits, len(run)
        is_category = columns[column, N_CATEGORIES] > 0
        rank = start = n_negative = common_start = common_size = 0
        has_gaps = False
        while start < n:
            head, stop = run[start], start + 1
            while stop < n and run[np.uint64(stop)] ^ head <= mask:
                stop += 1
            if head | mask == ~np.uint64(0):
                rank, has_gaps = missing_rank, True
            elif is_category:
                rank = np.int64(head >> SLOT_BITS)  # type: ignore[assignment]
            elif lossy[column] and stop - start > 1:
                _sort_by_lost_bits(flat, origins[column], stride, mask, run[start:stop])
            if head < SIGN_BIT:
                n_negative = stop
            elif len(rows) and start == n_negative and not has_gaps:
                rank += 1  # leave a rank for zero
            value_start = start
            for i in range(start, stop):
                word = run[np.uint64(i)]
                row = word & mask
                if len(rows):
                    row = np.uint64(rows[offsets[column] + np.int64(row)])
                run[np.uint64(i)] = np.uint64(base + rank) << SLOT_BITS | row
                if i + 1 == stop or run[np.uint64(i + 1)] ^ word > mask:
                    if i + 1 - value_start > common_size and not has_gaps:
                        common_start, common_size = value_start, i + 1 - value_start
                    rank, value_start = rank + 1, i + 1
            start = stop

        typical = common_start if is_category else (n_rows - 1) // 2
        if len(rows):
            below = key_of(run[n_negative - 1]) - base if n_negative else -1
            columns[column, IMPLICIT], common_size = below + 1, 0
            if typical >= n_negative:
                typical = typical - (n_rows - n)
                typical = typical if typical >= n_negative else -1
        elif common_size * IMPLICIT_SHARE >= n:
            columns[column, IMPLICIT] = key_of(run[common_start]) - base
            special_rows[column, 1] = run[common_start] & SLOT_MASK
        else:
            common_size = 0
        if has_gaps:
            special_rows[column, 0] = NO_ROW
        elif typical >= 0:
            special_rows[column, 0] = run[typical] & SLOT_MASK
        if end == offsets[column] and common_size == 0:
            end += n
            continue
        for i in range(n - common_size):
            words[np.uint64(end + i)] = run[i if i < common_start else i + common_size]
        end += n - common_size
    return int(end)


@routine
def _sort_by_lost_bits(
    flat: Array, origin: int, stride: int, mask: np.uint64, run: Array
) -> None:
    """Replace the high bits, which these words share, by the bits they had lost."""
    is_sorted = True
    for i in range(len(run)):
        index = run[i] & mask
        x = np.float64(flat[origin + np.int64(index) * stride])
        run[i] = (sortable_bits(x) & mask) << SLOT_BITS | index
        is_sorted &= i == 0 or run[i - 1] < run[i]
    if not is_sorted:
        sort_words(run)
