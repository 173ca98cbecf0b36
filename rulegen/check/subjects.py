"""Generated code, ready to run, with the answers that it owes at each leaf."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from rulegen.check.engine import Engine, first_line
from rulegen.emit.sql.answers import leaf_answers
from rulegen.emit.sql.compile import read_header
from rulegen.errors import RulegenError
from rulegen.options.sql import SqlOptions
from rulegen.tree.columns import Column
from rulegen.tree.model import TreeModel

_FUNCTIONS = {"prediction": "predict", "probability": "predict_proba", "rule": "rule"}
# For each output of a subject, the answer on each row.
Answers = Sequence[Sequence[object]]


@dataclass(frozen=True)
class Batch:
    """Raw cells by column, and the leaf at which the model puts each row."""

    source: str
    # Counted from 0 within the source.
    numbers: Sequence[int]
    columns: Sequence[Column]
    cells: Sequence[Sequence[object]]
    leaves: Sequence[int]

    @cached_property
    def rows(self) -> list[dict[str, object]]:
        names = [column.name for column in self.columns]
        rows = zip(*self.cells, strict=True) if names else [()] * len(self.leaves)
        return [dict(zip(names, row, strict=True)) for row in rows]


class Subject(Protocol):
    name: str
    # For each output, such as "prediction", the right answer by leaf.
    expected: dict[str, Mapping[int, object]]

    def run(self, batch: Batch) -> Answers: ...

    def is_same(self, expected: object, found: object) -> bool: ...


@dataclass(frozen=True)
class _Raised:
    message: str

    def __repr__(self) -> str:
        return self.message


def _raised(error: BaseException) -> _Raised:
    return _Raised(f"{type(error).__name__}: {first_line(str(error))}")


class PythonCode:
    def __init__(self, name: str, text: str, model: TreeModel) -> None:
        self.name, self._text = name, text
        tree, classes = model.tree, model.target.classes
        self.expected: dict[str, Mapping[int, object]] = {
            output: leaf_answers(model, SqlOptions(value=output))
            for output in ("prediction", "rule")
        }
        if classes:
            self.expected["probability"] = {
                leaf: dict(zip(classes, tree.nodes[leaf].value, strict=True))
                for leaf in tree.rule_numbers
            }

    @cached_property
    def _functions(self) -> list[Callable[[object], object]]:
        module: dict[str, Any] = {"__name__": "predict", "__file__": self.name}
        names = [_FUNCTIONS[output] for output in self.expected]
        try:
            exec(compile(self._text, self.name, "exec", dont_inherit=True), module)
        except (Exception, SystemExit) as error:
            raise RulegenError(f"It cannot be imported: {_raised(error)}") from None
        for name in names:
            if name not in module:
                raise RulegenError(f"It has no function {name}.")
        return [module[name] for name in names]

    def run(self, batch: Batch) -> Answers:
        return [[_attempt(f, row) for row in batch.rows] for f in self._functions]

    def is_same(self, expected: object, found: object) -> bool:
        """Labels keep their type, so 1 does not pass for True."""
        return type(found) is type(expected) and found == expected


def _attempt(function: Callable[[object], object], row: object) -> object:
    try:
        return function(row)
    except (Exception, SystemExit) as error:
        return _raised(error)


class SqlCode:
    def __init__(
        self, name: str, texts: Sequence[str], model: TreeModel, engine: Engine
    ) -> None:
        self.name = f"{name} in {engine.name}"
        self.texts, self.engine = texts, engine
        self.expected: dict[str, Mapping[int, object]] = {
            options.value: leaf_answers(model, options)
            for options in map(read_header, texts)
        }

    def run(self, batch: Batch) -> Answers:
        results = (self.engine.run(t, batch.columns, batch.cells) for t in self.texts)
        # Without columns the engine sees a single row.
        copies = 1 if batch.columns else len(batch.leaves)
        return [[answer for (answer,) in rows] * copies for rows in results]

    def is_same(self, expected: object, found: object) -> bool:
        """SQLite and MySQL give 1 for true."""
        return found == expected
