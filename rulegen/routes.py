"""A tree as arrays, and the kernels that send rows down it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.jit import in_parallel, kernel, n_threads, routine
from rulegen.table.encoded import Matrix

Array = NDArray[Any]

# The fields of a row of `Routes.links`. COLUMN is -1 at a leaf. Children are adjacent,
# from FIRST. MISSING and UNSEEN are branches.
COLUMN, FIRST, N_CHILDREN, MISSING, UNSEEN, TABLE_START, TABLE_END = range(7)
LEAF = (-1, 0, 0, 0, 0, 0, 0)

ROWS_PER_TASK = 32_768


class Routes(NamedTuple):
    links: Array  # (n_nodes, 7) int32
    # (n_nodes,) float64: NaN for a category test, infinity for "is missing".
    thresholds: Array
    # (n, 2) int32: category code and branch, sorted by code within each node's span.
    table: Array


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
    leaves = np.empty(n_rows, np.int32)

    def send(start: int) -> None:
        out = leaves[start : start + ROWS_PER_TASK]
        if isinstance(values, np.ndarray):
            _send_dense(*routes, *flat_view(values), start, out)
        else:
            row = np.zeros(values.shape[1])
            offsets = values.indptr[start:]
            _send_sparse(*routes, values.data, values.indices, offsets, row, out)

    threads = n_threads(n_jobs) if n_rows > ROWS_PER_TASK else 1
    in_parallel(send, range(0, n_rows, ROWS_PER_TASK), threads)
    return leaves


@routine
def branch_of(
    links: Array, thresholds: Array, table: Array, node: int, x: float
) -> int:
    """The branch of a value that is not missing."""
    if thresholds[node] == thresholds[node]:
        return int(x > thresholds[node])
    low, high = links[node, TABLE_START], links[node, TABLE_END]
    while low < high:
        middle = (low + high) >> 1
        if table[middle, 0] == x:
            return int(table[middle, 1])
        if table[middle, 0] < x:
            low = middle + 1
        else:
            high = middle
    return int(links[node, UNSEEN])


@routine
def _descend(
    links: Array, thresholds: Array, table: Array, flat: Array, row: int, stride: int
) -> int:
    node = 0
    while links[node, COLUMN] >= 0:
        x = float(flat[row + links[node, COLUMN] * stride])
        if x == x:
            node = links[node, FIRST] + branch_of(links, thresholds, table, node, x)
        else:
            node = links[node, FIRST] + links[node, MISSING]
    return node


@kernel
def _send_dense(
    links: Array,
    thresholds: Array,
    table: Array,
    flat: Array,
    row_stride: int,
    column_stride: int,
    start: int,
    out: Array,
) -> None:
    for i in range(len(out)):
        row = (start + i) * row_stride
        out[i] = _descend(links, thresholds, table, flat, row, column_stride)


@kernel
def _send_sparse(
    links: Array,
    thresholds: Array,
    table: Array,
    data: Array,
    columns: Array,
    offsets: Array,
    row: Array,
    out: Array,
) -> None:
    """Each CSR row is spread into `row`, which is all zeros before and after."""
    for i in range(len(out)):
        for j in range(offsets[i], offsets[i + 1]):
            row[columns[j]] += data[j]
        out[i] = _descend(links, thresholds, table, row, 0, 1)
        for j in range(offsets[i], offsets[i + 1]):
            row[columns[j]] = 0.0
