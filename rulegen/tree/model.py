"""A whole model as plain, frozen data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from rulegen.errors import RulegenError
from rulegen.tree.columns import Column, Target
from rulegen.tree.combine import Combine
from rulegen.tree.nodes import Node, Tree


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
    # A forest's accuracy, or R², with each row predicted by the trees that never saw it.
    oob_score: float | None = None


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
    # None for a single tree, whose leaf is the answer.
    combine: Combine | None = None

    @property
    def tree(self) -> Tree:
        self.require_one_tree("This")
        return self.trees[0]

    def require_one_tree(self, subject: str, remedy: str = "") -> None:
        if self.combine is not None:
            raise RulegenError(
                f"{subject} has no meaning for an ensemble, where each row meets a rule "
                f"in every tree. {remedy}".rstrip()
            )

    @property
    def n_leaves(self) -> int:
        return sum(tree.n_leaves for tree in self.trees)

    @cached_property
    def members(self) -> tuple["TreeModel", ...]:
        """Each tree as a model of its own. A boosted one predicts its term of a score."""
        if self.combine is None:
            return (self,)
        target = self.target
        if self.combine.method == "sum" or self.combine.link != "identity":
            target = Target("score")
        return tuple(
            TreeModel(
                target, self.columns, self.n_inputs, (Tree(tree.nodes),), self.weighted
            )
            for tree in self.trees
        )

    def alone(self, index: int) -> "TreeModel":
        """One of `members`, reading only the columns that it tests."""
        return self.members[index].without_untested_columns()

    def without_untested_columns(self) -> "TreeModel":
        tested = sorted({c for tree in self.trees for c in tree.tested_columns})
        if len(tested) == len(self.columns):
            return self
        places = {column: place for place, column in enumerate(tested)}

        def moved(node: Node) -> Node:
            split = node.split and replace(node.split, column=places[node.split.column])
            return replace(node, split=split) if split else node

        trees = (replace(t, nodes=tuple(map(moved, t.nodes))) for t in self.trees)
        columns = tuple(self.columns[column] for column in tested)
        return replace(self, columns=columns, trees=tuple(trees), training=None)

    @cached_property
    def scores(self) -> tuple["Score", ...]:
        """What an ensemble adds up."""
        combine = self.combine
        assert combine is not None
        n_scores = combine.n_scores(self.target)
        is_shared = combine.averages_classes(self.target)
        trees: list[list[int]] = [[] for _ in range(n_scores)]
        for index, tree in enumerate(self.trees):
            trees[tree.adds_to].append(index)
        return tuple(
            Score(base, trees[0], k) if is_shared else Score(base, trees[k], 0)
            for k, base in enumerate(combine.base or (0.0,) * n_scores)
        )

    def reach(self, score: "Score") -> float:
        """No sum of this score's terms is further from 0."""
        trees = (self.trees[index] for index in score.trees)
        return abs(score.base) + sum(
            max(abs(tree.nodes[leaf].value[score.place]) for leaf in tree.rule_numbers)
            for tree in trees
        )


class Score(NamedTuple):
    base: float
    # Indices into `TreeModel.trees`, and which of a leaf's values each tree adds.
    trees: list[int]
    place: int
