"""A library's model in neutral terms. Each reader gives one, for `assemble` to freeze."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rulegen.errors import RulegenError
from rulegen.importers.features import Feature
from rulegen.tree.columns import Label
from rulegen.tree.combine import Combine
from rulegen.tree.nodes import Counts


class Test(NamedTuple):
    """A row goes left if the feature is at most a threshold, or is among some codes."""

    # Its input is one of the estimator's, which a pipeline may have computed.
    feature: Feature
    left: float | frozenset[int]
    missing_left: bool


class ForeignNode(NamedTuple):
    value: tuple[float, ...] = ()
    test: Test | None = None
    left: int = 0
    right: int = 0
    counts: Counts | None = None


class ForeignTree(NamedTuple):
    # The root is first, and the others in any order.
    nodes: Sequence[ForeignNode]
    adds_to: int = 0


@dataclass(frozen=True)
class ForeignModel:
    n_features: int
    names: Sequence[str] | None
    trees: Sequence[ForeignTree]
    combine: Combine | None
    # In the library's order; empty for regression.
    classes: Sequence[Label] = ()
    weighted: bool = False
    # Inputs that the library knows to be true or false.
    booleans: Collection[int] = ()
    notes: Sequence[str] = ()

    def with_classes(self, classes: Sequence[Label], estimator: str) -> "ForeignModel":
        """With a wrapper's own labels. A regressor has none, and predicts the probability."""
        assert self.combine is not None
        is_logistic = self.combine.link == "logistic"
        if len(classes) not in ((0, 2) if is_logistic else (len(self.classes),)):
            raise RulegenError(
                f"The objective of the {estimator} does not suit its {len(classes)} "
                "classes. Fit it with its default objective."
            )
        return replace(self, classes=classes)


def require_one_output(n_outputs: int, subject: str) -> None:
    if n_outputs > 1:
        raise RulegenError(
            f"The {subject} has {n_outputs} outputs, and a rulegen model has one. "
            "Fit one model for each."
        )


@dataclass(frozen=True)
class Given:
    """What a reader cannot learn from the estimator alone."""

    # Whether it is handed a sparse matrix.
    is_sparse: bool = False
    # The name and type of each column of a table like the one that it was fitted on.
    dtypes: Sequence[tuple[str, Any]] = ()
    # Numbers that stand for a missing value.
    markers: Sequence[float] = ()

    def input_dtypes(self, names: Sequence[str] | None, width: int) -> list[Any]:
        """By name where there are names, as the table may hold other columns too."""
        # LightGBM writes underscores for the spaces in a name.
        named = {n.replace(" ", "_"): t for n, t in self.dtypes} | dict(self.dtypes)
        if names and not named.keys().isdisjoint(names):
            return [named.get(name) for name in names]
        fits = len(self.dtypes) == width
        return [dtype for _, dtype in self.dtypes] if fits else [None] * width

    def categories(
        self, names: Sequence[str] | None, width: int
    ) -> dict[int, list[Any]]:
        """By input, the categories of each pandas column, in the order of their codes."""
        dtypes = enumerate(self.input_dtypes(names, width))
        return {i: list(t.categories) for i, t in dtypes if hasattr(t, "categories")}


def bit_set(words: Sequence[int]) -> frozenset[int]:
    """The codes whose bits are set in words of 32 bits, lowest first."""
    return frozenset(
        32 * i + bit
        for i, word in enumerate(words)
        if word
        for bit in range(32)
        if word >> bit & 1
    )


def check_shape(nodes: Sequence[ForeignNode]) -> None:
    """A file's links could form a cycle, unless each child is another node's alone."""
    children = [child for n in nodes if n.test for child in (n.left, n.right)]
    in_range = all(0 < child < len(nodes) for child in children)
    if not nodes or not in_range or len(set(children)) < len(children):
        raise ValueError("the links between its nodes do not form a tree")
