"""The `predict` and `column` lines, and what stands in for them when they are left out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, cast

from rulegen.options.declare import suggestion
from rulegen.tree.columns import Column, Kind, Label, Target
from rulegen.tree.dates import to_units
from rulegen.tree.limits import MAX_CLASSES
from rulegen.tree.text.lines import Branch, Test
from rulegen.tree.text.literals import fill_text, name_text, value_text
from rulegen.tree.text.tokens import Mistake, Token, Value, name_of, outline, split_at
from rulegen.tree.text.wording import in_full

KINDS: tuple[Kind, ...] = ("number", "category", "boolean", "date", "timestamp")
# What each statement may say after its colon. "{}" is one value and "{...}" a list.
_CLAUSES = {
    "predict": ("number", "classes {...}", "positive {}", "cutoff {}", "inputs {}"),
    "column": (
        *KINDS,
        *("values {...}", "position {}", "missing counts as {}"),
        *("trim", "markers {...}", "sparse"),
    ),
}
STATEMENTS = tuple(_CLAUSES)
_EXAMPLES = {
    "number": "a number",
    "boolean": "true or false",
    "date": "a date such as 2024-01-31",
    "timestamp": "a time such as 2024-01-31 18:30:00",
}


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


def column_line(column: Column) -> str:
    is_listed = column.kind == "category" and column.categories
    clauses = [
        column.kind,
        f"position {column.position + 1}",
        column.sparse and "sparse",
        column.trim and "trim",
        column.markers and f"markers {in_full(column, column.markers)}",
        column.fill is not None and f"missing counts as {fill_text(column)}",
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


def read_target(declared: Declaration, leaves: Sequence[Branch]) -> Target:
    """Undeclared, the answers are classes unless one of them has a decimal point."""
    says, line = declared.says, declared.line
    answers = [(leaf.line, leaf.answer) for leaf in leaves]
    if "classes" not in says and (
        "number" in says or any(type(answer) is float for _, answer in answers)
    ):
        return Target(declared.name)
    listed = [(line, label) for label in says.get("classes", ())]
    classes = _sorted_set(listed or answers, (str, int, bool, float), "classes")
    if len(classes) > MAX_CLASSES:
        raise Mistake(
            line, f"there are more than the limit of {MAX_CLASSES:,} classes."
        )
    cutoff = says.get("cutoff", Target("").cutoff)
    if type(cutoff) not in (int, float) or not 0 <= cutoff <= 1:
        raise Mistake(line, "the cutoff is a number from 0 to 1.")
    target = Target(declared.name, classes, cutoff=float(cutoff))
    if len(classes) != 2:
        return target
    positive = label_of(target, says.get("positive", classes[1]), line)
    return replace(target, positive=classes.index(positive))


def label_of(target: Target, value: Value, line: int) -> Label:
    if not target.classes:
        return finite(units(value, "number", "an answer", line), line)
    if value not in target.classes or _kind_of(value) != _kind_of(target.classes[0]):
        raise _unlisted(value, target.classes, "classes on the predict line", line)
    return target.classes[target.classes.index(value)]


def read_columns(
    declared: Mapping[str, Declaration], branches: Iterable[Branch], target: Declaration
) -> tuple[list[Column], int]:
    """The columns that some line tests, and the width of a table without names."""
    used: dict[str, list[tuple[int, Test]]] = {name: [] for name in declared}
    for branch in branches:
        if branch.test:
            used.setdefault(branch.test.column, []).append((branch.line, branch.test))
    positions: dict[int, str] = {}
    for name, entry in declared.items():
        if "position" in entry.says:
            position = _count(entry, "position", 1) - 1
            if positions.setdefault(position, name) != name:
                raise Mistake(entry.line, "another column has this position.")
    places = {name: position for position, name in positions.items()}
    n_inputs = max(_count(target, "inputs", 0), max(positions, default=-1) + 1)
    columns = []
    for name, tests in used.items():
        if not tests:
            continue
        if name not in declared and "inputs" in target.says:
            advice = f"To test a new one, add: column {name_text(name)}"
            problem = f"no column line names {name!r}.{suggestion(name, declared)}"
            raise Mistake(tests[0][0], f"{problem} {advice}")
        # A new column widens the table, so that an array of the old width is refused.
        if name not in places:
            places[name], n_inputs = n_inputs, n_inputs + 1
        entry = declared.get(name) or Declaration(tests[0][0], name, {})
        columns.append(_column(entry, places[name], tests))
    return columns, n_inputs


def _count(declared: Declaration, key: str, least: int) -> int:
    count = declared.says.get(key, least)
    if type(count) is not int or not least <= count < 2**31:
        raise Mistake(declared.line, f"{key} takes a whole number, {least} or more.")
    return count


def _column(
    declared: Declaration, position: int, tests: Sequence[tuple[int, Test]]
) -> Column:
    name, says, line = declared.name, declared.says, declared.line
    kind = _kind(declared, [test for _, test in tests])
    for key, only_for in ("values", "category"), ("sparse", "number"):
        if key in says and kind != only_for:
            raise Mistake(line, f"{key} is only for a {only_for} column.")
    categories: tuple[Any, ...] = (False, True) if kind == "boolean" else ()
    if kind == "category":
        listed = [(line, value) for value in says.get("values", ())]
        named = [(at, value) for at, test in tests for value in test.values]
        named += [(line, says["missing"])] if "missing" in says else []
        categories = _sorted_set(listed or named, (str, int), "categories")
    markers = [(line, marker) for marker in says.get("markers", ())]
    column = Column(
        name,
        kind,
        position,
        categories,
        trim="trim" in says,
        markers=_sorted_set(markers, (str,), "markers"),
        sparse="sparse" in says,
    )
    if "missing" not in says:
        return column
    if column.is_ordered:
        return replace(column, fill=units(says["missing"], kind, repr(name), line))
    require_known([says["missing"]], column, frozenset(categories), line)
    return replace(column, fill=says["missing"])


def _kind(declared: Declaration, tests: Sequence[Test]) -> Kind:
    kinds = [kind for kind in KINDS if kind in declared.says]
    if len(kinds) > 1:
        raise Mistake(declared.line, "a column has one kind.")
    if kinds or "values" in declared.says:
        return kinds[0] if kinds else "category"
    for test in tests:
        if bound := test.low or test.high:
            kind = _kind_of(bound.value)
            return kind if kind in ("date", "timestamp") else "number"
        if test.values:
            return "boolean" if type(test.values[0]) is bool else "category"
    advice = f"column {name_text(declared.name)}: number (or category, boolean, date)"
    raise Mistake(
        declared.line, f"no test shows what this column holds. Write: {advice}"
    )


def _kind_of(value: object) -> Kind:
    kinds = {str: "category", bool: "boolean", date: "date", datetime: "timestamp"}
    return cast(Kind, kinds.get(type(value), "number"))


def units(value: Any, kind: Kind, subject: str, line: int) -> float:
    if _kind_of(value) != kind:
        raise Mistake(line, f"{subject} takes {_EXAMPLES[kind]}, not {_shown(value)}.")
    return float(str(value)) if kind == "number" else to_units(value, kind)


def finite(number: float, line: int) -> float:
    if not math.isfinite(number):
        raise Mistake(line, "this number is too large.")
    return number


def require_known(
    values: Iterable[Value], column: Column, known: frozenset[object], line: int
) -> None:
    for value in values:
        if value not in known or type(value) is not type(column.categories[0]):
            where = f"values on the column line of {column.name!r}"
            if column.kind == "boolean":
                units(value, "boolean", repr(column.name), line)
            raise _unlisted(value, column.categories, where, line)


def _unlisted(value: Value, known: Iterable[object], where: str, line: int) -> Mistake:
    closest = suggestion(str(value), map(str, known))
    return Mistake(
        line,
        f"{_shown(value)} is not among the {where}.{closest} If it is new, add it there.",
    )


def _sorted_set(
    values: Sequence[tuple[int, Any]], types: tuple[type, ...], what: str
) -> tuple[Any, ...]:
    for line, value in values:
        if type(value) not in types or value in (math.inf, -math.inf):
            raise Mistake(line, f"{_shown(value)} cannot be among the {what}.")
        if type(value) is not type(values[0][1]):
            pair = f"{_shown(values[0][1])} and {_shown(value)}"
            raise Mistake(line, f"{what} are all of one type, unlike {pair}.")
    return tuple(sorted({value for _, value in values}))


def _shown(value: Value) -> str:
    return (str(value) if isinstance(value, date) else value_text(value))[:60]
