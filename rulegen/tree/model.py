"""A whole model as plain, frozen data."""

from dataclasses import dataclass

from rulegen.tree.columns import Column, Target
from rulegen.tree.nodes import Tree


@dataclass(frozen=True, slots=True)
class SizeScore:
    """The cross-validated loss of one size: the Brier score or mean squared error."""

    leaves: int
    loss: float


@dataclass(frozen=True, slots=True)
class Training:
    """How the tree came about. No prediction depends on it."""

    algorithm: str
    criterion: str
    prune: str
    # For each of `TreeModel.columns`, its share of the tree's total gain.
    importances: tuple[float, ...]
    # Sizes that pruning chose among, smallest first; empty without cross-validation.
    curve: tuple[SizeScore, ...] = ()


@dataclass(frozen=True)
class TreeModel:
    target: Target
    # Only the columns that some split reads; `Split.column` is an index into them.
    columns: tuple[Column, ...]
    # The width of the training table without its target and weight, which a table
    # without names must match.
    n_inputs: int
    trees: tuple[Tree, ...]
    # Whether `Node.value` comes from weights (of rows, of classes, or of rows shared
    # between branches) and so may differ from the rate observed in `Counts`.
    weighted: bool = False
    training: Training | None = None

    @property
    def tree(self) -> Tree:
        (only,) = self.trees
        return only
