"""Parsed JSON to a model: every key known and every value of the right type.

Whether the values make sense together is for `validate`.
"""

import json
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar, get_args

from rulegen.errors import RulegenError, suggestion
from rulegen.tree.columns import Column, Kind, Target
from rulegen.tree.combine import Combine, Decision, Link, Method
from rulegen.tree.model import SizeScore, Training, TreeModel
from rulegen.tree.nodes import (
    CategorySplit,
    Counts,
    MissingSplit,
    Node,
    Split,
    ThresholdSplit,
    Tree,
)

FORMAT = 1
T = TypeVar("T")

# What a value may be, by the words that a message uses for it.
_TYPES: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "a whole number": (int,),
    "a finite number": (int, float),
    "true or false": (bool,),
    "text, a number, true or false": (str, int, float, bool),
    "a list": (list,),
    "an object": (dict,),
}
_TEXT, _WHOLE, _NUMBER, _FLAG, _SCALAR, _LIST, _OBJECT = _TYPES
_REQUIRED: Any = object()


class _Record:
    """A JSON object whose members are taken one by one; none may be left over."""

    def __init__(self, members: dict[str, Any], source: str, place: str = "") -> None:
        self.members, self.source, self.place = members, source, place

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise RulegenError(f"{self.source}, {self.place}{key}: {problem}")

    def take(self, key: str, expected: str, default: Any = _REQUIRED) -> Any:
        if key not in self.members and default is _REQUIRED:
            self.refuse(key, f"this key is absent. It must hold {expected}.")
        value = self.members.pop(key, None)
        if value is None and default is not _REQUIRED:
            return default
        return self.checked(key, value, expected)

    def take_all(self, key: str, expected: str, default: Any = _REQUIRED) -> Any:
        return self.checked_all(key, self.take(key, _LIST, default), expected)

    def choose(self, key: str, choices: tuple[str, ...]) -> Any:
        value = self.take(key, _TEXT)
        if value not in choices:
            self.refuse(key, f"{_shown(value)} is not one of {', '.join(choices)}.")
        return value

    def within(self, key: str, members: dict[str, Any]) -> "_Record":
        return _Record(members, self.source, f"{self.place}{key}.")

    def optional(self, key: str, read: Callable[["_Record"], T]) -> T | None:
        members = self.take(key, _OBJECT, None)
        if members is None:
            return None
        record = self.within(key, members)
        value = read(record)
        record.finish()
        return value

    def records(self, key: str, default: Any = _REQUIRED) -> Iterator["_Record"]:
        for i, members in enumerate(self.take_all(key, _OBJECT, default)):
            record = self.within(f"{key}[{i}]", members)
            yield record
            record.finish()

    def finish(self) -> None:
        for key in self.members:
            self.refuse(_shown(key), "this key has no meaning here. Remove it.")

    def checked_all(self, key: str, values: list[Any], expected: str) -> Any:
        return tuple(
            [self.checked(key, value, expected, i) for i, value in enumerate(values)]
        )

    def checked(self, key: str, value: Any, expected: str, i: int | None = None) -> Any:
        kind = type(value)
        if kind not in _TYPES[expected]:
            problem = f"expected {expected}, found {_shown(value)}."
        elif kind is str and not _is_unicode(value):
            problem = f"{_shown(value)} holds half of a surrogate pair."
        elif kind in (int, float) and not abs(value) <= sys.float_info.max:
            problem = f"expected a finite number, found {_shown(value)}."
        else:
            return float(value) if expected is _NUMBER else value
        self.refuse(key if i is None else f"{key}[{i}]", problem)


def read_model(document: object, source: str) -> TreeModel:
    if not isinstance(document, dict) or "format" not in document:
        raise RulegenError(
            f'{source} is not a rulegen model: it has no "format" number. '
            "Give a model.json that rulegen wrote."
        )
    record = _Record(document, source)
    version = record.take("format", _WHOLE)
    if version != FORMAT:
        advice = " The file is newer: upgrade rulegen." if version > FORMAT else ""
        record.refuse("format", f"this rulegen reads {FORMAT}, not {version}.{advice}")
    columns = tuple(_column(entry) for entry in record.records("columns"))
    places = {column.name: place for place, column in enumerate(columns)}
    model = TreeModel(
        target=_target(record.within("target", record.take("target", _OBJECT))),
        columns=columns,
        n_inputs=record.take("n_inputs", _WHOLE),
        trees=tuple(_tree(entry, places) for entry in record.records("trees")),
        weighted=record.take("weighted", _FLAG, False),
        training=record.optional("training", _training),
        combine=record.optional("combine", _combine),
    )
    record.finish()
    return model


def _target(record: _Record) -> Target:
    target = Target(
        name=record.take("name", _TEXT),
        classes=record.take_all("classes", _SCALAR, ()),
        positive=record.take("positive", _WHOLE, None),
        cutoff=record.take("cutoff", _NUMBER, 0.5),
    )
    record.finish()
    return target


def _column(record: _Record) -> Column:
    kind = record.choose("kind", get_args(Kind))
    is_ordered = kind not in ("category", "boolean")
    return Column(
        name=record.take("name", _TEXT),
        kind=kind,
        position=record.take("position", _WHOLE),
        categories=record.take_all("categories", _SCALAR, ()),
        fill=record.take("fill", _NUMBER if is_ordered else _SCALAR, None),
        trim=record.take("trim", _FLAG, False),
        markers=record.take_all("markers", _TEXT, ()),
        sparse=record.take("sparse", _FLAG, False),
    )


def _training(record: _Record) -> Training:
    return Training(
        algorithm=record.take("algorithm", _TEXT),
        criterion=record.take("criterion", _TEXT),
        prune=record.take("prune", _TEXT),
        importances=record.take_all("importances", _NUMBER),
        curve=tuple(
            SizeScore(entry.take("leaves", _WHOLE), entry.take("loss", _NUMBER))
            for entry in record.records("curve", ())
        ),
        oob_score=record.take("oob_score", _NUMBER, None),
    )


def _combine(record: _Record) -> Combine:
    return Combine(
        method=record.choose("method", get_args(Method)),
        link=record.choose("link", get_args(Link)),
        base=record.take_all("base", _NUMBER, ()),
        decision=record.choose("decision", get_args(Decision)),
    )


def _tree(record: _Record, places: dict[str, int]) -> Tree:
    entries = enumerate(record.records("nodes"))
    nodes = tuple(_node(entry, index, places) for index, entry in entries)
    return Tree(nodes, record.take("adds_to", _WHOLE, 0))


def _node(record: _Record, index: int, places: dict[str, int]) -> Node:
    if record.take("id", _WHOLE) != index:
        record.refuse("id", f"expected {index}: nodes are numbered in order from 0.")
    is_leaf = "column" not in record.members
    return Node(
        value=record.take_all("value", _NUMBER, ()),
        counts=_counts(record) if "rows" in record.members else None,
        split=None if is_leaf else _split(record, places),
        children=() if is_leaf else record.take_all("children", _WHOLE),
    )


def _counts(record: _Record) -> Counts:
    rows = record.take("rows", _WHOLE)
    return Counts(
        rows=rows,
        class_rows=record.take_all("class_rows", _WHOLE, ()),
        weight=record.take("weight", _NUMBER, float(rows)),
        spread=record.take("spread", _NUMBER, None),
        mean=record.take("mean", _NUMBER, None),
    )


def _split(record: _Record, places: dict[str, int]) -> Split:
    name = record.take("column", _TEXT)
    if name not in places:
        problem = f'{_shown(name)} is not among "columns".{suggestion(name, places)}'
        record.refuse("column", problem)
    test = record.choose("test", ("threshold", "category", "missing"))
    if test == "missing":
        return MissingSplit(places[name])
    missing = record.take("missing", _WHOLE)
    if test == "threshold":
        return ThresholdSplit(places[name], record.take("threshold", _NUMBER), missing)
    groups = tuple(
        record.checked_all(f"groups[{i}]", group, _SCALAR)
        for i, group in enumerate(record.take_all("groups", _LIST))
    )
    return CategorySplit(places[name], groups, missing, record.take("unseen", _WHOLE))


def _is_unicode(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= c <= "\udfff" for c in text)


def _shown(value: object) -> str:
    if isinstance(value, list | dict):
        return _LIST if isinstance(value, list) else _OBJECT
    text = json.dumps(value, ensure_ascii=not str(value).isprintable())
    return text if len(text) <= 60 else text[:57] + "..."
