"""Sums that do not depend on the order of their terms.

Engines add doubles in whatever order their threads reach them. So each term is cut into
two integers of `bits` binary places each, and integers add exactly. A row of sums holds
the number of rows, then the two parts of the weight, if rows have one, then for a
numeric target those of weight times target.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulegen.learn.kernels.layout import COUNT, SUMS, WEIGHT
from rulegen.pushdown.source import Syntax
from rulegen.routes import Array


@dataclass(frozen=True)
class Sums:
    n_rows: int
    n_classes: int
    is_weighted: bool

    @property
    def bits(self) -> int:
        """Terms are below 2, and all the rows' must add up within 63 bits."""
        return min(52, 61 - self.n_rows.bit_length())

    def terms(self, syntax: Syntax) -> list[str]:
        """What one row adds to each sum after the first."""
        amounts = ["w"] * self.is_weighted
        amounts += ["w * y" if self.is_weighted else "y"] * (not self.n_classes)
        unit, terms = syntax.number(2.0**self.bits), list[str]()
        for amount in amounts:
            scaled = f"{amount} * {unit}"
            # Rounding up leaves the least weight above zero.
            parts = (f"floor({scaled})", f"ceil(({scaled} - floor({scaled})) * {unit})")
            terms += (f"CAST({part} AS BIGINT)" for part in parts)
        return terms

    def weights(self, sums: Array) -> Array:
        if not self.is_weighted:
            return sums[..., 0].astype(float)
        weights: Array = np.ldexp(
            sums[..., 1] + np.ldexp(sums[..., 2], -self.bits), -self.bits
        )
        return weights

    def means(self, sums: Array) -> Array:
        return np.asarray(self._whole(sums[:, -2:]) / self._whole_weights(sums), float)

    def residuals(self, sums: Array, centres: Array) -> Array:
        """sum(w (y - centre)), in Python's integers: doubles would cancel."""
        places = 2 * self.bits
        distinct, which = np.unique(centres, return_inverse=True)
        wholes = [-int(-scaled // 1) for scaled in np.ldexp(distinct, places).tolist()]
        shift = np.array(wholes, object)[which] * self._whole_weights(sums) >> places
        residuals: Array = np.ldexp(
            (self._whole(sums[:, -2:]) - shift).astype(float), -places
        )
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

    def _whole(self, parts: Array) -> Any:
        return (parts[:, 0].astype(object) << self.bits) + parts[:, 1].astype(object)

    def _whole_weights(self, sums: Array) -> Any:
        if self.is_weighted:
            return self._whole(sums[:, 1:3])
        return sums[:, 0].astype(object) << 2 * self.bits
