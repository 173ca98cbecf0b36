"""Figures from rows other than the training counts that a model holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rulegen.tree.nodes import Counts


@dataclass(frozen=True)
class Evidence:
    """Any part may be absent: cross-validation gives scores but no counts by node."""

    # Where the figures come from, such as "test.csv" or "5-fold cross-validation".
    label: str
    counts: Sequence[Counts] = ()
    # Regression: the mean target at each node, which is not read where no row arrives.
    means: Sequence[float | None] = ()
    # As `rulegen.scores.score` returns them.
    scores: Mapping[str, Any] | None = None
