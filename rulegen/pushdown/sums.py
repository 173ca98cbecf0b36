"""Sums that do not depend on the order of their terms.

Engines add doubles in whatever order their threads reach them. So each term is cut into
integers of `bits` binary places each, and integers add exactly. A row of sums holds the
number of rows, then the parts of the weight, if rows have one, then for a numeric target
those of weight times target.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rulegen.errors import RulegenError
from rulegen.learn.kernels.layout import COUNT, SUMS, WEIGHT
from rulegen.pushdown.source import Syntax
from rulegen.routes import Array

# The binary places of the smallest terms that are kept, and the most places of any sum.
KEPT_PLACES, MOST_PLACES = 30, 256


@dataclass(frozen=True)
class Sums:
    n_rows: int
    n_classes: int
    is_weighted: bool
    # How many binary places lie between the largest terms and the smallest.
    span: float

    @property
    def bits(self) -> int:
        """Terms are below 2, and all the rows' must add up within 63 bits."""
        return min(52, 61 - self.n_rows.bit_length())

    @property
    def n_parts(self) -> int:
        places = min(self.span + KEPT_PLACES, MOST_PLACES)
        return max(2, math.ceil(places / self.bits))

    def terms(self, syntax: Syntax) -> list[str]:
        """What one row adds to each sum after the first."""
        amounts = ["w"] * self.is_weighted
        amounts += ["w * y" if self.is_weighted else "y"] * (not self.n_classes)
        return [part for amount in amounts for part in self.parts(amount, syntax)]

    def parts(self, amount: str, syntax: Syntax) -> list[str]:
        """The SQL of its integers, the most significant first."""
        units = [syntax.number(2.0 ** (self.bits * i)) for i in range(1, self.n_parts)]
        floors = [syntax.floor.format(f"{amount} * {unit}") for unit in units]
        parts = [floors[0], *(f"{b} - {a} * {units[0]}" for a, b in pairwise(floors))]
        # Rounding up leaves the least weight above zero.
        parts.append(f"ceil(({amount} * {units[-1]} - {floors[-1]}) * {units[0]})")
        return [f"CAST({part} AS BIGINT)" for part in parts]

    def weights(self, sums: Array) -> Array:
        if not self.is_weighted:
            return sums[..., 0].astype(float)
        weights: Array = np.zeros(sums.shape[:-1])
        for part in range(self.n_parts, 0, -1):
            weights = np.ldexp(sums[..., part] + weights, -self.bits)
        return weights

    def means(self, sums: Array) -> Array:
        return np.asarray(self._whole(sums) / self._whole_weights(sums), float)

    def residuals(self, sums: Array, centres: Array) -> Array:
        """sum(w (y - centre)), in Python's integers: doubles would cancel."""
        places = self.n_parts * self.bits
        distinct, which = np.unique(centres, return_inverse=True)
        wholes = [-int(-scaled // 1) for scaled in np.ldexp(distinct, places).tolist()]
        shift = np.array(wholes, object)[which] * self._whole_weights(sums) >> places
        residuals: Array = np.ldexp((self._whole(sums) - shift).astype(float), -places)
        return residuals

    def tallies(
        self, groups: Array, classes: Array, sums: Array, centres: Array
    ) -> Array:
        """A tally for each centre, as in `layout` but without the sum of squares.

        Row i of `sums` is of that class within that group.
        """
        n_groups, weights = len(centres), self.weights(sums)
        tallies = np.zeros((n_groups, SUMS + (self.n_classes or 2)))
        tallies[:, COUNT] = np.bincount(groups, sums[:, 0], n_groups)
        tallies[:, WEIGHT] = np.bincount(groups, weights, n_groups)
        tallies[groups, SUMS + classes] = (
            weights if self.n_classes else self.residuals(sums, centres[groups])
        )
        return tallies

    def _whole(self, sums: Array) -> Any:
        """The last sum of each row, as one of Python's integers."""
        whole, *parts = sums[:, -self.n_parts :].T.astype(object)
        for part in parts:
            whole = (whole << self.bits) + part
        return whole

    def _whole_weights(self, sums: Array) -> Any:
        if self.is_weighted:
            return self._whole(sums[:, : 1 + self.n_parts])
        return sums[:, 0].astype(object) << self.n_parts * self.bits


def span_of(sampled: Array, scale: float, role: str) -> float:
    """The binary places from `scale` down to the smallest of these numbers but 0."""
    places = math.log2(scale) - np.log2(np.abs(sampled[sampled != 0]))
    if len(places) and np.median(places) > MOST_PLACES - KEPT_PLACES:
        raise RulegenError(
            f"The largest {role}, about {scale:.0e}, is too far from most others to be "
            "added up with them. Leave its rows out, or raise memory_limit."
        )
    return float(places.max(initial=0))
