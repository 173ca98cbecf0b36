"""A tree as arrays, and the kernels that send rows down it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.jit import in_parallel, inlined, kernel, n_threads
from rulegen.table.encoded import Matrix

Array = NDArray[Any]
# Kernels index with unsigned numbers where they can, which need no check for a minus.
Index = int | np.uint32

# The fields of a row of `Routes.links`. COLUMN is -1 at a leaf. Children are adjacent,
# from FIRST. MISSING and UNSEEN are branches.
COLUMN, FIRST, N_CHILDREN, MISSING, UNSEEN, TABLE_START, TABLE_END = range(7)
LEAF = (-1, 0, 0, 0, 0, 0, 0)

ROWS_PER_TASK, ROWS_PER_GROUP = 8_192, 128
# A two-way test of few categories is also held as bits: bit code + 1 is the code's
# branch, and LAST_BIT stands for every higher code. Any other such test is NO_BITS.
LAST_BIT, NO_BITS = 62, -1
ALL_BITS = 2 ** (LAST_BIT + 1) - 1
# Working out the bits pays from one row for this many nodes.
NODES_PER_ROW = 8


class Routes(NamedTuple):
    links: Array  # (n_nodes, 7) int32
    # (n_nodes,) float64: NaN for a category test, infinity for "is missing".
    thresholds: Array
    # (n, 2) int32: category code and branch, sorted by code within each node's span.
    table: Array

    def placed(self, places: Array) -> "Routes":
        """The same tests, with column c read at `places[c]`."""
        links = self.links.copy()
        links[:, COLUMN] = np.append(places, -1)[links[:, COLUMN]]
        return self._replace(links=links)


def flat_view(values: Array) -> tuple[Array, int, int]:
    """A matrix as read-only 1-D memory, with its row and column strides in elements.

    Kernels then need one compiled form for each float type, whatever the layout.
    """
    n_rows, n_columns = values.shape
    by_column = values.flags.f_contiguous
    flat = values.ravel("F" if by_column else "C")
    flat.flags.writeable = False
    return (flat, 1, n_rows) if by_column else (flat, n_columns, 1)


def reach_leaves(routes: Routes, values: Matrix, n_jobs: int | None = None) -> Array:
    """The leaf of each row of `values`, whose columns the links refer to."""
    n_rows = values.shape[0]
    leaves = np.zeros(n_rows, np.int32)
    sender = _dense_sender if isinstance(values, np.ndarray) else _sparse_sender
    send = sender(routes, values)
    in_parallel(
        lambda start: send(start, leaves[start : start + ROWS_PER_TASK]),
        range(0, n_rows, ROWS_PER_TASK),
        n_threads(n_jobs) if n_rows > 2 * ROWS_PER_TASK else 1,
    )
    return leaves


def _dense_sender(routes: Routes, values: Matrix) -> Callable[[int, Array], None]:
    cells, n_nodes = flat_view(values), len(routes.links)
    has_bits = len(routes.table) > 0 and n_nodes <= NODES_PER_ROW * len(values)
    bits = np.zeros(n_nodes * has_bits, np.int64)
    if has_bits:
        _fill_bits(*routes, bits)

    def send(start: int, out: Array) -> None:
        moving = np.empty(ROWS_PER_GROUP, np.uint32)
        _send_dense(*routes, bits, *cells, start, moving, out)

    return send


def _sparse_sender(routes: Routes, values: Matrix) -> Callable[[int, Array], None]:
    if not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    links = routes.links
    tested = np.unique(links[links[:, COLUMN] >= 0, COLUMN])
    places = np.zeros(
        values.shape[1] + 1, np.uint32
    )  # a leaf's column, -1, is the last
    places[tested] = np.arange(1, len(tested) + 1)
    at_zero = links[:, FIRST] + (routes.thresholds < 0)
    steps = np.column_stack((places[links[:, COLUMN]], at_zero)).astype(np.uint32)

    def send(start: int, out: Array) -> None:
        cells = (values.data, values.indices, values.indptr[start:])
        _send_sparse(*routes, *cells, places, steps, np.zeros(len(tested) + 1), out)

    return send


@inlined
def branch_of(
    links: Array, thresholds: Array, table: Array, node: Index, x: float
) -> int:
    """The branch of a value that is not missing."""
    if thresholds[node] == thresholds[node]:
        return int(x > thresholds[node])
    low = np.int64(links[node, TABLE_START])
    size = links[node, TABLE_END] - low
    while size > 1:
        low += (table[np.uint64(low + (size >> 1)), 0] <= x) * (size >> 1)
        size -= size >> 1
    is_listed = size > 0 and table[np.uint64(low), 0] == x
    return int(table[np.uint64(low), 1] if is_listed else links[node, UNSEEN])


@inlined
def _child(links: Array, thresholds: Array, table: Array, node: Index, x: float) -> int:
    branch = (
        branch_of(links, thresholds, table, node, x) if x == x else links[node, MISSING]
    )
    return int(links[node, FIRST] + branch)


@kernel
def _fill_bits(links: Array, thresholds: Array, table: Array, bits: Array) -> None:
    """`bits` comes in as zeros, which is right for a threshold."""
    for node in range(len(bits)):
        if links[node, COLUMN] < 0 or thresholds[node] == thresholds[node]:
            continue
        unseen = links[node, UNSEEN]
        bits[node] = ALL_BITS * unseen
        for i in range(links[node, TABLE_START], links[node, TABLE_END]):
            if table[i, 0] + 1 >= LAST_BIT:
                bits[node] = NO_BITS
                break
            bits[node] ^= (table[i, 1] ^ unseen) << (table[i, 0] + 1)
        if links[node, N_CHILDREN] > 2:
            bits[node] = NO_BITS


@kernel
def _send_dense(
    links: Array,
    thresholds: Array,
    table: Array,
    bits: Array,
    flat: Array,
    row_stride: int,
    column_stride: int,
    start: int,
    moving: Array,
    out: Array,
) -> None:
    """`out` comes in as zeros. Rows move in groups, so that their loads overlap."""
    for group in range(0, len(out) * (links[0, COLUMN] >= 0), len(moving)):
        n_moving = min(len(moving), len(out) - group)
        for j in range(n_moving):
            moving[j] = group + j
        while n_moving:
            n_left = np.uint32(0)
            for j in range(n_moving):
                i = moving[j]
                node = np.uint32(out[i])
                cell = (start + i) * row_stride + links[node, COLUMN] * column_stride
                x = np.float64(flat[np.uint64(cell)])
                if len(bits) and bits[node] != NO_BITS and x == x:
                    # One formula for both kinds of test leaves nothing to mispredict.
                    listed = bits[node] >> int(max(0.0, min(x + 1, LAST_BIT))) & 1
                    node = np.uint32(
                        links[node, FIRST] + listed + (x > thresholds[node])
                    )
                else:
                    node = np.uint32(_child(links, thresholds, table, node, x))
                out[i], moving[n_left] = node, i
                n_left += np.uint32(links[node, COLUMN] >= 0)
            n_moving = np.int64(n_left)  # type: ignore[assignment]


@kernel
def _send_sparse(
    links: Array,
    thresholds: Array,
    table: Array,
    data: Array,
    columns: Array,
    offsets: Array,
    places: Array,
    steps: Array,
    row: Array,
    out: Array,
) -> None:
    """Each CSR row is spread into `row`, at each column's place.

    Columns that no node tests share place 0. `steps` has each node's place and the
    child that a zero goes to, since most tests meet one.
    """
    for i in range(len(out)):
        for j in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
            place = places[np.uint32(columns[j])]
            row[place] = data[j]
        node = np.uint32(0)
        while steps[node, 0]:
            x = row[steps[node, 0]]
            if x == 0:
                node = steps[node, 1]
            else:
                node = np.uint32(_child(links, thresholds, table, node, x))
        out[i] = node
        if len(row) < 8 * (offsets[i + 1] - offsets[i]):
            for place in range(len(row)):
                row[place] = 0.0
        else:
            for j in range(np.uint64(offsets[i]), np.uint64(offsets[i + 1])):
                row[places[np.uint32(columns[j])]] = 0.0
