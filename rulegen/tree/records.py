"""Parsed JSON to a model. Whether its values make sense together is for `validate`."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import get_args

from rulegen.errors import RulegenError, suggestion
from rulegen.tree.bulk import many, scatter
from rulegen.tree.columns import Column, Kind, Target
from rulegen.tree.combine import Combine, Decision, Link, Method
from rulegen.tree.members import (
    FLAG,
    LIST,
    NUMBER,
    SCALAR,
    TEXT,
    WHOLE,
    Record,
    Records,
    shown,
)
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


def read_model(document: object, source: str) -> TreeModel:
    if not isinstance(document, dict) or "format" not in document:
        raise RulegenError(
            f'{source} is not a rulegen model: it has no "format" number. '
            "Give a model.json that rulegen wrote. For a LightGBM or XGBoost file, run "
            "`rulegen convert` first."
        )
    return Record(document, f"{source}, ").read(_model)


def _model(record: Record) -> TreeModel:
    version = record.take("format", WHOLE)
    if version != FORMAT:
        advice = " The file is newer: upgrade rulegen." if version > FORMAT else ""
        record.refuse("format", f"this rulegen reads {FORMAT}, not {version}.{advice}")
    columns = tuple(record.each("columns", _column))
    places = {column.name: place for place, column in enumerate(columns)}
    return TreeModel(
        target=record.within("target", _target),
        columns=columns,
        n_inputs=record.take("n_inputs", WHOLE),
        trees=tuple(record.each("trees", partial(_tree, places))),
        weighted=record.take("weighted", FLAG, False),
        training=record.optional("training", _training),
        combine=record.optional("combine", _combine),
    )


def _target(record: Record) -> Target:
    return Target(
        name=record.take("name", TEXT),
        classes=record.take_all("classes", SCALAR, ()),
        positive=record.take("positive", WHOLE, None),
        cutoff=record.take("cutoff", NUMBER, 0.5),
    )


def _column(record: Record) -> Column:
    kind = record.choose("kind", get_args(Kind))
    is_ordered = kind not in ("category", "boolean")
    return Column(
        name=record.take("name", TEXT),
        kind=kind,
        position=record.take("position", WHOLE),
        categories=record.take_all("categories", SCALAR, ()),
        fill=record.take("fill", NUMBER if is_ordered else SCALAR, None),
        trim=record.take("trim", FLAG, False),
        markers=record.take_all("markers", TEXT, ()),
        sparse=record.take("sparse", FLAG, False),
    )


def _training(record: Record) -> Training:
    return Training(
        algorithm=record.take("algorithm", TEXT),
        criterion=record.take("criterion", TEXT),
        prune=record.take("prune", TEXT),
        importances=record.take_all("importances", NUMBER),
        curve=tuple(record.each("curve", _size_score, ())),
        oob_score=record.take("oob_score", NUMBER, None),
    )


def _combine(record: Record) -> Combine:
    return Combine(
        method=record.choose("method", get_args(Method)),
        link=record.choose("link", get_args(Link)),
        base=record.take_all("base", NUMBER, ()),
        decision=record.choose("decision", get_args(Decision)),
    )


def _size_score(record: Record) -> SizeScore:
    return SizeScore(record.take("leaves", WHOLE), record.take("loss", NUMBER))


def _tree(places: dict[str, int], record: Record) -> Tree:
    nodes = record.records("nodes")
    for i, given in enumerate(nodes.take("id", WHOLE)):
        if given != i:
            nodes.refuse(i, "id", f"expected {i}: nodes are numbered in order from 0.")
    counted, inner = nodes.having("rows"), nodes.having("column")
    values = nodes.take_all("value", NUMBER, ())
    counts: list[Counts | None] = [None] * len(nodes)
    splits: list[Split | None] = [None] * len(nodes)
    children: list[tuple[int, ...]] = [()] * len(nodes)
    scatter(counts, counted.numbers, _counts(counted))
    tests = inner.choose("test", tuple(_SPLITS))
    for test in dict.fromkeys(tests):
        alike = inner.where([other == test for other in tests])
        scatter(splits, alike.numbers, _SPLITS[test](alike, _columns(alike, places)))
    scatter(children, inner.numbers, inner.take_all("children", WHOLE))
    nodes.finish()
    made = many(Node, values, counts, splits, children)
    return Tree(tuple(made), record.take("adds_to", WHOLE, 0))


def _counts(nodes: Records) -> list[Counts]:
    rows = nodes.take("rows", WHOLE)
    weights = zip(rows, nodes.take("weight", NUMBER, None), strict=True)
    return many(
        Counts,
        rows,
        nodes.take_all("class_rows", WHOLE, ()),
        [float(n) if weight is None else weight for n, weight in weights],
        nodes.take("spread", NUMBER, None),
        nodes.take("mean", NUMBER, None),
    )


def _columns(nodes: Records, places: dict[str, int]) -> list[int]:
    names = nodes.take("column", TEXT)
    for name in dict.fromkeys(names):
        if name not in places:
            problem = f'{shown(name)} is not among "columns".{suggestion(name, places)}'
            nodes.refuse(names.index(name), "column", problem)
    return [places[name] for name in names]


def _threshold_splits(nodes: Records, columns: list[int]) -> Sequence[Split]:
    missing = nodes.take("missing", WHOLE)
    return many(ThresholdSplit, columns, nodes.take("threshold", NUMBER), missing)


def _category_splits(nodes: Records, columns: list[int]) -> Sequence[Split]:
    missing, lists = nodes.take("missing", WHOLE), nodes.take_all("groups", LIST)
    origins = [(i, j) for i, groups in enumerate(lists) for j in range(len(groups))]
    checked = iter(
        nodes.tuples(
            [lists[i][j] for i, j in origins],
            SCALAR,
            lambda n: (origins[n][0], f"groups[{origins[n][1]}]"),
        )
    )
    groups = [tuple(islice(checked, len(of_node))) for of_node in lists]
    return many(CategorySplit, columns, groups, missing, nodes.take("unseen", WHOLE))


def _missing_splits(_: Records, columns: list[int]) -> Sequence[Split]:
    return many(MissingSplit, columns)


_SPLITS = {
    "threshold": _threshold_splits,
    "category": _category_splits,
    "missing": _missing_splits,
}
