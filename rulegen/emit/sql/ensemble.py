"""An ensemble as one expression, in which each tree stands once.

One score is a sum of CASEs. Where an answer needs several scores, they are given names
first. In a forest of classes each tree gives the number of its leaf, by which every
class then looks up its probability.
"""

import math
from collections.abc import Callable, Mapping, Sequence

from rulegen.emit.sql.answers import chosen_class, literal
from rulegen.emit.sql.dialect import Dialect
from rulegen.emit.sql.names import free_name
from rulegen.errors import RulegenError
from rulegen.options.sql import SqlOptions
from rulegen.tree.combine import MAX_EXPONENT, runs
from rulegen.tree.model import Score, TreeModel
from rulegen.tree.nodes import Tree

# From a tree and the SQL for each of its leaves to its CASE.
WriteTree = Callable[[Tree, Mapping[int, str]], str]
# Writes an answer in terms of some values.
_Body = Callable[[Sequence[str]], str]

_TYPES = {str: "VARCHAR", int: "BIGINT", float: "DOUBLE", bool: "BOOLEAN"}


class EnsembleWriter:
    def __init__(
        self, model: TreeModel, options: SqlOptions, dialect: Dialect, write: WriteTree
    ) -> None:
        assert model.combine is not None
        self._model, self._combine, self._target = model, model.combine, model.target
        self._options, self._dialect, self._write = options, dialect, write
        self._gives_class = options.value == "prediction" and bool(model.target.classes)
        self._is_shielded = False

    def expression(self) -> str:
        answer, model, formulas = self._answer(), self._model, self._dialect.formulas
        if self._is_shielded or model.n_leaves < formulas.shield_from:
            return answer
        names = (column.name for column in model.columns)
        return formulas.shield.format(answer, free_name("unused", names, self._dialect))

    def _answer(self) -> str:
        combine, target, scores = self._combine, self._target, self._model.scores
        chosen = chosen_class(target, self._options)
        if self._gives_class:
            return self._label()
        if combine.link == "softmax":
            return self._with_scores(lambda named: self._softmax(named, chosen))
        if combine.link == "logistic":
            sign = "-" if chosen == target.positive else ""
            return f"1 / (1 + {self._exp(sign + self._score(scores[0]))})"
        if combine.link == "exp":
            return self._exp(self._score(scores[0]))
        if chosen is None and len(scores) > 1:
            return self._with_scores(self._greatest)
        return self._score(scores[chosen or 0])

    def _label(self) -> str:
        combine, target = self._combine, self._target
        labels = [literal(label, self._dialect) for label in target.classes]
        if len(labels) == 1:
            return labels[0]
        if combine.takes_largest(target):
            return self._with_scores(lambda named: self._largest(named, labels))
        assert target.positive is not None
        score = self._score(self._model.scores[combine.deciding_score(target)])
        sign = ">" if combine.decision == "above" else ">="
        return (
            f"CASE WHEN {score} {sign} {self._double(combine.boundary(target))}\n"
            f"THEN {labels[target.positive]} ELSE {labels[1 - target.positive]} END"
        )

    def _largest(self, scores: Sequence[str], labels: Sequence[str]) -> str:
        pairs = zip(scores[:-1], labels, strict=False)
        whens = "".join(f"\n  WHEN {score} THEN {label}" for score, label in pairs)
        return f"CASE {self._greatest(scores)}{whens}\n  ELSE {labels[-1]}\nEND"

    def _softmax(self, scores: Sequence[str], chosen: int | None) -> str:
        top = self._greatest(scores)
        powers = [self._exp(f"{score} - {top}") for score in scores]
        return f"{1 if chosen is None else powers[chosen]} / {self._added(powers)}"

    def _greatest(self, values: Sequence[str]) -> str:
        """In runs, as a function takes only so many arguments."""
        pattern = self._dialect.formulas.greatest
        while len(values) > 1:
            values = [
                pattern.format(", ".join(run)) if run[1:] else run[0]
                for run in runs(values)
            ]
        return values[0]

    def _exp(self, exponent: str) -> str:
        formulas, model = self._dialect.formulas, self._model
        # A softmax takes the difference of two scores.
        if 2 * max(map(model.reach, model.scores)) > MAX_EXPONENT:
            limit = self._double(MAX_EXPONENT)
            least = formulas.least.format(f"{exponent}, {limit}")
            exponent = formulas.greatest.format(f"{least}, -{limit}")
        return formulas.exp.format(exponent)

    def _score(self, score: Score) -> str:
        """With its trees written out in place."""

        def term(index: int) -> str:
            tree = self._model.trees[index]
            leaves = {
                leaf: self._double(tree.nodes[leaf].value[score.place])
                for leaf in tree.rule_numbers
            }
            return self._tree(index, leaves)

        return self._combined(score, list(map(term, score.trees)))

    def _tree(self, index: int, leaves: Mapping[int, str]) -> str:
        return f"/* Tree {index + 1} */ {self._write(self._model.trees[index], leaves)}"

    def _combined(self, score: Score, terms: Sequence[str]) -> str:
        total = self._added(terms, [self._double(score.base)] if score.base else [])
        if self._combine.method == "sum":
            return total
        return f"({total} / {self._double(len(terms))})"

    def _added(self, terms: Sequence[str], base: Sequence[str] = ()) -> str:
        """In the order that `tree.combine` states."""
        first, *others = runs(terms)
        sums = [self._folded(run) for run in ([*base, *first], *others)]
        return self._folded(sums) if others else sums[0]

    def _folded(self, terms: Sequence[str]) -> str:
        if fold := self._dialect.formulas.fold:
            return fold.format("\n  " + ",\n  ".join(terms) + "\n")
        return "(\n  " + "\n  + ".join(terms) + "\n)"

    def _with_scores(self, body: _Body) -> str:
        model = self._model
        if not self._combine.averages_classes(self._target):
            return self._bind("score", list(map(self._score, model.scores)), body)
        # Leaves with the same probabilities share a number, and so a WHEN.
        tables: list[dict[tuple[float, ...], int]] = [{} for _ in model.trees]
        trees = []
        for index, (tree, table) in enumerate(zip(model.trees, tables, strict=True)):
            numbers = {
                leaf: str(table.setdefault(tree.nodes[leaf].value, len(table) + 1))
                for leaf in tree.rule_numbers
            }
            trees.append(self._tree(index, numbers))

        def from_leaves(leaves: Sequence[str]) -> str:
            scores = [
                self._combined(
                    score,
                    [
                        self._pick(leaf, [value[score.place] for value in table])
                        for leaf, table in zip(leaves, tables, strict=True)
                    ],
                )
                for score in model.scores
            ]
            return self._bind("score", scores, body)

        return self._bind("leaf", trees, from_leaves)

    def _pick(self, number: str, values: Sequence[float]) -> str:
        """The value with this number, from 1."""
        texts = list(map(self._double, values))
        if pattern := self._dialect.formulas.pick:
            return pattern.format(", ".join(texts), number)
        # Two levels of CASE, so that a row meets about the root of the number of WHENs.
        size, parts = max(8, math.isqrt(len(texts))), []
        for start in range(0, len(texts), size):
            *some, last = texts[start : start + size]
            whens = [f"WHEN {start + i + 1} THEN {text}" for i, text in enumerate(some)]
            case = f"CASE {number} {' '.join(whens)} ELSE {last} END"
            parts.append(case if some else last)
        whens = [
            f"WHEN {number} <= {size * (i + 1)} THEN {part}\n    "
            for i, part in enumerate(parts[:-1])
        ]
        return f"CASE {''.join(whens)}ELSE {parts[-1]} END" if whens else parts[0]

    def _bind(self, noun: str, values: Sequence[str], body: _Body) -> str:
        """The body, with each value worked out once and given to it by name."""
        binding = self._dialect.formulas.binding
        self._is_shielded = binding.shields
        if binding.most is not None and len(values) > binding.most:
            raise RulegenError(
                f"The SQL would have to name {len(values):,} values, one for each tree "
                f"or class, and {self._dialect.title} takes {binding.most:,}. Use fewer "
                "trees, or ask for one class's probability with --of-class."
            )
        places = [
            {
                "scope": f"{noun}_of",
                "name": f"{noun}_{i + 1}",
                "index": i,
                "number": i + 1,
            }
            for i in range(len(values))
        ]
        items = (
            binding.item.format(value=value, **place)
            for value, place in zip(values, places, strict=True)
        )
        return binding.pattern.format(
            scope=f"{noun}_of",
            items="\n  " + ",\n  ".join(items) + "\n",
            names=", ".join(binding.declaration.format(**place) for place in places),
            body=body([binding.reference.format(**place) for place in places]),
            type=_TYPES[type(self._target.classes[0]) if self._gives_class else float],
        )

    def _double(self, value: float) -> str:
        return literal(float(value), self._dialect)
