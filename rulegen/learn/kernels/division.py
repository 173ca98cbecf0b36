"""Entries follow their slots from one level to the next, and stay sorted."""

import numpy as np

from rulegen.jit import kernel
from rulegen.learn.kernels.layout import SLOT_MASK
from rulegen.learn.kernels.prefetch import prefetch
from rulegen.routes import Array

# Entries that stay in the nearest cache between two loops over them.
BLOCK = 1024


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
                        prefetch(run, i + BLOCK)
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
