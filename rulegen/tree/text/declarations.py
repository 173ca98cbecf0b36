"""The `predict` and `column` lines of a `.tree` file, written and read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rulegen.tree.columns import Category, Column, Kind, Target
from rulegen.tree.text.literals import fill_text, name_text, value_text
from rulegen.tree.text.tokens import Mistake, Token, name_of, outline, split_at
from rulegen.tree.text.wording import in_full

KINDS: tuple[Kind, ...] = ("number", "category", "boolean", "date", "timestamp")
# What each statement may say after its colon. "{}" is one value and "{...}" a list.
_CLAUSES = {
    "predict": ("number", "classes {...}", "positive {}", "cutoff {}", "inputs {}"),
    "column": (
        *KINDS,
        *("values {...}", "position {}", "missing counts as {}", "new counts as {}"),
        *("trim", "markers {...}", "sparse"),
    ),
}
STATEMENTS = tuple(_CLAUSES)


@dataclass(frozen=True)
class Declaration:
    line: int
    name: str
    # By the clause's first word: its value, its list of values, or True.
    says: Mapping[str, Any]


def target_line(target: Target, n_inputs: int) -> str:
    clauses = [f"classes {', '.join(map(value_text, target.classes))}"]
    if target.positive is not None:
        clauses.append(f"positive {value_text(target.classes[target.positive])}")
    if target.cutoff != Target("").cutoff:
        clauses.append(f"cutoff {target.cutoff!r}")
    clauses = [*(clauses if target.classes else ["number"]), f"inputs {n_inputs}"]
    return f"predict {name_text(target.name)}: {'; '.join(clauses)}"


def column_line(column: Column, stand_in: Category | None) -> str:
    is_listed = column.kind == "category" and column.categories
    clauses = [
        column.kind,
        f"position {column.position + 1}",
        column.sparse and "sparse",
        column.trim and "trim",
        column.markers and f"markers {in_full(column, column.markers)}",
        column.fill is not None and f"missing counts as {fill_text(column)}",
        stand_in is not None and f"new counts as {value_text(stand_in)}",
        is_listed and f"values {in_full(column, column.categories)}",
    ]
    said = "; ".join(clause for clause in clauses if isinstance(clause, str))
    return f"column {name_text(column.name)}: {said}"


def read_declaration(tokens: Sequence[Token], line: int) -> Declaration:
    statement, name = tokens[0].word, name_of(tokens[1:], line)
    if tokens[2:] and tokens[2].word != ":":
        raise Mistake(line, "put a name of several words in quotes, then a colon.")
    says: dict[str, Any] = {}
    for clause in filter(None, split_at(tokens[3:], ";")):
        phrase, lists = outline(clause)
        allowed, key = _CLAUSES[statement], phrase.split()[0]
        if key in says:
            raise Mistake(line, f"it says {key} twice.")
        if phrase in allowed and all(len(values) == 1 for values in lists):
            says[key] = lists[0][0] if lists else True
        elif phrase.replace("{}", "{...}") in allowed:
            says[key] = lists[0]
        else:
            forms = _forms(allowed)
            raise Mistake(line, f"after {statement} and a name, expected: {forms}.")
    return Declaration(line, name, says)


def _forms(clauses: Iterable[str]) -> str:
    return "; ".join(clauses).replace("{...}", "A, B").replace("{}", "X")
