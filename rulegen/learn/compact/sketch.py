"""The trees that the search passes through: small, binary and immutable."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulegen.learn.compact.kernels import Scratch
from rulegen.learn.compact.sample import Sample
from rulegen.learn.compact.sketch_kernels import find_leaves, sum_leaves
from rulegen.routes import Array


class Cut(NamedTuple):
    column: int
    threshold: float  # NaN for categories
    missing_right: bool
    codes_right: Array | None  # by category code
    price: float = 0.0

    def goes_right(self, x: Array) -> Array:
        if self.codes_right is not None:
            codes = np.fmin(x, len(self.codes_right)).astype(np.intp)
            return np.append(self.codes_right, self.missing_right).take(codes)
        return ~(x <= self.threshold) if self.missing_right else x > self.threshold

    def divide(self, values: Array, rows: Array) -> tuple[Array, Array]:
        is_right = self.goes_right(values[:, self.column].take(rows))
        return rows.compress(~is_right), rows.compress(is_right)


@dataclass(frozen=True, eq=False)
class Fork:
    cut: Cut
    left: "Sketch"
    right: "Sketch"

    @cached_property
    def n_leaves(self) -> int:
        return n_leaves(self.left) + n_leaves(self.right)

    @cached_property
    def price(self) -> float:
        return self.cut.price + price_of(self.left) + price_of(self.right)

    @cached_property
    def arrays(self) -> tuple[Array, Array]:
        """The `nodes` and `codes_right` of `find_leaves`."""
        left, right = (
            child.arrays if child else NO_SPLITS for child in (self.left, self.right)
        )
        codes = NO_SPLITS[1] if self.cut.codes_right is None else self.cut.codes_right
        sizes = (len(codes), len(left[1]), n_leaves(self.left), n_leaves(self.right))
        nodes = np.concatenate(([(*self.cut[:3], *sizes)], left[0], right[0]))
        return nodes, np.concatenate((codes, left[1], right[1]))


# A leaf is None: its answer follows from the rows that reach it.
Sketch = Fork | None
NO_SPLITS = np.empty((0, 7)), np.empty(0, bool)


def n_leaves(sketch: Sketch) -> int:
    return sketch.n_leaves if sketch else 1


def price_of(sketch: Sketch) -> float:
    return sketch.price if sketch else 0.0


def found_cut(sample: Sample, scratch: Scratch, column: int) -> Cut:
    """The split of this column that a search of bins left in `scratch`."""
    start, stop = sample.binned.offsets[column : column + 2]
    sides, missing_right = (
        scratch.goes_right[start : stop - 1],
        scratch.goes_right[stop - 1],
    )
    price = float(scratch.prices[column])
    if sample.binned.is_category[column]:
        return Cut(column, np.nan, missing_right, sides.copy(), price)
    n_left = len(sides) - np.count_nonzero(sides)
    if n_left in (0, len(sides)):
        return Cut(column, np.inf, True, None)
    return Cut(column, sample.edges[column][n_left - 1], missing_right, None)


def leaves_of(sketch: Sketch, values: Array, rows: Array) -> Array:
    """Each row's leaf, numbered from the left."""
    leaves = np.empty(len(rows), np.intp)
    nodes, codes_right = sketch.arrays if sketch else NO_SPLITS
    find_leaves(nodes, codes_right, values.T, rows, leaves)
    return leaves


def sums_by_leaf(sample: Sample, rows: Array, leaves: Array, size: int) -> Array:
    """(size, width): the sum of `Sample.summands` in each leaf."""
    sums = np.zeros((size, sample.summands.shape[1]))
    sum_leaves(sample.summands, rows, leaves, sums)
    return sums


def loss_of(sketch: Sketch, sample: Sample) -> float:
    leaves = leaves_of(sketch, sample.values, sample.rows)
    sums = sums_by_leaf(sample, sample.rows, leaves, n_leaves(sketch))
    return float(sample.leaf_losses(sums).sum()) + price_of(sketch)
